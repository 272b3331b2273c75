"""What the agent remembers across conversations, for the user to see, edit and delete."""

from datetime import datetime
from functools import partial

import streamlit as st

from agent import StepglassError
from agent.tools.memory import LONGEST_MEMORY
from storage.tables import MemoryRow
from ui import session, text
from ui.pages import controls


def page() -> None:
    home = session.home()
    with st.container(key="narrow"), session.reporting():
        text.title("Memory")
        text.caption("Facts that the agent keeps across conversations. It asks before it adds one.")
        if memories := home.store.memories.of(home.user):
            _list(memories)
        else:
            text.notice("Nothing is remembered yet. In a chat, try: Remember that I live in Oslo.")


def _list(memories: list[MemoryRow]) -> None:
    words = controls.search("Search memories")
    if not (found := [memory for memory in memories if controls.has(words, memory.text)]):
        text.notice("No memory has those words.")
        return
    shown = controls.page_of(found, f"memories-{words}")
    with st.container(border=True):
        for memory in shown:
            with st.container(key=f"entry-{memory.id}", gap="xxsmall"):
                (_edit if st.session_state.get("memory") == memory.id else _show)(memory)


def _show(memory: MemoryRow) -> None:
    text.plain(memory.text)
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        text.caption(text.moment(datetime.fromisoformat(memory.updated_at).timestamp()))
        edit = partial(session.keep, "memory", memory.id)
        st.button("Edit", f"edit-{memory.id}", on_click=edit, icon=":material/edit:", size="small")
        with st.popover("Delete", icon=":material/delete:", size="small", key=f"ask-{memory.id}"):
            forget = session.action(session.home().store.memories.forget, memory.owner, memory.id)
            st.button("Delete for good", f"delete-{memory.id}", on_click=forget, type="primary")


def _edit(memory: MemoryRow) -> None:
    home = session.home()
    with st.form(f"form-{memory.id}", border=False), session.reporting():
        fact = st.text_area("Memory", memory.text, max_chars=LONGEST_MEMORY).strip()
        with st.container(horizontal=True, gap="xsmall"):
            saved = st.form_submit_button("Save", type="primary")
            st.form_submit_button("Cancel", on_click=partial(session.keep, "memory", None))
        if saved:
            if not fact:
                raise StepglassError("Type the fact, or cancel and delete the memory.")
            home.store.memories.save(memory.owner, home.commands().mask.text(fact), memory.id)
            session.keep("memory", None)
            st.rerun()
