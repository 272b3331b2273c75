"""The tables. `events` is the record. Conversations, runs and calls are derived from it as it is
written; search text and usage later, when they are needed.

Times are ISO 8601 text in UTC and JSON is text, so that plain SQL reads them on any database.
"""

from typing import Any

from sqlalchemy import BigInteger, Column, Index, Integer, Table, text
from sqlalchemy.orm import registry
from sqlmodel import Field, SQLModel

LONG = BigInteger().with_variant(Integer, "sqlite")  # where only INTEGER makes a key the row id
NOT_SAFE = text("decision <> 'safe'")  # Safe calls, the usual kind, do not pay for that index.


class Row(SQLModel, registry=registry()):
    """Has a registry of its own, so our tables never mix with those of a program that embeds us."""


def _long_key(name: str) -> Any:
    return Field(sa_column=Column(name, LONG, primary_key=True, autoincrement=False))


class StoreRow(Row, table=True):
    """The one row that speaks for the whole store."""

    __tablename__ = "store"

    fingerprint: str = Field(primary_key=True)  # of the key
    conversations: int  # how many it has had
    seal: str  # shows that none of them is missing


class ConversationRow(Row, table=True):
    __tablename__ = "conversations"
    __table_args__ = (Index("conversations_by_owner", "owner"),)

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
    seal: str  # shows that none is missing from the end, and vouches for `day_tokens`
    day_tokens: int = Field(sa_type=BigInteger)  # spent on the day of `updated_at`


class EventRow(Row, table=True):
    __tablename__ = "events"
    __table_args__ = (
        Index("events_by_conversation", "conversation", "number", unique=True),
        Index("events_by_run", "run", "number"),
    )

    position: int = _long_key("position")  # from 1, within the store, with no gaps
    conversation: str
    number: int  # from 1, within the conversation
    run: str
    kind: str
    body: str
    hash: str


class ErasedRow(Row, table=True):
    """Where an event of a deleted conversation stood, so that it leaves no gap."""

    __tablename__ = "erased"
    __table_args__ = (Index("erased_by_conversation", "conversation", "position"),)

    position: int = _long_key("position")
    conversation: str
    mark: str  # the start of its hash


class RunRow(Row, table=True):
    __tablename__ = "runs"
    __table_args__ = (
        Index("runs_by_time", "started_at"),
        Index("runs_by_conversation", "conversation", "started_at"),
        Index("runs_by_status", "status", "started_at"),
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
    tokens: int = Field(sa_type=BigInteger)
    seconds: float
    message: str
    result: str | None = None  # the answer, or why there is none


class ToolCallRow(Row, table=True):
    """One attempt at a call. A call whose outcome was unknown gets a new row for what came next."""

    __tablename__ = "tool_calls"
    __table_args__ = (
        Index("tool_calls_by_time", "proposed_at"),
        Index("tool_calls_by_tool", "tool", "proposed_at"),
        Index(
            "tool_calls_by_decision",
            *("decision", "proposed_at"),
            sqlite_where=NOT_SAFE,
            postgresql_where=NOT_SAFE,
        ),
    )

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


class UnindexedRow(Row, table=True):
    """A run with events that its search text and usage do not cover yet."""

    __tablename__ = "unindexed"

    run: str = Field(primary_key=True)


class SearchRow(Row, table=True):
    """What a run that a person started can be found by, its sub-agents' work included."""

    __tablename__ = "search_text"
    __table_args__ = (Index("search_text_by_run", "run", unique=True),)

    id: int = _long_key("id")  # its start in microseconds, or just after: the index's order
    run: str
    through: int  # the number of the last event that it covers
    labels: str  # its status, models, tools and decisions
    text: str  # folded to one case


class UsageRow(Row, table=True):
    """The tokens that a run and its sub-agents spent on one model in one day."""

    __tablename__ = "usage"
    __table_args__ = (Index("usage_by_day", "day"), Index("usage_by_model", "model"))

    run: str = Field(primary_key=True)
    day: str = Field(primary_key=True)
    model: str = Field(primary_key=True)
    endpoint: str = Field(primary_key=True)
    prices: str = Field(primary_key=True)  # as JSON; `null` for list prices
    input: int = Field(sa_type=BigInteger)
    cached: int = Field(sa_type=BigInteger)  # a part of `input`
    output: int = Field(sa_type=BigInteger)


class MemoryRow(Row, table=True):
    """Something to remember across conversations. It is the user's to edit, so it is no event."""

    __tablename__ = "memories"

    id: str = Field(primary_key=True)
    owner: str
    text: str
    updated_at: str


def table_of(row: type[Row]) -> Table:
    return Row.metadata.tables[str(row.__tablename__)]
