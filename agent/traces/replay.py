"""Replay: given what models, tools and people did, does today's engine do what the record says?

Before each event that the engine chose, the real loop or gate gets the record so far, and is
halted as it is about to write. So no model or tool is ever reached.
"""

import math
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NoReturn

import msgspec

from agent import prompts
from agent.approval import Gate, Policy
from agent.context.request import body
from agent.errors import StepglassError
from agent.events import (
    Arguments,
    Asked,
    CallEnded,
    CallStarted,
    Ended,
    Equipment,
    Event,
    Imported,
    Replied,
    Requested,
)
from agent.limits import Limits
from agent.log import Log, Written
from agent.loop import Loop
from agent.masking import Masker
from agent.models.model import PROTOCOLS, Model
from agent.setup import Setup
from agent.state import Run, Thread
from agent.store import MemoryStore, Store
from agent.tools.arguments import BadArguments
from agent.tools.tool import Tool

CallEvent = Asked | CallStarted | CallEnded


@dataclass(frozen=True)
class Divergence:
    run: str
    step: int  # from 1
    recorded: str
    replayed: str


@dataclass
class Replay:
    checked: int = 0
    divergences: list[Divergence] = field(default_factory=list)


def replay(store: Store, run: str) -> Replay:
    """Covers the run's sub-agents too, but not the steps that a fork inherited."""
    conversation = store.summary(run).conversation
    player, result = Player(conversation), Replay()
    for event in store.read(conversation):
        here = player.state.all_runs.get(event.run)
        if (
            here
            and run in (above.id for above in here.lineage)
            and event.copied == here.started.copied
            and (again := player.play(here, event)) is not None
        ):
            result.checked += 1
            thread = player.state.thread(here.id)
            recorded, replayed = _told(event, thread), [_told(other, thread) for other in again]
            if recorded not in replayed:
                step = len(here.steps) + isinstance(event, Requested | Replied)
                parting = _parting(recorded, replayed[-1] if replayed else "nothing")
                result.divergences.append(Divergence(here.id, step, *parting))
        player.state.apply(event)
        if isinstance(event, Imported):
            raise StepglassError("An imported run can be read, but only replayed where it ran.")
    return result


class Halted(Exception):
    pass


class Player(Log):
    """A log that writes nothing: it keeps what the loop meant to write, and halts it."""

    def __init__(self, conversation: str) -> None:
        super().__init__(MemoryStore(), Masker(), conversation, Written())
        self._intents: Sequence[Event] = ()
        self._loops: dict[str, tuple[object, Loop]] = {}

    def commit(self, *intents: Event) -> NoReturn:
        self._intents = intents
        raise Halted

    def play(self, run: Run, event: Event) -> Sequence[Event] | None:
        """What the engine does in place of `event`; None if that was not the engine's doing."""
        request = event if isinstance(event, Requested) else run.request
        if not request or not self.state.thread(run.id).equipment:
            return None
        loop = self._loop(run, request)
        match event:
            case Requested() | Ended(status="answered" | "limit"):
                with suppress(Halted):
                    deque(loop.turns(), maxlen=0)
                return self._intents
            case Replied(problem="", review=False) if not any(
                c.provider_id or c.problem for c in event.calls
            ):
                return self._reread(loop, event)
            case CallEnded() if not _is_refusal(run, event):
                return None
            case Asked() | CallStarted() | CallEnded():
                return self._rule(loop, run, event)
        return None

    def _loop(self, run: Run, request: Requested) -> Loop:
        equipment = self.state.thread(run.id).equipment
        assert equipment
        key = (equipment, request.model, request.endpoint, request.protocol, request.prices)
        if run.id not in self._loops or self._loops[run.id][0] != key:
            loop = Loop(_setup(equipment, request), self, run.id)
            loop.prompt.window = equipment.window
            loop.prompt.bytes_per_token = math.inf  # A summary is a model's doing, not ours.
            self._loops[run.id] = key, loop
        return self._loops[run.id][1]

    def _reread(self, loop: Loop, reply: Replied) -> list[Event] | None:
        """A reply that came as text is read again."""
        if not reply.text or loop.model.protocol.name in ("native", "responses"):
            return None
        reader = loop.model.protocol.reader(loop.tools())
        reader.feed({"choices": [{"delta": {"content": reply.text}, "finish_reason": "stop"}]})
        return [reader.reply()]

    def _rule(self, loop: Loop, run: Run, event: CallEvent) -> list[Event]:
        """The tool's own say (its checks, risk and scope) and its policy come from the record."""
        call, outcome = run.calls[event.call], getattr(event, "outcome", "")
        basis = getattr(event, "basis", "")
        scopes = [key.partition(" on ") for key in self.state.always if basis == "always"]
        scope = next((scope for name, _, scope in scopes if name == call.name), "")

        class StandIn(Tool):
            def check(self, arguments: Arguments) -> Arguments:
                if outcome == "invalid":
                    raise BadArguments([])
                return arguments

        tools, policy = loop.usable(), dict[str, Policy]()
        if call.name in tools:
            risk = event.risk if isinstance(event, CallStarted) else "risky"
            tools[call.name] = StandIn(
                call.name, "", {}, _never, risk, scope=(lambda _: scope) if scope else None
            )
        if outcome == "denied" and not call.decided:
            policy[call.name] = "deny"
        elif isinstance(event, Asked) and event.not_by:
            policy[call.name] = "ask another"
        elif basis != "safe":
            policy[call.name] = "allow" if basis == "policy" else "ask"
        ruling = Gate(tools, policy, run, loop.context).rule(call)
        return [ruling] if ruling else []


def _setup(equipment: Equipment, request: Requested) -> Setup:
    model = Model(request.model, "http://replay.invalid", "", prices=request.prices)
    model.base_url, model.options = request.endpoint, equipment.options
    model.protocol = PROTOCOLS[request.protocol](frozenset(equipment.quirks))
    tools = [Tool(*definition, _never) for definition in equipment.tools]
    return Setup(
        model,
        tools,
        {},
        Limits(**equipment.limits),
        equipment.instructions,
        Path(),
        equipment.reviews,
    )


def _never() -> NoReturn:
    raise AssertionError("A replay calls no tool.")


def _is_refusal(run: Run, event: CallEnded) -> bool:
    """As against a tool's result, or a call that a stop cut short."""
    decided = run.calls[event.call].decided
    settled = decided is not None and decided.verdict != "approved" and event.outcome != "unknown"
    return event.outcome in ("denied", "invalid", "repeated") or (
        settled and event.observation.message != prompts.STOPPED
    )


def _told(event: Event, thread: Thread) -> str:
    """The part of an event that a replay must match."""
    match event:
        case Requested():
            messages = thread.messages[: event.kept] + event.added
            return f"request {body(Thread(head=event.head or thread.head, messages=messages))}"
        case Replied():
            calls = [(call.name, call.arguments) for call in event.calls]
            return f"reply {msgspec.json.encode(event.answer or calls or event.problem).decode()}"
        case Asked():
            return "ask whether the call took effect" if event.unknown else "ask for approval"
        case CallStarted():
            return f"run the call ({event.basis}) with {event.arguments}"
        case CallEnded():
            return f"end the call as {event.outcome}"
        case Ended():
            return f"end the run as {event.status}: {event.message}"
    return type(event).__name__


def _parting(recorded: str, replayed: str) -> tuple[str, str]:
    """Both texts, around the place where they part."""
    shorter = min(len(recorded), len(replayed))
    start = max(0, next((n for n in range(shorter) if recorded[n] != replayed[n]), shorter) - 60)
    dots = "…" if start else ""
    return dots + recorded[start : start + 200], dots + replayed[start : start + 200]
