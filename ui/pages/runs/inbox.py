"""Everything that cannot go on without a person: calls that wait, and interrupted runs."""

from contextlib import suppress
from functools import partial

import streamlit as st

from agent import StepglassError
from agent.state import Run
from storage.tables import RunRow
from ui import session, text
from ui.home import Home
from ui.widgets import approval, trace
from ui.widgets.live import Live

PAGE = 10


def count() -> int:
    with suppress(StepglassError):  # The page itself says what is wrong with the store.
        return len(_own(session.home().store.runs(status="waiting")))
    return 0


def inbox() -> None:
    home = session.home()
    live = Live(lambda: [(row.id, row.status, row.seconds) for row in _rows(home)])
    rows, shown = _rows(home), st.session_state.get("inbox-shown", PAGE)
    if not rows:
        text.notice("Nothing waits for you.")
    for row in rows[:shown]:
        _entry(session.home().store.run(row.id))
    if len(rows) > shown:
        more = partial(session.keep, "inbox-shown", shown + PAGE)
        st.button(f"Show more ({len(rows) - shown:,})", "inbox-more", on_click=more)
    live.watch()


def _rows(home: Home) -> list[RunRow]:
    return _own([*home.store.runs(status="waiting"), *home.own.store.interrupted()])


def _own(rows: list[RunRow]) -> list[RunRow]:
    return [row for row in rows if row.origin == "own"]


def _entry(run: Run) -> None:
    with st.container(key=f"inbox-{run.id}", gap="xsmall"):
        with st.container(horizontal=True, vertical_alignment="center"):
            status = trace.STATUSES[trace.status_of(run)]
            who = "" if session.home().owns(run.conversation) else f"{run.started.by}, "
            since = f":gray[· {text.label(who + text.moment(run.started.at))}]"
            st.markdown(f"{status} {text.label(run.message, 70)} {since}", width="stretch")
            if not (run.pending or session.worker().job(run.conversation)):
                resume = session.action(session.resume, run.conversation, run.id)
                st.button("Resume", f"resume-{run.id}", on_click=resume, size="small")
            chat = partial(session.go, conversation=run.conversation)
            st.button("Open chat", f"chat-{run.id}", on_click=chat, type="tertiary")
            own_page = partial(session.go, "run", run=run.id)
            st.button("Open trace", f"trace-{run.id}", on_click=own_page, type="tertiary")
        if (job := session.worker().job(run.conversation)) and job.error:
            text.problem(job.error)
        for pending in run.pending:
            approval.card(run, pending)
