"""What the events add up to. Only `apply` changes these objects, so any process reads the same."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from agent.events import (
    ApprovalSet,
    Arguments,
    Asked,
    Attached,
    CallEnded,
    CallStarted,
    Configured,
    Decided,
    Ended,
    Event,
    Noted,
    Opened,
    Paused,
    Renamed,
    Replied,
    Requested,
    Resumed,
    Started,
    Status,
    ToolCall,
    Trimmed,
)

TITLE_LENGTH = 80


@dataclass(slots=True)
class Call:
    """A proposed call and what has become of it."""

    proposed: ToolCall
    arguments: Arguments  # as they will run: the proposed ones unless a person edited them
    at: float
    asked: Asked | None = None
    decided: Decided | None = None
    started: CallStarted | None = None
    ended: CallEnded | None = None
    earlier: tuple["Call", ...] = ()  # attempts whose outcome nobody knew

    @property
    def id(self) -> str:
        return self.proposed.id

    @property
    def name(self) -> str:
        return self.proposed.name

    @property
    def edited(self) -> bool:
        return self.arguments != self.proposed.arguments

    @property
    def waiting(self) -> bool:
        return bool(self.asked and not self.decided and not self.ended)


@dataclass(frozen=True, slots=True)
class Pending:
    """A question for a person: may this call run, or, if `unknown` says why, did it?"""

    id: str
    call: str
    name: str
    arguments: Arguments
    unknown: str = ""


@dataclass(slots=True)
class Step:
    """One model reply, with the request that drew it and the notes made on the way."""

    request: Requested
    reply: Replied
    calls: list[Call]
    notes: list[Noted | Trimmed]

    @property
    def seconds(self) -> float:
        return self.reply.at - self.request.at


@dataclass(slots=True)
class Run:
    id: str
    conversation: str
    started: Started
    status: Status = "running"
    steps: list[Step] = field(default_factory=list, repr=False)
    calls: dict[str, Call] = field(default_factory=dict, repr=False)
    ended: Ended | None = None
    attachments: list[Attached] = field(default_factory=list)
    notes: list[Noted | Trimmed] = field(default_factory=list)  # since the last step
    request: Requested | None = field(default=None, repr=False)  # the latest
    tokens: int = 0
    seconds: float = 0.0  # at work, so not counting time spent waiting for a person
    continued_at: tuple[int, int, float] = (0, 0, 0.0)  # the steps, tokens and seconds by then
    _last_at: float = 0.0

    @classmethod
    def of(cls, conversation: str, events: Iterable[Event]) -> "Run":
        """The run that one run's events describe."""
        return Conversation.of(conversation, events).runs[0]

    @property
    def message(self) -> str:
        return self.started.message

    @property
    def answer(self) -> str | None:
        return self.ended.message if self.ended and self.status == "answered" else None

    @property
    def reason(self) -> str | None:
        """Why the run ended without an answer."""
        return self.ended.message if self.ended and self.status != "answered" else None

    @property
    def open_calls(self) -> list[Call]:
        return [call for step in self.steps[-1:] for call in step.calls if not call.ended]

    @property
    def pending(self) -> list[Pending]:
        return [
            Pending(call.asked.id, call.id, call.name, call.arguments, call.asked.unknown)
            for call in self.open_calls
            if call.asked and call.waiting
        ]

    def apply(self, event: Event) -> None:
        if self.status == "running" and not isinstance(event, Resumed):
            self.seconds += max(0.0, event.at - (self._last_at or self.started.at))
        self._last_at = event.at
        match event:
            case Requested():
                self.request = event
            case Replied():
                assert self.request
                calls = [Call(call, call.arguments, event.at) for call in event.calls]
                self.calls.update((call.id, call) for call in calls)
                self.steps.append(Step(self.request, event, calls, self.notes))
                self.notes = []
                self.tokens += event.usage.total
            case CallStarted():
                self.calls[event.call].started = event
            case CallEnded():
                self.calls[event.call].ended = event
            case Asked():  # A new question voids the earlier decision.
                call = self.calls[event.call]
                if event.unknown:
                    call.earlier += (replace(call),)
                call.asked, call.decided, call.started = event, None, None
            case Decided():
                call = self.calls[event.call]
                call.decided = event
                if event.arguments is not None:
                    call.arguments = event.arguments
            case Noted():
                self.notes.append(event)
            case Trimmed():
                self.notes.append(event)
                self.tokens += event.usage.total
            case Paused():
                self.status = "waiting"
            case Resumed():
                if self.ended:
                    self.continued_at = (len(self.steps), self.tokens, self.seconds)
                self.status, self.ended = "running", None
            case Ended():
                self.status, self.ended = event.status, event


@dataclass(slots=True)
class Conversation:
    id: str
    length: int = 0  # in events
    owner: str = ""
    title: str = ""
    runs: list[Run] = field(default_factory=list)
    approval: ApprovalSet | None = None  # never set means on
    always: dict[str, str] = field(default_factory=dict)  # what is allowed, and by whom
    attachments: dict[str, Attached] = field(default_factory=dict)
    trimmed: Trimmed | None = None
    model: str = ""  # empty for the default one
    instructions: str = ""
    head: str = ""  # the latest request, in the two parts that `Requested` describes
    messages: list[str] = field(default_factory=list)
    _unannounced: dict[str, Attached] = field(default_factory=dict)

    @classmethod
    def of(cls, id: str, events: Iterable[Event]) -> "Conversation":
        conversation = cls(id)
        for event in events:
            conversation.apply(event)
        return conversation

    @property
    def approval_on(self) -> bool:
        return self.approval is None or self.approval.on

    def run(self, id: str) -> Run:
        return next(run for run in reversed(self.runs) if run.id == id)

    def apply(self, event: Event) -> None:
        self.length += 1
        match event:
            case Started():
                self.title = self.title or " ".join(event.message[:TITLE_LENGTH].split())
                attachments = list(self._unannounced.values())
                self.runs.append(Run(event.run, self.id, event, attachments=attachments))
                self._unannounced = {}
            case Requested():
                self.head = event.head or self.head
                self.messages[event.kept :] = event.added
            case Decided() if event.always:
                self.always[event.always] = event.by
            case ApprovalSet():
                self.approval = event
            case Attached():
                self.attachments[event.name] = self._unannounced[event.name] = event
            case Trimmed():
                self.trimmed = event
            case Opened():
                self.owner = event.owner
            case Configured():
                self.model, self.instructions = event.model, event.instructions
            case Renamed():
                self.title = event.title
        if event.run:
            self.run(event.run).apply(event)
