"""What the words around a number say of it: whether it is hedged, and whether it is a quantity.

Names, versions and codes hold numbers in more ways than can be listed, and a false mark costs more
trust than a missing one. So it is the quantity that must show itself.
"""

import re

SMALL = 12  # A count up to this is one that a model makes by looking.


def _before(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?:{pattern})[ *_]*$", re.IGNORECASE | re.ASCII)


def _after(pattern: str) -> re.Pattern[str]:
    """The start of a range shares what follows its end, as in "40-50 minutes"."""
    return re.compile(rf"(?:[-–~～][\d.]+)?\+?[*_]* ?(?:{pattern})")


ABOUT = _before(
    r"\b(?:about|around|roughly|approx\w*\.?|nearly|almost|close to|some|circa|ca\.|rund|etwa"
    r"|environ)|[~≈约約近]|大概"
)
OVER = _before(r"\b(?:over|more than|above|at least|exceed\w*)|>|超过|超|逾")
UNDER = _before(r"\b(?:under|less than|fewer than|below)|<|不到|不足")
MINUS = _before(r"\bnegative|零下|负")  # "Minus" may be taking away, so it fixes no sign.

BYTES = _after(r"([kKMGT])i?B\b")
METRIC = _after(r"[mkMG]?(?:[smg]|Wh?)(?![A-Za-z/²³])|[毫千]?[秒米克]|公[里斤]")
UNIT = _after(
    r"[%°℃℉度元€㎡倍吨]|[美欧日港]元|公[里斤]|[毫千]?[秒米克升]|小时|分钟"
    r"|(?:degree|dollar|euro|pound|yuan|cent|mile|hour|minute|second|(?:kilo)?(?:met[er]{2}|gram)"
    r"|lit[er]{2})s?\b|(?:[kcm]?[mglL]|[kKMGT]i?(?:B|bps|Hz|Wh?)|mph|ms|min|h|(?<= )s|mi|ft|lbs?|oz"
    r"|USD|EUR|GBP)(?![A-Za-z])"
)
# An English plural, perhaps after an adjective, or a Chinese measure word.
COUNTED = _after(
    r"(?<= )(?:(?!(?:and|or|for|to|in|on|of|with|the|as|is)\b)[a-z]+ )?"
    r"(?:(?!(?:was|has|does)\b)[a-z]+[^\Wisu]s|people|staff|children|feet)\b"
    r"|[多余]?[个個位名人家户台辆件条项次笔单份张篇页行字套间箱股分期天周年岁]"
)

# A currency sign, percentage, scale, exponent, thousands mark or many digits.
_MARKED = re.compile(r"(?![-+–]?[\d.]+$).|.*(?:\.\d{3}|\d{6})")
_CURRENCY = _before(r"\b(?:USD|EUR|GBP|CHF|JPY|CNY|RMB|INR)")
_CELL_START, _CELL_END = _before(r".\|"), _after(r"\|")
_YEAR, _WHEN = re.compile(r"(?:1[5-9]|20)\d\d"), _before(r"\b(?:in|since|by|until)")
_DURATION = _after(r"(?<= )(?:day|week|month|year)s\b|[天周岁]|个月|年(?![中货])")
_RESULT = _before(
    r"\b(?:answer|result|total|sum|product|count|mean|average|median)(?: is| was| of|\W*:)(?: `)?"
    r"|\bequals| = |≈|\\approx|等于|(?:答案|结果|[总合共]计|总[数和]|平均值?)[是为：]?"
)
_HAVING = _before(r"\b(?:are|were|ha[sd]|have|found|contains|includes)|[有共]")

# Written like quantities, yet they state none: 7B, 401k, #104233, 0, 100%, "per 100 km".
_NAME = re.compile(r"\d+[A-Za-z]\b", re.ASCII)
_IDIOM = re.compile(r"0 ?%?|100 ?%")
_PER = _before(r"\bper|[A-Za-z]/|每")


def is_quantity(text: str, before: str, after: str) -> bool:
    """Whether a number is plainly an amount of something, or a result."""
    base = _PER.search(before) and text.strip("0,") == "1"
    if base or before.endswith("#") or _IDIOM.fullmatch(text) or _NAME.match(text + after):
        return False
    if _MARKED.match(text) or UNIT.match(after) or _CURRENCY.search(before):
        return True
    if _CELL_START.search(before) and _CELL_END.match(after):
        return True
    if _YEAR.fullmatch(text) and _WHEN.search(before):
        return True
    if is_small(text.lstrip("-")):
        return False
    if COUNTED.match(after) and any(lead.search(before) for lead in (_HAVING, ABOUT, OVER, UNDER)):
        return True
    alone = not (before + after).strip(" \n.。*`")
    return alone or bool(_DURATION.match(after) or _RESULT.search(before))


def is_small(text: str) -> bool:
    return text.isdigit() and float(text) <= SMALL
