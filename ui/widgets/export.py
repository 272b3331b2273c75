"""Buttons that take the record away. A file is made only when its button is clicked."""

import streamlit as st

from storage import Filter
from ui import session, text
from ui.export import export, export_calls
from ui.widgets.values import download


def menu(conversation: str, run: str | None) -> None:
    home = session.home()

    def button(noun: str, id: str, format: str) -> None:
        def content() -> bytes:
            return b"".join(export(home, id, format))

        label, name = f"{noun.title()} as {format.upper()}", f"{noun}-{id}.{format}"
        download(label, content, name, f"export-{noun}-{format}")

    with st.popover("Export", icon=":material/download:", type="tertiary", key="export"):
        for noun, id in (("run", run), ("conversation", conversation)):
            if id:
                with st.container(horizontal=True, gap="xsmall"):
                    button(noun, id, "html")
                    button(noun, id, "json")
        text.caption("HTML is one page to read. JSON can be imported.")


def call_log(filter: Filter) -> None:
    """Every call that passes the filter, not only the page in view."""
    home = session.home()
    download("Download CSV", lambda: b"".join(export_calls(home, filter)), "tool-calls.csv", "csv")
