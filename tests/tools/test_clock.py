from datetime import UTC, datetime

import pytest

from agent.tools.clock import current_time
from agent.tools.tool import ToolError
from tests.support.tooling import use


@pytest.mark.parametrize("arguments", [{}, {"timezone": None}, {"timezone": "Kiritimati"}])
def test_it_is_now_with_its_weekday(arguments):
    now = use(current_time, **arguments)
    moment = datetime.fromisoformat(f"{now['date']}T{now['time']}{now['utc_offset']}")
    assert abs((datetime.now(UTC) - moment).total_seconds()) < 60
    assert now["weekday"] == moment.strftime("%A")


def test_the_default_is_local():
    assert use(current_time)["utc_offset"] == datetime.now().astimezone().isoformat()[-6:]


@pytest.mark.parametrize(
    ("name", "zone", "offset"),
    [
        ("asia/shanghai", "Asia/Shanghai", "+08:00"),
        (" Tokyo ", "Asia/Tokyo", "+09:00"),
        ("São Paulo", "America/Sao_Paulo", "-03:00"),
        ("Buenos Aires", "America/Argentina/Buenos_Aires", "-03:00"),
        ("utc", "UTC", "+00:00"),
        ("GMT+8", "UTC+08:00", "+08:00"),
        ("UTC-3:30", "UTC-03:30", "-03:30"),
    ],
)
def test_zones_by_name_city_or_offset(name, zone, offset):
    now = use(current_time, timezone=name)
    assert (now["timezone"], now["utc_offset"]) == (zone, offset)


@pytest.mark.parametrize("name", ["Atlantis", "北京", "../zone.tab", "UTC+99", "Paris, Texas"])
def test_an_unknown_zone_is_never_answered_with_another(name):
    with pytest.raises(ToolError, match="IANA"):
        use(current_time, timezone=name)


def test_a_name_for_two_times_lists_both():
    with pytest.raises(ToolError, match="Australia/West, Brazil/West"):
        use(current_time, timezone="West")
