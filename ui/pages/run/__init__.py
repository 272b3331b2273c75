"""A run's own page. The URL names the run, and a step, a call or a run to compare it with."""

from functools import partial

import streamlit as st

from agent.errors import NotFound
from agent.events import Forked
from agent.models import prices
from agent.state import Run
from agent.traces.replay import replay
from ui import session, text
from ui.markup import safe
from ui.pages.run import comparison, fork, step, waterfall
from ui.widgets import evidence, export, links, trace, values
from ui.widgets.links import link, to_run
from ui.widgets.live import Live
from ui.widgets.tasks import save_as_task

SHORT_TITLE = 60  # characters; a longer question may be cut, so it is also given in full


def page() -> None:
    store = session.home().store
    try:
        conversation = store.summary(st.query_params.get("run", "").strip()).conversation
    except NotFound:
        text.notice("That run is not here. Its conversation may have been deleted.")
        st.html(link(links.to("runs"), "See all runs"))
        return
    live = Live(lambda: store.conversation(conversation).length, session.worker().job(conversation))
    run = store.run(st.query_params["run"].strip())
    root, imported = run.lineage[-1], store.conversation(conversation).imported
    text.name_tab(root.message)
    _head(root, imported)
    if other := st.query_params.get("with"):
        with session.reporting():
            comparison.side_by_side(root, store.run(other))
    else:
        _body(run, imported)
    session.show_dialog("fork", "Fork from this step", fork.form, wide=True)
    session.show_dialog("compare", "Compare with another run", comparison.picker, wide=True)
    session.show_dialog("replay", "Replay", _replay, wide=True)
    if not (imported or root.status in ("answered", "stopped")):
        live.watch()


def _head(run: Run, imported: bool) -> None:
    def button(label: str, icon: str, dialog: str) -> None:
        opener = partial(session.open_dialog, dialog, run.id)
        st.button(label, dialog, on_click=opener, icon=f":material/{icon}:", type="tertiary")

    with st.container(key="run-head", horizontal=True, vertical_alignment="center"):
        text.title(" ".join(run.message[:200].split()))
        st.markdown(
            trace.STATUSES[run.status if imported else trace.status_of(run)], width="content"
        )
        if not imported:
            chat = partial(session.go, conversation=run.conversation, run=run.id)
            st.button("Open chat", on_click=chat, icon=":material/forum:", type="tertiary")
            button("Replay", "replay", "replay")
            save_as_task(run)
        button("Compare", "compare_arrows", "compare")
        export.menu(run.conversation, run.id)
    facts = [trace.summary(run), f"cost {text.dollars(prices.run_cost(run))}"]
    facts += [f"{run.started.by}, {text.moment(run.started.at)}", run.id]
    text.caption(" · ".join(facts))
    if imported:
        text.notice("Imported from another installation. Nothing in it can run.")
    elif run.started.parent and "with" not in st.query_params:
        _origin(run)


def _origin(run: Run) -> None:
    parent = link(to_run(run.started.parent), "another run")
    words = f"A copy of {parent}, made for a fork."
    if not run.started.copied:
        events = session.home().store.read(run.conversation)
        for forked in (event for event in events if isinstance(event, Forked)):
            parent = link(
                to_run(forked.source, forked.step), f"step {forked.step + 1} of its parent"
            )
            both = link(to_run(run.id, None, **{"with": forked.source}), "Compare the two")
            words = f"Forked from {parent} by {safe(forked.by)}. {safe(forked.change)}. {both}"
    st.html(f'<div class="sg-notice">{words}</div>')


def _body(run: Run, imported: bool) -> None:
    root, index = run.lineage[-1], _step(run)
    left, right = st.columns(2, gap="medium", divider=True)
    with left:
        if (failed := waterfall.first_failure(root)) is not None:
            first = link(to_run(root.id, failed), f"step {failed + 1}")
            st.html(f'<div class="sg-notice sg-problem">First failure: {first}</div>')
        waterfall.waterfall(run, index)
        if len(root.message) > SHORT_TITLE or "\n" in root.message:
            text.strong("Question")
            values.clipped(root.message, "question")
        if root.answer:
            with st.container(key="run-answer", gap="xsmall"):
                text.strong("Answer")
                evidence.answer(root, expanded=True)
        elif root.reason:
            text.caption(root.reason)
    with right, st.container(key="step", gap="xsmall"):
        with st.container(key="step-head", horizontal=True, vertical_alignment="center"):
            whose = "Sub-agent's step" if run.above else "Step"
            text.strong(f"{whose} {index + 1} of {waterfall.reach(run)}")
            if not (imported or run.above):
                opener = partial(session.open_dialog, "fork", run.id, str(index))
                st.button("Fork", on_click=opener, icon=":material/call_split:", size="small")
        step.details(run, index, decidable=not imported)


def _step(run: Run) -> int:
    """The step that the URL names, or else the one that most needs a look."""
    last, wanted = waterfall.reach(run) - 1, st.query_params.get("step", "")
    if wanted.isdecimal() and len(wanted) < 10 and 0 <= int(wanted) - 1 <= last:
        return int(wanted) - 1
    if wanted:
        text.notice(f"This run has no step {wanted[:20]}.")
    if call := st.query_params.get("call"):
        return waterfall.step_of(run, call) or 0
    return (waterfall.first_failure(run) or 0) if run.ended else last


def _replay(run: str) -> None:
    result = replay(session.home().store, run)
    text.caption("The engine was driven again from the record. No model or tool was called.")
    checked = text.count(result.checked, "action")
    if not result.divergences:
        return text.notice(f"No divergence in the {checked} that it took.", "good")
    text.problem(f"{text.count(len(result.divergences), 'divergence')} in {checked}.")
    for divergence in result.divergences[: waterfall.PAGE]:
        text.caption(f"Step {divergence.step}{' of a sub-agent' * (divergence.run != run)}")
        text.code(f"- {divergence.recorded}\n+ {divergence.replayed}", "diff")
    return None
