"""Links to runs and steps. They are real links, and a plain click follows one without a reload."""

from html import escape
from urllib.parse import parse_qsl, urlencode, urlsplit

import streamlit as st

from ui import session
from ui.widgets.scripts import script


def to_run(run: str, step: int | None = None, **query: str) -> str:
    """`step` counts from 0, and in the address from 1, as on the screen."""
    return to("run", run=run, **({} if step is None else {"step": str(step + 1)}), **query)


def to(page: str, **query: str) -> str:
    return f"./{page}?{urlencode({name: value for name, value in query.items() if value})}"


def link(address: str, html: str, style: str = "", **attributes: str) -> str:
    more = "".join(f' {name.replace("_", "-")}="{safe(v)}"' for name, v in attributes.items())
    return f'<a class="sg-link {style}" href="{escape(address)}"{more}>{html}</a>'


def safe(words: str, longest: int | None = None) -> str:
    """Text as HTML, on the one line that `st.html` leaves alone."""
    if longest and len(words) > longest:
        words = words[: longest - 1] + "…"
    return escape(words).replace("\n", "&#10;")


def enable(page: str) -> None:
    """Once on each page that has such links. `page` is its own URL path."""

    def follow() -> None:
        if address := st.session_state["follower"].get("link"):
            parts = urlsplit(address)
            path, query = parts.path.removeprefix("./"), dict(parse_qsl(parts.query))
            if path == page == "run":  # Other pages have widgets that own a part of the URL.
                st.query_params.from_dict(query)
            elif path in ("", "run", "runs"):
                session.keep("destination", (path, query))

    script("links")(key="follower", on_link_change=follow)
