"""Every word from a user, a model or a tool reaches the page through here.

Streamlit reads most strings as its own Markdown, which fetches images and rewrites `$5-$10`,
`:smile:` or `->`. So such text is drawn as HTML that we build, or escaped with `label`.
"""

import re
from collections.abc import Callable
from datetime import datetime
from html import escape
from typing import Literal

import streamlit as st

from ui import markdown

LONGEST_MARKDOWN = 100_000  # characters; longer text is drawn plain, as parsing it would be slow
LONGEST_HIGHLIGHT = 20_000

_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")
# Streamlit finds emoji, arrows and addresses after escapes are gone. A zero-width space parts them.
_SEAMS = re.compile(r"(?<=[:@])(?=\S)|(?<=[-<>~])(?=[-=>])|(?<=www)(?=\.)", re.IGNORECASE)


def label(text: str, longest: int | None = None) -> str:
    """One line that Streamlit shows as it stands: for a button, expander, toast or tooltip."""
    line = " ".join(text.split())
    if longest and len(line) > longest:
        line = line[: longest - 1] + "…"
    return _PUNCTUATION.sub(r"\\\g<0>", _SEAMS.sub("\u200b", line))


def name(text: str) -> str:
    """A tool's or file's name inside a label, set as code."""
    line = " ".join(text.split())
    return f"`{line}`" if re.fullmatch(r"[\w. -]{1,80}", line) else label(line, 80)


def plain(text: str) -> None:
    st.html(plain_html(text))


def caption(text: str) -> None:
    st.html(plain_html(text, "caption"))


def title(text: str) -> None:
    st.html(f'<h2 class="sg-title" title="{_escaped(text)}">{_escaped(text)}</h2>')


def problem(text: str) -> None:
    notice(text, "problem")


def notice(text: str, tone: Literal["problem", "warning", "info", "good"] = "info") -> None:
    role = "alert" if tone == "problem" else "status"
    st.html(f'<div class="sg-plain sg-notice sg-{tone}" role="{role}">{_escaped(text)}</div>')


def code(text: str, language: str = "text") -> None:
    highlighted = len(text) <= LONGEST_HIGHLIGHT and re.fullmatch(r"[\w+#-]+", language)
    # Streamlit drops one line break from each end.
    st.code(f"\n{text}", language if highlighted else "text", wrap_lines=True)


def answer(source: str, mark: Callable[[str], str] = str) -> None:
    """A model's Markdown. Its code blocks are Streamlit's own, with colours and a copy button.

    `mark` may add to the HTML of the rest.
    """
    if len(source) > LONGEST_MARKDOWN:
        return plain(source)
    for block in markdown.blocks(source):
        if isinstance(block, markdown.Code):
            code(block.text, block.language)
        else:
            st.html(mark(_prose(block)))
    return None


def answer_html(source: str) -> str:
    """The same in one piece, for text that is still growing."""
    if len(source) > LONGEST_MARKDOWN:
        return plain_html(source)
    return _prose(markdown.to_html(source))


def plain_html(text: str, style: str = "text") -> str:
    return f'<div class="sg-plain sg-{style}" dir="auto">{_escaped(text)}</div>'


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{max(seconds * 1000, 1):.0f} ms"
    return f"{seconds:.1f} s" if seconds < 60 else f"{seconds // 60:.0f} min {seconds % 60:.0f} s"


def moment(at: float) -> str:
    return f"{datetime.fromtimestamp(at):%Y-%m-%d %H:%M:%S}"


def _prose(html: str) -> str:
    return f'<div class="sg-prose">{_one_line(html)}</div>'


def _escaped(text: str) -> str:
    return _one_line(escape(text))


def _one_line(html: str) -> str:
    """`st.html` would change the indentation of lines."""
    return html.replace("\n", "&#10;")
