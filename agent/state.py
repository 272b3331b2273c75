"""What the events add up to. Only `apply` changes these objects, so any process reads the same."""

from collections.abc import Iterable
from copy import deepcopy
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
    Equipment,
    Equipped,
    Event,
    Forked,
    Imported,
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
    Usage,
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
    child: "Run | None" = None  # the sub-agent's run, if the call delegated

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
    def copied(self) -> bool:
        return bool(self.ended and self.ended.copied)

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
    run: str = ""
    not_by: str = ""  # who may not approve it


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


@dataclass(slots=True, repr=False)
class Run:
    id: str
    conversation: str
    started: Started
    status: Status = "running"
    steps: list[Step] = field(default_factory=list)
    calls: dict[str, Call] = field(default_factory=dict)
    ended: Ended | None = None
    notes: list[Noted | Trimmed] = field(default_factory=list)  # since the last step
    request: Requested | None = None  # the latest
    above: "Run | None" = field(default=None, compare=False)  # which delegated to it
    spent: list[Usage] = field(default_factory=list)  # by it and its sub-agents
    tokens: int = 0
    seconds: float = 0.0  # at work, so not counting time spent waiting for a person
    continued_at: tuple[int, int, float] = (0, 0, 0.0)  # the steps, usages and seconds by then
    _last_at: float = 0.0

    def __repr__(self) -> str:
        shown = ("id", "conversation", "status", "answer", "reason", "pending")
        return f"Run({', '.join(f'{name}={getattr(self, name)!r}' for name in shown)})"

    @property
    def message(self) -> str:
        return self.started.message

    @property
    def attachments(self) -> list[Attached]:
        return self.started.attachments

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
        """The questions for a person, its sub-agents' among them."""
        pending = []
        for call in self.open_calls:
            if call.asked and call.waiting:
                question = (call.asked.id, call.id, call.name, deepcopy(call.arguments))
                pending.append(Pending(*question, call.asked.unknown, self.id, call.asked.not_by))
            elif call.child:
                pending += call.child.pending
        return pending

    @property
    def blocked(self) -> bool:
        """Whether it waits, and nothing has been decided since it paused."""
        return self.status == "waiting" and all(
            call.child.blocked if call.child else not call.decided for call in self.open_calls
        )

    @property
    def lineage(self) -> list["Run"]:
        """This run, then each above it. The last is the one that a person started."""
        return [self, *self.above.lineage] if self.above else [self]

    def apply(self, event: Event) -> None:
        for run in self.lineage:
            run._account(event)
        match event:
            case Requested():
                self.request = event
            case Replied():
                assert self.request
                calls = [Call(call, call.arguments, event.at) for call in event.calls]
                self.calls.update((call.id, call) for call in calls)
                self.steps.append(Step(self.request, event, calls, self.notes))
                self.notes = []
                if event.copied:
                    self.continued_at = (len(self.steps), 0, 0.0)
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
            case Noted() | Trimmed():
                self.notes.append(event)
            case Paused():
                self.status = "waiting"
            case Resumed():
                if self.ended:
                    self.continued_at = (len(self.steps), len(self.spent), self.seconds)
                self.status, self.ended = "running", None
            case Ended():
                self.status, self.ended = event.status, event

    def _account(self, event: Event) -> None:
        if event.copied and not self.started.copied:
            return  # A fork did not spend what it inherited.
        was_idle = isinstance(event, Resumed) and event.run == self.id
        if self.status == "running" and not was_idle:
            self.seconds += max(0.0, event.at - (self._last_at or self.started.at))
        self._last_at = max(self._last_at, event.at)
        if usage := getattr(event, "usage", None):
            self.spent.append(usage)
            self.tokens += usage.total


@dataclass(kw_only=True)
class Thread:
    """The runs that one model context holds: a conversation's, or a single sub-agent's."""

    runs: list[Run] = field(default_factory=list)
    equipment: Equipment | None = None
    trimmed: Trimmed | None = None
    head: str = ""  # the latest request, in the two parts that `Requested` describes
    messages: list[str] = field(default_factory=list)


@dataclass
class Conversation(Thread):
    id: str
    length: int = 0  # in events
    owner: str = ""
    title: str = ""
    origin: Forked | Imported | None = None
    approval: ApprovalSet | None = None  # never set means on
    always: dict[str, str] = field(default_factory=dict)  # what is allowed, and by whom
    attachments: dict[str, Attached] = field(default_factory=dict)
    model: str = ""  # empty for the default one
    instructions: str = ""
    all_runs: dict[str, Run] = field(default_factory=dict)  # those of sub-agents too
    _sub_threads: dict[str, Thread] = field(default_factory=dict)
    unannounced: dict[str, Attached] = field(default_factory=dict)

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
        return self.all_runs[id]

    def thread(self, run: str) -> Thread:
        return self._sub_threads.get(run, self)

    def apply(self, event: Event) -> None:
        self.length += 1
        match event:
            case Started():
                self._start(event)
            case Requested():
                thread = self.thread(event.run)
                thread.head = event.head or thread.head
                thread.messages[event.kept :] = event.added
            case Trimmed():
                self.thread(event.run).trimmed = event
            case Equipped():
                self.thread(event.run).equipment = event.equipment
            case Decided() if event.always and not event.copied:
                self.always[event.always] = event.by
            case ApprovalSet():
                self.approval = event
                if event.on:
                    self.always = {}
            case Attached():
                self.attachments[event.name] = self.unannounced[event.name] = event
            case Opened():
                self.owner = event.owner
            case Forked() | Imported():
                self.origin = event
            case Configured():
                self.model, self.instructions = event.model, event.instructions
            case Renamed():
                self.title = event.title
        if event.run:
            self.run(event.run).apply(event)

    def _start(self, event: Started) -> None:
        run = self.all_runs[event.run] = Run(event.run, self.id, event)
        if event.call:
            run.above = self.run(event.parent)
            run.above.calls[event.call].child = run
            self._sub_threads[run.id] = Thread(runs=[run])
        else:
            self.title = self.title or " ".join(event.message[:TITLE_LENGTH].split())
            self.unannounced = {}
            self.runs.append(run)
