"""Runs as text. What a model or tool wrote never reaches the terminal as a control code."""

import json
import os
import re
import sys
from collections.abc import Iterator
from typing import Any, TextIO

from agent.context.observations import as_text
from agent.events import CallEnded, Delta, Event, Noted, Replied, Requested, Started, Trimmed
from agent.state import Call, Run

CONTROL = re.compile(r"(?!\r\n)[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
BRIEF = 200  # characters of a live line


def plain(text: str) -> str:
    return CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def out(text: str, end: str = "\n") -> None:
    """The result."""
    print(plain(text), end=end, flush=True)


def say(text: str) -> None:
    """Progress and errors, which stay out of a pipe. A run goes on if nobody reads them."""
    try:
        if sys.stderr:
            print(plain(text), file=sys.stderr, flush=True)
    except OSError:
        discard(sys.stderr)


def discard(output: TextIO) -> None:
    """Lets an output that has failed take anything, also at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), output.fileno())


def piped(most: int = -1) -> bytes:
    return sys.stdin.buffer.read(most) if sys.stdin else b""


def one_line(text: str, length: int = BRIEF) -> str:
    text = " ".join(text[: 4 * length].split())
    return text if len(text) <= length else text[: length - 1] + "…"


def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


class Progress:
    """Tells what a run does as it does it. At a terminal, its answer appears as it is written."""

    def __init__(self, run: str, quiet: bool) -> None:
        self.run = run  # of a new one, empty until it has started
        self.begun = False
        self.quiet = quiet
        self.streams = bool(not quiet and sys.stdout and sys.stdout.isatty())
        self.written = ""  # what was streamed of the latest reply
        self._pieces: list[str] = []

    def tell(self, piece: Event | Delta) -> None:
        if isinstance(piece, Delta):
            if self.streams and piece.kind == "answer":
                self._pieces.append(piece.text)
                out(piece.text, end="")
            return
        self.run = self.run or piece.run
        self.begun = bool(self.run)
        self.end_line()
        if isinstance(piece, Requested):
            self.written = ""
        for line in () if self.quiet else _live_lines(piece, self.written):
            say(line if piece.run == self.run else f"  {piece.run[:4]}: {line}")

    def end_line(self) -> None:
        if self._pieces:
            self.written, self._pieces = "".join(self._pieces).strip(), []
            out("")


def _live_lines(event: Event, written: str) -> Iterator[str]:
    match event:
        case Started() if event.call:
            yield f"task     {one_line(event.message)}"
        case Replied():
            if event.thought.strip() not in ("", written):
                yield f"thought  {one_line(event.thought)}"
            for call in event.calls:
                yield f"call     {call.name} {one_line(as_json(call.arguments))}"
            if event.problem:
                yield f"note     {event.problem}"
        case CallEnded():
            label = "result" if event.observation.success else event.outcome
            yield f"{label:8} {one_line(as_text(event.observation))}"
        case Noted() | Trimmed():
            yield f"note     {event.message}"


def trace_lines(run: Run, status: str = "") -> Iterator[str]:
    steps = f"{len(run.steps)} step{'s' * (len(run.steps) != 1)}"
    cost = f"{steps} · {run.seconds:.1f} s · {run.tokens:,} tokens"
    yield f"Run {run.id} · {status or run.status} · {cost}"
    yield _field("Message", run.message)
    for number, step in enumerate(run.steps, 1):
        request, reply = step.request, step.reply
        yield f"\nStep {number} · {request.model} ({request.protocol}) · {step.seconds:.1f} s"
        yield from (_field("Note", note.message) for note in step.notes)
        if reply.thought:
            yield _field("Thought", reply.thought)
        if reply.problem:
            yield _field("Sent back", f"{reply.draft or reply.text}\n{reply.problem}")
        for call in step.calls:
            yield from _call_lines(call)
    yield from (_field("Note", note.message) for note in run.notes)
    if run.ended:
        yield _field("Answer" if run.answer else "Ended", run.ended.message)


def _call_lines(call: Call) -> Iterator[str]:
    yield _field("Call", f"{call.name} {as_json(call.proposed.arguments)}")
    for attempt in (*call.earlier, call):
        if attempt.asked and attempt.asked.unknown:
            yield _field("Unknown", attempt.asked.unknown)
        if decided := attempt.decided:
            yield _field("Decision", f"{decided.verdict} by {decided.by}. {decided.reason}".strip())
    if call.edited:
        yield _field("Edited to", as_json(call.arguments))
    if call.child:
        yield _field("Sub-agent", "\n".join(trace_lines(call.child)))
    if call.ended:
        edited = f" (edited by {call.ended.edited_by})" if call.ended.edited_by else ""
        yield _field(
            "Observation", f"{call.ended.outcome}{edited}: {as_text(call.ended.observation)}"
        )
    elif call.asked and call.waiting:
        yield _field("Waiting", f"as {call.asked.id}")


def _field(label: str, text: str) -> str:
    """Indented throughout, so that no text can pass for a line of the trace."""
    return f"  {label:12}" + text.replace("\n", "\n" + " " * 14)
