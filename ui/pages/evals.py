"""Each eval's score with the trace of every failure, and the tasks that the user has saved."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import TypeVar

import streamlit as st

from agent import NotFound
from agent.evals import Report, Result, Task, reports
from agent.evals.tasks import EXAMPLE
from ui import session, text
from ui.markup import shortened
from ui.widgets.live import Live
from ui.widgets.tasks import how_to_run, saved_tasks

PAGE = 20
LONGEST = 500  # characters of a question or answer
Item = TypeVar("Item")


def page() -> None:
    live = Live(partial(_sizes, session.home().evals))
    with st.container(key="narrow"):
        text.title("Evals")
        results, saved = st.tabs(["Results", "Saved tasks"], key="evals-tab")
        with results:
            _results()
        with saved, session.reporting():
            _saved()
    live.watch()


def _results() -> None:
    folder = session.home().evals
    if not (found := [report for report in reports(folder) if report.results]):
        text.notice("No eval has been run yet.")
        text.caption("An eval scores the agent on your tasks. Write them in a file, one to a line:")
        text.code(EXAMPLE, "json")
        text.caption("Then run this in a terminal. The results appear here as they come in.")
        return text.code("stepglass eval tasks.jsonl")
    files = list(dict.fromkeys(report.subject.file for report in found))
    file = st.selectbox("Task file", files, format_func=_short, key="eval-file")
    of_file = {report.path.stem: report for report in found if report.subject.file == file}
    st.table([_row(report) for report in list(of_file.values())[:PAGE]], border="horizontal")
    text.caption("Steps, tokens and time are the means for one task.")
    names = {id: _name(report) for id, report in of_file.items()}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        id = st.selectbox("Failures of", list(names), format_func=names.__getitem__, key="eval")
        _ask_to_delete(of_file[id])
    if not (wrong := [result for result in of_file[id].results.values() if result.faults]):
        text.notice(f"Every answer{' so far' * bool(of_file[id].left)} was right.", "good")
    for result in _paged(wrong, "failures"):
        with st.container(border=True, gap="xsmall"):
            _failure(result)
    return None


def _sizes(folder: Path) -> object:
    """An eval runs in another process, which only its file tells of."""
    with suppress(FileNotFoundError):
        return {path: path.stat().st_size for path in folder.glob("*.jsonl")}
    return None


def _short(file: str) -> str:
    return f"{Path(file).name} in {Path(file).parent}"


def _name(report: Report) -> str:
    return f"{text.moment(report.began)} · {report.subject.model} · {report.subject.setting}"


def _row(report: Report) -> dict[str, str]:
    results = report.results.values()
    left = f", {report.left} to go" if report.left else ""
    about = f"{text.moment(report.began)} · {report.subject.setting}"
    return {
        "Model": f"{text.label(report.subject.model)}  \n:small[:gray[{about}]]",
        "Score": f"**{report.score:.0%}**  \n:small[:gray[{report.right} of {len(results)}{left}]]",
        "Steps": f"{fmean(result.steps for result in results):.1f}",
        "Tokens": f"{fmean(result.tokens for result in results):,.0f}",
        "Time": text.duration(fmean(result.seconds for result in results)),
    }


def _failure(result: Result) -> None:
    try:
        run = session.home().store.run(result.run)
    except NotFound:
        return text.caption(f"The conversation of this task ({result.id}) has been deleted.")
    text.plain(shortened(run.message, LONGEST))
    if run.answer:
        text.caption(f"Answered: {shortened(run.answer, LONGEST)}")
    text.notice(" ".join(result.faults), "warning")
    go = partial(session.go, "run", run=run.id)
    icon = ":material/account_tree:"
    st.button("Open the trace", f"trace-{run.id}", on_click=go, icon=icon, size="small")
    return None


def _ask_to_delete(report: Report) -> None:
    id, home = report.path.stem, session.home()
    with st.popover("Delete", icon=":material/delete:", key=f"ask-{id}"):
        if not home.signed_in:  # In a team, the conversations are the server account's.
            both = session.action(_delete_with_conversations, report)
            st.button("Delete the results and their conversations", f"both-{id}", on_click=both)
        st.button("Delete the results only", f"only-{id}", on_click=session.action(report.delete))


def _delete_with_conversations(report: Report) -> None:
    home = session.home()
    for result in report.results.values():
        with suppress(NotFound):
            home.delete(home.store.summary(result.run).conversation)
    report.delete()


def _saved() -> None:
    if not (tasks := saved_tasks().all()):
        return text.notice("No task is saved yet. On a run's page, press Save as task.")
    text.caption("A saved task stays until you delete it here. To run them all:")
    how_to_run()
    for number, task in _paged(list(enumerate(tasks))[::-1], "tasks"):
        with st.container(border=True, gap="xsmall"):
            text.plain(shortened(task.question, LONGEST))
            text.caption("\n".join(shortened(term, LONGEST) for term in _terms(task)))
            key = f"task-{number}-{task.id}"
            with st.popover("Delete", icon=":material/delete:", size="small", key=f"ask-{key}"):
                delete = session.action(saved_tasks().delete, task)
                st.button("Delete for good", f"delete-{key}", on_click=delete, type="primary")
    return None


def _terms(task: Task) -> list[str]:
    terms = {
        "Must say": [each if isinstance(each, str) else " or ".join(each) for each in task.answer],
        "Must call": ["no tool"] if task.tools == [] else task.tools,
        "May run unasked": task.allow,
        "Earlier messages": task.earlier,
        "Files": [Path(file).name for file in task.attachments],
    }
    return [f"{name}: {' · '.join(items)}" for name, items in terms.items() if items]


def _paged(items: Sequence[Item], name: str) -> Iterator[Item]:
    shown = st.session_state.get(key := f"{name}-shown", PAGE)
    yield from items[:shown]
    if len(items) > shown:
        st.button("Show more", f"more-{name}", on_click=partial(session.keep, key, shown + PAGE))
