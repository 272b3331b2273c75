"""Which parts of a Markdown answer make statements, and which a page cannot wrap by themselves."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple, cast

Inside = Literal["code", "link", "math"]

_NUMBERING = re.compile(
    r"^[ \t>*_#-]*+(?:\d{1,3}(?:[.)](?=[*_]*[ \t]+\S|[\u4e00-\u9fff])|[、）])"
    r"|(?<=# )\d\d?(?:\.\d\d?)+(?= [^\W\d]))|\[\^?\d{1,3}\](?!\()|&#\d+;",
    re.MULTILINE,
)
_ENCLOSURE = re.compile(
    r"(?P<code>(?<!`)(?P<ticks>`{1,3})(?!`)[^\n]{1,500}?(?<!`)(?P=ticks)(?!`))"
    r"|(?P<link>!?\[[^\[\]\n]{0,500}+\]\((?:[^()\n]|\([^()\n]*+\)){0,2000}+\)|<https?://[^<>\s]++>"
    r"|^ {0,3}\[[^\[\]\n]++\]: .++)"
    r"|(?P<math>\$\$[^$]{1,2000}+\$\$|\$(?=[^$\n]{0,200}[\\^=])[^\s$][^$\n]{0,200}+(?<! )\$(?!\d))",
    re.MULTILINE,
)


class Enclosure(NamedTuple):
    kind: Inside
    start: int
    end: int


def prose(answer: str) -> tuple[str, Iterator[Enclosure]]:
    """The answer with code blocks and numbering blanked in place, and its enclosures in order."""
    text = _without_code_blocks(answer)
    enclosures = (
        Enclosure(cast(Inside, m.lastgroup), *m.span()) for m in _ENCLOSURE.finditer(text)
    )
    blanked = _NUMBERING.sub(lambda numbering: " " * len(numbering[0]), text)
    # An underscore that opens or closes emphasis is no part of a name.
    return re.sub(r"(?<![^\s(*])_++(?=[-$\d])", lambda m: "*" * len(m[0]), blanked), enclosures


def _without_code_blocks(answer: str) -> str:
    if not re.search(r"```|~~~|    |\t", answer):
        return answer
    from markdown_it import MarkdownIt

    lines = answer.split("\n")
    for block in MarkdownIt().disable("inline").parse(answer.replace("\r", " ")):
        if block.type in ("fence", "code_block") and block.map:
            rows = slice(*block.map)
            lines[rows] = [" " * len(line) for line in lines[rows]]
    return "\n".join(lines)
