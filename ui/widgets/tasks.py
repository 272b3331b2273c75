"""Saving a run as a task, so that `stepglass eval` can ask the same of any model."""

import shutil
from functools import partial
from pathlib import Path

import streamlit as st

from agent import StepglassError
from agent.attachments.shelf import original
from agent.evals import Task, add_task
from agent.evals.runner import tools_called
from agent.evidence import evidence
from agent.state import Run
from ui import session, text
from ui.settings import writing


def saved_tasks() -> Path:
    return session.home().folder / "tasks" / "saved.jsonl"


def save_as_task(run: Run) -> None:
    if not session.home().admin:
        return
    opener = partial(session.open_dialog, f"task-{run.id}")
    st.button("Save as task", on_click=opener, icon=":material/checklist:", type="tertiary")
    session.show_dialog(f"task-{run.id}", "Save as task", partial(_form, run))


def _form(run: Run) -> None:
    session.home().require_admin()
    if st.session_state.get("task-saved") == run.id:
        text.notice("Saved. To run your saved tasks:", "good")
        return text.code(f'stepglass eval "{saved_tasks()}"')
    called = list(dict.fromkeys(tools_called(run)))
    found = [link.text for link in evidence(run) if link.source and link.source.call]
    with st.form("task", border=False):
        text.plain(run.message[:500])
        words = st.text_area("The answer must say (one item a line)", "\n".join(found[:3]))
        tools = st.multiselect("Tools that must be called", called, called, accept_new_options=True)
        allow = st.multiselect("Risky tools that may run unasked", called, accept_new_options=True)
        if st.form_submit_button("Save the task", type="primary"):
            answer = list(dict.fromkeys(filter(None, map(str.strip, words.splitlines()))))
            if not (answer or tools):
                raise StepglassError("Say what the answer must contain, or name a tool.")
            add_task(saved_tasks(), _task(run, answer, tools, allow))
            session.keep("task-saved", run.id)
            st.rerun()
    return None


def _task(run: Run, answer: list[str], tools: list[str], allow: list[str]) -> Task:
    """It takes along the messages before it, and copies of the files attached by then."""
    home = session.home()
    runs = home.commands().conversation(run.conversation).runs
    runs = runs[: [each.id for each in runs].index(run.id) + 1]
    names = dict.fromkeys(attached.name for each in runs for attached in each.attachments)
    folder = saved_tasks().parent / run.id
    for name in names:
        with writing(folder / name):
            shutil.copy(original(home.workspace(run.conversation), name), folder / name)
    earlier = [each.message for each in runs[:-1]]
    files = [f"{run.id}/{name}" for name in names]
    return Task(run.message, [*answer], tools or None, allow, earlier, files)
