"""What a written date or time can mean. A part that is not given is zero for dates, and left
off for times."""

import calendar
import re
from collections.abc import Iterator
from typing import NamedTuple

# English, German, French, Spanish, Italian and Portuguese
_MONTHS = [
    "january jan januar janvier enero gennaio janeiro",
    "february feb februar février febrero febbraio fevereiro",
    "march mar märz mars marzo março",
    "april apr avril abril aprile",
    "may mai mayo maggio maio",
    "june jun juni juin junio giugno junho",
    "july jul juli juillet julio luglio julho",
    "august aug août agosto",
    "september sep sept septembre septiembre settembre setembro",
    "october oct oktober octobre octubre ottobre outubro",
    "november nov novembre noviembre novembro",
    "december dec dezember décembre diciembre dicembre dezembro",
]
_NUMBERS = {name: number for number, names in enumerate(_MONTHS, 1) for name in names.split()}
_MONTH = rf"(?=[ADEFGJLMNOSadefgjlmnos])(?i:{'|'.join(_NUMBERS)})(?![A-Za-z\xc0-\xff])"
_DAY = r"(?:3[01]|[12]\d|0?[1-9])(?:st|nd|rd|th)?(?!\w|[.,:]\d|%)"
_YEAR = r"(?:1[5-9]|2[01])\d\d(?!\d|[.,]\d{3})"
_M, _D = r"(?:1[0-2]|0?[1-9])", r"(?:3[01]|[12]\d|0?[1-9])"

DATE = (
    rf"(?=\d)(?:{_YEAR}(?:-{_M}-{_D}|/{_M}/{_D}|\.{_M}\.{_D}|[-/](?:0[1-9]|1[0-2])(?!-))(?!\d)"
    rf"|{_D}(?:/{_D}/(?:{_YEAR}|\d\d\b)|-{_D}-{_YEAR}|\.{_D}\.{_YEAR})|{_M}/{_YEAR}"
    rf"|(?:{_YEAR} ?年 ?)?{_M} ?月(?: ?{_D} ?[日号號])?"
    rf"|{_D}(?:st|nd|rd|th|er|\.)?(?: of | de |[ -]){_MONTH}"
    rf"(?:(?:\.?,?| de) {_YEAR}|-{_YEAR}|-\d\d\b)?"
    rf"|{_D}(?:st|nd|rd|th)\b|{_D}[日号號])"
    rf"|{_MONTH}\.?(?:  ?(?:the )?{_DAY}(?:,? {_YEAR})?|(?:,| of| de)?[ -]{_YEAR}| ['’]\d\d\b)"
)

# Dates in parts: neighbouring fields of a record, and the end of a range that lacks the month.
_NEXT_FIELD = r""""? ?[,|\t] ?(?:"\w{1,20}": )?"?"""
_Y, _MO, _DA = rf"(?P<year>{_YEAR})", rf"(?P<month>{_M}|{_MONTH})", rf"(?P<day>{_D})"
_IN_PARTS = [
    re.compile(rf"(?<![\w.]){form}(?!\w|\.\d)", re.ASCII)
    for form in (
        f"{_Y}{_NEXT_FIELD}{_MO}(?:{_NEXT_FIELD}{_DA})?",
        f"{_MO}{_NEXT_FIELD}{_Y}",
        f"{_DA} ?[-–] ?{_D} (?P<month>{_MONTH})",
        f"(?P<month>{_MONTH}) {_D} ?[-–] ?{_DA}",
    )
]

_HALF = r" ?(?i:[ap]m\b|[ap]\.m\.)"
_HALVES = "上午|早上|凌晨|中午|下午|傍晚|晚上"
_CLOCK = r"(?:2[0-4]|[01]?\d):[0-5]\d(?::[0-5]\d(?:\.\d++)?(?:Z|[-+]\d\d:?\d\d)?)?(?!\d)"
TIME = (
    rf"(?=[\d上早凌中下傍晚])(?:(?:{_HALVES}) ?)?"
    rf"(?:{_CLOCK}(?:{_HALF})?|{_M}(?:\.[0-5]\d)?{_HALF}"
    r"|(?:2[0-4]|[01]?\d)[点點时時](?:[0-5]?\d分|半)?)"
)


class Date(NamedTuple):
    year: int
    month: int
    day: int


def dates(token: str) -> list[Date]:
    figures = re.findall(r"\d+", re.sub("['’]", "20", token))
    year = next((int(figure) for figure in figures if len(figure) == 4), 0)
    small = [int(figure) for figure in figures if len(figure) < 4]
    words = re.findall(r"[^\W\d]+", token.lower())
    month = next((_NUMBERS[word] for word in words if word in _NUMBERS), 0)
    if len(small) + bool(month) == 3:
        year = small.pop()
        year += 2000 if year < 70 else 1900
    if month:
        return [Date(year, month, small[0] if small else 0)]
    if len(small) == 1:
        return [Date(year, small[0], 0) if year or "月" in token else Date(0, 0, small[0])]
    first, second = small
    if len(figures[0]) == 4 or "月" in token:
        return [Date(year, first, second)]
    return [Date(year, m, d) for m, d in ((first, second), (second, first)) if m <= 12]


def dates_in_parts(text: str) -> Iterator[tuple[Date, re.Match[str]]]:
    for form in _IN_PARTS:
        for found in form.finditer(text):
            parts = [found.groupdict().get(part) or "0" for part in Date._fields]
            yield Date(*(int(p) if p.isdigit() else _NUMBERS[p.lower()] for p in parts)), found


def as_numbers(date: Date) -> list[tuple[float, float]]:
    """Where a day lies as 20260305, and as Unix time in seconds or milliseconds, in any zone."""
    if not all(date):
        return []
    compact = date.year * 10_000 + date.month * 100 + date.day
    midnight = calendar.timegm((*date, 0, 0, 0))
    first, last = midnight - 14 * 3600, midnight + 36 * 3600
    unix = [(first, last), (first * 1000, last * 1000)] if date.year > 2001 else []
    return [(compact, compact), *unix]


def times(token: str) -> list[tuple[int, ...]]:
    """Hour, minute and perhaps second. The first reading takes the hour as it is written."""
    hour, *rest = map(int, re.findall(r"\d+", token)[:3])
    rest = rest or [30 if "半" in token else 0]
    if re.search("[pP中下傍晚]", token):
        return [(hour % 12 + 12 if hour != 11 or "中" not in token else hour, *rest)]
    if re.search("[aA上早凌]", token):
        return [(hour % 12, *rest)]
    return [(hour, *rest), *([(hour + 12, *rest)] if hour < 12 and token[0] != "0" else [])]
