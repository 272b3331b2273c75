"""The record, and the tables that are derived from it."""

from typing import Any

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Float, Integer, String, text

from storage.search import fulltext

revision = "0001"
down_revision = None

# Ids and times must sort by their bytes, whatever language the server was set up in.
TEXT = String().with_variant(String(collation="C"), "postgresql")


def required(kind: Any, *names: str) -> list[Column[Any]]:
    return [Column(name, kind, nullable=False) for name in names]


def optional(kind: Any, *names: str) -> list[Column[Any]]:
    return [Column(name, kind) for name in names]


def long_key(name: str) -> Column[int]:
    kind = BigInteger().with_variant(Integer, "sqlite")
    return Column(name, kind, primary_key=True, autoincrement=False)


def upgrade() -> None:
    op.create_table(
        "store",
        Column("fingerprint", TEXT, primary_key=True),
        *required(Integer, "conversations"),
        *required(TEXT, "seal"),
    )
    op.create_table(
        "conversations",
        Column("id", TEXT, primary_key=True),
        *required(TEXT, "owner", "title", "updated_at"),
        *optional(TEXT, "deleted_at"),
        *optional(TEXT, "forked_from"),
        *required(Boolean, "imported", "approval"),
        *required(TEXT, "model", "instructions"),
        *required(Integer, "length"),
        *required(TEXT, "seal"),
        *required(BigInteger, "day_tokens"),
    )
    op.create_table(
        "events",
        long_key("position"),
        *required(TEXT, "conversation"),
        *required(Integer, "number"),
        *required(TEXT, "run", "kind", "body", "hash"),
    )
    op.create_table(
        "runs",
        Column("id", TEXT, primary_key=True),
        *required(TEXT, "conversation"),
        *optional(TEXT, "parent"),
        *required(TEXT, "root", "origin", "started_by", "started_at", "status"),
        *optional(TEXT, "model"),
        *required(Integer, "steps"),
        *required(BigInteger, "tokens"),
        *required(Float, "seconds"),
        *required(TEXT, "message"),
        *optional(TEXT, "result"),
    )
    op.create_table(
        "tool_calls",
        Column("id", TEXT, primary_key=True),
        *required(TEXT, "conversation", "run", "tool", "proposed_at"),
        *optional(TEXT, "proposed_arguments", "executed_arguments"),
        *optional(TEXT, "decision", "decided_by", "decided_at", "reason"),
        *optional(TEXT, "started_at", "outcome"),
        *optional(Float, "seconds"),
    )
    op.create_table(
        "memories",
        Column("id", TEXT, primary_key=True),
        *required(TEXT, "owner", "text", "updated_at"),
    )
    op.create_table("erased", long_key("position"), *required(TEXT, "conversation", "mark"))
    op.create_table("unindexed", Column("run", TEXT, primary_key=True))
    op.create_table(
        "search_text",
        long_key("id"),
        *required(TEXT, "run"),
        *required(Integer, "through"),
        *required(TEXT, "labels", "text"),
    )
    op.create_table(
        "usage",
        *(
            Column(name, TEXT, primary_key=True)
            for name in ("run", "day", "model", "endpoint", "prices")
        ),
        *required(BigInteger, "input", "cached", "output"),
    )
    for statement in fulltext.CREATE[op.get_bind().dialect.name]:
        op.execute(statement)
    op.create_index("conversations_by_owner", "conversations", ["owner"])
    op.create_index("events_by_conversation", "events", ["conversation", "number"], unique=True)
    op.create_index("erased_by_conversation", "erased", ["conversation", "position"])
    op.create_index("search_text_by_run", "search_text", ["run"], unique=True)
    op.create_index("usage_by_day", "usage", ["day"])
    op.create_index("usage_by_model", "usage", ["model"])
    op.create_index("events_by_run", "events", ["run", "number"])
    op.create_index("runs_by_time", "runs", ["started_at"])
    op.create_index("runs_by_conversation", "runs", ["conversation", "started_at"])
    op.create_index("runs_by_status", "runs", ["status", "started_at"])
    op.create_index("runs_by_root", "runs", ["root"])
    op.create_index("tool_calls_by_time", "tool_calls", ["proposed_at"])
    op.create_index("tool_calls_by_tool", "tool_calls", ["tool", "proposed_at"])
    op.create_index(
        "tool_calls_by_decision",
        "tool_calls",
        ["decision", "proposed_at"],
        sqlite_where=text("decision <> 'safe'"),
        postgresql_where=text("decision <> 'safe'"),
    )
