"""One grammar cuts answers and sources alike into URLs, dates, times, numbers and names.

Every form starts at the edge of a word and never backs up far, so a scan takes linear time.
"""

import re
from urllib.parse import unquote

from agent.evidence.dates import DATE, TIME
from agent.evidence.numbers import NUMBER

_URL_CHARACTER = r"""[^\s<>"`|\\()\[\]\u2010-\u206f\u3000-\u303f\uff00-\uffef]"""
# Chinese runs on after a URL without a space, so it belongs only where a path or value begins.
_URL_PART = (
    r"[!#-'*-;=?-Z^_a-z~\xc0-\u1fff]++"
    rf"|(?<=[/=#_])[\u3040-\ud7ff]++|\({_URL_CHARACTER}{{0,200}}+\)"
)
_PATH = rf"(?:{_URL_PART})+"
_DOMAIN = (
    r"(?<![-.@/])(?:[A-Za-z0-9-]{1,63}+\.){1,6}"
    r"(?:com|org|net|edu|gov|int|io|ai|dev|app|info|co|eu|uk|de|fr|cn|jp)\b(?![-@]|\.\w)"
)
# Letters with digits, as in Q3 and UTC+8, and digits in three or more parts, as in 1.2.3.
_NAME = (
    r"(?:(?:UTC|GMT)[-+]\d++(?::\d\d)?"
    r"|(?<![A-Za-z][-.])[A-Za-z_]++(?:[-.][A-Za-z_]++){0,6}+-?\d|\d++[A-Za-z_]++\d"
    r"|\d++(?:-\d++){2}|(?!\d{1,3}(?:\.\d{3})+(?!\.?\d))\d++(?:\.\d++){2})\w*+(?:[-.]\w++)*+"
)
_SCIENTIFIC = r"\d++[eE]\d{1,3}\b"

TOKEN = re.compile(
    r"(?:(?<!\w)|(?<=\dT)|(?=[$€£¥￥₹₩上早凌中下傍晚]))(?=[-+–.\w$€£¥￥₹₩上早凌中下傍晚])"
    # For speed: a word that only leads to another is passed over, and `plain`, the bulk of any
    # table, is a number that no other form could begin with.
    r"(?![A-Za-z]++[,.\"]? (?!the \d|of \d|de \d|[ '’]\d)\D)"
    r"(?:(?P<plain>-?(?<![\w.,%]-)(?<!\.)\d{1,15}+(?:\.(?!\d{3}\b)\d++)?+"
    r"(?=[\]}\r\n\t\"]|,[ A-Za-z]| \|)|(?<=\w,)\d{1,15}+(?:\.\d++)?+(?=,))"
    rf"|(?=[A-Za-z]++[-.:\d_]|\d)(?P<url>(?i:https?)://{_PATH}|{_DOMAIN}(?:/(?:{_PATH})?)?)"
    rf"|(?P<date>{DATE})|(?P<time>{TIME})"
    rf"|(?=[A-Za-z]*+[-+.\d_])(?!{_SCIENTIFIC})(?P<name>{_NAME})"
    rf"|(?P<number>{NUMBER}))",
    re.ASCII,
)

_WIDE = re.compile("[０-９％＄＋－−][０-９]*(?:[．，：／－][０-９]+)*")
_NARROW = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | {ord("−"): ord("-")}


def narrowed(text: str) -> str:
    """Full-width figures as ASCII, with every character left in its place."""
    return text if text.isascii() else _WIDE.sub(lambda wide: wide[0].translate(_NARROW), text)


def bare(url: str) -> str:
    """Without the punctuation of the sentence around it."""
    return url.rstrip(".,;:!?'*_~")


def address(url: str) -> tuple[str, str]:
    """The host and the rest, without what makes no difference to the page that is meant."""
    host, _, rest = bare(url).split("://", 1)[-1].partition("#")[0].partition("/")
    return host.lower().removeprefix("www."), unquote(rest).replace("&amp;", "&").rstrip("/")
