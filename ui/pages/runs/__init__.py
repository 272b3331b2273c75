"""The history: runs, the tool-call log, what waits for a person, totals, and the audit."""

import streamlit as st

from ui import session, text
from ui.pages.runs import audit, history, inbox, overview

VIEWS = {
    "Runs": history.runs,
    "Tool calls": history.tool_calls,
    "Inbox": inbox.inbox,
    "Overview": overview.overview,
    "Audit": audit.audit,
}


def title() -> str:
    """For the navigation, with how many runs wait for a decision."""
    return f"Runs · {waiting}" if (waiting := inbox.count()) else "Runs"


def page() -> None:
    with st.container(key="head", horizontal=True, wrap=False, vertical_alignment="center"):
        text.title("Runs")
        if waiting := inbox.count():
            st.button(
                f":orange[{waiting:,} waiting for you]",
                "to-inbox",
                on_click=session.keep,
                args=("view", "Inbox"),
                type="tertiary",
            )
    names = [name if name != "Audit" or session.home().admin else "Import" for name in VIEWS]
    tabs = st.tabs(names, key="view", on_change="rerun", bind="query-params")
    for tab, draw in zip(tabs, VIEWS.values(), strict=True):
        if tab.open:
            with tab, session.reporting():
                draw()
