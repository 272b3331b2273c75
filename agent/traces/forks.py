"""A fork is a new conversation that begins with a copy of another's events.

Copied calls keep their results and never run again. Approvals are not copied, so whatever runs
in the fork passes the gate afresh.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from agent.errors import NotFound, StepglassError
from agent.events import (
    Arguments,
    Attached,
    CallEnded,
    Ended,
    Equipped,
    Event,
    Noted,
    Observation,
    Outcome,
    Paused,
    Replied,
    Requested,
    Resumed,
    Started,
    ToolCall,
    Trimmed,
    new_id,
)
from agent.state import Call, Conversation, Run


@dataclass
class Fork:
    """Without a `call`, the model is asked again at `step`. With one, that step is kept, and the
    call gets other `arguments` or another `observation`.
    """

    source: Conversation
    run: Run
    by: str
    step: int = 0
    message: str | None = None
    call: str | None = None
    arguments: Arguments | None = None
    observation: Observation | None = None
    ids: dict[str, str] = field(init=False)  # of each run, in the fork
    redone: set[str] = field(init=False)  # calls that are open again in the fork

    def __post_init__(self) -> None:
        if self.run.above:
            raise StepglassError("Fork the run that delegated to this one instead.")
        if not 0 <= self.step <= len(self.run.steps):
            raise NotFound(f"That run has no step {self.step + 1}.")
        if self.message is not None and (self.step or self.call):
            raise StepglassError("An edited message starts from the first step.")
        if not isinstance(self.observation, Observation | None):
            raise StepglassError("Give the observation as `Observation(success, data, message)`.")
        if bool(self.call) == (self.arguments is None and self.observation is None):
            raise StepglassError("Name a call together with its new arguments or observation.")
        self.ids = {id: new_id() for id in self.source.all_runs}
        calls = self._last_kept_calls()
        if self.call and (
            self.step == len(self.run.steps) or self.call not in {c.id for c in calls}
        ):
            raise NotFound(f"Step {self.step + 1} has no call {self.call}.")
        if any(not call.ended and (call.started or call.earlier or call.child) for call in calls):
            raise StepglassError("A call of that step is still under way. Stop the run first.")
        self.redone = {call.id for call in calls if not call.ended or call.id == self.call}

    @property
    def change(self) -> str:
        if self.call:
            what = "arguments" if self.observation is None else "observation"
            return f"Edited the {what} of {self.run.calls[self.call].name}"
        return "Asked again" if self.message is None else "Edited the message"

    def cut(self, events: Sequence[Event]) -> int:
        """How many of the source's events come before the fork's first new request."""
        steps_kept, steps = self.step + bool(self.call), 0
        for place, event in enumerate(events):
            if event.run == self.run.id:
                if steps == steps_kept and isinstance(
                    event, Equipped | Requested | Trimmed | Noted
                ):
                    return place
                steps += isinstance(event, Replied)
        return 1 + max(place for place, event in enumerate(events) if event.run == self.run.id)

    def copies(self, events: Sequence[Event]) -> Iterator[Event]:
        undone = self.undone_calls()
        for event in events:
            if isinstance(event, Attached):
                yield replace(event, copied=True)
            elif event.run and getattr(event, "call", None) not in undone:
                yield from self._copy(event, undone)
        if self.call and self.observation is not None:
            outcome: Outcome = "succeeded" if self.observation.success else "failed"
            run = self.ids[self.run.id]
            yield CallEnded(
                self.call, outcome, self.observation, edited_by=self.by, run=run, copied=True
            )

    def undone_calls(self) -> set[str]:
        """The calls whose effects the fork does not inherit, with those of their sub-agents."""
        undone = set(self.redone)
        for run in self.source.all_runs.values():  # Parents come before their sub-agents.
            if run.started.call in undone:
                undone.update(run.calls)
        return undone

    def _copy(self, event: Event, undone: set[str]) -> Iterator[Event]:
        id, run = self.ids[event.run], self.source.run(event.run)
        if run is self.run:
            if isinstance(event, Started):
                message = self.message or event.message
                yield Started(message, self.by, run.id, attachments=event.attachments, run=id)
            elif isinstance(event, Replied):
                calls = [self._proposal(call) for call in event.calls]
                yield replace(event, calls=calls, run=id, copied=True)
            elif not isinstance(event, Paused | Resumed | Ended):
                yield replace(event, run=id, copied=True)
        elif run.started.call not in undone:
            if isinstance(event, Started):
                event = replace(event, parent=self.ids[event.parent] if event.call else run.id)
            yield replace(event, run=id, copied=True)

    def _proposal(self, call: ToolCall) -> ToolCall:
        if call.id == self.call and self.arguments is not None:
            return replace(call, id=new_id(), arguments=self.arguments, problem="", raw="")
        reopened = call.id in self.redone and call.id != self.call
        return replace(call, id=new_id()) if reopened else call

    def _last_kept_calls(self) -> list[Call]:
        kept = self.run.steps[: self.step + bool(self.call)]
        return kept[-1].calls if kept else []
