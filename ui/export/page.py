"""A run or conversation as one HTML page, with no script and nothing to fetch.

Nothing is folded away, so what is printed or searched is the whole of it.
"""

import time
from collections.abc import Iterator
from itertools import chain

from agent.events import Noted, Trimmed
from agent.masking import Masker
from agent.state import Call, Run, Step
from storage import Store
from storage.exporting import Subject, runs_of
from storage.rows import decision_on, timestamp
from ui.export.markup import Html, block, fields, markdown, tag
from ui.export.style import STYLE

HEAD = f"""<!doctype html>
<html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>{STYLE}</style>
"""
TONES = {
    "good": ("answered", "succeeded"),
    "bad": ("failed", "denied", "invalid"),
    "wary": ("waiting", "unknown", "limit", "skipped", "stopped"),
}
DECIDED = {
    "approved": "Approved",
    "edited": "Approved with edits",
    "denied": "Denied",
    "happened": "Confirmed as having happened",
    "always": "Allowed for the whole conversation",
    "approval off": "Ran with approval turned off",
    "policy": "Decided by the tool's policy",
    "waiting": "Waiting for a decision",
}


def page(store: Store, subject: Subject, mask: Masker) -> Iterator[bytes]:
    runs = runs_of(store, subject, mask)
    first = next(runs, None)
    title = first[0].title if first else "Conversation"
    pieces = chain(
        [HEAD, tag("title", title), _header(title, subject)],
        _decisions(store, subject, mask),
        (_run(run) for _, run in chain([first] if first else [], runs)),
        [tag("footer", "End of the export.")],
    )
    for piece in pieces:
        yield f"{piece}\n".encode()


def _header(title: str, subject: Subject) -> Html:
    what = f"Run {subject.run} of conversation" if subject.run else "Conversation"
    exported = f"exported from Stepglass on {_when(time.time())}"
    about = f"{what} {subject.conversation}, {exported}. All times are UTC."
    return tag("header", tag("h1", title), tag("p.meta", about))


def _decisions(store: Store, subject: Subject, mask: Masker) -> Iterator[str]:
    """What an auditor asks first: each call that was not simply safe, and who let it run."""
    logged = store.stream_tool_calls(within=subject.run or subject.conversation)
    rows = (
        tag(
            "tr",
            tag("td", tag("a", tag("code", mask.text(row.tool)), href=f"#{row.id}")),
            tag("td", DECIDED[row.decision]),
            tag("td", mask.text(row.decided_by or "")),
            tag("td", _clock(row.decided_at or row.proposed_at)),
            tag("td", row.outcome and _badge(row.outcome)),
        )
        for row in logged
        if row.decision in DECIDED
    )
    if first := next(rows, None):
        names = (tag("th", name) for name in ("Call", "Decision", "By", "When", "Outcome"))
        yield '<table class="decisions">'
        yield from (tag("caption", "Decisions, newest first"), tag("thead", tag("tr", *names)))
        yield from chain([first], rows, ["</table>"])


def _run(run: Run) -> Html:
    started, steps = run.started, f"{len(run.steps)} step{'s' * (len(run.steps) != 1)}"
    who = "Task for a sub-agent" if run.above else f"{started.by} · {_when(started.at)}"
    forked = started.parent and not run.above
    facts = f" {steps} · {run.seconds:.1f} s · {run.tokens:,} tokens · run {run.id}"
    return tag(
        "article",
        tag(
            "div.question",
            tag("p.meta", who, started.copied and " · copied from elsewhere"),
            tag("p.text", run.message),
            *(tag("p.meta", f"Attached: {file.name}") for file in run.attachments if not run.above),
        ),
        tag("p.meta", _badge(run.status), facts, forked and f" · a fork of run {started.parent}"),
        *(_step(number, step) for number, step in enumerate(run.steps, 1)),
        *map(_note, run.notes),
        run.answer and tag("div.answer", tag("p.label", "Answer"), markdown(run.answer)),
        run.reason
        and tag("p.note", run.reason, run.ended and run.ended.by and f" ({run.ended.by})"),
    )


def _step(number: int, step: Step) -> Html:
    reply = step.reply
    thoughts = [reply.thought, reply.aside * (reply.aside not in reply.thought)]
    facts = [_when(reply.at), step.request.model, f"{step.seconds:.1f} s"]
    facts += [f"{reply.usage.total:,} tokens", *["copied from elsewhere"] * reply.copied]
    return tag(
        "section.step",
        tag(
            "h2",
            f"Step {number}{', a review' * reply.review} ",
            tag("span.meta", " · ".join(facts)),
        ),
        *map(_note, step.notes),
        *(tag("p.text.thought", text) for text in thoughts if text),
        reply.problem and block("Reply, sent back", reply.draft or reply.text),
        reply.problem and tag("p.note", reply.problem),
        *map(_call, step.calls),
    )


def _call(call: Call) -> Html:
    ended, proposed = call.ended, call.proposed
    status = ended.outcome if ended else "waiting" if call.waiting else "running"
    took = f" {ended.seconds:.2f} s" if ended and ended.seconds is not None else ""
    unread = proposed.raw and not proposed.arguments
    label = "Proposed arguments" if call.edited else "Arguments"
    parts = [block(label, proposed.raw) if unread else fields(label, proposed.arguments)]
    parts += map(_decision, (*call.earlier, call))
    if call.edited:
        parts.append(fields("Edited arguments", call.arguments))
    if call.child:
        parts.append(tag("div.nested", _run(call.child)))
    if ended:
        if ended.edited_by:
            parts.append(tag("p.note", f"{ended.edited_by} wrote this observation, not the tool."))
        seen = ended.observation
        shown = [part for part in (seen.message, seen.data) if part not in ("", None)]
        parts.append(block("Observation", *shown))
    head = tag("h3", tag("code", call.name), " ", _badge(status), tag("span.meta", took))
    return tag("div.call", head, *parts, id=call.id)


def _decision(call: Call) -> Html:
    decision, by, at = decision_on(call)
    if decision not in DECIDED:
        return Html()
    again = call.asked if call.asked and call.asked.unknown else None
    return tag(
        "p.decision.bad" if decision == "denied" else "p.decision",
        again and f"{again.unknown} ",
        DECIDED[decision],
        by and f" by {by}",
        at and f" · {_when(at)}",
        call.decided and call.decided.reason and f" · “{call.decided.reason}”",
        id=again.id if again else "",  # The log lists a second attempt under this id.
    )


def _note(note: Noted | Trimmed) -> Html:
    return tag("p.note.text", note.message, isinstance(note, Noted) and f"\n{note.text}".rstrip())


def _badge(status: str) -> Html:
    return tag(".".join(["span.badge", *(t for t in TONES if status in TONES[t])]), status)


def _when(at: float) -> str:
    return _clock(timestamp(at))


def _clock(stamp: str) -> str:
    return stamp[:19].replace("T", " ")
