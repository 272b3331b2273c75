"""The tables. `events` is the record; runs and calls are derived from it as it is written.

Times are ISO 8601 text in UTC and JSON is text, so that plain SQL reads them on any database.
"""

from sqlalchemy import Index, Table
from sqlalchemy.orm import registry
from sqlmodel import Field, SQLModel


class Row(SQLModel, registry=registry()):
    """Has a registry of its own, so our tables never mix with those of a program that embeds us."""


class ConversationRow(Row, table=True):
    __tablename__ = "conversations"

    id: str = Field(primary_key=True)
    owner: str
    title: str
    updated_at: str
    deleted_at: str | None = None
    forked_from: str | None = None  # a run
    imported: bool
    approval: bool
    model: str
    instructions: str
    length: int  # how many events it has had
    seal: str  # shows that none is missing from the end


class EventRow(Row, table=True):
    __tablename__ = "events"
    __table_args__ = (Index("events_by_run", "run", "number"),)

    conversation: str = Field(primary_key=True)
    number: int = Field(primary_key=True)  # from 1, within the conversation
    run: str
    kind: str
    body: str
    hash: str


class RunRow(Row, table=True):
    __tablename__ = "runs"
    __table_args__ = (
        Index("runs_by_time", "started_at"),
        Index("runs_by_conversation", "conversation", "started_at"),
        Index("runs_by_status", "status"),
        Index("runs_by_root", "root"),
    )

    id: str = Field(primary_key=True)
    conversation: str
    parent: str | None = None  # the run that it was forked from, or that delegated to it
    root: str  # itself or, for a sub-agent's run, the run that a person started
    origin: str  # "own", "copy" (the past of a fork) or "import"
    started_by: str
    started_at: str
    status: str
    model: str | None = None
    steps: int
    tokens: int
    seconds: float
    message: str
    result: str | None = None  # the answer, or why there is none


class ToolCallRow(Row, table=True):
    """One attempt at a call. A call whose outcome was unknown gets a new row for what came next."""

    __tablename__ = "tool_calls"
    __table_args__ = (Index("tool_calls_by_time", "proposed_at"),)

    id: str = Field(primary_key=True)
    conversation: str
    run: str
    tool: str
    proposed_at: str
    proposed_arguments: str | None = None
    executed_arguments: str | None = None
    decision: str | None = None
    decided_by: str | None = None
    decided_at: str | None = None
    reason: str | None = None
    started_at: str | None = None
    outcome: str | None = None
    seconds: float | None = None


class MemoryRow(Row, table=True):
    """Something to remember across conversations. It is the user's to edit, so it is no event."""

    __tablename__ = "memories"

    id: str = Field(primary_key=True)
    owner: str
    text: str
    updated_at: str


def table_of(row: type[Row]) -> Table:
    return Row.metadata.tables[str(row.__tablename__)]
