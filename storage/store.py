"""The store: an append-only, hash-chained list of events for each conversation."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path

from agent.errors import NotFound, StoreError
from agent.events import ApprovalSet, CallEnded, CallStarted, Decided, Deleted, Ended, Event
from agent.state import Conversation, Run
from storage import deletion, indexing
from storage.chain import Chain
from storage.database import Database
from storage.memories import Memories
from storage.queries import Queries
from storage.rows import changed_call_rows, decode
from storage.tables import RunRow
from storage.writing import SAVE_CALL, Tail

EVENTS = "SELECT number, body FROM events WHERE conversation = :id ORDER BY number"


class Store(Queries):
    """`url` is a database URL, such as `sqlite:///runs.db`, or the `Path` of a SQLite file."""

    def __init__(self, url: str | Path) -> None:
        super().__init__(Database(url))
        self.memories = Memories(self.database)

    @cached_property
    def chain(self) -> Chain:
        """Loaded on first use, since reading needs no key."""
        return Chain.of(self.database)

    def read(self, conversation: str) -> list[Event]:
        found = self._events(EVENTS, id=conversation)
        if not found or isinstance(found[-1], Deleted):
            raise NotFound(f"There is no conversation {conversation}.")
        return found

    def run(self, id: str) -> Run:
        """One run with its steps, read without the rest of its conversation."""
        summary = self.summary(id)
        if not (found := self._events(indexing.EVENTS, run=summary.root)):
            raise NotFound(f"There is no run {id}.")
        return Conversation.of(summary.conversation, found).run(id)

    def append(self, state: Conversation, new: Sequence[Event]) -> None:
        chain = self.chain  # Loading it takes a transaction of its own.
        with self.database.transaction(synced=any(map(_must_reach_disk, new))) as sql:
            self._write(Tail.of(sql, chain, state.id, state.length - len(new)), state, new)

    def delete(self, conversation: str, by: str) -> None:
        """Removes a conversation's content. Its calls stay in the log, without their arguments."""
        deletion.delete(self.database, self.chain, self.conversation(conversation), by)

    def own(self, run: str) -> AbstractContextManager[None]:
        return self.database.lock(run)

    def is_owned(self, run: str) -> bool:
        return self.database.is_locked(run)

    def interrupted(self) -> list[RunRow]:
        """Runs whose owner died. Looked at twice, as one may just have ended in good order."""
        ownerless = [run.id for run in self.runs(status="running") if not self.is_owned(run.id)]
        return [run for run in self.runs(status="running") if run.id in ownerless]

    def _write(self, tail: Tail, state: Conversation, new: Sequence[Event]) -> None:
        touched = {run.id: run for e in new if e.run for run in state.run(e.run).lineage}
        tail.add(new)
        tail.save_runs(state, touched.values())
        tail.seal(state, new[-1])
        tail.sql.executemany(SAVE_CALL, changed_call_rows(state, new))

    def _events(self, query: str, **values: str) -> list[Event]:
        try:
            return [decode(body) for _, body in self.database.fetch(query, **values)]
        except ValueError:
            raise StoreError("An event cannot be read. Run `stepglass verify`.") from None


def _must_reach_disk(event: Event) -> bool:
    if isinstance(event, CallStarted | CallEnded):
        return event.risk != "safe"
    return isinstance(event, Decided | ApprovalSet | Ended)
