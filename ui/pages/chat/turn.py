"""One message and what the agent made of it."""

from functools import partial
from urllib.parse import quote

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from agent.events import Noted
from agent.state import Run
from ui import session, text
from ui.jobs import Job
from ui.markup import icon
from ui.pages.chat import attachments, retries
from ui.pages.chat.chart import chart, chart_of
from ui.widgets import approval, evidence, files, links, trace
from ui.widgets.live import Live, activity

LONG_MESSAGE = 3000  # characters; more is folded away
INTERRUPTED = "Stepglass was interrupted during this run. Nothing that was recorded is lost."


def turn(run: Run, live: Live, job: Job | None, last: bool, selected: bool) -> None:
    with st.container(key=f"turn-{run.id}"):
        with _user():
            _message(run.message, run.id)
            names = [attached.name for attached in run.attachments]
            attachments.chips(run.conversation, names, run.id)
        with _agent():
            _reply(run, live, job if last else None, last, selected)
            _footer(run, selected)


def unsent(conversation: str, job: Job, live: Live) -> None:
    """A message that is not recorded yet, or could not be."""
    with st.container(key="unsent"):
        with _user():
            if job.message:
                _message(job.message, "unsent")
            for name, _ in list(job.uploads):
                text.caption(name)
        with _agent():
            if job.error:
                _job_failure(conversation, job)
            else:
                live.show(job, partial(_getting_ready, job, session.worker().preparing))


def _getting_ready(job: Job, preparing: Job) -> str:
    """A message can be waiting for a download that began without it."""
    if job.run:
        return _streaming(job, "Thinking")
    waits = preparing.working and preparing.doing and not job.uploads
    return activity(preparing if waits else job, "Getting ready")


def _user() -> DeltaGenerator:
    return st.chat_message("user", avatar=":material/person:")


def _agent() -> DeltaGenerator:
    return st.chat_message("assistant", avatar=":material/neurology:")


def _message(message: str, key: str) -> None:
    if len(message) <= LONG_MESSAGE or st.session_state.get(f"whole-{key}"):
        return text.plain(message)
    text.plain(message[:LONG_MESSAGE] + "…")
    unfold = partial(session.keep, f"whole-{key}", True)
    st.button("Show the whole message", f"unfold-{key}", on_click=unfold, type="tertiary")
    return None


def _reply(run: Run, live: Live, job: Job | None, last: bool, selected: bool) -> None:
    calls = list(trace.calls_of(run))
    for call in calls:
        if data := chart_of(call):
            chart(data)
    if run.answer and selected:
        evidence.answer(run)
    elif run.answer:
        text.answer(run.answer)
    for note in run.notes:
        if isinstance(note, Noted) and note.topic == "stopped":
            text.answer(note.text)
    files.written(run, calls)
    for pending in run.pending:
        approval.card(run, pending)
    if job and job.run == run.id and job.error:
        _job_failure(run.conversation, job)
    elif job and job.run == run.id and not (run.pending or run.status in ("answered", "stopped")):
        live.show(job, partial(_streaming, job, _doing(run)))
    elif not run.pending:
        _standstill(run, last)


def _streaming(job: Job, doing: str) -> str:
    answer = job.reply.answer.strip()
    return text.answer_html(answer) if answer else activity(job, doing)


def _doing(run: Run) -> str:
    if running := [call.name for call in run.open_calls if call.started]:
        return f"Running {', '.join(dict.fromkeys(running))}"
    retrying = [note for note in run.notes if isinstance(note, Noted) and note.topic == "retry"]
    return retrying[-1].message if retrying else "Thinking"


def _standstill(run: Run, last: bool) -> None:
    """Why nothing is coming from this process, and the way on."""
    status, way_on = trace.status_of(run), ""
    if status == "running":
        st.html(text.plain_html(_doing(run), "busy"))
    elif status == "stopped":
        text.caption(run.reason or "")
    elif status == "failed":
        text.problem(run.reason or "")
        way_on = "Retry"
    elif status == "limit":
        text.notice(run.reason or "", "warning")
        way_on = "Continue"
    elif status != "answered":
        decided = "The decision is recorded, and the run can go on."
        text.notice(INTERRUPTED if status == "interrupted" else decided, "warning")
        way_on = "Resume"
    if way_on and last and not run.started.copied and session.home().owns(run.conversation):
        resume = session.action(session.worker().resume, run.conversation, run.id)
        icon = ":material/refresh:" if status == "failed" else ":material/play_arrow:"
        st.button(way_on, f"resume-{run.id}", on_click=resume, type="primary", icon=icon)


def _job_failure(conversation: str, job: Job) -> None:
    def take_back() -> None:
        session.worker().dismiss(conversation)
        session.keep("draft", job.message)

    worker = session.worker()
    text.problem(job.error)
    if job.owner != worker.home.user:
        return
    with st.container(horizontal=True, gap="xsmall"):
        retry = session.action(worker.retry, conversation)
        st.button("Retry", "retry-job", on_click=retry, type="primary", icon=":material/refresh:")
        st.button("Edit the message" if job.message else "Dismiss", "dismiss", on_click=take_back)


def _footer(run: Run, selected: bool) -> None:
    if run.status == "running" and selected:
        return
    label = f"Trace · {text.count(len(run.steps), 'step')}" if run.steps else "Trace"
    here = {"aria_current": "true"} if selected else {}
    address = links.to("", conversation=run.conversation, run=run.id)
    parts = [links.link(address, icon("timeline") + label, **here)]
    if run.answer:  # Quoted, as Streamlit drops an attribute that has `-->` in it.
        copy = f"{icon('content_copy')}Copy"
        parts.append(f'<button class="sg-copy" data-text="{quote(run.answer)}">{copy}</button>')
    if run.ended:
        parts += retries.buttons(run)
    st.html(f'<div class="sg-footer">{"".join(parts)}</div>')
