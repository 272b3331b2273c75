"""The store: an append-only, hash-chained list of events for each conversation."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import cast

from agent.errors import NotFound, StoreError
from agent.events import ApprovalSet, CallEnded, CallStarted, Decided, Deleted, Ended, Event
from agent.state import Conversation, Run
from storage import allowance, deletion
from storage.access import View
from storage.chain import Chain
from storage.commits import Commits
from storage.databases.database import Sql, open_database
from storage.memories import Memories
from storage.queries import Queries
from storage.rows import changed_call_rows, decode
from storage.search import indexing
from storage.verify import Report, check
from storage.writing import SAVE_CALL, Tail

EVENTS = "SELECT number, body FROM events WHERE conversation = :id ORDER BY number"


class Store(Queries):
    """`url` is `sqlite:///runs.db`, `postgresql://user@host/name` or the `Path` of a SQLite file.

    The audit key lies beside a SQLite file. For PostgreSQL it lies in the folder `home`.
    """

    def __init__(self, url: str | Path, home: Path | None = None) -> None:
        super().__init__(open_database(url, home))
        self.memories = Memories(self.database)
        self._commits = Commits(self.database)
        self._thread = threading.local()  # `entering`: a run that it owns and has yet to write to

    def seen_by(self, user: str, admin: bool = False) -> "Store":
        """The same methods, reaching only what this user may."""
        return cast(Store, View(self, user, admin))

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

    def snapshot(self, conversation: str) -> AbstractContextManager[Sql]:
        """For the exporters, to read one conversation as it was at one moment."""
        self.conversation(conversation)
        return self.database.snapshot()

    def append(self, state: Conversation, new: Sequence[Event]) -> None:
        self._thread.entering = ""
        # The chain is loaded first, since that takes a transaction of its own.
        write = partial(self._write, self.chain, state, new)
        self._commits.make(write, synced=any(map(_must_reach_disk, new)))

    def delete(self, conversation: str, by: str) -> None:
        """Removes a conversation's content. Its calls stay in the log, without their arguments."""
        deletion.delete(self.database, self.chain, self.conversation(conversation), by)

    @contextmanager
    def own(self, run: str) -> Iterator[None]:
        with self.database.lock(run):
            self._thread.entering = run
            try:
                yield
            finally:
                self._thread.entering = ""

    def is_owned(self, run: str) -> bool:
        return self.database.is_locked(run)

    def admission(
        self, user: str, concurrent_runs: int | None, daily_tokens: int | None
    ) -> AbstractContextManager[None]:
        """Refuses a user who is at a limit. For `Agent(admission=partial(store.admission, …))`."""
        run = getattr(self._thread, "entering", "")  # One that is taken over must not count itself.
        return allowance.admission(self.database, user, run, concurrent_runs, daily_tokens)

    def tokens_today(self, user: str) -> int:
        """Since midnight UTC, in conversations that are deleted too."""
        return allowance.tokens_today(self.database, user)

    def verify(self, checkpoint: str | None = None) -> Report:
        return check(self.database, checkpoint)

    def _write(self, chain: Chain, state: Conversation, new: Sequence[Event], sql: Sql) -> None:
        tail = Tail.of(sql, chain, state.id)  # Asking the database shows whether it is still there.
        touched = {run.id: run for e in new if e.run for run in state.run(e.run).lineage}
        if any(map(self.database.has_lost, touched)) and not _is_by_a_person(new[-1]):
            raise StoreError(
                "The connection to the database was lost, and with it the right to go on with "
                "this run. Resume it."
            )
        tail.require_length(state.length - len(new))
        if not tail.length:
            tail.enrol()
        tail.add(new)
        tail.save_runs(state, touched.values(), new)
        tail.seal(state, new[-1])
        sql.executemany(SAVE_CALL, changed_call_rows(state, new))

    def _events(self, query: str, **values: str) -> list[Event]:
        try:
            return [decode(body) for _, body in self.database.fetch(query, **values)]
        except ValueError:
            raise StoreError("An event cannot be read. Run `stepglass verify`.") from None


def _is_by_a_person(event: Event) -> bool:
    return isinstance(event, Decided) or (isinstance(event, Ended) and event.status == "stopped")


def _must_reach_disk(event: Event) -> bool:
    if isinstance(event, CallStarted | CallEnded):
        return event.risk != "safe"
    return isinstance(event, Decided | ApprovalSet | Ended)
