"""What one signed-in user may reach. This is the only place that decides it.

A view is no subclass of the store, so a method that is added there stays refused until it is given
a rule here. Whatever belongs to someone else behaves exactly as if it did not exist.
"""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any

from agent.errors import NotFound, StepglassError
from agent.events import CallEnded, Decided, Ended, Event
from agent.state import Conversation, Run
from storage.databases.database import Sql
from storage.memories import Memories
from storage.queries import Queries
from storage.tables import MemoryRow
from storage.verify import Report

if TYPE_CHECKING:
    from storage.store import Store

# `Queries` narrows these down to one owner's rows.
LISTS = frozenset(
    {"summary", "runs", "search", "tool_calls", "stream_tool_calls", "overview"}
    | {"models", "tools", "conversation", "conversations", "interrupted"}
)
OWNER = "SELECT owner FROM conversations WHERE id = :id"
OWNER_OF_RUN = """SELECT owner FROM runs JOIN conversations ON conversations.id = conversation
    WHERE runs.id = :id"""


class Forbidden(StepglassError):
    """The user may know of it, but may not do it."""


class View:
    def __init__(self, store: "Store", user: str, admin: bool) -> None:
        self._store, self._user, self._admin = store, user, admin
        self._lists = Queries(store.database, owner=None if admin else user)
        self._mine = ""  # The conversation last written to. An owner never changes.
        self.memories = OwnMemories(store.memories, user)

    def __getattr__(self, name: str) -> Any:
        if name in LISTS:
            return getattr(self._lists, name)
        if name.startswith("_") or not hasattr(type(self._store), name):
            raise AttributeError(f"A user's view of the store has no {name}.")
        raise Forbidden("That can only be done from the server's command line.")

    def read(self, conversation: str) -> list[Event]:
        self._lists.conversation(conversation)
        return self._store.read(conversation)

    def run(self, id: str) -> Run:
        self._lists.summary(id)
        return self._store.run(id)

    def snapshot(self, conversation: str) -> AbstractContextManager[Sql]:
        self._lists.conversation(conversation)
        return self._store.snapshot(conversation)

    def append(self, state: Conversation, new: Sequence[Event]) -> None:
        is_first = state.length == len(new)  # If the id is taken, the store refuses it.
        if state.id != self._mine and not is_first:
            if self._owner(OWNER, state.id) == self._user:
                self._mine = state.id
            elif self._admin and _is_decision_or_stop(new, self._user):
                return self._store.append(state, new)
            else:
                raise self._refusal(state.id)
        if state.owner != self._user:
            raise Forbidden("A conversation belongs to the person who starts it.")
        return self._store.append(state, new)

    def delete(self, conversation: str, by: str) -> None:
        if self._owner(OWNER, conversation) != self._user:
            raise self._refusal(conversation)
        self._store.delete(conversation, by)

    def own(self, run: str) -> AbstractContextManager[None]:
        """A run is owned before it is recorded, so an unknown id is no error."""
        return nullcontext() if self._is_foreign(run) else self._store.own(run)

    def is_owned(self, run: str) -> bool:
        return self._store.is_owned(run) and (self._admin or not self._is_foreign(run))

    def verify(self, checkpoint: str | None = None) -> Report:
        if not self._admin:
            raise Forbidden("Only an administrator can verify the record.")
        return self._store.verify(checkpoint)

    def admission(
        self, user: str, concurrent_runs: int | None, daily_tokens: int | None
    ) -> AbstractContextManager[None]:
        return self._store.admission(self._known(user), concurrent_runs, daily_tokens)

    def tokens_today(self, user: str) -> int:
        return self._store.tokens_today(self._known(user))

    def _known(self, user: str) -> str:
        if user != self._user and not self._admin:
            raise Forbidden("Only an administrator can see what someone else has used.")
        return user

    def _is_foreign(self, run: str) -> bool:
        return self._owner(OWNER_OF_RUN, run) not in (None, self._user)

    def _owner(self, query: str, id: str) -> str | None:
        return next((owner for (owner,) in self._store.database.fetch(query, id=id)), None)

    def _refusal(self, conversation: str) -> Forbidden:
        self._lists.conversation(conversation)  # A member gets no further than this.
        return Forbidden("This is someone else's conversation. You can read, decide and stop.")


class OwnMemories:
    """Not even an administrator reaches someone else's."""

    def __init__(self, memories: Memories, user: str) -> None:
        self._memories, self._user = memories, user

    def of(self, owner: str) -> list[MemoryRow]:
        return self._memories.of(owner) if owner == self._user else []

    def save(self, owner: str, text: str, id: str | None = None) -> None:
        self._memories.save(self._checked(owner), text, id)

    def forget(self, owner: str, id: str) -> None:
        self._memories.forget(self._checked(owner), id)

    def _checked(self, owner: str) -> str:
        if owner != self._user:
            raise NotFound("There is no such memory.")
        return owner


def _is_decision_or_stop(events: Sequence[Event], by: str) -> bool:
    if all(isinstance(event, Decided) and event.by == by for event in events):
        return True
    return isinstance(events[-1], Ended) and all(
        (isinstance(event, Ended) and (event.status, event.by) == ("stopped", by))
        or (isinstance(event, CallEnded) and event.outcome in ("skipped", "unknown"))
        for event in events
    )
