"""How each model and setting scored on each task file, and the trace of every failure."""

from functools import partial
from pathlib import Path
from statistics import fmean

import streamlit as st

from agent.evals import Report, reports
from ui import session, text
from ui.widgets.tasks import saved_tasks

PAGE = 20  # failures


def page() -> None:
    home = session.home()
    with st.container(key="narrow"):
        text.title("Evals")
        text.caption(
            "Score the agent with: stepglass eval FILE. Write the tasks yourself, or press Save as "
            f"task on a run, which adds it to {saved_tasks()}."
        )
        found = [report for report in reports(home.evals) if report.results]
        if not found:
            text.notice("No eval has been run yet.")
            return
        files = list(dict.fromkeys(report.subject.file for report in found))
        file = st.selectbox("Task file", files, format_func=_short)
        found = [report for report in found if report.subject.file == file]
        st.table(list(map(_row, found)), border="horizontal")
        text.caption("Steps, tokens and time are the means for one task.")
        names = [f"{n}. {r.subject.model}, {r.subject.setting}" for n, r in enumerate(found, 1)]
        _failures(found[names.index(st.selectbox("Failures of", names))])


def _short(file: str) -> str:
    return f"{Path(file).name} in {Path(file).parent}"


def _row(report: Report) -> dict[str, str]:
    results = report.results.values()
    left = report.total - len(results)
    return {
        "Model": text.label(report.subject.model),
        "Setting": report.subject.setting,
        "Score": f"**{report.score:.0%}**",
        "Right": f"{report.right} of {len(results)}" + (f", {left} to go" if left else ""),
        "Steps": f"{fmean(result.steps for result in results):.1f}",
        "Tokens": f"{fmean(result.tokens for result in results):,.0f}",
        "Time": text.duration(fmean(result.seconds for result in results)),
    }


def _failures(report: Report) -> None:
    wrong = [result for result in report.results.values() if result.faults]
    shown = st.session_state.get("failures-shown", PAGE)
    if not wrong:
        text.notice("Every answer was right.", "good")
    for result in wrong[:shown]:
        with st.container(border=True, gap="xsmall"):
            text.plain(result.question[:500])
            if result.answer:
                text.caption(f"Answered: {result.answer[:500]}")
            text.notice(" ".join(result.faults), "warning")
            st.button(
                "Open the trace",
                f"trace-{result.run}",
                on_click=partial(session.go, "run", run=result.run),
                icon=":material/account_tree:",
                size="small",
            )
    if len(wrong) > shown:
        st.button("Show more", on_click=partial(session.keep, "failures-shown", shown + PAGE))
