"""Saving a run as a task, so that `stepglass eval` can ask the same of any model."""

from functools import partial

import streamlit as st
from msgspec.structs import replace

from agent import StepglassError
from agent.attachments.shelf import original
from agent.evals import SavedTasks, Task
from agent.evals.results import digest
from agent.evals.runner import tools_called
from agent.evidence import evidence
from agent.state import Run
from ui import session, text


def saved_tasks() -> SavedTasks:
    """In a team, each person has their own."""
    home = session.home()
    return SavedTasks(home.folder / "tasks" / (digest(home.user) if home.signed_in else ""))


def how_to_run() -> None:
    text.code(f'stepglass eval "{saved_tasks().path}"')


def save_as_task(run: Run) -> None:
    """Only from one's own conversation: its owner could not delete someone else's copy."""
    if not (session.home().admin and session.home().owns(run.conversation)):
        return
    st.button(
        "Save as task", on_click=partial(_open, run), icon=":material/checklist:", type="tertiary"
    )
    session.show_dialog(f"task-{run.id}", "Save as task", partial(_form, run))


def _open(run: Run) -> None:
    session.keep("task-saved", None)
    session.open_dialog(f"task-{run.id}")


def _form(run: Run) -> None:
    session.home().require_admin()
    session.home().require_owner(run.conversation)
    if st.session_state.get("task-saved") == run.id:
        text.notice("Saved. To run your saved tasks:", "good")
        return how_to_run()
    called = list(dict.fromkeys(tools_called(run)))
    found = [link.text for link in evidence(run) if link.source and link.source.call]
    with st.form("task", border=False):
        text.plain(run.message[:500])
        words = st.text_area("The answer must say (one item a line)", "\n".join(found[:3]))
        tools = st.multiselect("Tools that must be called", called, called, accept_new_options=True)
        allow = st.multiselect("Risky tools that may run unasked", called, accept_new_options=True)
        text.caption(
            "The task keeps a copy of your messages and files up to here, even if you delete the "
            "conversation. You can delete it on the Evals page."
        )
        if st.form_submit_button("Save the task", type="primary"):
            answer = list(dict.fromkeys(filter(None, map(str.strip, words.splitlines()))))
            if not (answer or tools):
                raise StepglassError("Say what the answer must contain, or name a tool.")
            _save(run, Task(run.message, [*answer], tools or None, allow, id=run.id))
            session.keep("task-saved", run.id)
            st.rerun()
    return None


def _save(run: Run, task: Task) -> None:
    """It takes along the messages before it, and copies of the files attached by then."""
    home = session.home()
    runs = home.commands().conversation(run.conversation).runs
    runs = runs[: [each.id for each in runs].index(run.id) + 1]
    names = dict.fromkeys(attached.name for each in runs for attached in each.attachments)
    files = {name: original(home.workspace(run.conversation), name) for name in names}
    saved_tasks().save(replace(task, earlier=[each.message for each in runs[:-1]]), files)
