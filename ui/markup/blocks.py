"""Tables and formulas as models write them, where Markdown's rules for blocks would lose a part."""

import re
from itertools import pairwise

from markdown_it.rules_block import StateBlock, table
from markdown_it.rules_block.table import escapedSplit, getLine
from markdown_it.rules_core import StateCore

_BLOCK = re.compile(
    r"^ *(?P<fence>```+|~~~+).*?(?:^ *(?P=fence)|\Z)"
    r"|(?P<formula>^ *(?:\\\[|\$\$) *\n(?:[^\n]+\n){1,40}? *(?:\\\]|\$\$) *$)"
    r"|(?P<row>^ *\|[^\n]*)",
    re.DOTALL | re.MULTILINE,
)


def protected(source: str) -> str:
    """A formula's line must not become a list item, nor a bar in a cell's code a new cell."""

    def mended(block: re.Match[str]) -> str:
        if block["formula"]:
            return re.sub(r"\n *", " ", block[0])
        if block["row"]:
            return re.sub(r"`[^`]+`", lambda code: re.sub(r"\\?\|", r"\\|", code[0]), block[0])
        return block[0]

    return _BLOCK.sub(mended, source)


def whole_table(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Cells beyond the header's would be dropped, so a table that has any stays text."""

    def cells(line: int) -> int:
        return len(escapedSplit(getLine(state, line).strip().removeprefix("|").rstrip("| ")))

    if not table(state, start, end, True):
        return False
    columns = cells(start + 1)
    for line in range(start + 2, end):
        if state.isEmpty(line):
            break
        if cells(line) > columns:
            return False
    return table(state, start, end, silent)


def breaks_in_cells(state: StateCore) -> None:
    """`<br>` is the only way to break a line there."""
    for opening, content in pairwise(state.tokens):
        if opening.type in ("td_open", "th_open"):
            for token in content.children or ():
                if token.type == "text":
                    token.content = re.sub(r"<br ?/?>", "\n", token.content)
