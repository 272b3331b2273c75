"""The values that an answer states, and what a source must hold to be where each came from."""

import re
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal

from agent.evidence import nearby, numbers
from agent.evidence.dates import Date, as_numbers, dates, times
from agent.evidence.markdown import Enclosure, prose
from agent.evidence.numbers import Reading
from agent.evidence.tokens import TOKEN, address, bare, narrowed

Kind = Literal["number", "date", "time", "url", "name"]
Range = tuple[float, float]
Token = re.Match[str]

LOOSEST = 0.1  # "about 100" is not 140
NEARBY = 30  # characters read on each side of a number
POWERS = range(-12, 13)  # of ten, by which a change of unit or scale may move a value
_SAMPLE = re.compile(r"localhost\b|127\.|(?:.*\.)?example\.")  # hosts that state no fact
_DAYS = re.compile(r" ?(?:[-–~至到]|to|and) ?")


@dataclass(slots=True)
class Claim:
    """Keys and ranges are listed best first. One that is not `firm` is linked but never marked.

    A source's value in `near` is too unlike the claim for a link, and too like it for a mark.
    """

    start: int
    end: int
    kind: Kind
    keys: list[Hashable] = field(default_factory=list)
    ranges: list[Range] = field(default_factory=list)
    near: list[Range] = field(default_factory=list)
    firm: bool = True
    enclosure: Enclosure | None = None


def claims(answer: str) -> Iterator[Claim]:
    text, enclosures = prose(narrowed(answer))
    marks, scale = numbers.decimal_marks(text), numbers.stated_scale(text)
    enclosure = next(enclosures, None)
    for before, token, after in _with_neighbours(TOKEN.finditer(text)):
        while enclosure and enclosure.end <= token.start():
            enclosure = next(enclosures, None)
        claim = _claim(token, marks, scale)
        if _shortens_a_date(token, before) or _shortens_a_date(token, after):
            claim.keys, claim.ranges, claim.firm = [Date(0, 0, int(token[0]))], [], False
        if enclosure and enclosure.start <= claim.start:
            claim.enclosure = enclosure
            alone = enclosure.end - enclosure.start <= len(token[0]) + 2
            claim.firm &= enclosure.kind != "code" or alone or claim.kind == "url"
            claim.firm &= claim.start > enclosure.start  # The $ that opens a formula is no dollar.
        yield claim


def _with_neighbours(tokens: Iterable[Token]) -> Iterator[tuple[Token | None, Token, Token | None]]:
    listed = list(tokens)
    return zip([None, *listed], listed, [*listed[1:], None], strict=False)


def _shortens_a_date(token: Token, other: Token | None) -> bool:
    """As 14 does in "August 10-14", and 18 in "1914-18"."""
    if not other or len(token[0]) > 2 or not token[0].isdigit():
        return False
    gap = min(token.end(), other.end()), max(token.start(), other.start())
    year = other.start() < token.start() and re.fullmatch(r"(?:1[5-9]|20)\d\d", other[0])
    return bool((other.lastgroup == "date" or year) and _DAYS.fullmatch(token.string, *gap))


def _claim(token: Token, marks: str, scale: int) -> Claim:
    text, (start, end) = token[0], token.span()
    match token.lastgroup:
        case "url":
            firm = ("/" in text or text.startswith("www.")) and not _SAMPLE.match(address(text)[0])
            return Claim(start, start + len(bare(text)), "url", [address(text)], firm=firm)
        case "date":
            read = dates(text)
            # A source that gives no year agrees with any.
            keys: list[Hashable] = [*read, *(("any year", *date[1:]) for date in read)]
            if read and not read[0].month:  # The 21st may be a day or a rank.
                return Claim(start, end, "date", keys, [(read[0].day, read[0].day)], firm=False)
            ranges = [range_ for date in read for range_ in as_numbers(date)]
            return Claim(start, end, "date", keys, ranges, firm=bool(read))
        case "time":
            keys = [("time", *time) for time in times(text)]
            return Claim(start, end, "time", keys, firm=not re.fullmatch(r"\d+[点點时時]", text))
        case "name":  # Q3 and H2O are words.
            return Claim(start, end, "name", [text.lower()] if len(text) > 3 else [], firm=False)
    if digits := numbers.long_digits(text):
        return Claim(start, end, "number", [digits])
    return _number(token, marks, scale)


def _number(token: Token, marks: str, scale: int) -> Claim:
    text, (start, end) = token[0], token.span()
    before, after = token.string[max(0, start - NEARBY) : start], token.string[end : end + NEARBY]
    claim = Claim(start, end, "number")
    read = numbers.readings(text, marks) + numbers.range_readings(token, marks)
    sizes = [(reading.value, reading.value) for reading in read]

    negative = numbers.is_negative(text) or bool(nearby.MINUS.search(before))
    whole = text.isdigit() and len(text) < 19 and not negative and not nearby.UNIT.match(after)
    if whole and nearby.COUNTED.match(after):
        claim.keys.append(("count", int(text)))
    claim.firm = nearby.is_quantity(text, before, after)
    year = whole and 1900 <= int(text) <= 2100 and not nearby.ABOUT.search(before)
    if not year and (claim.firm or negative or not nearby.is_small(text)):
        sizes += [_rounded_from(reading, before, after) for reading in read]

    factors: list[float] = [scale] if scale > 1 and claim.firm and text[-1].isdigit() else []
    if unit := nearby.BYTES.match(after):
        factors = [base ** " KMGT".index(unit[1].upper()) for base in (1000, 1024)]
    elif nearby.METRIC.match(after) and len(text.strip("0.,")) > 1:  # One digit fits too much.
        factors += [1000, 0.001]
    sizes += [(low * factor, high * factor) for factor in factors for low, high in sizes]
    for low, high in sizes:  # With no sign written, words such as "fell by" may be giving it.
        claim.ranges += [] if negative else [(low, high)]
        claim.ranges += [] if text[0] == "+" else [(-high, -low)]
    if claim.firm and not year:
        near = [range_ for reading in read[:1] for range_ in _same_digits(reading)]
        claim.near = [(-high, -low) for low, high in near] if negative else near
    return claim


def _same_digits(reading: Reading) -> Iterator[Range]:
    """The value at other powers of ten. Few digits would fit too much, so they are not rounded."""
    shown = len(str(reading.digits).rstrip("0"))
    for power in POWERS if shown > 1 else ():
        value, step = (Reading(n, reading.power + power).value for n in (reading.digits, 1))
        margin = 0.99 * step if shown > 2 else 0  # rounded up or down
        yield value - margin, value + margin


def _rounded_from(reading: Reading, before: str, after: str) -> Range:
    """The values that would be written this way. Closing zeros may be padding, as in 12,300."""
    digits, value = str(reading.digits), reading.value
    step = Reading(1, reading.power).value
    padded = Reading(1, reading.power + len(digits) - len(digits.rstrip("0"))).value
    loose = max(step, min(padded, 2 * LOOSEST * value))
    if nearby.OVER.search(before) or after[:1] in ("+", "多", "余"):
        return value, value + loose
    if nearby.UNDER.search(before):
        return max(0, value - loose), value
    if nearby.ABOUT.search(before) or after.startswith("左右"):
        step = loose
    elif reading.power == 0 and len(digits.rstrip("0")) >= 3:
        step = padded
    margin = step / 2 * (1 + 1e-9)  # A half may be rounded either way.
    return max(0, value - margin), value + margin
