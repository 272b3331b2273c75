"""What a source holds: the values and keys that claims may ask for, each with its place."""

import re
from collections.abc import Hashable, Iterator

from agent.evidence import numbers
from agent.evidence.dates import Date, dates, dates_in_parts, times
from agent.evidence.tokens import TOKEN, address
from agent.evidence.words import shares, spelled

Offer = float | Hashable

_SAID_NEGATIVE = re.compile(
    r"(?:\b(?:minus|negative|f[ae]ll|down|drop|de(?:clin|creas|ficit)|los[st]|shr[ai]nk|lower)"
    r"\w*(?: (?:by|of|was))?:? |零下|负|下[降跌滑]了?|减少了?|亏损|\((?=[$€£]?[\d,.]{3,20}\)))",
    re.IGNORECASE | re.ASCII,
)
_MONTH_AND_DAY = re.compile(r"(?<![\d/.-])\d\d?[/-]\d\d?(?![\d/-])")
_RANGE_START = re.compile(r"(?<![\d.,])\d++(?:[.,]\d++)?+(?= ?[-–~至到ta])", re.ASCII)
_FRACTION = re.compile(r"(?<![\d/.])(?:(\d{1,3})[- ])?([1-7])/([2-8])(?![\d/])")
_HOUR_FIELD = re.compile(r'(?:hour(?!s)\w{0,20}|小时|时段)"', re.IGNORECASE)
_HOUR = re.compile(r"(?<=[\[ ])(?:2[0-3]|1?\d)(?=[,\]}])")
_HASH = re.compile(r"(?=.*[a-f])[\da-f-]{7,}")
CLOSELY_READ = 100_000  # characters at the head of a source


def offers(text: str) -> Iterator[tuple[Offer, re.Match[str]]]:
    marks, seen = numbers.decimal_marks(text), set()
    for token in TOKEN.finditer(text):
        if token.lastgroup == "plain":
            yield float(token[0]), token
        elif token[0] not in seen:
            seen.add(token[0])
            for offer in _read(token, marks):
                yield offer, token


def implied_offers(text: str) -> Iterator[tuple[Offer, re.Match[str]]]:
    """Values that take more than one token to say: their scale or sign is nearby, or in words."""
    if (scale := numbers.stated_scale(text)) > 1:
        yield from ((v * scale, token) for v, token in offers(text) if isinstance(v, float))
    marks, head = numbers.decimal_marks(text), text[:CLOSELY_READ]
    for word in _SAID_NEGATIVE.finditer(head):
        if (token := TOKEN.match(head, word.end())) and token.lastgroup in ("plain", "number"):
            yield from ((-reading.value, token) for reading in numbers.readings(token[0], marks))
    for token in _RANGE_START.finditer(head):
        yield from ((reading.value, token) for reading in numbers.range_readings(token, marks))
    for token in _MONTH_AND_DAY.finditer(head):
        for date in dates(token[0]):
            yield from ((date, token), (("any year", *date[1:]), token))
    for date, token in dates_in_parts(head):
        yield from ((key, token) for key in _date_keys(date))
    for token in _HOUR.finditer(head) if _HOUR_FIELD.search(head) else ():
        yield ("time", int(token[0]), 0), token
    for token in _FRACTION.finditer(head):
        yield int(token[1] or 0) + int(token[2]) / int(token[3]), token
    yield from spelled(head)
    yield from shares(head)


def _read(token: re.Match[str], marks: str) -> Iterator[Offer]:
    text = token[0]
    match token.lastgroup:
        case "number":
            sign = -1 if numbers.is_negative(text) else 1
            yield from (sign * reading.value for reading in numbers.readings(text, marks))
            yield numbers.long_digits(text)
            if _may_be_cells(token):
                yield from map(float, re.findall(r"\d+(?:\.\d+)?", text))
        case "date":
            for date in dates(text):
                yield from _date_keys(date)
        case "time":
            for time in times(text):
                yield from (("time", *time), ("time", *time[:2]))
        case "url":
            host, rest = address(text)
            yield from ((host, rest), (host, rest.partition("?")[0]), (host, ""))
            yield from _parts_of(rest)
        case "name":
            yield from (text.lower(), text.lower().removeprefix("v"))
            yield from _parts_of(text)


def _date_keys(date: Date) -> Iterator[Offer]:
    year, month, day = date
    yield from (date, Date(year, month, 0), Date(0, month, day), Date(0, month, 0), Date(0, 0, day))
    yield float(year) if year else ("any year", month, day)


def _parts_of(name: str) -> Iterator[Offer]:
    """The 1042 of INV-1042, the 3.11 of v3.11.7, 10_000 as a number, and a hash cut short."""
    if _HASH.fullmatch(name):
        heads = (name[:length] for length in range(7, 13))
        return (float(head) if head.isdigit() else head for head in heads)
    joined = re.sub(r"(?<=\d)_(?=\d{3}(?!\d))", "", name)
    return map(float, re.findall(r"\d+\.\d+|\d{3,}", joined, re.ASCII))


def _may_be_cells(token: re.Match[str]) -> bool:
    """Whether 120,340 or 120 340 may be two cells of a row."""
    text, (start, end) = token.string, token.span()
    if "," not in token[0]:
        return " " in token[0] and token[0][-1].isdigit()
    opens_row = text[start - 1 : start] in ("", "\n", "[", "(")
    return opens_row and text[end : end + 1] in ("", "\r", "\n", ",", "]", ")")
