"""Deleting a conversation. Its content leaves the disk; what it did stays, and still verifies."""

from collections.abc import Iterator

from agent.errors import NotFound
from agent.events import Deleted, Event, Opened
from agent.state import Conversation
from storage.chain import MARK, Chain, erased_hash
from storage.databases.database import Database, Sql
from storage.rows import CONTENT, all_call_rows, decode
from storage.search import fulltext, indexing
from storage.tables import ConversationRow
from storage.writing import LAST_POSITION, SEALED, Tail

LINKS = "SELECT position, number, body, hash FROM events WHERE conversation = :id ORDER BY number"
ERASED = "SELECT position, mark FROM erased WHERE conversation = :id ORDER BY position"
HEAD = f"SELECT {SEALED} FROM conversations WHERE id = :id AND deleted_at IS NULL"
ERASE = [
    f"""INSERT INTO erased (position, conversation, mark)
    SELECT position, conversation, substr(hash, 1, {MARK}) FROM events WHERE conversation = :id""",
    "DELETE FROM events WHERE conversation = :id",
    "DELETE FROM unindexed WHERE run IN (SELECT id FROM runs WHERE conversation = :id)",
    "DELETE FROM runs WHERE conversation = :id",
    f"UPDATE tool_calls SET {', '.join(f'{c} = NULL' for c in CONTENT)} WHERE conversation = :id",
]


def delete(database: Database, chain: Chain, conversation: ConversationRow, by: str) -> None:
    id, key = conversation.id, {"id": conversation.id}
    with database.lock("index"):
        with database.transaction(synced=True) as sql:
            if not (head := sql.execute(HEAD, key).fetchone()):
                raise NotFound(f"There is no conversation {id}.")
            length, seal, day, tokens = head
            (position,) = sql.execute(LAST_POSITION).fetchone()
            tail = Tail(sql, chain, id, position, day=day, day_tokens=tokens)
            state = Conversation.of(id, _genuine_events(sql, tail))
            tail.intact &= seal == chain.seal(id, tail.length, tail.hash, day, tokens)
            calls = [row | dict.fromkeys(CONTENT) for row in all_call_rows(state)]
            event = Deleted(by, calls, tail.hash)

            runs = sql.execute("SELECT id FROM runs WHERE conversation = :id", key).fetchall()
            indexing.forget(sql, (run for (run,) in runs))
            for statement in ERASE:
                sql.execute(statement, key)
            tail.length, tail.hash = length, erased_hash(sql.execute(ERASED, key))
            tail.add([Opened(state.owner), event])
            tail.seal(Conversation(id, owner=state.owner), event)
        fulltext.purge(database)
    database.scrub()


def _genuine_events(sql: Sql, tail: Tail) -> Iterator[Event]:
    """Stops at one that was tampered with, which the deletion's own hash must not vouch for."""
    for position, number, body, hash in sql.execute(LINKS, {"id": tail.conversation}).fetchall():
        data = str(body).encode()
        if hash != tail.chain.link(tail.conversation, number, position, tail.hash, data):
            tail.intact = False
            return
        tail.length, tail.hash = number, hash
        yield decode(body)
