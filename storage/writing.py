"""Adding events to the end of a conversation's chain, inside a transaction."""

from collections.abc import Iterable
from dataclasses import dataclass

import msgspec
from sqlalchemy import insert

from agent.errors import StoreError
from agent.events import Ended, Event, Paused, Replied, Resumed, Trimmed
from agent.state import Conversation, Run
from agent.store import Conflict
from storage.chain import STORE_ROW, Chain
from storage.databases.database import Sql, compiled, upsert
from storage.rows import CONTENT, Values, conversation_row, is_listed, run_row
from storage.search.indexing import QUEUE
from storage.tables import ConversationRow, EventRow, RunRow, ToolCallRow, table_of

ADD_EVENT = compiled(insert(table_of(EventRow)))
SAVE_CONVERSATION = (
    upsert(
        table_of(ConversationRow),
        *("title", "updated_at", "deleted_at", "forked_from", "imported", "approval", "model"),
        *("instructions", "length", "seal"),
    )
    + """, day_tokens = excluded.day_tokens + CASE
    WHEN conversations.updated_at >= substr(excluded.updated_at, 1, 10)
    THEN conversations.day_tokens ELSE 0 END"""
)
PROGRESS = ("model", "steps", "tokens", "seconds")
SAVE_RUN = upsert(table_of(RunRow), *PROGRESS, "status", "result")
SAVE_PROGRESS = upsert(table_of(RunRow), *PROGRESS)  # It leaves the index of statuses alone.
SAVE_CALL = upsert(
    table_of(ToolCallRow),
    *(*CONTENT, "decision", "decided_by", "decided_at", "started_at", "outcome", "seconds"),
)
COUNT = """SELECT count(*) FROM events
    WHERE conversation = :id AND NOT EXISTS (SELECT 1 FROM erased WHERE conversation = :id)"""
LAST_POSITION = "SELECT coalesce(max(position), 0) FROM events"
LAST_EVENT = f"""SELECT ({LAST_POSITION}), number, hash, seal FROM events, conversations
    WHERE id = :id AND conversation = :id AND number = length"""


@dataclass(slots=True)
class Tail:
    sql: Sql
    chain: Chain
    conversation: str
    position: int
    length: int = 0
    hash: str = ""
    intact: bool = True  # If not, it gets no valid seal, or writing would cover the damage up.
    tokens: int = 0  # that the added events spent

    @classmethod
    def of(cls, sql: Sql, chain: Chain, conversation: str, expected_length: int) -> "Tail":
        """Raises `Conflict` unless the conversation has that many events."""
        row = sql.execute(LAST_EVENT, {"id": conversation}).fetchone()
        if (row[1] if row else 0) != expected_length:
            count = sql.execute(COUNT, {"id": conversation}).fetchone()[0]
            if count == expected_length:  # So reading it again would not help.
                raise StoreError("This conversation's record is damaged. Run `stepglass verify`.")
            raise Conflict
        if row:
            position, length, hash, seal = row
            intact = seal == chain.seal(conversation, length, hash)
            return cls(sql, chain, conversation, position, length, hash, intact)
        for fingerprint, count, seal in sql.execute(STORE_ROW).fetchall():
            if fingerprint != chain.fingerprint:  # Both made a key while the store was empty.
                raise StoreError("Another replica has another audit key. Give them all the same.")
            values = {"count": count + 1, "seal": chain.enrol(seal, conversation)}
            sql.executemany("UPDATE store SET conversations = :count, seal = :seal", [values])
        return cls(sql, chain, conversation, sql.execute(LAST_POSITION).fetchone()[0])

    def add(self, events: Iterable[Event]) -> None:
        self.sql.executemany(ADD_EVENT, map(self._row, events))

    def save_runs(self, state: Conversation, runs: Iterable[Run], new: Iterable[Event]) -> None:
        turned = any(isinstance(event, (Paused, Resumed, Ended)) for event in new)
        for run in runs:
            self.sql.executemany(SAVE_RUN if turned else SAVE_PROGRESS, [run_row(state, run)])
            if is_listed(state, run):
                self.sql.executemany(QUEUE, [{"run": run.id}])

    def seal(self, state: Conversation, last: Event) -> None:
        seal = self.chain.seal(self.conversation, self.length, self.hash) if self.intact else ""
        row = conversation_row(state, last)
        row |= {"length": self.length, "seal": seal, "day_tokens": self.tokens}
        self.sql.executemany(SAVE_CONVERSATION, [row])

    def _row(self, event: Event) -> Values:
        body = msgspec.json.encode(event)
        if isinstance(event, Replied | Trimmed) and not event.copied:
            self.tokens += event.usage.total
        self.length += 1
        self.position += 1
        self.hash = self.chain.link(self.conversation, self.length, self.position, self.hash, body)
        return {
            "position": self.position,
            "conversation": self.conversation,
            "number": self.length,
            "run": event.run,
            "kind": type(event).__name__,
            "body": body.decode(),
            "hash": self.hash,
        }
