"""What the engine needs of a store, and a store that keeps everything in memory."""

import threading
from collections import defaultdict
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Protocol

from agent.errors import NotFound
from agent.events import Event
from agent.state import Conversation, Run


class Conflict(Exception):
    """Someone else wrote to the conversation first. Read it again and think again."""


class RunSummary(Protocol):
    @property
    def id(self) -> str: ...
    @property
    def conversation(self) -> str: ...
    @property
    def status(self) -> str: ...


class Store(Protocol):
    def read(self, conversation: str) -> Sequence[Event]:
        """All its events, in order. Raises `NotFound`."""

    def append(self, state: Conversation, events: Sequence[Event], /) -> None:
        """Adds all of `events`, which `state` already includes, or raises and adds none.

        Raises `Conflict` unless the store holds exactly the events that came before them.
        """

    def summary(self, run: str) -> RunSummary:
        """Raises `NotFound`."""

    def runs(self) -> Sequence[RunSummary]:
        """Newest first."""

    def own(self, run: str) -> AbstractContextManager[object]:
        """Waits to be the run's only owner. An owner that dies lets go at once."""

    def is_owned(self, run: str) -> bool: ...


class MemoryStore:
    """For an agent that is given no store. Nothing outlives the process."""

    def __init__(self) -> None:
        self._events: dict[str, list[Event]] = {}
        self._runs: dict[str, Run] = {}
        self._owners: dict[str, threading.Lock] = defaultdict(threading.Lock)
        self._lock = threading.Lock()

    def read(self, conversation: str) -> list[Event]:
        if conversation not in self._events:
            raise NotFound(f"There is no conversation {conversation}.")
        return list(self._events[conversation])

    def append(self, state: Conversation, events: Sequence[Event]) -> None:
        with self._lock:
            stored = self._events.setdefault(state.id, [])
            if len(stored) + len(events) != state.length:
                raise Conflict
            stored += events
            self._runs.update((event.run, state.run(event.run)) for event in events if event.run)

    def summary(self, run: str) -> Run:
        if run not in self._runs:
            raise NotFound(f"There is no run {run}.")
        return self._runs[run]

    def runs(self) -> list[Run]:
        return [r for r in reversed(self._runs.values()) if not (r.above or r.started.copied)]

    def own(self, run: str) -> threading.Lock:
        with self._lock:
            return self._owners[run]

    def is_owned(self, run: str) -> bool:
        return self.own(run).locked()
