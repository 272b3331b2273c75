"""Another try at a message. It is always a fork, so the record of the first try stays whole."""

from functools import partial

import streamlit as st

from agent.errors import NotFound
from agent.state import Run
from ui import session, text
from ui.markup import icon
from ui.widgets import links


def buttons(run: Run) -> list[str]:
    edit = partial(session.open_dialog, "edit-message", run.id)
    again = session.action(_fork, run.id, None)
    return [
        links.button(f"reword-{run.id}", f"{icon('edit')}Edit message", edit),
        links.button(f"regenerate-{run.id}", f"{icon('refresh')}Regenerate", again),
    ]


def dialog() -> None:
    session.show_dialog("edit-message", "Edit the message", _edit, wide=True)


def origin(source: str) -> None:
    """Says which run a conversation was forked from, and leads back to it."""
    store = session.home().store
    try:
        parent = store.conversation(store.summary(source).conversation)
    except NotFound:
        return text.caption("Forked from a conversation that has been deleted.")
    st.button(
        f":gray[Forked from] {text.label(parent.title, 60)}",
        "origin",
        on_click=partial(session.go, conversation=parent.id, run=source),
        type="tertiary",
        icon=":material/call_split:",
        size="small",
    )
    return None


def _edit(run: str) -> None:
    with st.form("edit-message", border=False):
        message = st.text_area("Message", session.home().store.summary(run).message, 160)
        text.caption("It goes to a copy of this conversation. This one stays as it is.")
        if st.form_submit_button("Send", type="primary"):
            _fork(run, message)
            session.close_dialog()
            st.rerun()


def _fork(run: str, message: str | None) -> None:
    fork = session.home().commands().fork(run, message=message)
    session.resume(fork.conversation, fork.id)
