"""An answer, with its numbers, dates and URLs linked to where the trace has them."""

import re
from functools import partial

import streamlit as st

from agent import StepglassError
from agent.evidence import Link, evidence, links
from agent.evidence.sources import each_source
from agent.state import Conversation, Run
from ui import session, text
from ui.markup import safe
from ui.widgets.links import link, to_run

MOST = 200  # different values marked in one answer
AT_ONCE = 200  # events; a longer conversation is searched after the page is drawn
NOT_FOUND = "not found in the trace"
# What must stay as it is in the answer's HTML: links, blocks of code, tags and entities.
_MARKUP = re.compile(r"(<a .*?</a>|<pre.*?</pre>|<[^>]*>|&#?\w+;)")


def answer(run: Run, expanded: bool = False) -> None:
    everything = _evidence(run)
    found = dict(sorted(everything.items(), key=lambda item: bool(item[1].source))[:MOST])
    st.html(_marked(found, text.finished_html(run.answer or "")))
    if not found:
        return
    missing = sum(not one.source for one in everything.values())
    counts = {"found in the trace": len(everything) - missing, NOT_FOUND: missing}
    summary = " · ".join(f"{count:,} {words}" for words, count in counts.items() if count)
    rows = "".join(map(_row, found.values()))
    st.html(
        f'<details class="sg-evidence" {"open" * expanded}><summary>Evidence: {summary}</summary>'
        f"<ul>{rows}</ul></details>"
    )


def _evidence(run: Run) -> dict[str, Link]:
    known, found = st.session_state.get("evidence", ("", []))
    if known == run.id:
        return {one.text: one for one in found}
    if session.home().store.conversation(run.conversation).length > AT_ONCE:
        _find_later(run)
        return {}
    return {one.text: one for one in _find(run)}


def _find(run: Run) -> list[Link]:
    """Earlier runs are read only if this one leaves something unaccounted for."""
    found = links(run.answer or "", each_source([run]))
    if not all(one.source for one in found):
        runs = Conversation.of(run.conversation, session.home().store.read(run.conversation)).runs
        found = evidence(run, runs[: [other.id for other in runs].index(run.id)])
    session.keep("evidence", (run.id, found))
    return found


def _find_later(run: Run) -> None:
    """Once the page is drawn, so that a long conversation opens as fast as a short one."""
    drawing = True

    @st.fragment(run_every=0.5)
    def tick() -> None:
        if not drawing:
            try:
                _find(run)
            except StepglassError as error:
                session.keep("evidence", (run.id, []))
                session.keep("toast", str(error))
            st.rerun()

    with st.container(key="look-back"):
        tick()
    drawing = False


def _marked(found: dict[str, Link], html: str) -> str:
    """Marks go into the finished HTML, where they cannot change how the Markdown is read."""
    if not found:
        return html
    by_html = {safe(value): one for value, one in found.items()}
    values = "|".join(map(re.escape, sorted(by_html, key=len, reverse=True)))
    value = re.compile(rf"(?<![0-9A-Za-z])(?<!\d[.,:/-])(?:{values})(?![.,:/-]?\d)")
    mark = partial(value.sub, lambda match: _mark(by_html[match[0]], match[0]))
    return "".join(part if n % 2 else mark(part) for n, part in enumerate(_MARKUP.split(html)))


def _mark(one: Link, html: str) -> str:
    if not one.source:
        return f'<span class="sg-unfound" title="{NOT_FOUND}">{html}</span>'
    title = f"found in {one.source.label}: {one.excerpt}"
    return link(to_run(one.source.run, call=one.source.call), html, "sg-found", title=title)


def _row(one: Link) -> str:
    value = f"<b>{safe(one.text, 80)}</b>"
    if not one.source:
        return f"<li>{value} {NOT_FOUND}</li>"
    address = to_run(one.source.run, call=one.source.call)
    place = link(address, f"found in {safe(one.source.label, 80)}")
    return f"<li>{value} {place} <q>{safe(one.excerpt)}</q></li>"
