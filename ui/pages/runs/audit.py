"""Verifying the record, and bringing in another installation's."""

import streamlit as st

from storage.verify import Report
from ui import session, text
from ui.export import import_export


def audit() -> None:
    with st.container(key="audit"):
        if session.home().admin:
            with st.form("verify"), session.reporting():
                _verify()
        with st.form("import", clear_on_submit=True), session.reporting():
            _import()


def _verify() -> None:
    text.strong("Verify the record")
    text.caption("Finds a record that was edited, removed, inserted or reordered, and says where.")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        earlier = st.text_input("An earlier checkpoint", placeholder="Optional").strip()
        wanted = st.form_submit_button("Verify", type="primary", icon=":material/verified_user:")
    if wanted:
        with st.spinner("Checking every record"):
            report = session.home().store.verify(earlier or None)
        _findings(report, bool(earlier))


def _findings(report: Report, with_checkpoint: bool) -> None:
    if not report.ok:
        text.problem("The record does not verify.")
        for problem in report.problems:
            text.plain(str(problem))
        if report.more:
            text.caption(f"And {report.more:,} more.")
        return
    size = (
        f"{text.count(report.conversations, 'conversation')}, {text.count(report.events, 'event')}"
    )
    kept = " All that the checkpoint saw is still here." * with_checkpoint
    text.notice(f"The record is intact: {size}.{kept}", "good")
    text.caption("Keep this checkpoint elsewhere. Checked here later, it reveals a rollback.")
    text.code(report.checkpoint or "")


def _import() -> None:
    text.strong("Import a run or conversation")
    text.caption("From a JSON export. It can be read and compared, but nothing in it can run.")
    file = st.file_uploader("JSON export", "json", label_visibility="collapsed")
    if not st.form_submit_button("Import", icon=":material/upload:"):
        return
    if not file:
        text.notice("Choose a file first.")
        return
    home = session.home()
    conversation = import_export(home, file.getvalue())
    for run in home.store.runs(conversation, limit=1):
        session.go("run", run=run.id)
        st.rerun()
    text.notice("It was imported, but holds no run.")
