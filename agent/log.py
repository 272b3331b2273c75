"""The one way to write to a conversation.

Many may write at once: the run's owner, a person deciding in another tab, a Stop from another
process. A write succeeds only if its writer has seen everything before it, which is what makes a
decision count once and a call start once.
"""

import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import msgspec

from agent.errors import StepglassError
from agent.events import (
    Attached,
    Configured,
    Decided,
    Equipped,
    Event,
    Opened,
    Requested,
    Started,
    new_id,
)
from agent.masking import Masker
from agent.state import Conversation
from agent.store import Conflict, Store

# These hold values that nothing else has checked.
FROM_CALLERS = (Opened, Configured, Attached, Started, Equipped, Decided)


@dataclass
class Written:
    """The events known to be in the store. A run shares them with its sub-agents, so that they
    catch up with each other from here, and take turns to write.
    """

    events: list[Event] = field(default_factory=list)
    turn: threading.Lock = field(default_factory=threading.Lock)


class Log:
    def __init__(self, store: Store, mask: Masker, conversation: str, written: Written) -> None:
        self.store = store
        self.mask = mask
        self.state = Conversation.of(conversation, written.events)
        self._written = written
        self._unsaved: list[Event] = []
        self._told = self.state.length

    @classmethod
    def new(cls, store: Store, mask: Masker, owner: str) -> "Log":
        log = cls(store, mask, new_id(), Written())
        log.add(Opened(owner))
        return log

    @classmethod
    def load(cls, store: Store, mask: Masker, conversation: str) -> "Log":
        return cls(store, mask, conversation, Written(list(store.read(conversation))))

    def branch(self) -> "Log":
        """The log of a sub-agent, which has a thread and so a state of its own."""
        return Log(self.store, self.mask, self.state.id, self._written)

    def add(self, *facts: Event) -> None:
        """Takes note of what has happened. It is written with the next commit."""
        for event in facts:
            # A request is put together from text that is masked already.
            masked = event if isinstance(event, Requested) else self.mask(event)
            if isinstance(event, FROM_CALLERS):
                _check_reads_back(masked)
            self.state.apply(masked)
            self._unsaved.append(masked)

    def commit(self, *intents: Event) -> bool:
        """Writes the facts, and what is about to happen on the strength of them.

        If someone else wrote first, `state` catches up, the intents are dropped and the result is
        false: the caller must look again before it acts.
        """
        with self._written.turn:
            if self._catch_up():
                return False
            facts = list(self._unsaved)
            self.add(*intents)
            events, self._unsaved = self._unsaved, []
            try:
                if events:
                    self.store.append(self.state, events)
            except Conflict:
                self._read()
                self._rebuild(facts)
                return False
            self._written.events += events
            return True

    def change(self, decide: Callable[[], Iterable[Event]]) -> None:
        """Commits what `decide` makes of the state, asking it again until that state is current."""
        while not self.commit(*decide()):
            pass

    def record(self, *events: Event) -> None:
        """Commits events that hold whatever else has been written."""
        self.change(lambda: events)

    def refresh(self) -> None:
        """Catches up with the store."""
        with self._written.turn:
            self._read()
            self._catch_up()

    def news(self) -> list[Event]:
        """The events known to have been written since the last call, whoever wrote them."""
        events = self._written.events[self._told :]
        self._told += len(events)
        return events

    def _read(self) -> None:
        self._written.events = list(self.store.read(self.state.id))

    def _catch_up(self) -> bool:
        """Events of different runs add up to the same in either order. Those of one run do not."""
        missed = self._written.events[self.state.length - len(self._unsaved) :]
        if missed and {event.run for event in missed} & {fact.run for fact in self._unsaved}:
            self._rebuild(self._unsaved)
        else:
            for event in missed:
                self.state.apply(event)
        return bool(missed)

    def _rebuild(self, facts: list[Event]) -> None:
        self.state, self._unsaved = Conversation.of(self.state.id, self._written.events), []
        self.add(*(fact for fact in facts if self.state.run(fact.run).status == "running"))


def _check_reads_back(event: Event) -> None:
    """One event that cannot be read would make its whole conversation unreadable."""
    try:
        msgspec.json.decode(msgspec.json.encode(event), type=type(event))
    except msgspec.ValidationError as error:
        raise StepglassError(f"A value has the wrong type, so nothing was done: {error}.") from None
