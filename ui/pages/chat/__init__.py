"""The conversation on the left and the selected run's trace on the right. The URL names both."""

from contextlib import suppress
from functools import partial

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from agent import StepglassError
from agent.errors import Busy, NotFound
from agent.state import Run
from ui import session, text
from ui.jobs import Job, Upload
from ui.pages import models
from ui.pages.chat import attachments, retries, sidebar, turn
from ui.widgets import export, files, links, trace
from ui.widgets.live import Live
from ui.worker import Worker

PAGE = 10  # turns drawn at first; the latest ones
SUGGESTIONS = {
    "What is 847 * 293?": "calculate",
    "Save a two-line poem to poem.txt": "edit_document",
    "What time is it in Tokyo?": "schedule",
    "北京明天天气怎么样？": "partly_cloudy_day",
}


def page() -> None:
    if not session.home().choices():
        text.name_tab("Welcome")
        sidebar.conversations(None)
        return models.welcome()
    left, right = st.columns([3, 2], gap="medium", divider=True)
    head = left.container(key="head", horizontal=True, wrap=False, vertical_alignment="center")
    body = left.container(key="chat")
    _message_box(left)  # First, so that no failure further on can lose what was typed.
    with body, session.reporting():
        _draw(head, right)
    return None


def _draw(head: DeltaGenerator, right: DeltaGenerator) -> None:
    worker, conversation = session.worker(), _conversation()
    worker.prepare()
    job = worker.job(conversation)
    live = Live(partial(_look, worker, conversation, job), job, worker.preparing)
    with session.reporting():  # The page is watched all the same, and so mends itself.
        _chat(head, right, conversation, job, live)
    sidebar.conversations(conversation)
    if not _is_anothers(conversation):
        sidebar.settings(conversation)
    attachments.dialog()
    retries.dialog()
    live.watch()


def _chat(
    head: DeltaGenerator,
    right: DeltaGenerator,
    conversation: str | None,
    job: Job | None,
    live: Live,
) -> None:
    runs, more = _runs(conversation) if conversation else ([], False)
    selected = _selected(conversation, runs)
    with _pane(f"chat-{conversation}"):
        if conversation:
            _turns(conversation, runs, more, selected, job, live)
        if not (runs or job):
            _empty(live)
        if refusal := st.session_state.pop("refusal", None):
            text.problem(refusal)
    with head:
        _head(conversation, runs, job)
    with right:
        _trace(selected, job, live)


def _pane(name: str) -> DeltaGenerator:
    """Its height is in `chat.css`, and `page.js` scrolls it."""
    return st.container(key=f"scroll-{name}", height=500, border=False, autoscroll=False)


def _conversation() -> str | None:
    if conversation := st.query_params.get("conversation"):
        try:
            return session.home().store.conversation(conversation).id
        except NotFound:
            st.query_params.clear()
            st.toast("That conversation is not here. It may have been deleted.")
    return None


def _is_anothers(conversation: str | None) -> bool:
    return bool(conversation and not session.home().owns(conversation))


def _look(worker: Worker, conversation: str | None, job: Job | None) -> object:
    try:
        length = worker.home.store.conversation(conversation).length if conversation else 0
    except NotFound:
        length = None
    return length, worker.job(conversation) is job, id(worker.preparing), sidebar.look(worker.home)


def _runs(conversation: str) -> tuple[list[Run], bool]:
    """The latest runs, oldest first, and whether there are more."""
    store, shown = session.home().store, st.session_state.get(f"turns-{conversation}", PAGE)
    rows = store.runs(conversation, limit=shown + 1)
    return [store.run(row.id) for row in reversed(rows[:shown])], len(rows) > shown


def _selected(conversation: str | None, runs: list[Run]) -> Run | None:
    if wanted := st.query_params.get("run"):
        try:
            if (run := session.home().store.run(wanted)).conversation == conversation:
                return run
        except NotFound:
            del st.query_params["run"]
    return runs[-1] if runs else None


def _message_box(place: DeltaGenerator) -> None:
    if draft := st.session_state.pop("draft", None):
        st.session_state["message"] = draft
    closed = False
    with suppress(StepglassError):  # The rest of the page says what is wrong.
        closed = _is_anothers(st.query_params.get("conversation"))
    hint = "Only its owner can write in this conversation" if closed else "Message the agent"
    if sent := place.chat_input(hint, key="message", accept_file="multiple", disabled=closed):
        _send(sent.text, [(file.name, file) for file in sent.files])


def _send(message: str, uploads: list[Upload]) -> None:
    """A message that cannot be taken goes back into the box."""
    worker = session.worker()
    try:
        conversation = _conversation() or sidebar.begin()
        st.query_params.from_dict({"conversation": conversation})
        worker.send(conversation, message if message.strip() else "", uploads)
    except StepglassError as error:
        again = " Then attach your files again." if uploads else ""
        session.keep("toast" if isinstance(error, Busy) else "refusal", f"{error}{again}")
        session.keep("draft", message)
        st.rerun()


def _head(conversation: str | None, runs: list[Run], job: Job | None) -> None:
    title = session.home().store.conversation(conversation).title if conversation else ""
    text.title(title := title or sidebar.UNTITLED)
    text.name_tab(f"Needs you: {title}" if runs and runs[-1].pending else title)
    if not conversation:
        return
    if _is_anothers(conversation):
        owner = text.label(session.home().of_owner(conversation).user)
        st.badge(owner, icon=":material/person:", color="gray")
    files.menu(conversation)
    last = runs[-1] if runs else None
    if last:
        export.menu(conversation, None)
    if (job and job.working and not job.run) or (last and not last.ended):
        stop = session.action(session.worker().stop, conversation)
        st.button("Stop", "stop", on_click=stop, icon=":material/stop_circle:", size="small")


def _turns(
    conversation: str,
    runs: list[Run],
    more: bool,
    selected: Run | None,
    job: Job | None,
    live: Live,
) -> None:
    if source := session.home().store.conversation(conversation).forked_from:
        retries.origin(source)
    if more:
        earlier = partial(session.keep, f"turns-{conversation}", len(runs) + PAGE)
        icon = ":material/history:"
        st.button("Show earlier messages", "earlier", on_click=earlier, type="tertiary", icon=icon)
    for run in runs:
        turn.turn(run, live, job, run is runs[-1], bool(selected and selected.id == run.id))
    shown = {attached.name for run in runs for attached in run.attachments}
    others = [name for name in attachments.names_in(conversation) if name not in shown]
    if job and not job.run:
        turn.unsent(conversation, job, live)
    attachments.chips(conversation, others, "others")


def _empty(live: Live) -> None:
    with st.container(key="empty"):
        models.readiness(live)
        _interrupted()
        st.subheader("What shall we work on?", anchor=False)
        text.caption(
            "Ask a question, or attach a spreadsheet or document with +. "
            "Every step shows in the trace, and risky calls wait for you."
        )
        with st.container(horizontal=True, gap="xsmall"):
            for question, icon in SUGGESTIONS.items():
                if st.button(text.label(question), icon=f":material/{icon}:"):
                    _send(question, [])
                    st.rerun()


def _interrupted() -> None:
    for run in session.home().own.store.interrupted()[:PAGE]:
        with st.container(border=True, horizontal=True, vertical_alignment="center"):
            st.markdown(
                f"{trace.STATUSES['interrupted']} {text.label(run.message, 60)}", width="stretch"
            )
            on_click = session.action(session.resume, run.conversation, run.id)
            st.button("Resume", f"resume-{run.id}", on_click=on_click, size="small")


def _trace(run: Run | None, job: Job | None, live: Live) -> None:
    with st.container(key="trace-head", horizontal=True, wrap=False, vertical_alignment="center"):
        text.title("Trace")
        if run:
            st.html(links.link(links.to_run(run.id), "Details"), width="content")
            st.markdown(trace.STATUSES[trace.status_of(run)], width="content")
    if not run:
        return text.caption("The agent's thoughts, tool calls and results appear here as it works.")
    text.caption(trace.summary(run))
    thinking = job and job.working and job.run == run.id and not (run.open_calls or run.ended)
    # A run that is watched is followed to its end. One that is opened later is read from its start.
    follow = st.session_state.setdefault(f"follow-{run.id}", not run.ended)
    with _pane(f"trace-followed-{run.id}" if follow else f"trace-{run.id}"):
        trace.trace(run)
        if job and thinking:
            with st.expander("Thinking", True, icon="spinner", type="step"):
                reply = job.reply
                live.show(reply, lambda: text.plain_html(reply.thought.strip()))
    return None
