"""The list of conversations, and the settings of the one that is open."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import partial
from itertools import groupby

import streamlit as st

from storage import Store
from storage.tables import ConversationRow
from ui import session, text
from ui.home import Home
from ui.home.settings import BUILT_IN
from ui.markup import icon, safe
from ui.widgets import links

PAGE = 30
MARKS = {
    "waiting": f'<b class="sg-waiting" title="Needs a decision">{icon("pending")}</b>',
    "running": f'<b class="sg-running" title="Working">{icon("progress_activity")}</b>',
}
ACTIONS = {"Rename": "edit", "Delete": "delete"}
UNTITLED = "New chat"


@dataclass(frozen=True)
class Setup:
    """A conversation's own settings. The tab holds them until its first message."""

    approval: bool = True
    model: str = ""
    instructions: str = ""


def begin() -> str:
    """Makes a conversation with the settings that were chosen for it."""
    conversation = session.home().commands().new_conversation()
    setup = st.session_state.pop("setup", Setup())
    if session.home().rules().require_approval:  # It may be so since the toggle was turned off.
        setup = replace(setup, approval=True)
    _save(conversation, Setup(), setup)
    return conversation


def look(home: Home) -> object:
    """Changes when the list does, but for its order, which each step of any run would change."""
    store = home.own.store
    titles, marks = {(row.id, row.title) for row in store.conversations(limit=PAGE)}, _marks(store)
    return titles, marks, "running" in marks.values() and [run.id for run in store.interrupted()]


def _marks(store: Store) -> dict[str, str]:
    """The conversations that have a run under way, with its status."""
    return {run.conversation: status for status in MARKS for run in store.runs(status=status)}


def conversations(current: str | None) -> None:
    shown = st.session_state.get("conversations-shown", PAGE)
    with st.sidebar:
        st.button(
            "New chat", "new", on_click=session.go, icon=":material/edit_square:", width="stretch"
        )
        words = st.text_input(
            "Search chats",
            key="search",
            placeholder="Search chats",
            icon=":material/search:",
            label_visibility="collapsed",
            live=True,
        )
        rows = session.home().own.store.conversations(words.strip(), shown + 1)
        with st.container(key="conversations", gap=None):
            st.html(_list(rows[:shown], current))
            if len(rows) > shown:
                more = partial(session.keep, "conversations-shown", shown + PAGE)
                st.button(":gray[Show more]", "more-chats", on_click=more, type="tertiary")
            if not rows:
                text.caption("No title has those words." if words else "Your chats will be here.")
            if words:
                inside = links.to("runs", view="Runs", q=words)
                st.html(links.link(inside, "Search inside the chats", "sg-more"))
    session.show_dialog("Rename", "Rename the conversation", _rename)
    session.show_dialog("Delete", "Delete the conversation?", _delete)


def settings(conversation: str | None) -> None:
    def toggled() -> None:
        _save(conversation, setup, replace(setup, approval=st.session_state["approval"]))

    setup, required = _setup(conversation), session.home().rules().require_approval
    st.session_state["approval"] = setup.approval or required  # Another tab may have changed it.
    with st.sidebar.container(key="settings", gap="xxsmall"):
        st.toggle(
            "Ask before risky calls",
            key="approval",
            on_change=session.action(toggled),
            disabled=required,
            help="An administrator requires approval."
            if required
            else "For this conversation. Turning it off is recorded. A call that already waits "
            "goes on waiting, and denied tools stay denied.",
        )
        model = (setup.model or session.home().choice().id).partition(" at ")[0]
        model = "Built-in model" if model == BUILT_IN else model
        st.button(
            text.label(model) + (" :gray[· instructions]" if setup.instructions else ""),
            "configure",
            help="This conversation's model and instructions",
            on_click=partial(session.open_dialog, "configure"),
            type="tertiary",
            icon=":material/tune:",
            wrap=False,
        )
    session.show_dialog("configure", "This conversation", partial(_configure, conversation))


def _day(row: ConversationRow) -> str:
    day = datetime.fromisoformat(row.updated_at).astimezone().date()
    names = {0: "Today", 1: "Yesterday"}
    return names.get((date.today() - day).days, f"{day.day} {day:%B %Y}")


def _list(rows: Sequence[ConversationRow], current: str | None) -> str:
    home = session.home()
    marks = _marks(home.own.store)
    actions = [name for name in ACTIONS if name != "Delete" or not home.rules().forbid_deleting]

    def item(row: ConversationRow) -> str:
        title = row.title or UNTITLED
        here = {"aria_current": "page"} if row.id == current else {}
        name = MARKS.get(marks.get(row.id, ""), "") + f'<span dir="auto">{safe(title)}</span>'
        buttons = (
            links.button(
                f"{action}-{row.id}",
                icon(ACTIONS[action]),
                partial(session.open_dialog, action, row.id),
                title=action,
                aria_label=action,
            )
            for action in actions
        )
        address = links.to("", conversation=row.id)
        return f"<li>{links.link(address, name, title=title, **here)}{''.join(buttons)}</li>"

    days = "".join(
        f"{text.plain_html(day, 'caption')}<ul>{''.join(map(item, group))}</ul>"
        for day, group in groupby(rows, _day)
    )
    return f'<nav class="sg-chats" aria-label="Conversations">{days}</nav>'


def _rename(conversation: str) -> None:
    home = session.home()
    with st.form("rename", border=False):
        title = st.text_input("Name", home.store.conversation(conversation).title)
        if st.form_submit_button("Rename", type="primary"):
            home.commands().rename(conversation, title)
            _done()


def _delete(conversation: str) -> None:
    text.plain(session.home().store.conversation(conversation).title or UNTITLED)
    text.caption(
        "Its messages, traces and files are removed for good. The tool-call log keeps which "
        "tools were called and who decided, without their content."
    )
    with st.container(horizontal=True, gap="xsmall"):
        if st.button("Delete for good", type="primary"):
            session.worker().delete(conversation)
            if st.query_params.get("conversation") == conversation:
                session.go()
            _done()
        if st.button("Keep it"):
            _done()


def _configure(conversation: str | None) -> None:
    setup, choices = _setup(conversation), [choice.id for choice in session.home().choices()]
    models = list(dict.fromkeys(["", *choices, setup.model]))
    with st.form("configure-form", border=False):
        model = st.selectbox(
            "Model", models, models.index(setup.model), lambda id: id or f"Default ({choices[0]})"
        )
        instructions = st.text_area(
            "Instructions",
            setup.instructions,
            placeholder="Added to your standing instructions, in this conversation only",
        )
        if st.form_submit_button("Save", type="primary"):
            _save(conversation, setup, replace(setup, model=model, instructions=instructions))
            _done()


def _setup(conversation: str | None) -> Setup:
    if not conversation:
        setup: Setup = st.session_state.get("setup", Setup())
        return setup
    row = session.home().store.conversation(conversation)
    return Setup(row.approval, row.model, row.instructions)


def _save(conversation: str | None, old: Setup, new: Setup) -> None:
    if not conversation:
        return session.keep("setup", new)
    commands = session.home().commands()
    if new.approval != old.approval:
        commands.set_approval(conversation, new.approval)
    if (new.model, new.instructions) != (old.model, old.instructions):
        commands.configure(conversation, new.model, new.instructions)
    return None


def _done() -> None:
    session.close_dialog()
    st.rerun()
