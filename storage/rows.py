"""The rows that a conversation's state comes to. Nothing else decides what the tables say."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

import msgspec

from agent.events import Asked, CallEnded, CallStarted, Decided, Event, Forked, Imported, Replied
from agent.state import Call, Conversation, Run

Values = dict[str, Any]

CONTENT = ("proposed_arguments", "executed_arguments", "reason")  # of a call; gone on deletion


def timestamp(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).isoformat(timespec="microseconds")[:-6] + "Z"


def conversation_row(state: Conversation) -> Values:
    return {
        "id": state.id,
        "owner": state.owner,
        "title": state.title,
        "forked_from": state.origin.source if isinstance(state.origin, Forked) else None,
        "imported": isinstance(state.origin, Imported),
        "approval": state.approval_on,
        "model": state.model,
        "instructions": state.instructions,
        "length": state.length,
    }


def run_row(state: Conversation, run: Run) -> Values:
    copy = "import" if isinstance(state.origin, Imported) else "copy"
    return {
        "id": run.id,
        "conversation": run.conversation,
        "parent": run.started.parent or None,
        "root": run.lineage[-1].id,
        "origin": copy if run.started.copied else "own",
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


def call_rows(run: Run, call: Call) -> Iterator[Values]:
    """None for a copied call: the log lists only what was proposed here."""
    if call.copied:
        return
    for attempt in call.earlier:
        yield _attempt_row(run, attempt) | {"outcome": "unknown"}
    yield _attempt_row(run, call)


def _attempt_row(run: Run, call: Call) -> Values:
    decision, by, at = _decision(call)
    again = call.asked if call.asked and call.asked.unknown else None
    return {
        "id": again.id if again else call.id,
        "conversation": run.conversation,
        "run": run.id,
        "tool": call.name,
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


def _decision(call: Call) -> tuple[str | None, str | None, float | None]:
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
