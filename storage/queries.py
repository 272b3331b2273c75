"""Lists for people. Each reads one page of rows, however long the history is."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from typing import Any, TypeVar

from sqlalchemy import Select, exists
from sqlalchemy.orm import aliased
from sqlmodel import Session, col, or_, select
from sqlmodel.sql.expression import SelectOfScalar

from agent.errors import NotFound
from agent.state import Conversation
from storage.databases.database import Database
from storage.filters import Filter
from storage.overview import OWNED, Overview
from storage.rows import DAMAGE, decode
from storage.search import indexing
from storage.search.passages import passages, snippet
from storage.tables import ConversationRow, RunRow, ToolCallRow, table_of

Found = TypeVar("Found")
EVERYTHING = Filter()
RUN_COLUMNS = table_of(RunRow).c.keys()
SUMMARY = f"SELECT {', '.join(RUN_COLUMNS)} FROM runs WHERE id = :id"

# Hops from each value to the next in the column's index, where DISTINCT would read all of it.
DISTINCT = """WITH RECURSIVE hops (name) AS (
    SELECT min({column}) FROM {table} UNION ALL
    SELECT (SELECT min({column}) FROM {table} WHERE {column} > name)
    FROM hops WHERE name IS NOT NULL
) SELECT name FROM hops WHERE name <> ''"""
DISTINCT_OWNED = "SELECT DISTINCT {column} FROM {table} WHERE {column} <> '' AND {owned} ORDER BY 1"


@dataclass(frozen=True)
class Hit:
    """A run that was found and, if text was searched for, where that first stands."""

    run: RunRow
    place: str = ""  # question, thought, arguments, observation or answer
    step: int | None = None  # from 0; none for the question
    sub_run: str | None = None  # the sub-agent's run, if the text is in one that `step` started
    before: str = ""
    match: str = ""
    after: str = ""

    @property
    def snippet(self) -> str:
        return self.before + self.match + self.after


class Queries:
    """With an `owner`, they hold nothing from anyone else's conversations."""

    def __init__(self, database: Database, owner: str | None = None) -> None:
        self.database = database
        self.indexer = indexing.Indexer(database)
        self._owner = owner

    def summary(self, run: str) -> RunRow:
        """Every live run asks this many times a second, so it does without a session."""
        query = SUMMARY if self._owner is None else f"{SUMMARY} AND {OWNED['runs']}"
        for values in self.database.fetch(query, id=run, owner=self._owner):
            return RunRow(**dict(zip(RUN_COLUMNS, values, strict=True)))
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
        return self._all(query.limit(limit).offset(offset), RunRow.conversation)

    def interrupted(self) -> list[RunRow]:
        """Runs whose process died. Looked at twice, as one may just have ended in good order."""
        running = self.runs(status="running")
        dead = {run.id for run in running if not self.database.is_locked(run.id)}
        return [run for run in self.runs(status="running") if run.id in dead]

    def search(self, filter: Filter = EVERYTHING, limit: int = 25, offset: int = 0) -> list[Hit]:
        """Newest first. What a sub-agent did counts for the run that a person started."""
        self._prepare(filter)
        rows = self._all(filter.runs(RunRow).limit(limit).offset(offset), RunRow.conversation)
        return [self._hit(row, filter.query) for row in rows]

    def tool_calls(
        self, filter: Filter = EVERYTHING, limit: int | None = None, offset: int = 0
    ) -> list[ToolCallRow]:
        """Newest first."""
        self._prepare(filter.of_the_run)
        query = filter.calls(ToolCallRow).limit(limit).offset(offset)
        return self._all(query, ToolCallRow.conversation)

    def stream_tool_calls(
        self, filter: Filter = EVERYTHING, within: str | None = None
    ) -> Iterator[ToolCallRow]:
        """Newest first, a few in memory at a time. `within` is a conversation or a run."""
        self._prepare(filter.of_the_run)
        query = filter.calls(ToolCallRow).execution_options(yield_per=500)
        if within:
            runs = select(RunRow.id).where(or_(RunRow.id == within, RunRow.root == within))
            query = query.where(
                or_(ToolCallRow.conversation == within, col(ToolCallRow.run).in_(runs))
            )
        # PostgreSQL hands rows out piecemeal only within a transaction.
        engine = self.database.engine.execution_options(isolation_level="SERIALIZABLE")
        with self.database.errors(), Session(engine) as session:
            yield from session.scalars(self._owned(query, ToolCallRow.conversation))

    def overview(self, since: date | None = None) -> Overview:
        self.indexer.catch_up()
        return Overview.read(self.database, since, self._owner)

    def models(self) -> list[str]:
        """Those that were asked here, in order of name."""
        self.indexer.catch_up()
        return self._distinct("usage", "model")

    def tools(self) -> list[str]:
        """Those that were called here, in order of name."""
        return self._distinct("tool_calls", "tool")

    def conversation(self, id: str) -> ConversationRow:
        for row in self._all(_kept().where(ConversationRow.id == id), ConversationRow.id):
            return row
        raise NotFound(f"There is no conversation {id}.")

    def conversations(self, title: str = "", limit: int | None = None) -> list[ConversationRow]:
        """Those whose title holds `title`, the most recently used first."""
        query = _kept().order_by(col(ConversationRow.updated_at).desc())
        if title:
            query = query.where(col(ConversationRow.title).icontains(title, autoescape=True))
        return self._all(query.limit(limit), ConversationRow.id)

    def _prepare(self, filter: Filter) -> None:
        if filter.needs_index:
            self.indexer.catch_up()

    def _hit(self, row: RunRow, query: str) -> Hit:
        with suppress(*DAMAGE):  # It may also have been deleted just now.
            if query:
                events = (decode(b) for _, b in self.database.fetch(indexing.EVENTS, run=row.id))
                for at in passages(Conversation.of(row.conversation, events).run(row.id)):
                    if parts := snippet(at.text, query):
                        sub_run = None if at.run == row.id else at.run
                        return Hit(row, at.place, at.step, sub_run, *parts)
        return Hit(row)

    def _distinct(self, table: str, column: str) -> list[str]:
        query = DISTINCT if self._owner is None else DISTINCT_OWNED
        query = query.format(table=table, column=column, owned=OWNED[table])
        return [name for (name,) in self.database.fetch(query, owner=self._owner)]

    def _all(self, query: Select[Found], conversation: Any) -> list[Found]:
        with self.database.errors(), Session(self.database.engine) as session:
            return list(session.scalars(self._owned(query, conversation)))

    def _owned(self, query: Select[Found], conversation: Any) -> Select[Found]:
        """`conversation` is the column that says where each row belongs."""
        if self._owner is None:
            return query
        its = aliased(ConversationRow)
        return query.where(exists().where(its.id == conversation, col(its.owner) == self._owner))


def _kept() -> SelectOfScalar[ConversationRow]:
    return select(ConversationRow).where(col(ConversationRow.deleted_at).is_(None))
