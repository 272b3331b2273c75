"""What a written number can mean. Where it can mean two things, it has two readings."""

import re
from typing import NamedTuple

SCALES = {
    **dict.fromkeys(["k", "thousand", "千"], 3),
    **dict.fromkeys(["万", "萬", "w"], 4),
    "lakh": 5,
    **dict.fromkeys(["m", "mm", "mn", "mio", "million", "millionen", "millones", "百万"], 6),
    **dict.fromkeys(["crore", "千万"], 7),
    **dict.fromkeys(["亿", "億"], 8),
    **dict.fromkeys(["b", "bn", "mrd", "billion", "milliard", "milliarden"], 9),
    **dict.fromkeys(["t", "tn", "trillion", "万亿"], 12),
    "quadrillion": 15,
    "quintillion": 18,
    **dict.fromkeys(["%", "\\%", "percent", "per cent", "pct", "prozent"], -2),
    **dict.fromkeys(["percentage point", "pp", "个百分点"], -2),
    "‰": -3,
}
ALSO_UNITS = {"k", "m", "mm", "b", "t", "w"}  # 5 m may be metres

_SPACE = r"[ \xa0\u2009\u202f]"
_DIGITS = (
    r"(?<![\w.],)[1-9]\d{0,2}(?:(?:(?:,\d\d){0,4}(?:,\d{3})+|(?:\{,\}\d{3})+)(?:\.\d++)?"
    rf"|(?:\.\d{{3}})+,\d++|(?:\.\d{{3}}){{2,}}|(?:(?:{_SPACE}|['’])\d{{3}}){{1,6}}(?:[.,]\d++)?)"
    r"(?![,.]?\d)|(?<![\w.],)\d++,\d++(?![,.]\w)|\d++(?:\.\d++)?|(?<![.)])\.\d++"
)
_POWER = (
    r"[eE][-+]?\d{1,3}\b"
    r"| ?(?:[×x*·]|\\times) ?10(?:(?:\^|\*\*)[{(]?[-+]?\d{1,3}[})]?|⁻?[⁰¹²³⁴-⁹]{1,3})"
)
_WORDS = "|".join(sorted((s for s in SCALES if s[0].isalpha() and s.isascii()), key=len)[::-1])
_SIGNS = "|".join(re.escape(s) for s in sorted(SCALES, key=len)[::-1] if s not in _WORDS)
_SCALE = rf"{_SPACE}?(?:{_SIGNS}|(?i:{_WORDS})(?:(?<=[a-z]{{4}})s)?\b(?![-/²³]))(?![米克瓦卡])"
_CURRENCY = "[$€£¥￥₹₩]"
NUMBER = (
    rf"(?=[-+–$€£¥￥₹₩.\d])(?:(?<![-+%)])[-+–])?(?:{_CURRENCY}-?)?(?:{_DIGITS})(?:{_POWER})?"
    rf"(?:{_SCALE}(?:(?<=[亿億万萬])\d{{1,4}}[万萬千]){{0,2}})?"
)

_PARTS = re.compile(
    rf"(?P<sign>[^\d.]*)(?P<digits>[\d.,{{}}'’\s]*\d)(?P<power>{_POWER})?\s?(?P<scale>\D*)(?P<rest>.*)"
)
_RAISED = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")
_NOT_EXPONENT = re.compile(r"^[^eE]\D*10|[^-\d]")
_GROUPING = str.maketrans("", "", ".,{}'’ \xa0\u2009\u202f")
_EITHER_MARK = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_HABITS = {
    ".": re.compile(
        r"(?<![\d.])\d+\.(?:\d\d?|\d{4,})(?![.\d])|,\d{3}[.,]\d|\": [-\d\[]|[\u3040-\u9fff]"
        r"|\b(?:[Tt]he|is|and|of|are|were|with)\b"
    ),
    ",": re.compile(
        r"(?<![\w.,])\d+,\d\d?(?![.,]?\w)|\d\.\d{3}[.,]\d"
        r"|\b(?i:der|die|das|und|ist|les?|la|est|el|los|het|il|di|não)\b"
    ),
}
_STATED_SCALE = re.compile(
    r"(?:in |[_(]|[$€£] ?)(thousand|million|billion|(?:bn|m|k)(?=[)\",]))|[(（:：](万|亿)",
    re.IGNORECASE | re.ASCII,
)
_RANGE_END = re.compile(rf" ?(?:[-–~至到]|to|and) ?{_CURRENCY}?[\d.,]+({_SCALE})", re.ASCII)
EXACT_DIGITS = 15  # as many as a float holds
SAMPLE = 4000  # characters at the head of a text, which tell how it writes its numbers


class Reading(NamedTuple):
    """`digits` times ten to the `power`, so that one step of `digits` is the precision shown."""

    digits: int
    power: int

    @property
    def value(self) -> float:
        return float(f"{self.digits}e{self.power}")


def decimal_marks(text: str) -> str:
    """Which marks a text uses for decimals. That settles whether its 1.234 is near one."""
    head = text[:SAMPLE]
    return "".join(mark for mark, habit in _HABITS.items() if habit.search(head)) or ".,"


def stated_scale(text: str) -> int:
    """The factor that a heading gives to the figures under it, as "in millions" does."""
    stated = _STATED_SCALE.search(text, 0, SAMPLE)
    return int(10 ** SCALES[(stated[1] or stated[2]).lower()]) if stated else 1


def range_readings(token: re.Match[str], marks: str) -> list[Reading]:
    """Those of the 3 in "3 to 4 million"."""
    end = _RANGE_END.match(token.string, token.end()) if token[0][-1].isdigit() else None
    return readings(token[0] + end[1], marks) if end else []


def long_digits(token: str) -> str:
    """The digits of a whole number too long for a float, which must be compared as text."""
    digits = token.replace(",", "").lstrip("-")
    return digits if len(digits.rstrip("0")) > EXACT_DIGITS and digits.isdigit() else ""


def is_negative(token: str) -> bool:
    return token[0] in "-–" or (token[1:2] == "-" and not token[0].isdigit())


def readings(token: str, marks: str) -> list[Reading]:
    """The sizes that a number token may stand for, the likeliest first."""
    parts = _PARTS.fullmatch(token)
    if not parts or len(token) > 400:
        return []
    sign, written, power, scale, rest = parts.groups("")
    exponent = int(_NOT_EXPONENT.sub("", power.translate(_RAISED)) or 0) if power else 0
    scale = scale.lower()
    shifts = [SCALES.get(scale) or SCALES.get(scale.removesuffix("s"), 0)]
    if shifts[0] < 0 or (scale in ALSO_UNITS and not sign.strip("-+–")):
        shifts.append(0)
    digits = int(written.translate(_GROUPING))
    found = [
        Reading(digits, exponent + shift - decimals)
        for decimals in _decimals(written, marks)
        for shift in shifts
    ]
    if rest:  # as in 1亿2000万
        (whole, *_), (part, *_) = found, readings(rest, marks)
        digits = whole.digits * 10 ** max(0, whole.power - part.power) + part.digits
        return [Reading(digits, part.power)]
    return found


def _decimals(written: str, marks: str) -> list[int]:
    """How many of the digits may stand after the decimal mark."""
    if _EITHER_MARK.fullmatch(written):
        return [3 if mark == written[-4] else 0 for mark in marks]
    at = max(written.rfind("."), written.rfind(","))
    if at < 0 or written.count(written[at]) > 1 or written[at + 1] == "}":
        return [0]
    return [len(written) - at - 1]
