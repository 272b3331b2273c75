"""Two runs side by side, and the form that picks the second."""

import streamlit as st

from agent.errors import NotFound
from agent.models import prices
from agent.state import Run
from agent.traces.compare import Part, Row, compare
from storage import Filter
from storage.tables import RunRow
from ui import session, text
from ui.markup import safe
from ui.widgets import trace
from ui.widgets.links import link, to_run

PAGE = 20  # rows
SHOWN = 300  # characters of a text on each side of where it parts from the other
OFFERED = 30  # runs of each kind
RECENT = 2000  # conversations in which forks are looked for


def picker(id: str) -> None:
    offers = _offers(session.home().store.summary(id))
    other = st.selectbox(
        "The other run",
        offers,
        0 if offers else None,
        lambda option: offers.get(option, option),
        placeholder="Choose a run, or paste its id",
        accept_new_options=True,
    )
    if st.button("Compare them", type="primary", disabled=not other) and other:
        st.query_params.from_dict({"run": id, "with": session.home().store.run(other.strip()).id})
        session.close_dialog()
        st.rerun()


def _offers(run: RunRow) -> dict[str, str]:
    store = session.home().store
    forks = [row.id for row in store.conversations(limit=RECENT) if row.forked_from == run.id]
    kinds = {
        "Parent": _parent(run),
        "Fork": [
            row
            for fork in forks[:OFFERED]
            for row in store.runs(fork)
            if row.parent == run.id and row.origin == "own"
        ],
        "Same words": [hit.run for hit in store.search(Filter(run.message[:100]), OFFERED)],
        "Recent": store.runs(limit=OFFERED),
    }
    offers: dict[str, str] = {}
    for kind, rows in kinds.items():
        for row in rows:
            offers.setdefault(row.id, f"{kind}: {row.message[:50]} · {row.model} · {row.id}")
    offers.pop(run.id, None)
    return offers


def _parent(run: RunRow) -> list[RunRow]:
    try:
        return [session.home().store.summary(run.parent)] if run.parent else []
    except NotFound:
        return []


def side_by_side(left: Run, right: Run) -> None:
    comparison = compare(left, right)
    rows, first = comparison.rows, comparison.first_difference
    verdict = f"First difference: {first.title.lower()}" if first else "They said and did the same"
    back = link(to_run(left.id), "Back to the run")
    st.html(f'<div class="sg-notice">{verdict}. {back}</div>')
    page = rows.index(first) // PAGE + 1 if first else 1
    if (pages := -(-len(rows) // PAGE)) > 1:
        page = st.pagination(pages, default=page, key=f"compare-{left.id}-{right.id}")
    body = "".join(_row(row, row is first, left, right) for row in rows[(page - 1) * PAGE :][:PAGE])
    head = (
        f"<thead><tr><td></td>{_head(left, 'This run')}{_head(right, 'The other run')}</tr></thead>"
    )
    st.html(f'<table class="sg-compare">{head}{body}</table>')


def _head(run: Run, name: str) -> str:
    facts = f"{trace.summary(run)} · cost {text.dollars(prices.run_cost(run))}"
    return f"<th>{link(to_run(run.id), name)} <small>{safe(facts)}</small></th>"


def _row(row: Row, is_first: bool, left: Run, right: Run) -> str:
    flag = " <em>first difference</em>" * is_first
    openers = "".join(
        f"<td>{link(to_run(run.id, row.step), safe(run.steps[row.step].request.model, 60))}</td>"
        if row.step is not None and row.step < len(run.steps)
        else "<td></td>"
        for run in (left, right)
    )
    head = f'<tr class="sg-heading"><th>{row.title}{flag}</th>{openers}</tr>'
    return f'<tbody class="{"sg-first" * is_first}">{head}{"".join(map(_part, row.parts))}</tbody>'


def _part(part: Part) -> str:
    left, right = part.left or "", part.right or ""
    if not part.differs:
        cells = f"<td>{safe(left, SHOWN)}</td>" * 2
        return f'<tr class="sg-same"><th>{part.name}</th>{cells}</tr>'
    start = _shared(left, right)
    tail = _shared(left[start:][::-1], right[start:][::-1])
    cells = "".join(f"<td>{_marked(side, start, len(side) - tail)}</td>" for side in (left, right))
    return f"<tr><th>{part.name}</th>{cells}</tr>"


def _shared(left: str, right: str) -> int:
    """How many characters both begin with."""
    shorter = min(len(left), len(right))
    return next((at for at in range(shorter) if left[at] != right[at]), shorter)


def _marked(side: str, start: int, end: int) -> str:
    if not side:
        return "<small>none</small>"
    before = "…" * (start > SHOWN) + side[max(0, start - SHOWN) : start]
    return f"{safe(before)}<mark>{safe(side[start:end], 4 * SHOWN)}</mark>{safe(side[end:], SHOWN)}"
