"""Lists for people. Each reads one page of rows, however long the history is."""

from typing import TypeVar

from sqlmodel import Session, col, select
from sqlmodel.sql.expression import SelectOfScalar

from agent.errors import NotFound
from storage.database import Database
from storage.tables import ConversationRow, RunRow, ToolCallRow

Found = TypeVar("Found")


class Queries:
    def __init__(self, database: Database) -> None:
        self.database = database

    def summary(self, run: str) -> RunRow:
        for row in self._all(select(RunRow).where(RunRow.id == run)):
            return row
        raise NotFound(f"There is no run {run}.")

    def runs(
        self,
        conversation: str | None = None,
        *,
        status: str | None = None,
        limit: int | None = None,
        offset: int = 0,
    ) -> list[RunRow]:
        """Newest first, without those of sub-agents. A fork's past shows only in its own list."""
        query = select(RunRow).where(RunRow.root == RunRow.id)
        query = query.order_by(col(RunRow.started_at).desc())
        if conversation:
            query = query.where(RunRow.conversation == conversation)
        else:
            query = query.where(RunRow.origin != "copy")
        if status:
            query = query.where(RunRow.status == status)
        return self._all(query.limit(limit).offset(offset))

    def tool_calls(self, *, limit: int | None = None, offset: int = 0) -> list[ToolCallRow]:
        """Newest first."""
        query = select(ToolCallRow).order_by(col(ToolCallRow.proposed_at).desc())
        return self._all(query.limit(limit).offset(offset))

    def conversation(self, id: str) -> ConversationRow:
        for row in self._all(_kept().where(ConversationRow.id == id)):
            return row
        raise NotFound(f"There is no conversation {id}.")

    def conversations(self, title: str = "", limit: int | None = None) -> list[ConversationRow]:
        """Those whose title holds `title`, the most recently used first."""
        query = _kept().order_by(col(ConversationRow.updated_at).desc())
        if title:
            query = query.where(col(ConversationRow.title).icontains(title, autoescape=True))
        return self._all(query.limit(limit))

    def _all(self, query: SelectOfScalar[Found]) -> list[Found]:
        with self.database.errors(), Session(self.database.engine) as session:
            return list(session.exec(query))


def _kept() -> SelectOfScalar[ConversationRow]:
    return select(ConversationRow).where(col(ConversationRow.deleted_at).is_(None))
