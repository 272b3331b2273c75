"""The card on which a person decides about a call. It shows all that the call would do."""

import json
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import streamlit as st

from agent import StepglassError, Tool
from agent.approval import scope_of
from agent.commands import Commands
from agent.errors import NotFound
from agent.events import Arguments
from agent.state import Pending, Run
from agent.tools.files import visible
from ui import session, text
from ui.widgets import values


def card(run: Run, pending: Pending) -> None:
    commands = session.home().commands(with_tools=True)
    tool = commands.tools.get(pending.name)
    name = text.name(pending.name)
    with st.container(border=True, key=f"approval-{pending.id}"):
        if pending.unknown:
            st.markdown(f":material/help: **Did {name} take effect?**")
            text.caption(f"{pending.unknown} Check, then say what to do.")
            _second_person(pending)
            values.arguments(pending.arguments, pending.id, whole=True)
            return _unknown(run, pending)
        st.markdown(f":material/shield: **Allow {name}?**")
        if pending.run not in ("", run.id):
            text.caption("A sub-agent asks.")
        _second_person(pending)
        mode = st.session_state.get(f"mode-{pending.id}")
        if mode == "edit" and tool:
            return _edit(run, pending, tool)
        _effect(commands, run, pending)
        return _deny(run, pending) if mode == "deny" else _choices(run, pending, tool)


def _may_approve(pending: Pending) -> bool:
    return pending.not_by != session.home().user


def _second_person(pending: Pending) -> None:
    if not _may_approve(pending):
        where = " It waits in the administrators' inbox." * session.home().signed_in
        text.notice(f"This call needs a second person's approval.{where}", "warning")
    elif pending.not_by:
        text.caption(f"{pending.not_by} asked for this, and needs a second person's approval.")


def _may_allow_always(run: Run, pending: Pending) -> bool:
    home = session.home()
    return home.owns(run.conversation) and not (pending.not_by or home.rules().require_approval)


def _effect(commands: Commands, run: Run, pending: Pending) -> None:
    preview = None
    with suppress(StepglassError):  # The arguments are then all there is to show.
        preview = commands.preview(run.conversation, pending.name, pending.arguments)
    if preview:
        text.plain(visible(preview.summary))
    if preview and preview.body:
        text.code(visible(preview.body), preview.language)
    elif pending.arguments:
        values.arguments(pending.arguments, pending.id, whole=True)
    else:
        text.caption("It takes no arguments.")


def _choices(run: Run, pending: Pending, tool: Tool | None) -> None:
    decide, id = partial(session.action, _decide, run, pending), pending.id
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        if _may_approve(pending):
            icon = ":material/check:"
            st.button("Approve", f"approve-{id}", on_click=decide(), type="primary", icon=icon)
            if tool and (pending.arguments or tool.parameters.get("properties")):
                st.button("Edit", f"edit-{id}", on_click=_mode(id, "edit"), icon=":material/edit:")
        st.button("Deny", f"deny-{id}", on_click=_mode(id, "deny"), icon=":material/close:")
        if tool and _may_allow_always(run, pending):
            scope = text.label(scope_of(tool, pending.arguments))
            label = f"Always in this conversation :gray[({scope})]"
            always = decide(always=True)
            st.button(label, f"always-{id}", on_click=always, type="tertiary", wrap=True)


def _unknown(run: Run, pending: Pending) -> None:
    decide, id = partial(session.action, _decide, run, pending), pending.id
    with st.container(horizontal=True, gap="xsmall"):
        st.button("It happened", f"happened-{id}", on_click=decide(happened=True))
        if _may_approve(pending):
            st.button("Run it again", f"again-{id}", on_click=decide())
        st.button("Skip it", f"skip-{id}", on_click=decide(approve=False))


def _deny(run: Run, pending: Pending) -> None:
    with st.form(f"denial-{pending.id}", border=False):
        reason = st.text_input("Reason", placeholder="Optional. The model is told.")
        if _submitted("Deny the call", pending):
            _decide_now(run, pending, lambda: {"approve": False, "reason": reason.strip()})


def _edit(run: Run, pending: Pending, tool: Tool) -> None:
    schemas = tool.parameters.get("properties", {})
    with st.form(f"editing-{pending.id}", border=False, enter_to_submit=False):
        fields = [
            _field(name, schemas.get(name), pending)
            for name in dict.fromkeys([*pending.arguments, *schemas])
        ]
        if _submitted("Approve as edited", pending):
            _decide_now(
                run,
                pending,
                lambda: {"arguments": {k: v for read in fields for k, v in read().items()}},
            )


def _field(name: str, schema: Any, pending: Pending) -> Callable[[], Arguments]:
    """Draws an argument's field. The function that it returns reads it, or finds it left out."""
    schema = schema if isinstance(schema, dict) else {}
    given, value = name in pending.arguments, pending.arguments.get(name)
    label, key = text.label(name), f"field-{pending.id}-{name}"
    if options := [True, False] if schema.get("type") == "boolean" else schema.get("enum"):
        index = options.index(value) if value in options else None
        chosen = st.selectbox(label, options, index, values.as_text, key=key)
        return lambda: {} if chosen is None else {name: chosen}
    types = [option.get("type") for option in schema.get("anyOf", [schema])]
    is_text = isinstance(value, str) or (value is None and "string" in types)
    before = "" if value is None else values.as_text(value)
    if "\n" in before or len(before) > values.SHORT or name in ("content", *values.LANGUAGES):
        typed = st.text_area(label, before, "content", key=key)
    else:
        typed = st.text_input(label, before, key=key)

    def read() -> Arguments:
        if typed == before:
            return {name: value} if given else {}
        if is_text:  # A browser's field turns every line ending into \n.
            return {name: typed.replace("\n", "\r\n") if "\r\n" in before else typed}
        try:
            return {name: json.loads(typed)} if typed.strip() else {}
        except ValueError:
            form = "a number" if {"integer", "number"} & set(map(str, types)) else "JSON"
            raise StepglassError(f"Write {name} as {form}.") from None

    return read


def _submitted(label: str, pending: Pending) -> bool:
    with st.container(horizontal=True, gap="xsmall"):
        submitted = st.form_submit_button(label, type="primary")
        st.form_submit_button("Back", on_click=_mode(pending.id, ""))
    return submitted


def _mode(id: str, mode: str) -> Callable[[], None]:
    return partial(session.keep, f"mode-{id}", mode)


def _decide_now(run: Run, pending: Pending, decision: Callable[[], dict[str, Any]]) -> None:
    with session.reporting():
        _decide(run, pending, **decision())
        st.rerun()


def _decide(run: Run, pending: Pending, **decision: Any) -> None:
    state = st.session_state
    repeated, state["decided"] = state.get("decided") == pending.id, pending.id
    try:
        # The tab's state is not touched between these two: a click could end the script there.
        session.home().commands(with_tools=True).decide(run.id, pending.id, **decision)
        session.worker().resume(run.conversation, run.id)
    except NotFound:
        if not repeated:  # A double click is no news; another person's decision is.
            raise
