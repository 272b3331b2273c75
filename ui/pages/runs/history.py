"""Past runs and the tool-call log, filtered and a page at a time. The URL holds the filters."""

from collections.abc import Callable, Sequence
from datetime import datetime, time
from functools import partial
from typing import Any, TypeVar, get_args

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from agent.events import Status
from storage import DECISIONS, Filter, Hit
from ui import session, text
from ui.markup import markdown, safe
from ui.widgets import export
from ui.widgets.links import link, to_run

PAGE = 25
CELL = 200  # characters
COLOURS = {
    "green": ("answered", "succeeded"),
    "red": ("failed", "invalid", "denied"),
    "orange": ("waiting", "limit", "unknown"),
    "blue": ("running",),
    "gray": ("stopped", "skipped", "repeated"),
}
Found = TypeVar("Found")


def runs() -> None:
    store, filter = session.home().store, _filter()
    with _bar():
        hits = _page(partial(store.search, filter), f"runs-{hash(filter)}")
    if not hits:
        _nothing(filter, "runs", "No runs yet. Ask the agent something, and its run will be here.")
    elif filter.query:
        st.html(f'<div class="sg-hits">{"".join(map(_hit, hits))}</div>')
    else:
        rows = [hit.run for hit in hits]
        columns = {
            "Question": [_cell("(imported) " * (r.origin == "import") + r.message) for r in rows],
            "Status": [[row.status] for row in rows],
            "Result": [markdown.to_words((row.result or "")[:CELL]) for row in rows],
            "Started": [_moment(row.started_at) for row in rows],
            "Model": [row.model for row in rows],
            "Steps": [row.steps for row in rows],
            "Tokens": [row.tokens for row in rows],
            "Seconds": [row.seconds for row in rows],
        }
        if session.home().signed_in and session.home().admin:
            columns = {"Question": [], "Who": [row.started_by for row in rows]} | columns
        _table(columns, [{"run": row.id} for row in rows], "Runs")


def tool_calls() -> None:
    store, filter = session.home().store, _filter()
    with _bar():
        if rows := _page(partial(store.tool_calls, filter), f"calls-{hash(filter)}"):
            export.call_log(filter)
    if not rows:
        _nothing(filter, "calls", "No tool has been called yet.")
    else:
        arguments = [row.executed_arguments or row.proposed_arguments for row in rows]
        columns = {
            "Tool": [row.tool for row in rows],
            "Decision": [row.decision for row in rows],
            "By": [row.decided_by for row in rows],
            "Outcome": [[row.outcome] if row.outcome else [] for row in rows],
            "Arguments": [_cell(given or "(deleted)") for given in arguments],
            "Proposed": [_moment(row.proposed_at) for row in rows],
            "Seconds": [row.seconds for row in rows],
            "Reason": [_cell(row.reason) for row in rows],
        }
        _table(columns, [{"run": row.run, "call": row.id} for row in rows], "Tool calls")


def _filter() -> Filter:
    store = session.home().store
    shared: dict[str, Any] = {"label_visibility": "collapsed", "bind": "query-params"}
    choices = {
        "status": get_args(Status),
        "tool": store.tools(),
        "model": store.models(),
        "decision": DECISIONS,
    }
    with st.container(key="filters", horizontal=True, gap="xsmall"):
        words = st.text_input(
            "Search runs", key="q", placeholder="Search runs", icon=":material/search:", **shared
        )
        chosen: dict[str, Any] = {
            name: st.selectbox(
                name.title(), options, None, key=name, placeholder=name.title(), **shared
            )
            for name, options in choices.items()
        }
        days = st.date_input("Dates", [], key="dates", format="YYYY-MM-DD", **shared)
    if days:  # in the zone that times are shown in
        chosen["since"] = datetime.combine(days[0], time.min).astimezone()
        chosen["until"] = datetime.combine(days[-1], time.max).astimezone()
    return Filter((words or "").strip() or None, **chosen)


def _bar() -> DeltaGenerator:
    return st.container(horizontal=True, vertical_alignment="center", gap="xsmall")


def _page(read: Callable[[int, int], Sequence[Found]], key: str) -> Sequence[Found]:
    """Reads one page, and draws the way to others. Counting them all would take too long."""
    offset = st.session_state.get(key, 0)
    found = read(PAGE + 1, offset)
    if found:
        last = offset + min(len(found), PAGE)
        text.caption(f"{offset + 1:,} to {last:,}. Click a row to open its trace.")
    if offset or len(found) > PAGE:
        newer, older = (partial(session.keep, key, offset + by) for by in (-PAGE, PAGE))
        st.button("Newer", on_click=newer, disabled=not offset, size="small")
        st.button("Older", on_click=older, disabled=len(found) <= PAGE, size="small")
    return found[:PAGE]


def _table(columns: dict[str, Any], places: list[dict[str, str]], name: str) -> None:
    import pandas as pd

    def opened() -> None:
        for row, _ in st.session_state[key].selection.cells:
            session.go("run", **places[row])

    config = st.column_config
    colours = {word: colour for colour, words in COLOURS.items() for word in words}
    badges = config.MultiselectColumn(options=colours, color=colours.values(), width=96)
    key = f"table-{hash(str(places))}"  # Other rows are another table, so a click cannot stray.
    st.dataframe(
        pd.DataFrame(columns),
        key=key,
        alt=name,
        height="content",
        hide_index=True,
        placeholder="",
        on_select=opened,
        selection_mode="single-cell",
        column_config={
            **dict.fromkeys(["Status", "Outcome"], badges),
            **dict.fromkeys(["Question", "Arguments"], config.TextColumn(width=270)),
            "Result": config.TextColumn(width=190),
            "Tokens": config.NumberColumn(format="localized"),
            "Seconds": config.NumberColumn(format="%.2f"),
        },
    )


def _hit(hit: Hit) -> str:
    run = hit.run
    facts = " · ".join(filter(None, [_moment(run.started_at), run.status, run.model]))
    where = hit.place + " of a sub-agent" * bool(hit.sub_run)
    where += " (edited)" * _is_edited(hit)
    where += "" if hit.step is None else f", step {hit.step + 1}"
    snippet = f"{safe(hit.before)}<mark>{safe(hit.match)}</mark>{safe(hit.after)}"
    html = (
        f"<b>{safe(_cell(run.message))}</b><small>{safe(facts)}</small>"
        f"<p><small>{where}</small> {snippet}</p>"
    )
    return link(to_run(run.id, hit.step), html)


def _is_edited(hit: Hit) -> bool:
    """Whether the match is in a step with an observation that a person wrote, in a fork."""
    if not (hit.run.parent and hit.place == "observation" and hit.step is not None):
        return False
    calls = session.home().store.run(hit.run.id).steps[hit.step].calls
    return any(call.ended and call.ended.edited_by for call in calls)


def _nothing(filter: Filter, noun: str, otherwise: str) -> None:
    text.notice(otherwise if filter == Filter() else f"No {noun} match. Try fewer filters.")


def _cell(content: str | None) -> str:
    return " ".join((content or "")[:CELL].split())


def _moment(stamp: str) -> str:
    return text.moment(datetime.fromisoformat(stamp).timestamp())
