"""The form that forks a run at a step. The fork goes on in a conversation of its own."""

from collections.abc import Callable
from typing import Any

import msgspec
import streamlit as st

from agent import StepglassError
from agent.events import Arguments, Observation
from agent.state import Call, Run
from ui import session, text
from ui.home.settings import ModelChoice
from ui.widgets import values

Edits = Callable[[], dict[str, Any]]  # reads the fields, as arguments for `Commands.fork`


def form(id: str, step: str) -> None:
    home = session.home()
    run, index = home.store.run(id), int(step)
    conversation = home.store.conversation(run.conversation)
    calls = run.steps[index].calls if index < len(run.steps) else []
    ways = ["Ask again", *["Edit the message"] * (index == 0)]
    ways += ["Edit arguments", "Edit observation"] * bool(calls)
    way = st.segmented_control(
        "What changes", ways, default=ways[0], required=True, label_visibility="collapsed"
    )
    call = _chosen(calls) if way in ("Edit arguments", "Edit observation") else None
    with st.form("fork", border=False, enter_to_submit=False):
        with st.container(key="fork-edit"):
            edits = _fields(way, run, call)
        choices = [choice.id for choice in home.choices()]
        asked = run.steps[index].request if index < len(run.steps) else run.request
        used = [ModelChoice(asked.model, asked.endpoint).id] if asked else []
        own = next((choices.index(id) for id in (*used, conversation.model) if id in choices), 0)
        left, right = st.columns(2)
        model = left.selectbox("Model", choices, own)
        instructions = right.text_area("Instructions", conversation.instructions, "content")
        text.caption(
            "The fork is a new conversation, with the files as they were at this step. "
            "Earlier calls do not run again, and approvals do not carry over."
        )
        if st.form_submit_button("Fork and go on", type="primary", disabled=not choices):
            fork = home.commands(with_tools=True).fork(
                id, index, model=model, instructions=instructions.strip(), **edits()
            )
            session.resume(fork.conversation, fork.id)
            session.close_dialog()
            st.rerun()


def _chosen(calls: list[Call]) -> Call:
    if len(calls) == 1:
        return calls[0]
    return calls[st.selectbox("Call", range(len(calls)), 0, lambda n: f"{n + 1}. {calls[n].name}")]


def _fields(way: str | None, run: Run, call: Call | None) -> Edits:
    if way == "Edit the message":
        message = st.text_area("Message", run.message)
        return lambda: {"message": message}
    if not call:
        return dict
    if way == "Edit arguments":
        before = call.proposed.raw if call.proposed.problem else values.as_text(call.arguments)
        typed = st.text_area("Arguments", before, key=f"fork-arguments-{call.id}")
        return lambda: {"call": call.id, "arguments": _arguments(typed)}
    return _observation(call)


def _observation(call: Call) -> Edits:
    seen = call.ended.observation if call.ended else Observation(True)
    is_text = isinstance(seen.data, str | None)
    before = "" if seen.data is None else values.as_text(seen.data)
    typed = st.text_area("Data", before, key=f"fork-data-{call.id}")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        message = st.text_input("Message", seen.message, key=f"fork-message-{call.id}")
        success = st.checkbox("Succeeded", seen.success, key=f"fork-success-{call.id}")

    def read() -> dict[str, Any]:
        data = seen.data if typed == before else typed if is_text else _json(typed, "data")
        return {"call": call.id, "observation": Observation(success, data, message)}

    return read


def _arguments(typed: str) -> Arguments:
    if not isinstance(arguments := _json(typed, "arguments"), dict):
        raise StepglassError('Write the arguments as an object, such as {"name": "value"}.')
    return arguments


def _json(typed: str, name: str) -> Any:
    try:
        return msgspec.json.decode(typed)
    except (ValueError, RecursionError) as error:
        raise StepglassError(f"Write the {name} as JSON. ({error})") from None
