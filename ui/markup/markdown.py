"""Markdown as models write it, turned into HTML that loads nothing.

Where CommonMark would eat characters that are far more often meant as they stand (`__init__`,
`847*293*2`, `\\d+`, `&amp;`, `<b>`), they stand.
"""

import re
from collections.abc import Sequence
from html import escape, unescape
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline, emphasis
from markdown_it.token import Token

from ui.markup import blocks, code, formulas, one_line

NEW_TAB = 'target="_blank" rel="noopener noreferrer"'
_STARS = re.compile(r"\*+")
# An address that runs on into Chinese is left unlinked, as there is no telling where it ends.
_URL = re.compile(
    r"((?>https?://(?:[\w/#?&=%~+@:;,.!$*-]|\(\w*\))*(?:[\w/=]|\(\w*\))))"
    r"(?!(?<=[/=])[\u4e00-\u9fff])",
    re.ASCII,
)
_ESCAPED = tuple("*_`#$")
_STRAY_BACKSLASH = re.compile(r"\\[^*_`#$]")


def to_html(source: str) -> str:
    html = _parser.render(blocks.protected(source), {"formulas": formulas.are_meant(source)})
    return f'<div class="sg-prose" dir="auto">{one_line(html)}</div>'


def to_words(source: str) -> str:
    """Without its marks, on one line."""
    return " ".join(unescape(re.sub(r"<[^>]*>", "", _parser.render(source))).split())


def _formula(state: StateInline, silent: bool) -> bool:
    found = state.env.get("formulas") and formulas.at(state.src, state.pos, state.posMax)
    if not found:
        return False
    if not silent:
        state.push("html_inline", "", 0).content = formulas.html(found[0]) or escape(found[0])
    state.pos = found.end()
    return True


def _literal(state: StateInline, silent: bool) -> bool:
    """Takes as plain text the marks that are not meant as Markdown."""
    at, source = state.pos, state.src
    if source[at] == "_" or (source[at] == "\\" and source[at + 1 : at + 2] not in _ESCAPED):
        mark = source[at]
    elif source[at] == "\\" and _is_in_a_path(source, at):
        mark = source[at : at + 1 + (source[at + 1] == "*")]
    elif (stars := _STARS.match(source, at, state.posMax)) and _is_operator(stars):
        mark = stars[0]
    else:
        return False
    if not silent:
        state.pending += mark
    state.pos += len(mark)
    return True


def _is_in_a_path(source: str, at: int) -> bool:
    """Or in a pattern: a word with another backslash, one that escapes nothing."""
    before, after = source[max(at - 200, 0) : at + 1].split()[-1], source[at : at + 200].split()[0]
    return bool(_STRAY_BACKSLASH.search(before[:-1] + after))


def _neighbours(stars: re.Match[str]) -> tuple[str, str]:
    start, end = stars.span()
    return stars.string[max(start - 1, 0) : start] or " ", stars.string[end : end + 1] or " "


def _is_operator(stars: re.Match[str]) -> bool:
    before, after = _neighbours(stars)
    if (before in "/." and after in "/.") or before + after == "()":  # a glob, or COUNT(*)
        return True
    between = (before.isalnum() or before in ")]%") and (after.isalnum() or after in "([$")
    # Chinese has no spaces, so its bold text does begin and end between two letters.
    return between and (len(stars[0]) == 1 or (before + after).isascii())


def _emphasis(state: StateInline, silent: bool) -> bool:
    """CommonMark wants a space beside bold text that ends in punctuation. Chinese has none."""
    stars = _STARS.match(state.src, state.pos, state.posMax)
    if not stars or not emphasis.tokenize(state, silent):
        return False
    before, after = _neighbours(stars)
    if len(stars[0]) == 2 and not (before + after).isascii():
        for delimiter in state.delimiters[-2:]:
            delimiter.open, delimiter.close = not after.isspace(), not before.isspace()
    return True


def _link(_: Any, tokens: Sequence[Token], index: int, *__: Any) -> str:
    url = escape(str(tokens[index].attrs["href"]))
    return f'<a href="{url}" title="{url}" {NEW_TAB}>' if url else "<a>"


def _text(_: Any, tokens: Sequence[Token], index: int, *__: Any) -> str:
    if index and tokens[index - 1].type == "link_open":
        return escape(tokens[index].content)
    parts = map(escape, _URL.split(tokens[index].content))
    return "".join(
        f'<a href="{part}" {NEW_TAB}>{part}</a>' if number % 2 else part
        for number, part in enumerate(parts)
    )


def _code(_: Any, tokens: Sequence[Token], index: int, *__: Any) -> str:
    return code.block(tokens[index].content, tokens[index].info.strip().partition(" ")[0])


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return url.lower().startswith(("http://", "https://", "mailto:"))


_parser = _Parser("js-default", {"breaks": True})
_parser.disable(["image", "entity", "reference", "lheading"])
_parser.block.ruler.at("table", blocks.whole_table, {"alt": ["paragraph", "reference"]})
_parser.core.ruler.push("breaks_in_cells", blocks.breaks_in_cells)
_parser.inline.ruler.before("escape", "formula", _formula)
_parser.inline.ruler.before("escape", "literal", _literal)
_parser.inline.ruler.at("emphasis", _emphasis)
_parser.add_render_rule("link_open", _link)
_parser.add_render_rule("text", _text)
_parser.add_render_rule("fence", _code)
_parser.add_render_rule("code_block", _code)
