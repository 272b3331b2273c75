"""Links and buttons in our own HTML, which cost a page far less to draw than Streamlit's.

The links are real, and a plain click follows one without a reload.
"""

from collections.abc import Callable
from urllib.parse import urlencode

import streamlit as st

from ui.markup import safe
from ui.widgets.scripts import script


def to_run(run: str, step: int | None = None, **query: str) -> str:
    """`step` counts from 0, and in the address from 1, as on the screen."""
    return to("run", run=run, **({} if step is None else {"step": str(step + 1)}), **query)


def to(page: str, **query: str) -> str:
    return f"./{page}?{urlencode({name: value for name, value in query.items() if value})}"


def link(address: str, html: str, style: str = "", **attributes: str) -> str:
    return f'<a class="sg-link {style}" href="{safe(address)}"{_written(attributes)}>{html}</a>'


def button(key: str, html: str, on_click: Callable[[], None], **attributes: str) -> str:
    st.session_state.setdefault("actions", {})[key] = on_click
    return f'<button data-action="{safe(key)}"{_written(attributes)}>{html}</button>'


def enable() -> None:
    """Once on every page."""

    def act() -> None:
        key = str(st.session_state["page-script"].get("action"))
        if on_click := st.session_state.get("actions", {}).pop(key, None):
            on_click()

    script("page")(key="page-script", on_action_change=act)


def _written(attributes: dict[str, str]) -> str:
    return "".join(f' {name.replace("_", "-")}="{safe(v)}"' for name, v in attributes.items())
