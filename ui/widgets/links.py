"""Links to runs and steps. They are real links, and a plain click follows one without a reload."""

from functools import cache
from html import escape
from urllib.parse import parse_qsl, urlencode, urlsplit

import streamlit as st
from streamlit.components.v2.types import ComponentRenderer

from ui import session

FOLLOWER = """
export default function ({ setTriggerValue }) {
  const follow = (event) => {
    const link = event.target.closest("a.sg-link")
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return
    event.preventDefault()
    setTriggerValue("link", link.getAttribute("href"))
  }
  let shown  // A waterfall that is drawn anew would start at its top.
  const reveal = () => {
    const row = document.querySelector(".sg-fall [aria-current]")
    if (!row || row === shown) return
    shown = row
    row.parentNode.scrollTop = row.offsetTop - row.parentNode.clientHeight / 2
  }
  const changes = new MutationObserver(reveal)
  changes.observe(document.body, { childList: true, subtree: true })
  reveal()
  document.onclick = follow
  return () => {
    changes.disconnect()
    if (document.onclick === follow) document.onclick = null
  }
}
"""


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

    _follower()(key="follower", on_link_change=follow)


@cache
def _follower() -> ComponentRenderer:
    return st.components.v2.component("follower", js=FOLLOWER)
