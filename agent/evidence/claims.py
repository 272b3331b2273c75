"""The values that an answer states, and what a source must hold to be where each came from."""

import re
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import Literal

from agent.evidence import numbers
from agent.evidence.dates import dates, times
from agent.evidence.markdown import Enclosure, prose
from agent.evidence.numbers import Reading
from agent.evidence.tokens import TOKEN, address, bare, narrowed

Kind = Literal["number", "date", "time", "url", "name"]
Range = tuple[float, float]

SMALL = 12  # A count up to this is one that a model makes by looking.
LOOSEST = 0.1  # "about 100" is not 140
NEARBY = 30  # characters read on each side of a number


def _before(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?:{pattern})[ *_]*$", re.IGNORECASE | re.ASCII)


_ABOUT = _before(
    r"\b(?:about|around|roughly|approx\w*\.?|nearly|almost|close to|some|circa|ca\.|rund|etwa"
    r"|environ)|[~≈约約近]|大概"
)
_OVER = _before(r"\b(?:over|more than|above|at least|exceed\w*)|>|超过|超|逾")
_UNDER = _before(r"\b(?:under|less than|fewer than|below)|<|不到|不足")
_MINUS = _before(r"\b(?:minus|negative)|零下|负")
_LABEL = _before(
    r"\b(?:step|option|part|section|chapter|table|figure|phase|point|item|no\.|top|first|last|next"
    r"|day|week|version|release|per|out of)|[#第前^/×*÷]|步骤|版本|每"
)
_PRODUCT = re.compile(r"\b[a-z]+ (?!USD|EUR|GBP|CHF|JPY|CNY|RMB|INR)[A-Z][A-Za-z]+ $")
_ORDER = re.compile(r"(?:^|\n)\| *$|[(（\[]\^?$")
_UNIT = re.compile(
    r"[*_]* ?(?:[°℃℉度元€]|[美欧日]元|公[里斤]|(?:degree|dollar|euro|pound|yuan|mile|inch|hour"
    r"|minute|second|kilo|met[er]|lit[er]|gram)\w*|(?:[kcm]?[mgl]|[KMGT]i?B|mph|ms|USD|EUR)\b)"
)
_NOUN = re.compile(r"[*_]*(?:[ -][^\W\d]{3}| ?[\u4e00-\u9fff])")
_RANGE_END = re.compile(r" ?(?:[-–~至到]|to|and) ?[$€£¥]?[\d.,]+( ?[^\d\s.,][^\d.,]*)")


@dataclass(slots=True)
class Claim:
    """Keys and ranges are listed best first. One that is not `firm` is linked but never marked."""

    start: int
    end: int
    kind: Kind
    keys: list[Hashable] = field(default_factory=list)
    ranges: list[Range] = field(default_factory=list)
    firm: bool = True
    enclosure: Enclosure | None = None


def claims(answer: str) -> Iterator[Claim]:
    text, enclosures = prose(narrowed(answer))
    marks = numbers.decimal_marks(text)
    enclosure = next(enclosures, None)
    for token in TOKEN.finditer(text):
        while enclosure and enclosure.end <= token.start():
            enclosure = next(enclosures, None)
        claim = _claim(token, marks)
        if enclosure and enclosure.start <= claim.start:
            claim.enclosure = enclosure
            alone = enclosure.end - enclosure.start <= len(token[0]) + 2
            claim.firm &= enclosure.kind != "code" or alone or claim.kind == "url"
        yield claim


def _claim(token: re.Match[str], marks: str) -> Claim:
    text, (start, end) = token[0], token.span()
    match token.lastgroup:
        case "url":
            firm = "/" in text or text.startswith("www.")
            return Claim(start, start + len(bare(text)), "url", [address(text)], firm=firm)
        case "date":
            read = dates(text)
            # A source that gives no year agrees with any.
            keys: list[Hashable] = [*read, *(("any year", *date[1:]) for date in read)]
            return Claim(start, end, "date", keys, firm=any(date.month for date in read))
        case "time":
            keys = [("time", *time) for time in times(text)]
            return Claim(start, end, "time", keys, firm=not re.fullmatch(r"\d+[点點时時]", text))
        case "name":  # Q3 and H2O are words.
            return Claim(start, end, "name", [text.lower()] if len(text) > 3 else [], firm=False)
    return _number(token, marks)


def _number(token: re.Match[str], marks: str) -> Claim:
    text, (start, end) = token[0], token.span()
    before, after = token.string[max(0, start - NEARBY) : start], token.string[end : end + NEARBY]
    claim = Claim(start, end, "number")
    read = numbers.readings(text, marks)
    if (other := _RANGE_END.match(after)) and (whole := TOKEN.match(text + other[1])):
        read += numbers.readings(whole[0], marks)  # the 3 of "3 to 4 million"
    sizes = [(reading.value, reading.value) for reading in read]

    measured = bool(_UNIT.match(after))
    whole_number = text.isdigit() and len(text) < 19 and not measured
    counted = whole_number and bool(_NOUN.match(after))
    if counted:
        claim.keys.append(("count", int(text)))
    if not measured and _is_incidental(text, before, after, counted):
        claim.firm = False
    elif not (whole_number and 1900 <= int(text) <= 2100 and not _ABOUT.search(before)):  # a year
        sizes += [_rounded_from(reading, before, after) for reading in read]

    negative = numbers.is_negative(text) or _MINUS.search(before)
    for low, high in sizes:  # With no sign written, words such as "fell by" may be giving it.
        claim.ranges += [] if negative else [(low, high)]
        claim.ranges += [] if text[0] == "+" else [(-high, -low)]
    return claim


def _is_incidental(text: str, before: str, after: str, counted: bool) -> bool:
    """Whether a number counts, orders or names things, rather than reporting a value."""
    if not re.fullmatch(r"\d{1,4}(?:\.\d\d?)?|10?0?(?:,000)+", text):
        return False
    if _PRODUCT.search(before) or re.match(r"[A-Z]|/\d", after):  # Python 3.11, 5G, 24/7
        return True
    small = text.isdigit() and int(text) <= SMALL
    label = _LABEL.search(before.removesuffix("**"))
    return bool(label or (small and (counted or _ORDER.search(before) or _is_span(after))))


def _is_span(after: str) -> bool:
    """As in "2-3 days"."""
    return bool((end := re.match(r"[-–]\d\d?", after)) and _NOUN.match(after, end.end()))


def _rounded_from(reading: Reading, before: str, after: str) -> Range:
    """The values that would be written this way. Closing zeros may be padding, as in 12,300."""
    digits, value = str(reading.digits), reading.value
    step = Reading(1, reading.power).value
    padded = Reading(1, reading.power + len(digits) - len(digits.rstrip("0"))).value
    loose = max(step, min(padded, 2 * LOOSEST * value))
    if _OVER.search(before) or after[:1] in ("+", "多", "余"):
        return value, value + loose
    if _UNDER.search(before):
        return max(0, value - loose), value
    if _ABOUT.search(before) or after.startswith("左右"):
        step = loose
    elif reading.power == 0 and len(digits.rstrip("0")) >= 3:
        step = padded
    margin = step / 2 * (1 + 1e-9)  # A half may be rounded either way.
    return max(0, value - margin), value + margin
