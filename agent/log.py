"""The one way to write to a conversation.

Many may write at once: the run's owner, a person deciding in another tab, a Stop from another
process. A write succeeds only if its writer has seen everything before it, which is what makes a
decision count once and a call start once.
"""

from collections.abc import Callable, Iterable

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


class Log:
    def __init__(self, store: Store, mask: Masker, state: Conversation) -> None:
        self.store = store
        self.mask = mask
        self.state = state
        self._unsaved: list[Event] = []
        self._news: list[Event] = []

    @classmethod
    def new(cls, store: Store, mask: Masker, owner: str) -> "Log":
        log = cls(store, mask, Conversation(new_id()))
        log.add(Opened(owner))
        return log

    @classmethod
    def load(cls, store: Store, mask: Masker, conversation: str) -> "Log":
        return cls(store, mask, Conversation.of(conversation, store.read(conversation)))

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
        facts = list(self._unsaved)
        self.add(*intents)
        events, self._unsaved = self._unsaved, []
        try:
            if events:
                self.store.append(self.state, events)
        except Conflict:
            self.reload()
            self.add(*(fact for fact in facts if self.state.run(fact.run).status == "running"))
            return False
        self._news += events
        return True

    def change(self, decide: Callable[[], Iterable[Event]]) -> None:
        """Commits what `decide` makes of the state, asking it again until that state is current."""
        while not self.commit(*decide()):
            pass

    def record(self, *events: Event) -> None:
        """Commits events that hold whatever else has been written."""
        self.change(lambda: events)

    def reload(self) -> None:
        self.state = Conversation.of(self.state.id, self.store.read(self.state.id))
        self._unsaved = []

    def news(self) -> list[Event]:
        """The events committed here since the last call."""
        events, self._news = self._news, []
        return events


def _check_reads_back(event: Event) -> None:
    """One event that cannot be read would make its whole conversation unreadable."""
    try:
        msgspec.json.decode(msgspec.json.encode(event), type=type(event))
    except msgspec.ValidationError as error:
        raise StepglassError(f"A value has the wrong type, so nothing was done: {error}.") from None
