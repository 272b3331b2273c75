"""The date and time, here or in another time zone."""

import re
import unicodedata
from collections import defaultdict
from datetime import UTC, datetime, timedelta, timezone
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from agent.tools.tool import ToolError, tool

WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_OFFSET = re.compile(r"(?:utc|gmt)? ?([+-])(0?\d|1[0-4])(?::?([0-5]\d))?")


@tool(risk="safe")
def current_time(timezone: str = "") -> dict[str, str]:
    """Get the date and time, locally or in a time zone."""
    now = _in_zone(datetime.now(UTC), timezone)
    return {
        "date": now.date().isoformat(),
        "weekday": WEEKDAYS[now.weekday()],
        "time": now.time().isoformat("seconds"),
        "timezone": str(now.tzinfo),
        "utc_offset": now.isoformat()[-6:],
    }


def _in_zone(now: datetime, name: str) -> datetime:
    key = _key(name)
    if key in ("", "local"):
        return now.astimezone()
    # Before the zone list, where Etc/GMT+8 is eight hours behind UTC.
    if match := _OFFSET.fullmatch(key):
        offset = timedelta(hours=int(match[2]), minutes=int(match[3] or 0))
        return now.astimezone(timezone(offset if match[1] == "+" else -offset))
    zones = _zones().get(key, [])
    times = [now.astimezone(ZoneInfo(zone)) for zone in zones]
    if not times:
        raise ToolError(f"No time zone is called {name!r}. Use an IANA name, like Asia/Shanghai.")
    if len({time.utcoffset() for time in times}) > 1:
        raise ToolError(f"{name!r} is ambiguous. Use one of {', '.join(zones)}.")
    return times[0]


@cache
def _zones() -> dict[str, list[str]]:
    """The zones that each full name, and each last part of a name, stands for."""
    zones = defaultdict(list)
    for zone in sorted(available_timezones(), key=lambda zone: ("/" in zone, zone)):
        for name in {zone, zone.rpartition("/")[2]}:
            zones[_key(name)].append(zone)
    return dict(zones)


def _key(name: str) -> str:
    """Makes "São Paulo" and "Sao_Paulo" the same."""
    letters = unicodedata.normalize("NFKD", name.replace("−", "-").replace("_", " "))
    return " ".join(re.sub(r"[\u0300-\u036f.'’]", "", letters).lower().split())
