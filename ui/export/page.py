"""A run or conversation as one HTML page, with no script and nothing to fetch.

Text enters the page only through `tag` and the Markdown renderer, and both escape it.
"""

import json
import time
from collections.abc import Iterator
from functools import cache
from html import escape
from typing import TYPE_CHECKING, Any

from agent.events import Noted, Trimmed
from agent.masking import Masker
from agent.state import Call, Conversation, Run, Step
from storage import Store
from storage.exporting import Subject, runs_of
from storage.rows import decision_on, timestamp
from ui.export.style import STYLE

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

HEAD = f"""<!doctype html>
<html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>{STYLE}</style>
"""
TONES = {
    "good": ("answered", "succeeded"),
    "bad": ("failed", "denied", "invalid"),
    "wary": ("waiting", "unknown", "limit"),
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


class Html(str):
    """Markup, as opposed to text."""


def tag(name: str, *children: object) -> Html:
    """`name` may carry classes, as in `div.step`. Children that are empty are left out."""
    element, *classes = name.split(".")
    inner = "".join(c if isinstance(c, Html) else escape(str(c)) for c in children if c)
    attribute = f' class="{" ".join(classes)}"' if classes else ""
    return Html(f"<{element}{attribute}>{inner}</{element}>")


def page(store: Store, subject: Subject, mask: Masker) -> Iterator[bytes]:
    yield HEAD.encode()
    opened = False
    for state, run in runs_of(store, subject, mask):
        yield ((_header(state, subject) if not opened else "") + _run(run) + "\n").encode()
        opened = True
    if not opened:
        yield _header(Conversation(subject.conversation), subject).encode()
    yield tag("footer", f"Exported from Stepglass on {_when(time.time())}.").encode()


def _header(state: Conversation, subject: Subject) -> str:
    title = state.title or "Conversation"
    about = f"Conversation {subject.conversation}"
    return tag("title", title) + tag("header", tag("h1", title), tag("p.meta", about))


def _run(run: Run) -> Html:
    started, steps = run.started, f"{len(run.steps)} step{'s' * (len(run.steps) != 1)}"
    who = "Task for a sub-agent" if run.above else f"{started.by} · {_when(started.at)}"
    files = () if run.above else run.attachments
    facts = f" {steps} · {run.seconds:.1f} s · {run.tokens:,} tokens · run {run.id}"
    return tag(
        "article",
        tag(
            "div.question",
            tag("p.meta", who, started.copied and " · copied from elsewhere"),
            tag("p.text", run.message),
            *(tag("p.meta", f"Attached: {file.name}") for file in files),
        ),
        tag("p.meta", _badge(run.status), facts),
        *(_step(number, step) for number, step in enumerate(run.steps, 1)),
        *map(_note, run.notes),
        run.answer and tag("div.answer", Html(_markdown().render(run.answer))),
        run.reason and tag("p.note", run.reason),
    )


def _step(number: int, step: Step) -> Html:
    reply = step.reply
    thoughts = [reply.thought, reply.aside * (reply.aside not in reply.thought)]
    facts = f"{step.request.model} · {step.seconds:.1f} s · {reply.usage.total:,} tokens"
    return tag(
        "section.step",
        tag("h2", f"Step {number} ", tag("span.meta", facts)),
        *map(_note, step.notes),
        *(tag("p.text.thought", text) for text in thoughts if text),
        reply.problem and tag("div", tag("p.note", reply.problem), _value("Reply", reply.text)),
        *map(_call, step.calls),
    )


def _call(call: Call) -> Html:
    ended, proposed = call.ended, call.proposed
    status = ended.outcome if ended else "waiting" if call.waiting else "running"
    took = f" {ended.seconds:.2f} s" if ended and ended.seconds is not None else ""
    parts = [_value("Arguments", proposed.arguments or proposed.raw or {})]
    parts += map(_decision, (*call.earlier, call))
    if call.edited:
        parts.append(_value("Edited to", call.arguments))
    if call.child:
        parts.append(tag("div.nested", _run(call.child)))
    if ended:
        seen, edited = ended.observation, ended.edited_by and f", edited by {ended.edited_by}"
        shown = [part for part in (seen.message, seen.data) if part not in ("", None)]
        parts.append(_value(f"Observation{edited}", *shown))
    head = tag("h3", tag("code", call.name), " ", _badge(status), tag("span.meta", took))
    return tag("div.call", head, *parts)


def _decision(call: Call) -> Html:
    decision, by, at = decision_on(call)
    if decision not in DECIDED:
        return Html()
    return tag(
        "p.decision",
        call.asked and call.asked.unknown and f"{call.asked.unknown} ",
        DECIDED[decision],
        by and f" by {by}",
        at and f" · {_when(at)}",
        call.decided and call.decided.reason and f" · “{call.decided.reason}”",
    )


def _value(label: str, *values: Any) -> Html:
    """A long one starts folded."""
    text = "\n".join(value if isinstance(value, str) else _json(value) for value in values)
    body = tag("pre", "\n" + text)  # A browser drops the first line break.
    if len(text) > 800 or text.count("\n") > 15:
        return tag("details", tag("summary.label", f"{label} ({len(text):,} characters)"), body)
    return tag("div", tag("p.label", label), body)


def _json(value: Any) -> str:
    line = json.dumps(value, ensure_ascii=False)
    return line if len(line) < 80 else json.dumps(value, ensure_ascii=False, indent=2)


def _note(note: Noted | Trimmed) -> Html:
    return tag("p.note.text", note.message, isinstance(note, Noted) and f"\n{note.text}".rstrip())


def _badge(status: str) -> Html:
    return tag(".".join(["span.badge", *(t for t in TONES if status in TONES[t])]), status)


def _when(at: float) -> str:
    return timestamp(at)[:19].replace("T", " ") + " UTC"


@cache
def _markdown() -> "MarkdownIt":
    """Links and images stay as they were written, so that none can hide where it leads."""
    from markdown_it import MarkdownIt

    return MarkdownIt("js-default", {"breaks": True}).disable(
        ["image", "link", "autolink", "reference"]
    )
