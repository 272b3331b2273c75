"""Dates as people write them. Whether day or month comes first is proved, never guessed."""

import datetime
import re
from contextlib import suppress

import pyarrow as pa  # type: ignore[import-untyped]
import pyarrow.compute as pc  # type: ignore[import-untyped]

from agent.attachments.content import quoted
from agent.attachments.tables import cells as bulk
from agent.attachments.tables.cells import Cells, Typed

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_NAME = f"(?:{'|'.join(_MONTHS)})[a-z]*[.]?"
_YEAR = r"(?:\d{4}|\d\d)"
_DAY = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d{4} ?[年년] ?\d\d? ?[月월] ?\d\d? ?[日일号]"
    rf"|\d\d?[-/]\d\d?[-/]{_YEAR}|\d\d?\. ?\d\d?\. ?\d{{4}}|\d\d\.\d\d\.\d\d"
    rf"|\d\d?(?:st|nd|rd|th|\.)?[- /]?{_NAME},?[- /]?{_YEAR}"
    rf"|{_NAME}[- ]\d\d?(?:st|nd|rd|th)?,?[- ]{_YEAR}"
)
_HALF = "[ \u202f]?[ap]m"
_ZONE = r"z|utc|[-+]\d\d(?::?\d\d)?"
_TIME = rf"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?:{_HALF})?(?: ?(?:{_ZONE}))?"
_PARTS = f"(?i:(?P<day>{_DAY})(?:(?:t|,? +)(?P<time>{_TIME}))?)"
SHAPE = re.sub(r"\?P<\w+>", "?:", _PARTS)
_CLOCK = re.compile(r"(\d+):(\d+):?([\d.]*)\s?([ap]m)? ?(?:z|utc|([-+])(\d\d):?(\d*))?", re.I)
_IN_UTC = "has times with a zone, which were converted to UTC."


def read_plain(cells: Cells) -> Typed | None:
    """The quick way, for ISO 8601."""
    if bulk.every(bulk.matches(bulk.sample(cells), r"\d{4}-\d\d-\d\d.*")):
        for type in (pa.date32(), pa.timestamp("us")):
            if (values := bulk.cast(cells, type)) is not None:
                return Typed(values)
        if (values := bulk.cast(cells, pa.timestamp("us", "UTC"))) is not None:
            return Typed(values.cast(pa.timestamp("us")), (_IN_UTC,))
    return None


def read(cells: Cells) -> Typed | None:
    """Reads cells that all have the `SHAPE`. None says that they are not dates after all."""
    days, times = bulk.parts(cells, _PARTS)
    texts = bulk.distinct_cells(days)
    orders = {
        order: {text: _date(text, order) for text in texts}
        for order in ("day-first", "month-first")
    }
    clocks = {text: _clock(text) for text in bulk.distinct_cells(times)}
    fitting = [order for order, dates in orders.items() if all(dates.values())]
    if wrong := [text for text, clock in clocks.items() if clock is None]:
        return Typed(cells, doubt=f"is text, because {quoted(wrong[0])} is no time. Correct it.")
    if not fitting:
        return _misfits(cells, list(orders.values()))
    notes = [_IN_UTC] if any(re.search("[-+]", text) for text in clocks) else []
    if not all(re.search(r"\d{4}", text) for text in texts):
        notes.append("has two-digit years, which were read as the last part, from 1969 to 2068.")

    def reading(order: str, shows: str = "") -> Typed:
        values = bulk.translate(days, orders[order], pa.date32())
        if any(clocks):
            since = bulk.translate(times, clocks, pa.duration("us"))
            values = pc.add(values.cast(pa.timestamp("us")), since)
        said = [f"was read {shows}."] if shows else []
        return Typed(values, (*said, *notes), shows=shows)

    unclear = [text for text in texts if len({dates[text] for dates in orders.values()}) > 1]
    if not unclear:
        return reading(fitting[0])
    if len(fitting) == 1:
        return reading(fitting[0], shows=fitting[0])
    doubt = (
        f"is text, because {quoted(unclear[0])} may be day-first or month-first. "
        "Choose the date order to read it as dates."
    )
    return Typed(cells, doubt=doubt, either={order: reading(order) for order in fitting})


def _misfits(cells: Cells, orders: list[dict[str, datetime.date | None]]) -> Typed | None:
    if sum(any(dates[text] for dates in orders) for text in orders[0]) * 2 < len(orders[0]):
        return None
    wrong = (next(text for text, date in dates.items() if not date) for dates in orders)
    examples = " and ".join(map(quoted, dict.fromkeys(wrong)))
    return Typed(cells, doubt=f"is text, because no one date order fits {examples}. Correct it.")


def _date(text: str, order: str) -> datetime.date | None:
    numbers = re.findall(r"\d+", text)
    if name := re.search("|".join(_MONTHS), text.lower()):
        day, year = numbers[0], numbers[-1]
        month = str(_MONTHS.index(name[0]) + 1)
    elif len(numbers[0]) == 4:
        year, month, day = numbers
    elif order == "day-first":
        day, month, year = numbers
    else:
        month, day, year = numbers
    century = 0 if len(year) == 4 else 2000 if int(year) < 69 else 1900
    with suppress(ValueError):
        return datetime.date(century + int(year), int(month), int(day))
    return None


def _clock(text: str) -> datetime.timedelta | None:
    """The time since midnight, in UTC if the text names a zone."""
    if not (match := _CLOCK.fullmatch(text)):
        return None if text else datetime.timedelta()
    hours, minutes, seconds, half, sign, zone_hours, zone_minutes = match.groups("")
    if int(hours) > (12 if half else 24) or int(minutes) > 59 or float(seconds or 0) >= 61:
        return None
    hour = int(hours) % 12 + 12 * (half.lower() == "pm") if half else int(hours)
    zone = int(f"{sign}1") * (int(zone_hours or 0) * 60 + int(zone_minutes or 0))
    return datetime.timedelta(hours=hour, minutes=int(minutes) - zone, seconds=float(seconds or 0))
