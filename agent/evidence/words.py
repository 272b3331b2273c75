"""Numbers that a source spells out, in English or Chinese, which an answer may put in figures."""

import re
from collections.abc import Iterator

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
    "sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_VALUES = {
    **{word: value for value, word in enumerate(_SMALL.split())},
    **{word: 10 * tens for tens, word in enumerate(_TENS.split(), 2)},
    **{sign: value for value, sign in enumerate("零一二三四五六七八九")},
    "两": 2,
}
_FACTORS = {"dozen": 12, "hundred": 100, "十": 10, "百": 100, "千": 1000}
_GROUPS = {"thousand": 10**3, "million": 10**6, "billion": 10**9, "万": 10**4, "亿": 10**8}

_NAMES = sorted({*_VALUES, *_FACTORS, *_GROUPS}, key=len, reverse=True)
_ENGLISH = rf"(?:{'|'.join(filter(str.isascii, _NAMES))})\b"
_CHINESE = f"[{''.join(name for name in _NAMES if not name.isascii())}]"
_SPELLED = re.compile(
    rf"\b(?<!\d ){_ENGLISH}(?:(?:[ -]|(?<=d) and ){_ENGLISH}){{0,12}}"
    rf"|(?<!\d)(?<!{_CHINESE}){_CHINESE}{{1,16}}",
    re.IGNORECASE | re.ASCII,
)

_PARTS = {"half": 2, "third": 3, "quarter": 4, "fifth": 5, "tenth": 10, "成": 10, "折": 10}
_FEW = rf"[1-9]0?|[一二两三四五六七八九]|\b(?:{'|'.join(_SMALL.split()[1:11])})"
_SHARE = re.compile(
    rf"(?<![\d.])({_FEW}) (?:in|out of) ({_FEW})\b"
    rf"|(?:(?<![\d.])({_FEW})[ -]?|\ba |\b(?=half))({'|'.join(_PARTS)})",
    re.IGNORECASE | re.ASCII,
)


def shares(text: str) -> Iterator[tuple[float, re.Match[str]]]:
    """As in "three in four", "two thirds" and "三成"."""
    for phrase in _SHARE.finditer(text):
        part, whole = (phrase[1] or phrase[3] or "1").lower(), (phrase[2] or phrase[4]).lower()
        yield int(_VALUES.get(part, part)) / int((_VALUES | _PARTS).get(whole, whole)), phrase


def spelled(text: str) -> Iterator[tuple[float, re.Match[str]]]:
    for phrase in _SPELLED.finditer(text):
        total = group = small = 0
        for word in re.findall(r"[a-z]+|[^ -]", phrase[0].lower()):
            if word in _GROUPS:
                total, group, small = total + (group + small or 1) * _GROUPS[word], 0, 0
            elif word in _FACTORS:
                group, small = group + (small or 1) * _FACTORS[word], 0
            else:
                small += _VALUES.get(word, 0)
        yield float(total + group + small), phrase
