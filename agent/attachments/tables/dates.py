"""Dates as people write them. Which part comes first is proved by the cells, or asked."""

import datetime
import re
from contextlib import suppress
from typing import get_args

import pyarrow as pa  # type: ignore[import-untyped]
import pyarrow.compute as pc  # type: ignore[import-untyped]

from agent.attachments.content import quoted
from agent.attachments.records import DateOrder
from agent.attachments.tables import cells as bulk
from agent.attachments.tables.cells import Cells, Mask, Typed

_ORDERS = get_args(DateOrder)
_MONTHS = [  # how their names start in English, German, French and Spanish
    *("jan|jän|ene", "feb|f[eé]v", "m[aä]r|mrz", "a[pvb]r", "ma[yi]", "jui?n", "jui?l"),
    *("aug|ao[uû]|ago", "sep", "o[ck]t", "nov", "d[eéi]c|dez"),
]
_NAME = f"(?:{'|'.join(_MONTHS)})[a-z]*[.]?"
_YEAR = r"(?:\d{4}|\d\d)"
_DAY = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d{4} ?[年년] ?\d\d? ?[月월] ?\d\d? ?[日일号]"
    rf"|\d\d?[-/]\d\d?[-/]{_YEAR}|\d\d?\. ?\d\d?\. ?\d{{4}}|\d\d\.\d\d\.\d\d"
    rf"|\d\d?(?:st|nd|rd|th|\.)?[- /]?{_NAME},?[- /]?{_YEAR}"
    rf"|{_NAME}[- ]\d\d?(?:st|nd|rd|th)?,?[- ]{_YEAR}"
)
_WEEKDAY = "(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? | ?(?:星期|周)[一二三四五六日天])?"
_SECONDS = r"[:分]\d\d(?:\.\d+)?秒?|分"
_HALF = "[ \u202f]?[ap]m"
_ZONE = r"z|utc|gmt|[-+]\d\d(?::?\d\d)?"
_TIME = rf"(?:[上下]午 ?)?\d\d?[:时]\d\d(?:{_SECONDS})?(?:{_HALF})?(?: ?(?:{_ZONE}))?"
_PARTS = f"(?i:{_WEEKDAY}(?P<day>{_DAY}){_WEEKDAY}(?:(?:t|,? +)(?P<time>{_TIME}))?)"
SHAPE = re.sub(r"\?P<\w+>", "?:", _PARTS)
_CLOCK = re.compile(
    r"([上下]?)午? ?(\d+)\D(\d+)[:分]?([\d.]*)秒?\s?([ap]?)m? ?(?:z|utc|gmt|([-+])(\d\d):?(\d*))?"
)
_IN_UTC = "has times with a zone, which were converted to UTC. That can change their day."
_NUMBER = r"\d{5}(?:\.\d+)?|\d{8}"
_SERIAL_ZERO = datetime.datetime(1899, 12, 30)
_SERIALS = range(32874, 54789)  # 1990 to 2049. Smaller ones may count from 1960 or 1970.
_FAR_AHEAD = 15  # years

Dates = dict[str, datetime.date]  # by their text


def read_plain(cells: Cells) -> Typed | None:
    """The quick way, for ISO 8601."""
    if bulk.every(bulk.matches(bulk.sample(cells), r"\d{4}-\d\d-\d\d.*")):
        for type in (pa.date32(), pa.timestamp("us")):
            if (values := bulk.cast(cells, type)) is not None:
                return Typed(values)
        if (values := bulk.cast(cells, pa.timestamp("us", "UTC"))) is not None:
            return Typed(values.cast(pa.timestamp("us")), (_IN_UTC,))
    return None


def from_numbers(cells: Cells) -> Cells | None:
    """The cells with 20260105 and a spreadsheet's 46027 written out, if all such can be dates."""
    numbers = bulk.distinct_cells(cells.filter(bulk.matches(cells, _NUMBER)))
    meanings = {text: _from_number(text) for text in numbers}
    if not numbers or not all(meanings.values()):
        return None
    return pc.coalesce(bulk.translate(cells, meanings, pa.string()), cells)


def _from_number(text: str) -> str | None:
    if re.fullmatch(r"(19|20)\d{6}", text):
        return f"{text[:4]}-{text[4:6]}-{text[6:]}"
    if int(days := float(text)) in _SERIALS:
        moment = _SERIAL_ZERO + datetime.timedelta(seconds=round(days * 86400))
        return str(moment).removesuffix(" 00:00:00")
    return None


def read(cells: Cells, stored: Mask | None) -> Typed | None:
    """Reads cells that all have the `SHAPE`. None says that they are not dates after all."""
    days, times = bulk.parts(cells, _PARTS)
    texts = bulk.distinct_cells(days)
    clocks = {text: _clock(text) for text in bulk.distinct_cells(times)}
    if wrong := [text for text, clock in clocks.items() if clock is None]:
        return Typed(cells, doubt=f"is text, because {quoted(wrong[0])} is no time. Correct it.")
    if not (orders := _fitting(texts)):
        return _misfits(cells, texts)
    if doubt := _unknown_century(orders) or _half_converted(days, stored, orders):
        return Typed(cells, doubt=doubt)
    notes = [_IN_UTC] if any(re.search("[-+]", text) for text in clocks) else []
    if any(map(_has_short_year, texts)):
        notes.append("has two-digit years, which were read as 1969 or later.")

    def reading(order: str, shows: str = "") -> Typed:
        values = bulk.translate(days, orders[order], pa.date32())
        if any(clocks):
            since = bulk.translate(times, clocks, pa.duration("us"))
            values = pc.add(values.cast(pa.timestamp("us")), since)
        said = [f"was read {shows}."] if shows else []
        return Typed(values, (*said, *notes), shows=shows)

    first = next(iter(orders))
    if len(orders) == 1:
        return reading(first, shows=first)
    unclear = [text for text in texts if len({dates[text] for dates in orders.values()}) > 1]
    if not unclear:
        return reading(first)
    doubt = (
        f"is text, because {quoted(unclear[0])} may be {' or '.join(orders)}. "
        "Choose the date order to read it as dates."
    )
    # Those who write the month first do not write points.
    dotted = all("." in text for text in unclear) and "year-first" not in orders
    either = {order: reading(order) for order in orders}
    return Typed(cells, doubt=doubt, either=either, likely="day-first" if dotted else "")


def _fitting(texts: list[str]) -> dict[str, Dates]:
    """The orders in which every text is a date."""
    short = all(re.fullmatch(r"\d\d\W\d\d?\W\d\d?", text) for text in texts)
    tried = _ORDERS if short else _ORDERS[:2]
    orders = {order: {t: date for t in texts if (date := _date(t, order))} for order in tried}
    orders = {order: dates for order, dates in orders.items() if len(dates) == len(texts)}
    # Nearly every 25/04/26 could start with its year. That counts only if it brings the dates
    # closer together, as it does when days have been taken for years.
    if len(orders) > 1 and (rare := orders.pop("year-first", None)):
        past = max(rare.values()).year <= datetime.date.today().year + 1
        if past and _span(rare) < min(map(_span, orders.values())):
            orders["year-first"] = rare
    return orders


def _span(dates: Dates) -> datetime.timedelta:
    return max(dates.values()) - min(dates.values())


def _has_short_year(text: str) -> bool:
    return not re.search(r"\d{4}", text)


def _unknown_century(orders: dict[str, Dates]) -> str:
    """25/03/55 may be a birthday, or the end of a mortgage."""
    horizon = datetime.date.today().year + _FAR_AHEAD
    for text, date in next(iter(orders.values())).items():
        if date.year > horizon and _has_short_year(text):
            years = f"{date.year - 100} or {date.year}"
            return f"is text, because {quoted(text)} may be in {years}. Write its years in full."
    return ""


def _half_converted(days: Cells, stored: Mask | None, orders: dict[str, Dates]) -> str:
    """A spreadsheet that expects the other order swaps what it can, and leaves the rest as text."""
    if stored is None or len(orders) > 1:
        return ""
    [dates] = orders.values()
    real = [dates[text] for text in bulk.distinct_cells(days.filter(stored))]
    typed = [dates[text] for text in bulk.distinct_cells(days.filter(pc.invert(stored)))]
    swappable = all(date.day <= 12 for date in real) and any(d.day != d.month for d in real)
    if not swappable or any(date.day <= 12 for date in typed):
        return ""
    return (
        "is text, because the spreadsheet made dates of only some of its cells, and has probably "
        "swapped their day and month. Attach the file that the sheet was made from."
    )


def _misfits(cells: Cells, texts: list[str]) -> Typed | None:
    wrong = [[text for text in texts if not _date(text, order)] for order in _ORDERS[:2]]
    if len(set(wrong[0]) & set(wrong[1])) * 2 > len(texts):
        return None
    examples = " and ".join(dict.fromkeys(quoted(each[0]) for each in wrong))
    return Typed(cells, doubt=f"is text, because no one date order fits {examples}. Correct it.")


def _date(text: str, order: str) -> datetime.date | None:
    numbers = re.findall(r"\d+", text)
    if name := re.search(_NAME, text.lower()):
        day, year = numbers[0], numbers[-1]
        month = str(next(n for n, start in enumerate(_MONTHS, 1) if re.match(start, name[0])))
    elif len(numbers[0]) == 4 or order == "year-first":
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
    if not (match := _CLOCK.fullmatch(text.lower())):
        return None if text else datetime.timedelta()
    before, hours, minutes, seconds, after, sign, zone_hours, zone_minutes = match.groups("")
    half = before or after
    if int(hours) > (12 if half else 24) or int(minutes) > 59 or float(seconds or 0) >= 61:
        return None
    hour = int(hours) % 12 + 12 * (half in "p下") if half else int(hours)
    zone = int(f"{sign}1") * (int(zone_hours or 0) * 60 + int(zone_minutes or 0))
    return datetime.timedelta(hours=hour, minutes=int(minutes) - zone, seconds=float(seconds or 0))
