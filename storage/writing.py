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
SAVE_CONVERSATION = upsert(
    table_of(ConversationRow),
    *("title", "updated_at", "deleted_at", "forked_from", "imported", "approval", "model"),
    *("instructions", "length", "seal", "day_tokens"),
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
SEALED = "length, seal, substr(updated_at, 1, 10), CAST(day_tokens AS bigint)"
TAIL = f"""SELECT ({LAST_POSITION}), hash, {SEALED}
    FROM (SELECT 1) AS one LEFT JOIN conversations ON id = :id
    LEFT JOIN events ON conversation = :id AND number = length"""


@dataclass(slots=True)
class Tail:
    sql: Sql
    chain: Chain
    conversation: str
    position: int
    hash: str = ""
    length: int = 0
    day: str = ""  # of the last write
    day_tokens: int = 0
    intact: bool = True  # If not, it gets no valid seal, or writing would cover the damage up.
    added_tokens: int = 0

    @classmethod
    def of(cls, sql: Sql, chain: Chain, conversation: str) -> "Tail":
        found = sql.execute(TAIL, {"id": conversation}).fetchone()
        position, hash, length, seal, day, tokens = found
        if hash is None:  # It is new, or its last event is gone.
            return cls(sql, chain, conversation, position)
        intact = seal == chain.seal(conversation, length, hash, day, tokens)
        return cls(sql, chain, conversation, position, hash, length, day, tokens, intact)

    def require_length(self, expected: int) -> None:
        if self.length == expected:
            return
        if self.sql.execute(COUNT, {"id": self.conversation}).fetchone()[0] == expected:
            raise StoreError("This conversation's record is damaged. Run `stepglass verify`.")
        raise Conflict  # Reading it again will help.

    def enrol(self) -> None:
        """Counts a new conversation into the store's seal."""
        for fingerprint, count, seal in self.sql.execute(STORE_ROW).fetchall():
            if fingerprint != self.chain.fingerprint:  # Both made a key while the store was empty.
                raise StoreError("Another replica has another audit key. Give them all the same.")
            values = {"count": count + 1, "seal": self.chain.enrol(seal, self.conversation)}
            self.sql.executemany("UPDATE store SET conversations = :count, seal = :seal", [values])

    def add(self, events: Iterable[Event]) -> None:
        self.sql.executemany(ADD_EVENT, map(self._row, events))

    def save_runs(self, state: Conversation, runs: Iterable[Run], new: Iterable[Event]) -> None:
        turned = any(isinstance(event, (Paused, Resumed, Ended)) for event in new)
        for run in runs:
            self.sql.executemany(SAVE_RUN if turned else SAVE_PROGRESS, [run_row(state, run)])
            if is_listed(state, run):
                self.sql.executemany(QUEUE, [{"run": run.id}])

    def seal(self, state: Conversation, last: Event) -> None:
        row = conversation_row(state, last)
        day = row["updated_at"][:10]
        tokens = self.added_tokens + (self.day_tokens if day == self.day else 0)
        seal = self.chain.seal(self.conversation, self.length, self.hash, day, tokens)
        row |= {"length": self.length, "seal": seal if self.intact else "", "day_tokens": tokens}
        self.sql.executemany(SAVE_CONVERSATION, [row])

    def _row(self, event: Event) -> Values:
        body = msgspec.json.encode(event)
        if isinstance(event, Replied | Trimmed) and not event.copied:
            self.added_tokens += event.usage.total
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
