"""What the agent remembers across conversations, for each user."""

import time

from sqlmodel import Session, col, delete, select

from agent.errors import NotFound
from agent.events import new_id
from storage.databases.database import Database
from storage.rows import timestamp
from storage.tables import MemoryRow


class Memories:
    def __init__(self, database: Database) -> None:
        self.database = database

    def of(self, owner: str) -> list[MemoryRow]:
        """Newest first."""
        query = select(MemoryRow).where(MemoryRow.owner == owner)
        with self.database.errors(), Session(self.database.engine) as session:
            return list(session.exec(query.order_by(col(MemoryRow.updated_at).desc())))

    def save(self, owner: str, text: str, id: str | None = None) -> None:
        """Adds a memory, or rewrites the owner's one with this id."""
        row = MemoryRow(
            id=id or new_id(), owner=owner, text=text, updated_at=timestamp(time.time())
        )
        with self.database.errors(), Session(self.database.engine) as session, session.begin():
            if id and not session.exec(select(MemoryRow).filter_by(id=id, owner=owner)).first():
                raise NotFound("There is no such memory.")
            session.merge(row)

    def forget(self, owner: str, id: str) -> None:
        with self.database.errors(), Session(self.database.engine) as session, session.begin():
            session.exec(delete(MemoryRow).filter_by(id=id, owner=owner))
        self.database.scrub()
