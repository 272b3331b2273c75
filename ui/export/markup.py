"""Text enters an exported page only through `tag` and `markdown`, and both escape it."""

import json
from functools import cache
from html import escape
from typing import TYPE_CHECKING, Any

from agent.tools.files import visible

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

LINE = 80  # characters of JSON that stay on one line
LONG = 500


class Html(str):
    """Markup, as opposed to text."""


def tag(name: str, *children: object, **attributes: str) -> Html:
    """`name` may carry classes, as in `div.step`. Children that are empty are left out."""
    element, *classes = name.split(".")
    attributes |= {"class": " ".join(classes)}
    written = "".join(f' {key}="{escape(value)}"' for key, value in attributes.items() if value)
    inner = "".join(c if isinstance(c, Html) else escape(str(c)) for c in children if c)
    return Html(f"<{element}{written}>{inner}</{element}>")


def block(label: str, *values: Any) -> Html:
    """Values as they are, with a mark for each character that would hide or move others."""
    text = "\n".join(value if isinstance(value, str) else _json(value) for value in values)
    size = len(text) > LONG and f" ({len(text):,} characters)"  # It may scroll, on a screen.
    # A browser drops the first line break.
    return tag("div", tag("p.label", label, size), tag("pre", "\n" + visible(text)))


def fields(label: str, values: dict[str, Any]) -> Html:
    """A text of several lines, such as a file or a script, gets a block of its own."""
    long = {name: text for name, text in values.items() if isinstance(text, str) and "\n" in text}
    short = {name: value for name, value in values.items() if name not in long}
    blocks = (block(f"{label}: {visible(name)}", text) for name, text in long.items())
    return tag("div", (short or not long) and block(label, short), *blocks)


def markdown(text: str) -> Html:
    return Html(_parser().render(text))


def _json(value: Any, depth: int = 0) -> str:
    """Indented, but only two levels deep and where it is long, so a table has a row to a line."""
    line = json.dumps(value, ensure_ascii=False)
    if len(line) < LINE or depth == 2 or not isinstance(value, dict | list):
        return line
    if isinstance(value, dict):
        items = [f"{_json(key)}: {_json(item, depth + 1)}" for key, item in value.items()]
    else:
        items = [_json(item, depth + 1) for item in value]
    indent = "\n" + "  " * depth
    return line[0] + ",".join(f"{indent}  {item}" for item in items) + indent + line[-1]


@cache
def _parser() -> "MarkdownIt":
    """Links and images stay as they were written, so that none can hide where it leads."""
    from markdown_it import MarkdownIt

    parser = MarkdownIt("js-default", {"breaks": True})
    return parser.disable(["image", "link", "autolink", "reference"])
