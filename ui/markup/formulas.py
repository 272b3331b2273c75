"""TeX in an answer, as MathML. A formula that would not come out whole stays as it was typed."""

import re
from functools import lru_cache
from html import unescape
from xml.etree.ElementTree import Element

from ui.markup import safe

_INSIDE = r"(?:[^\\$]|\\[^(\[]){1,2000}?"  # It ends at the next opening, so a search is linear.
_FORMULA = re.compile(
    rf"\\\[(?P<block>{_INSIDE})\\\]|\$\$(?P<dollars>{_INSIDE})\$\$|\\\((?P<inline>{_INSIDE})\\\)"
    r"|\$(?P<dollar>[^\s$](?:(?:[^\\$\n]|\\.){0,300}?[^\s$\\])?)\$(?![\w{(])",
    re.DOTALL | re.ASCII,
)
_TELLTALE = re.compile(r"\\[a-zA-Z]{2}|[\w)}] ?[\^=]|_\{|^\\.*\w [-+<>] \w")
# What every browser draws. Anything else could hide a part of the formula, or change its sense.
_TAGS = """math mrow mi mn mo mtext mspace mstyle mfrac msqrt mroot msub msup msubsup mover munder
munderover mtable mtr mtd"""
TAGS = frozenset(_TAGS.split())
ATTRIBUTES = {"display", "displaystyle", "linethickness", "stretchy", "mathvariant", "width"}


def at(source: str, start: int, end: int) -> re.Match[str] | None:
    return _FORMULA.match(source, start, end)


def are_meant(source: str) -> bool:
    """Dollars and backslashes are more often prices, paths and patterns. One formula proves it."""
    return any(_TELLTALE.search(found[0]) and html(found[0]) for found in _FORMULA.finditer(source))


@lru_cache(1024)
def html(typed: str) -> str:
    """Streamlit strips MathML, so it rides in an attribute, and `page.js` puts it in place."""
    from latex2mathml.converter import convert_to_element

    found = _FORMULA.match(typed)
    if not (found and found.lastgroup) or re.search(r"(?<!\\)[%#]", typed):
        return ""
    tex = found[found.lastgroup].replace("{aligned}", "{align*}").replace("{,}", r"\text{,}")
    display = "block" if found.lastgroup in ("block", "dollars") else "inline"
    try:
        mathml = _written(convert_to_element(tex, display=display))
    except Exception:  # Its errors have no common base.
        return ""
    return f'<span data-formula="{safe(mathml)}">{safe(typed)}</span>'


def _written(element: Element) -> str:
    tag = "mrow" if element.get("notation") == "box" else element.tag
    words = unescape(element.text or "")
    if tag not in TAGS or words.startswith(("\\", "&")) or element.get("linebreak"):
        raise ValueError(tag)
    kept = (f' {name}="{safe(value)}"' for name, value in element.items() if name in ATTRIBUTES)
    return f"<{tag}{''.join(kept)}>{safe(words)}{''.join(map(_written, element))}</{tag}>"
