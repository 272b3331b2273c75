"""The store: an append-only, hash-chained list of events for each conversation."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from sqlite3 import Connection

import msgspec
from sqlalchemy import String, bindparam, delete, insert, select

from agent.errors import Busy, NotFound
from agent.events import (
    ApprovalSet,
    CallEnded,
    CallStarted,
    Decided,
    Deleted,
    Ended,
    Event,
)
from agent.state import Conversation, Run
from agent.store import Conflict
from storage.chain import Chain
from storage.database import Database, compiled, upsert
from storage.memories import Memories
from storage.queries import Queries
from storage.rows import (
    CONTENT,
    Values,
    call_rows,
    changed_call_rows,
    conversation_row,
    run_row,
    timestamp,
)
from storage.tables import ConversationRow, EventRow, RunRow, ToolCallRow, table_of

conversations, events = table_of(ConversationRow), table_of(EventRow)
runs, calls = table_of(RunRow), table_of(ToolCallRow)
_id = bindparam("id", type_=String)

ADD_EVENT = compiled(insert(events))
SAVE_CONVERSATION = upsert(conversations, *(c.name for c in conversations.c if not c.primary_key))
SAVE_RUN = upsert(runs, "status", "model", "steps", "tokens", "seconds", "result")
SAVE_CALL = upsert(
    calls, *CONTENT, "decision", "decided_by", "decided_at", "started_at", "outcome", "seconds"
)
LAST_EVENT = compiled(
    select(events.c.number, events.c.hash)
    .join(conversations, conversations.c.id == events.c.conversation)
    .where(conversations.c.id == _id, events.c.number == conversations.c.length)
)
_bodies = select(events.c.body).order_by(events.c.number)
EVENTS_OF_CONVERSATION = compiled(_bodies.where(events.c.conversation == _id))
EVENTS_OF_RUN = compiled(_bodies.join(runs, runs.c.id == events.c.run).where(runs.c.root == _id))
ERASE = [compiled(delete(table).where(table.c.conversation == _id)) for table in (events, runs)]

_decode = msgspec.json.Decoder(Event).decode


class Store(Queries):
    """`url` is a database URL, such as `sqlite:///runs.db`, or the `Path` of a SQLite file."""

    def __init__(self, url: str | Path) -> None:
        super().__init__(Database(url))
        with self.database.errors():
            self.chain = Chain.from_file(self.database.beside("key"))
        self.memories = Memories(self.database)

    def read(self, conversation: str) -> list[Event]:
        found = self._events(EVENTS_OF_CONVERSATION, conversation)
        if not found or isinstance(found[-1], Deleted):
            raise NotFound(f"There is no conversation {conversation}.")
        return found

    def run(self, id: str) -> Run:
        """One run with its steps, read without the rest of its conversation."""
        summary = self.summary(id)
        if not (found := self._events(EVENTS_OF_RUN, summary.root)):
            raise NotFound(f"There is no run {id}.")
        return Conversation.of(summary.conversation, found).run(id)

    def append(self, state: Conversation, new: Sequence[Event]) -> None:
        with self.database.transaction(synced=any(map(_must_reach_disk, new))) as sql:
            previous = _last_hash(sql, state.id, state.length - len(new))
            self._write(sql, state, new, previous)
            touched = {run.id for event in new if event.run for run in state.run(event.run).lineage}
            sql.executemany(SAVE_RUN, [run_row(state, state.run(id)) for id in touched])
            sql.executemany(SAVE_CALL, changed_call_rows(state, new))

    def delete(self, conversation: str, by: str) -> None:
        """Removes a conversation's content. Its calls stay in the log, without their arguments."""
        state = Conversation.of(conversation, self.read(conversation))
        kept = [
            row | dict.fromkeys(CONTENT)
            for run in state.all_runs.values()
            for call in run.calls.values()
            for row in call_rows(run, call)
        ]
        try:
            with self.database.transaction(synced=True) as sql:
                previous = _last_hash(sql, conversation, state.length)
                for statement in ERASE:
                    sql.execute(statement, {"id": conversation})
                sql.executemany(SAVE_CALL, kept)
                emptied = Conversation(conversation, state.length + 1, state.owner)
                self._write(sql, emptied, [Deleted(by, kept, previous)], previous)
        except Conflict:
            raise Busy("The conversation is in use. Stop its run, then delete it.") from None
        self.database.scrub()

    def own(self, run: str) -> AbstractContextManager[None]:
        return self.database.lock(run)

    def is_owned(self, run: str) -> bool:
        return self.database.is_locked(run)

    def interrupted(self) -> list[RunRow]:
        """Runs whose owner died. Looked at twice, as one may just have ended in good order."""
        ownerless = [run.id for run in self.runs(status="running") if not self.is_owned(run.id)]
        return [run for run in self.runs(status="running") if run.id in ownerless]

    def _events(self, query: str, id: str) -> list[Event]:
        return [_decode(body) for (body,) in self.database.fetch(query, id=id)]

    def _write(self, sql: Connection, state: Conversation, new: Sequence[Event], hash: str) -> None:
        rows: list[Values] = []
        for number, event in enumerate(new, state.length - len(new) + 1):
            body = msgspec.json.encode(event)
            hash = self.chain.link(state.id, number, hash, body)
            place = {"conversation": state.id, "number": number, "run": event.run}
            rows.append(place | {"kind": type(event).__name__, "body": body.decode(), "hash": hash})
        sql.executemany(ADD_EVENT, rows)
        now = timestamp(max(event.at for event in new))
        row = conversation_row(state) | {
            "updated_at": now,
            "deleted_at": now if isinstance(new[-1], Deleted) else None,
            "seal": self.chain.seal(state.id, state.length, hash),
        }
        sql.execute(SAVE_CONVERSATION, row)


def _last_hash(sql: Connection, conversation: str, expected_length: int) -> str:
    length, hash = sql.execute(LAST_EVENT, {"id": conversation}).fetchone() or (0, "")
    if length != expected_length:
        raise Conflict
    return str(hash)


def _must_reach_disk(event: Event) -> bool:
    if isinstance(event, CallStarted | CallEnded):
        return event.risk != "safe"
    return isinstance(event, Decided | ApprovalSet | Ended)
