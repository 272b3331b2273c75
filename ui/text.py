"""Every word from a user, a model or a tool reaches the page through here.

Streamlit reads most strings as its own Markdown, which fetches images and rewrites `$5-$10`,
`:smile:` or `->`. So such text is drawn as HTML that we build, or escaped with `label`.
"""

import re
from datetime import datetime
from functools import lru_cache
from typing import Literal

import streamlit as st

from ui.markup import markdown, safe, shortened
from ui.markup.code import block

LONGEST_MARKDOWN = 100_000  # characters; longer text is drawn plain, as parsing it would be slow

_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")
# Streamlit finds emoji, arrows and addresses after escapes are gone. A zero-width space parts them.
_SEAMS = re.compile(r"(?<=[:@])(?=\S)|(?<=[-<>~])(?=[-=>])|(?<=www)(?=\.)", re.IGNORECASE)


def label(text: str, longest: int | None = None) -> str:
    """One line that Streamlit shows as it stands: for a button, expander, toast or tooltip."""
    line = shortened(" ".join(text.split()), longest)
    return _PUNCTUATION.sub(r"\\\g<0>", _SEAMS.sub("\u200b", line))


def name(text: str) -> str:
    """A tool's or file's name inside a label, set as code."""
    line = " ".join(text.split())
    return f"`{line}`" if re.fullmatch(r"[\w. -]{1,80}", line) else label(line, 80)


def plain(text: str) -> None:
    st.html(plain_html(text))


def caption(text: str) -> None:
    st.html(plain_html(text, "caption"))


def strong(text: str) -> None:
    st.html(plain_html(text, "strong"))


def title(text: str) -> None:
    st.html(f'<h2 class="sg-title" title="{safe(text)}">{safe(text)}</h2>')


def name_tab(text: str) -> None:
    """The browser's own title for the page."""
    st.set_page_config(f"{shortened(' '.join(text.split()), 60)} · Stepglass")


def problem(text: str) -> None:
    notice(text, "problem")


def notice(text: str, tone: Literal["problem", "warning", "info", "good"] = "info") -> None:
    role = "alert" if tone == "problem" else "status"
    st.html(f'<div class="sg-plain sg-notice sg-{tone}" role="{role}">{safe(text)}</div>')


def code(text: str, language: str = "text") -> None:
    st.html(block(text, language))


def answer(source: str) -> None:
    st.html(finished_html(source))


def answer_html(source: str) -> str:
    """A model's Markdown."""
    return plain_html(source) if len(source) > LONGEST_MARKDOWN else markdown.to_html(source)


finished_html = lru_cache(64)(answer_html)  # Each redraw has the same answers again.


def plain_html(text: str, style: str = "text") -> str:
    return f'<div class="sg-plain sg-{style}" dir="auto">{safe(text)}</div>'


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{max(seconds * 1000, 1):.0f} ms"
    return f"{seconds:.1f} s" if seconds < 60 else f"{seconds // 60:.0f} min {seconds % 60:.0f} s"


def moment(at: float) -> str:
    return f"{datetime.fromtimestamp(at):%Y-%m-%d %H:%M:%S}"


def dollars(amount: float | None) -> str:
    if amount is None:
        return "unknown"
    if 0 < amount < 0.0001:
        return "under $0.0001"
    return f"${amount:,.4f}" if 0 < amount < 1 else f"${amount:,.2f}"
