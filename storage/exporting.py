"""A run or conversation as JSON: its events, one a line, as another installation imports them."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from agent.errors import NotFound, StoreError
from agent.events import (
    ApprovalSet,
    Attached,
    Configured,
    Equipped,
    Event,
    Opened,
    Requested,
    Started,
)
from agent.masking import Masker
from agent.state import Conversation, Run, Thread
from storage.databases.database import Sql
from storage.rows import decode, timestamp
from storage.search import indexing
from storage.store import EVENTS, Store

FORMAT, VERSION = "stepglass", 1

_OF_KIND = "SELECT number, body FROM events WHERE conversation = :id AND kind"
OUTLINE = f"{_OF_KIND} IN ('Started', 'Attached') ORDER BY number"
RENAMED = f"{_OF_KIND} = 'Renamed' ORDER BY number DESC LIMIT 1"


@dataclass(frozen=True)
class Subject:
    """What an id names: a whole conversation, or a run with its sub-agents."""

    conversation: str
    run: str | None = None

    @classmethod
    def of(cls, store: Store, id: str) -> "Subject":
        with suppress(NotFound):
            run = store.summary(id)
            return cls(run.conversation, run.root)
        with suppress(NotFound):
            return cls(store.conversation(id).id)
        raise NotFound(f"There is no run or conversation {id}.")


def export_json(store: Store, subject: Subject, mask: Masker) -> Iterator[bytes]:
    about = {"format": FORMAT, "version": VERSION, "exported_at": timestamp(time.time())}
    about |= {"conversation": subject.conversation, "run": subject.run}
    yield msgspec.json.encode(about).removesuffix(b"}") + b',"events":['
    with store.snapshot(subject.conversation) as sql:
        whole = (event for _, event in _events(sql, EVENTS, id=subject.conversation))
        events = _of_run(sql, subject) if subject.run else whole
        for place, event in enumerate(events):
            yield (b",\n" if place else b"\n") + msgspec.json.encode(mask(event))
    yield b"\n]}\n"


def runs_of(store: Store, subject: Subject, mask: Masker) -> Iterator[tuple[Conversation, Run]]:
    """Each run that a person started, oldest first, in a conversation that holds no other."""
    with store.snapshot(subject.conversation) as sql:
        renamed = [] if subject.run else list(_events(sql, RENAMED, id=subject.conversation))
        before: list[Event] = []  # the files attached since the last run
        for _, event in _events(sql, OUTLINE, id=subject.conversation):
            if not isinstance(event, Started):
                before.append(event)
            elif not event.call:
                if subject.run in (None, event.run):
                    rest = [*_events(sql, indexing.EVENTS, run=event.run), *renamed]
                    events = map(mask, [*before, *(event for _, event in rest)])
                    state = Conversation.of(subject.conversation, events)
                    yield state, state.runs[0]
                before = []


def _events(sql: Sql, query: str, **values: str) -> Iterator[tuple[int, Event]]:
    for number, body in sql.stream(query, values):
        try:
            yield number, decode(body)
        except ValueError:
            raise StoreError(f"Event {number} cannot be read. Run `stepglass verify`.") from None


def _of_run(sql: Sql, subject: Subject) -> Iterator[Event]:
    """The run's own events, after the settings and files that it began with."""
    (end,) = sql.execute(f"SELECT max(number) {indexing.OF_ROOT}", {"run": subject.run}).fetchone()
    past, ours = _Past(), set()
    for number, event in _events(sql, EVENTS, id=subject.conversation):
        if number > (end or 0):
            return
        if isinstance(event, Started) and event.run == subject.run:
            yield from (*past.settings.values(), *past.attached, event)
            if past.equipped:
                yield replace(past.equipped, run=event.run, at=event.at)
            ours.add(event.run)
            continue
        if isinstance(event, Started) and event.call and event.parent in ours:
            ours.add(event.run)
        if not ours:
            past.apply(event)
        elif isinstance(event, Requested) and event.run == subject.run and past.thread.head:
            past.take(event)  # Its first request is made whole, since the one before stays behind.
            yield replace(event, head=past.thread.head, kept=0, added=past.thread.messages)
            past.thread = Thread()
        elif event.run in ours or isinstance(event, ApprovalSet | Configured):
            yield event


class _Past:
    """As much of the events before a run as that run depends on."""

    def __init__(self) -> None:
        self.settings: dict[type, Event] = {}
        self.attached: list[Attached] = []
        self.equipped: Equipped | None = None
        self.thread = Thread()
        self._run = ""

    def apply(self, event: Event) -> None:
        match event:
            case Opened() | Configured() | ApprovalSet():
                self.settings[type(event)] = event
            case Attached():
                self.attached.append(event)
            case Started() if not event.call:
                self._run, self.attached = event.run, []
            case Equipped() if event.run == self._run:
                self.equipped = event
            case Requested() if event.run == self._run:
                self.take(event)

    def take(self, request: Requested) -> None:
        self.thread.head = request.head or self.thread.head
        self.thread.messages[request.kept :] = request.added
