"""What the words around a number say of it: whether it is hedged, measured, or only a name.

In doubt a number is taken for a name, since a false mark costs more trust than a missing one.
"""

import re
from http import HTTPStatus

SMALL = 12  # A count up to this is one that a model makes by looking.


def _before(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?:{pattern})[ *_]*$", re.IGNORECASE | re.ASCII)


ABOUT = _before(
    r"\b(?:about|around|roughly|approx\w*\.?|nearly|almost|close to|some|circa|ca\.|rund|etwa"
    r"|environ)|[~≈约約近]|大概"
)
OVER = _before(r"\b(?:over|more than|above|at least|exceed\w*)|>|超过|超|逾")
UNDER = _before(r"\b(?:under|less than|fewer than|below)|<|不到|不足")
MINUS = _before(r"\b(?:minus|negative)|零下|负")
_STATED = _before(r"(?:\b(?:is|are|was|were|be|equals)|(?<!\d):|[=：为是共达有]|等于|\A|.\|)")

BYTES = re.compile(r"[*_]* ?([kKMGT])i?B\b")
METRIC = re.compile(r"[*_]* ?(?:[mkMG]?(?:[smg]|Wh?)(?![A-Za-z/²³])|[毫千]?[秒米克]|公[里斤])")
UNIT = re.compile(
    r"(?:[-–][\d.]+)?"
    r"[*_]* ?(?:[°℃℉度元€]|[美欧日]元|公[里斤]|(?:degree|dollar|euro|pound|yuan|mile|inch|hour"
    r"|minute|second|kilo|met[er]|lit[er]|gram)\w*|(?:[kcm]?[mgl]|[KMGT]i?B|mph|ms|USD|EUR)\b)"
)
NOUN = re.compile(
    r"[*_]*(?:[ -](?!(?:and|but|for|from|with|when|while|then|the|to\w+|was|are)\b)[^\W\d]{3}"
    r"| ?[\u4e00-\u9fff])"
)

_NAME_SHAPED = re.compile(r"\d{1,5}|\d{1,4}\.\d\d?|10?0?(?:,000)+|\d0?K")
_PER = _before(r"\bper|[/每]")
_LABEL = _before(
    r"\b(?:step|option|part|section|chapter|table|figure|phase|point|item|no\.|top|first|last|next"
    r"|day|week|version|release|out of|line|page|port|code|status|error|issue)"
    r"|[#第前^×÷]| \* |步骤|版本|端口"
)
# 5G, 8-K, 24/7, 16:9, 30-day, 720p, 4xx, 90th, 401(k), the 1970s, a 404 error
_SUFFIX = re.compile(
    r"-?[A-Z]|[/:]\d|-[a-z]{3}|(?:p|xx|st|nd|rd|th)\b|\(\w\)|(?<=0)s\b|年代|号线"
    r"|(?<=\b[345]\d\d)[*_]* (?:error|redirect|response|status)\b"
)
_STATUSES = tuple(f"{status.value} {status.phrase}" for status in HTTPStatus)
# A word with a capital, and any numbers listed after it, as in "TLS 1.0 and 1.1".
_CAPITALISED = re.compile(
    r"(?P<inside>[a-z,\u4e00-\u9fff][ *_]*)?(?<![A-Za-z])(?P<word>[a-z]*[A-Z][A-Za-z]+(?:\.js)?)"
    r"[*_]* [*_]*(?:[\d.]+(?:,? (?:and|or) |, | ?[、和或] ?))*$"
)
_NO_NAME = re.compile(
    r"USD|EUR|GBP|CHF|JPY|CNY|RMB|INR|In|On|At|By|Of|To|For|From|With|Since|Until|After|Before"
    r"|Between|During|Only|Just|Exactly|All|The|And|But|Or|Total"
)
# A Chinese quantity takes a measure word, so a number before any other word is part of a name.
_NO_MEASURE = re.compile(
    r"(?:、\d+)*[*_]* ?(?![个個位名人口家户台辆架艘件条项次笔单份张本篇页行字词套间座所只支"
    r"种类款批箱包瓶杯颗块角场局轮届期集章层楼级倍成折票站步例起组天日周月年岁小分秒毫厘千公米里"
    r"克斤吨升平立英美港欧亩多余左以至到和与或的之])[\u4e00-\u9fff]"
)


def is_incidental(text: str, before: str, after: str, measured: bool) -> bool:
    """Whether a number counts, orders or names things, rather than reporting a value."""
    if not _NAME_SHAPED.fullmatch(text):
        return False
    if measured:
        return text.strip("0,") == "1" and bool(_PER.search(before))  # litres per 100 km
    counted, stated = text.isdigit() and bool(NOUN.match(after)), _STATED.search(before)
    if text.endswith("K") or (text + after).startswith(_STATUSES):
        return True
    if _PER.search(before) or _LABEL.search(before) or _SUFFIX.match(text + after, len(text)):
        return True
    if text.isdigit() and int(text) <= SMALL:
        return counted or not stated or bool(re.match(r"[-–]\d", after))
    if stated or any(hedge.search(before) for hedge in (ABOUT, OVER, UNDER)):
        return False
    if text == "100" and not counted:  # the end of a scale, or the factor of a percentage
        return True
    return _follows_a_name(before, counted) or (counted and bool(_NO_MEASURE.match(after)))


def _follows_a_name(before: str, counted: bool) -> bool:
    name = _CAPITALISED.search(before)
    if not name or _NO_NAME.fullmatch(name["word"]):
        return False
    # Any word that opens a sentence has a capital, as in "Expect 35 visitors".
    return bool(name["inside"]) or not name["word"].istitle() or not counted
