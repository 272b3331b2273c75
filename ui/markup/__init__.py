"""Anyone's text as HTML that loads nothing and runs nothing. `ui/text.py` puts it on a page."""

from html import escape


def safe(words: str, longest: int | None = None) -> str:
    """For an element or an attribute."""
    return one_line(escape(shortened(words, longest)))


def shortened(words: str, longest: int | None) -> str:
    return words[: longest - 1] + "…" if longest and len(words) > longest else words


def one_line(html: str) -> str:
    """`st.html` would change the indentation of lines."""
    return html.replace("\n", "&#10;")


def icon(name: str) -> str:
    """A Material symbol. Screen readers and the clipboard pass over it."""
    return f'<i class="sg-icon" data-icon="{name}" aria-hidden="true"></i>'
