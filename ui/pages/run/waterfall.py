"""Where a run's time went: to the model, to tools, or to waiting for a person."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import streamlit as st

from agent.state import Call, Run, Step
from ui import text
from ui.markup import safe
from ui.widgets.links import link, to_run

PAGE = 20  # steps drawn of each run: those around the one that is open
FAILURES = ("failed", "invalid", "unknown")
LONGEST_PAUSE = 0.3  # as drawn, against all the work; an hour's wait would leave room for no more
KINDS = {"model": "Model", "tool": "Tool", "wait": "Waiting"}


@dataclass(frozen=True)
class Span:
    kind: str
    start: float
    end: float

    @property
    def seconds(self) -> float:
        return max(0.0, self.end - self.start)


@dataclass(frozen=True)
class Row:
    run: Run
    step: int
    name: str
    spans: list[Span]
    number: str = ""  # of the step, on its first row
    remark: str = ""
    failed: bool = False


def reach(run: Run) -> int:
    """How many steps can be opened. A last request that got no reply counts as one."""
    answered = run.steps and run.steps[-1].request is run.request
    return len(run.steps) + (not answered)


def first_failure(run: Run) -> int | None:
    for index, step in enumerate(run.steps):
        if _was_sent_back(step) or any(map(_has_failed, step.calls)):
            return index
    return reach(run) - 1 if run.status == "failed" else None


def waterfall(run: Run, step: int) -> None:
    """Draws the run that a person started, open at a step of `run`, which may be a sub-agent's."""
    opened = {run.id: step}
    for below, above in pairwise(run.lineage):
        opened[above.id] = step_of(above, below.started.call) or 0
    rows = list(_rows(run.lineage[-1], opened))
    place = _scale([span for row in rows for span in row.spans])
    html = "".join(_html(row, place, row.run is run and row.step == step) for row in rows)
    st.html(f'<nav class="sg-fall" aria-label="Steps">{html}</nav>{_legend(run.lineage[-1])}')


def step_of(run: Run, id: str) -> int | None:
    """The step that has this call, or this question about a call."""
    for index, step in enumerate(run.steps):
        for call in step.calls:
            if id in (call.id, *(one.asked.id for one in (*call.earlier, call) if one.asked)):
                return index
    return None


def _was_sent_back(step: Step) -> bool:
    return bool(step.reply.problem and not step.reply.draft)


def _has_failed(call: Call) -> bool:
    return bool(call.ended and call.ended.outcome in FAILURES)


def _rows(run: Run, opened: dict[str, int]) -> Iterator[Row]:
    first = opened.get(run.id, 0) // PAGE * PAGE
    if first:
        yield Row(run, first - 1, f"↑ {text.count(first, 'earlier step')}", [])
    for index in range(first, min(first + PAGE, reach(run))):
        if index == len(run.steps):
            yield _unanswered(run)
            continue
        yield _reply(run, index, run.steps[index])
        for call in run.steps[index].calls:
            yield Row(
                run, index, call.name, list(_spans(call)), "", _remark(call), _has_failed(call)
            )
            if call.child:
                yield from _rows(call.child, opened)
    if (later := reach(run) - first - PAGE) > 0:
        yield Row(run, first + PAGE, f"↓ {text.count(later, 'later step')}", [])


def _reply(run: Run, index: int, step: Step) -> Row:
    reply = step.reply
    names = {"Draft": reply.draft, "Sent back": reply.problem, "Answer": reply.answer}
    name = next((name for name, content in names.items() if content), "Thought")
    remark = "copied" * (reply.copied and not run.started.copied)
    span = Span("model", step.request.at, reply.at)
    return Row(run, index, name, [span], str(index + 1), remark, _was_sent_back(step))


def _unanswered(run: Run) -> Row:
    index, end = len(run.steps), run.ended.at if run.ended else time.time()
    spans = [Span("model", run.request.at, end)] if run.request else []
    name = "No reply" if run.ended else "No reply yet"
    return Row(run, index, name, spans, str(index + 1), failed=run.status == "failed")


def _spans(call: Call) -> Iterator[Span]:
    for attempt in (*call.earlier, call):
        if asked := attempt.asked:
            over = attempt.decided or attempt.ended
            yield Span("wait", asked.at, over.at if over else time.time())
    if call.started and not call.child:  # A sub-agent's time is in its own rows.
        start = call.started.at
        yield Span("tool", start, start + ((call.ended and call.ended.seconds) or 0))


def _remark(call: Call) -> str:
    if not call.ended:
        return "waiting" if call.waiting else "started" if call.started else ""
    remarks = ["edited" * (call.edited or bool(call.ended.edited_by)), call.ended.outcome]
    return ", ".join(remark for remark in remarks if remark not in ("", "succeeded"))


def _scale(spans: list[Span]) -> Callable[[float], float]:
    """From a span's start or end to its place, in percent. Pauses in the work are drawn short."""
    changes = dict.fromkeys((edge for span in spans for edge in (span.start, span.end)), 0)
    for span in spans:
        changes[span.start] += span.kind != "wait"
        changes[span.end] -= span.kind != "wait"
    longest = LONGEST_PAUSE * sum(span.seconds for span in spans if span.kind != "wait") or 1
    places, place, working = {}, 0.0, 0
    for start, end in pairwise(sorted(changes)):
        working += changes[start]
        place += end - start if working else min(end - start, longest)
        places[end] = place
    return lambda moment: 100 * places.get(moment, 0) / (place or 1)


def _html(row: Row, place: Callable[[float], float], current: bool) -> str:
    bars = "".join(
        f'<i class="sg-{span.kind}" title="{KINDS[span.kind]}: {text.duration(span.seconds)}" '
        f'style="left:{min(place(span.start), 99):.2f}%;'
        f'width:{max(place(span.end) - place(span.start), 0):.2f}%"></i>'
        for span in row.spans
    )
    seconds = text.duration(sum(span.seconds for span in row.spans)) if row.spans else ""
    html = (
        f'<span class="sg-name" style="--depth:{len(row.run.lineage) - 1}"><b>{row.number}</b>'
        f"{safe(row.name, 80)} <small>{row.remark}</small></span>"
        f'<span class="sg-bars">{bars}</span><span class="sg-time">{seconds}</span>'
    )
    style = "sg-failed " * row.failed + "sg-sub" * bool(row.run.above)
    marks = {"aria_current": "step"} if current else {}
    return link(to_run(row.run.id, row.step), html, style, **marks)


def _legend(run: Run) -> str:
    totals = dict.fromkeys(KINDS, 0.0)
    for span in _all_spans(run):
        totals[span.kind] += span.seconds
    keys = "".join(
        f'<span><i class="sg-{kind}"></i>{KINDS[kind]} {text.duration(seconds)}</span>'
        for kind, seconds in totals.items()
        if seconds
    )
    return f'<div class="sg-legend">{keys}</div>'


def _all_spans(run: Run) -> Iterator[Span]:
    for step in run.steps:
        yield Span("model", step.request.at, step.reply.at)
        for call in step.calls:
            yield from _spans(call)
            yield from _all_spans(call.child) if call.child else ()
    if reach(run) > len(run.steps):
        yield from _unanswered(run).spans
