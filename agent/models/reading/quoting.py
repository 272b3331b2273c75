"""Telling what a model says from what it quotes (code, JSON, argument values) or only thinks."""

import re

from agent.models.reading.syntax import FENCE, FLAGS, MENTION, THINK, THINK_END
from agent.models.reading.values import Unreadable, end_of

_QUOTED = re.compile(
    rf"{FENCE}.*?(?:^[ \t>]*+(?P=fence)|\Z)"  # a code block
    r"|(?<!`)(?P<ticks>`{1,3}+)[^`\n]++(?P=ticks)"  # a code span
    r"|<(?:[|｜]DSML[|｜])?(?P<tag>parameter|arg_value)[=> ].*?(?:</[|｜\w]{0,6}?(?P=tag)>|\Z)"
    r"""|(?P<object>\{(?=\s*+(?:\w++: ?)?["']))"""
    r'|[:=(] ?"(?:[^"\\\n]|\\.)*+"'  # a string value
    rf"|{MENTION}",
    FLAGS,
)
# A closing tag between backticks does not end the block.
_LEADING = re.compile(rf"\s*+(?:{THINK})(.*?)(?:(?!(?<=`)[^`]{{8,13}}`)(?:{THINK_END})|\Z)", FLAGS)
_BLOCK = re.compile(rf"(?:{THINK})(.*?)(?:{THINK_END}|\Z)|{THINK_END}", FLAGS)
_LONE_END = re.compile(rf"^(?:{THINK_END})\r?$|\Z", FLAGS)


def unquoted(text: str) -> str:
    """`text` with all that it quotes blanked out, so that positions stay the same."""
    parts: list[str] = []
    position = 0
    while quote := _QUOTED.search(text, position):
        start, end = quote.span()
        if quote["object"]:
            try:
                end = end_of(text, start)
            except Unreadable:  # It runs on until the reply ends, or the thinking that drafts it.
                end = next(_LONE_END.finditer(text, start)).start()
                return "".join([*parts, text[position:start], "\0" * (end - start), text[end:]])
        parts += text[position:start], "\0" * (end - start)
        position = end
    return "".join([*parts, text[position:]])


def split_thinking(text: str) -> tuple[list[str], str]:
    """The thinking blocks, and the rest. A closing tag alone ends a block that the prompt began."""
    thoughts, position = [], 0
    while block := _LEADING.match(text, position):
        thoughts.append(block[1])
        position = block.end()
    text, position = text[position:], 0
    said: list[str] = []
    for block in _BLOCK.finditer(unquoted(text) if _BLOCK.search(text) else ""):
        said.append(text[position : block.start()])
        position = block.end()
        if block[1] is None:
            thoughts += said
            said = []
        else:
            thoughts.append(text[block.start(1) : block.end(1)])
    rest = "".join([*said, text[position:]])
    return thoughts, rest.strip() if thoughts else rest
