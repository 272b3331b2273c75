"""A run's steps as a timeline, drawn from its record alone. A closed entry costs nothing."""

from collections.abc import Callable, Iterator
from functools import partial

import streamlit as st

from agent.events import Decided, Noted, Replied, Trimmed, Usage
from agent.masking import carries_mask
from agent.state import Call, Run, Step
from ui import session, text
from ui.widgets import files, values

PAGE = 20  # steps drawn at first; the latest ones
OPEN = 3  # how many of those start expanded

STATUSES = {
    "running": ":blue-badge[:material/progress_activity: Working]",
    "waiting": ":orange-badge[:material/pending: Needs you]",
    "answered": ":green-badge[:material/check: Answered]",
    "limit": ":orange-badge[:material/hourglass_bottom: Limit reached]",
    "stopped": ":gray-badge[:material/stop_circle: Stopped]",
    "failed": ":red-badge[:material/error: Failed]",
    "interrupted": ":orange-badge[:material/power_off: Interrupted]",
}
OUTCOMES = {
    "succeeded": "",
    "failed": ":red-badge[failed]",
    "denied": ":red-badge[denied]",
    "invalid": ":red-badge[invalid]",
    "repeated": ":gray-badge[repeated]",
    "skipped": ":gray-badge[skipped]",
    "unknown": ":orange-badge[outcome unknown]",
}
NOTES = {
    "retry": ("Retry", "refresh"),
    "adapted": ("Request changed", "alt_route"),
    "stopped": ("Stopped", "stop_circle"),
}
ICONS = {
    "calculate": "calculate",
    "current_time": "schedule",
    "get_weather": "partly_cloudy_day",
    "search_web": "travel_explore",
    "fetch_url": "language",
    "http_request": "language",
    "list_files": "folder_open",
    "read_file": "description",
    "write_file": "edit_document",
    "query_data": "database",
    "save_query": "save",
    "plot": "bar_chart",
    "run_python": "code",
    "remember": "bookmark_add",
    "recall": "bookmark",
    "delegate": "account_tree",
}
BASES = {
    "policy": "Ran without asking, as the tool is set to allow.",
    "always": "Ran without asking, as {by} allowed it for this conversation.",
    "approval off": "Ran without asking, as {by} turned approval off.",
}


def status_of(run: Run) -> str:
    """The run's status, or "interrupted" if it is running with nobody to drive it."""
    store = session.home().store
    if run.status == "running" and not store.is_owned(run.id):
        # It may have ended in good order since it was read.
        return "interrupted" if store.summary(run.id).status == "running" else "running"
    return run.status


def calls_of(run: Run) -> Iterator[Call]:
    """Its own calls and its sub-agents', in order."""
    for call in run.calls.values():
        yield call
        if call.child:
            yield from calls_of(call.child)


def summary(run: Run) -> str:
    about = "about " if any(step.reply.usage.estimated for step in run.steps) else ""
    parts = [
        text.count(len(run.steps), "step"),
        text.duration(run.seconds),
        about + text.count(run.tokens, "token"),
    ]
    return " · ".join([*parts, run.request.model] if run.request else parts)


def trace(run: Run, key: str = "trace") -> None:
    """`key` tells two traces of one run apart."""
    key = f"{key}-{run.id}"
    shown = st.session_state.get(f"{key}-shown", PAGE)
    if (first := max(len(run.steps) - shown, 0)) > 0:
        more = partial(session.keep, f"{key}-shown", shown + PAGE)
        label = f"Show earlier steps ({first:,})"
        st.button(label, f"{key}-more", on_click=more, type="tertiary", icon=":material/history:")
    if not first and carries_mask(run.message):
        _entry("Secret masked in the message", "key_off", f"{key}-mask", False, _masked)
    for index, step in enumerate(run.steps[first:], first):
        is_open = index >= len(run.steps) - OPEN
        _notes(step.notes, f"{key}-{index}")
        _step(step, f"{key}-{index}", is_open)
        for call in step.calls:
            child = partial(_sub_agent, call.child, key) if call.child else None
            body = partial(call_body, run, call, f"{key}-{call.id}", child)
            icon = "shield" if call.waiting else ICONS.get(call.name, "build")
            _entry(call_label(call), icon, f"{key}-{call.id}", is_open, body)
    _notes(run.notes, f"{key}-{len(run.steps)}")
    if run.ended and run.reason:
        by = f" By {run.ended.by}, {text.moment(run.ended.at)}." if run.ended.by else ""
        _entry("Ended", "flag", f"{key}-end", True, partial(text.caption, run.reason + by))


def _sub_agent(run: Run, key: str) -> None:
    with st.container(border=True, key=f"sub-agent-{key}-{run.id}"):
        text.caption(f"Sub-agent · {summary(run)}")
        trace(run, key)


def _entry(label: str, icon: str, key: str, is_open: bool, body: Callable[[], None]) -> None:
    entry = st.expander(
        label, is_open, key=key, icon=f":material/{icon}:", type="step", on_change="rerun"
    )
    with entry:
        if entry.open:
            body()
        else:
            st.empty()  # A step with nothing in it could not be opened.


def _step(step: Step, key: str, is_open: bool) -> None:
    reply = step.reply

    def body() -> None:
        words(reply, key)
        text.caption(f"{tokens(reply.usage)} · {step.request.protocol} protocol")

    name, icon = ("Answer", "chat_bubble") if reply.answer else ("Thought", "psychology")
    if reply.problem:
        name = "Draft" if reply.draft else "Sent back"
    elif reply.review:
        name = "Review"
    has_words = bool(reply.thought or reply.aside or reply.problem)
    _entry(f"{name} :gray[· {text.duration(step.seconds)}]", icon, key, is_open and has_words, body)


def words(reply: Replied, key: str) -> None:
    """What the model said beside its calls or its answer."""
    for said in filter(None, dict.fromkeys([reply.thought, reply.aside])):
        text.plain(said)
    if reply.problem:
        text.notice(reply.problem, "info" if reply.draft else "warning")
        values.clipped(reply.draft or reply.text, key)
    if carries_mask([reply.thought, reply.answer]):
        _masked()


def tokens(usage: Usage) -> str:
    cached = f" ({usage.cached:,} cached)" if usage.cached else ""
    return f"{'about ' * usage.estimated}{usage.input:,} tokens in{cached}, {usage.output:,} out"


def note_body(note: Noted | Trimmed, key: str) -> None:
    text.notice(note.message)
    if quoted := note.summary if isinstance(note, Trimmed) else note.text:
        values.clipped(quoted, key)


def _notes(notes: list[Noted | Trimmed], key: str) -> None:
    for number, note in enumerate(notes):
        name, icon = NOTES[note.topic] if isinstance(note, Noted) else ("Trimmed", "compress")
        own = f"{key}-note-{number}"
        _entry(name, icon, own, True, partial(note_body, note, own))


def call_label(call: Call) -> str:
    parts = [text.name(call.name or "unnamed")]
    if call.ended and call.ended.seconds is not None:
        parts.append(f":gray[· {text.duration(call.ended.seconds)}]")
    if call.edited or (call.ended and call.ended.edited_by):
        parts.append(":violet-badge[edited]")
    if call.ended:
        parts.append(OUTCOMES[call.ended.outcome])
    elif call.waiting:
        whom = "a second person" if call.asked and call.asked.not_by else "you"
        parts.append(f":orange-badge[waiting for {whom}]")
    elif call.started:
        parts.append(":blue-badge[started]")
    else:
        parts.append(":gray-badge[not started]")
    return " ".join(parts)


def call_body(run: Run, call: Call, key: str, work: Callable[[], None] | None = None) -> None:
    """`work` draws what happened between the call and its observation."""
    if call.edited:
        text.caption("Proposed")
        values.arguments(call.proposed.arguments, f"{key}-proposed")
        text.caption("As edited")
    values.arguments(call.arguments, key)
    for attempt in (*call.earlier, call):
        if attempt.asked and attempt.asked.unknown:
            text.notice(f"Outcome unknown. {attempt.asked.unknown}", "warning")
        if attempt.decided:
            text.caption(_decision(attempt.decided, again=attempt.earlier != ()))
        elif attempt.started and attempt.started.basis in BASES:
            text.caption(BASES[attempt.started.basis].format(by=attempt.started.by))
    if work:
        work()
    if not call.ended:
        return
    if call.ended.edited_by:
        text.notice(f"Edited: {call.ended.edited_by} wrote this observation.", "warning")
    values.observation(call.ended.observation, f"{key}-result")
    if call.ended.shown is not None:
        text.caption(f"Cut: the model got the first {call.ended.shown:,} characters of this.")
    if carries_mask(call.ended.observation):
        _masked()
    files.versions(run.conversation, call)


def _decision(decided: Decided, again: bool) -> str:
    verdicts = {
        "approved": "Run again" if again else "Approved",
        "denied": "Skipped" if again else "Denied",
        "happened": "Confirmed as done",
    }
    always = f" Always allowed here: {decided.always}." if decided.always else ""
    reason = f" Reason: {decided.reason}" if decided.reason else ""
    return (
        f"{verdicts[decided.verdict]} by {decided.by}, {text.moment(decided.at)}.{always}{reason}"
    )


def _masked() -> None:
    text.caption("A secret was masked. Neither the model nor the record has it.")
