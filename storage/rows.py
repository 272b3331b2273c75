"""The rows that a conversation's state comes to. Nothing else decides what the tables say."""

from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

import msgspec

from agent.events import (
    Asked,
    CallEnded,
    CallStarted,
    Decided,
    Deleted,
    Event,
    Forked,
    Imported,
    Replied,
)
from agent.state import Call, Conversation, Run

Values = dict[str, Any]

LONGEST_NAME = 500  # A model can invent a tool whose name is more than PostgreSQL can index.
CONTENT = ("proposed_arguments", "executed_arguments", "reason")  # of a call; gone on deletion
# What events raise when they cannot be read, or do not add up to a conversation.
DAMAGE = (
    ValueError,
    LookupError,
    TypeError,
    AssertionError,
    OverflowError,
    RecursionError,
    OSError,
)

decode: Callable[[str | bytes], Event] = msgspec.json.Decoder(Event).decode


@lru_cache(maxsize=1024)  # Each commit writes the times of its run and call again.
def timestamp(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).isoformat(timespec="microseconds")[:-6] + "Z"


def conversation_row(state: Conversation, last: Event) -> Values:
    now = timestamp(last.at)
    return {
        "id": state.id,
        "owner": state.owner,
        "title": state.title.replace("\0", " "),  # SQLite's LIKE would read no further.
        "updated_at": now,
        "deleted_at": now if isinstance(last, Deleted) else None,
        "forked_from": state.origin.source if isinstance(state.origin, Forked) else None,
        "imported": isinstance(state.origin, Imported),
        "approval": state.approval_on,
        "model": state.model,
        "instructions": state.instructions,
        "length": state.length,
    }


def origin_of(state: Conversation, run: Run) -> str:
    if isinstance(state.origin, Imported):
        return "import"
    return "copy" if run.started.copied else "own"


def is_listed(state: Conversation, run: Run) -> bool:
    """Whether it is a row of its own in lists and searches."""
    return not run.above and origin_of(state, run) != "copy"


def run_row(state: Conversation, run: Run) -> Values:
    return {
        "id": run.id,
        "conversation": run.conversation,
        "parent": run.started.parent or None,
        "root": run.lineage[-1].id,
        "origin": origin_of(state, run),
        "started_by": run.started.by,
        "started_at": timestamp(run.started.at),
        "status": run.status,
        "model": run.request.model if run.request else None,
        "steps": len(run.steps),
        "tokens": run.tokens,
        "seconds": round(run.seconds, 3),
        "message": run.message,
        "result": run.ended.message if run.ended else None,
    }


def changed_call_rows(state: Conversation, events: Sequence[Event]) -> Iterator[Values]:
    changed: dict[str, str] = {}
    for event in events:
        if isinstance(event, Replied):
            changed.update((call.id, event.run) for call in event.calls)
        elif isinstance(event, Asked | Decided | CallStarted | CallEnded):
            changed[event.call] = event.run
    for id, run_id in changed.items():
        run = state.run(run_id)
        yield from call_rows(run, run.calls[id])


def all_call_rows(state: Conversation) -> Iterator[Values]:
    for run in state.all_runs.values():
        for call in run.calls.values():
            yield from call_rows(run, call)


def call_rows(run: Run, call: Call) -> Iterator[Values]:
    """None for a copied call: the log lists only what was proposed here."""
    if call.copied:
        return
    for attempt in call.earlier:
        yield _attempt_row(run, attempt) | {"outcome": "unknown"}
    yield _attempt_row(run, call)


def _attempt_row(run: Run, call: Call) -> Values:
    decision, by, at = decision_on(call)
    again = call.asked if call.asked and call.asked.unknown else None
    return {
        "id": again.id if again else call.id,
        "conversation": run.conversation,
        "run": run.id,
        "tool": call.name[:LONGEST_NAME],
        "proposed_at": timestamp(again.at if again else call.at),
        "proposed_arguments": _json(call.proposed.arguments),
        "executed_arguments": _json(call.started.arguments) if call.started else None,
        "decision": decision,
        "decided_by": by,
        "decided_at": timestamp(at) if at else None,
        "reason": call.decided.reason or None if call.decided else None,
        "started_at": timestamp(call.started.at) if call.started else None,
        "outcome": call.ended.outcome if call.ended else None,
        "seconds": call.ended.seconds if call.ended else None,
    }


def decision_on(call: Call) -> tuple[str | None, str | None, float | None]:
    """What was decided, by whom and when."""
    if decided := call.decided:
        verdict = decided.verdict if decided.arguments is None else "edited"
        return verdict, decided.by, decided.at
    if started := call.started:
        return started.basis, started.by or None, started.at
    if call.ended and call.ended.outcome == "denied":
        return "policy", None, call.ended.at
    return "waiting" if call.waiting else None, None, None


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
