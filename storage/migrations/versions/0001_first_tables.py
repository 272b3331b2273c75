"""Conversations, events, runs and the tool-call log."""

from typing import Any

from alembic import op
from sqlalchemy import Boolean, Column, Float, Integer, String

revision = "0001"
down_revision = None


def required(kind: Any, *names: str) -> list[Column[Any]]:
    return [Column(name, kind, nullable=False) for name in names]


def optional(kind: Any, *names: str) -> list[Column[Any]]:
    return [Column(name, kind) for name in names]


def upgrade() -> None:
    op.create_table(
        "conversations",
        Column("id", String, primary_key=True),
        *required(String, "owner", "title", "updated_at"),
        *optional(String, "deleted_at"),
        *optional(String, "forked_from"),
        *required(Boolean, "imported", "approval"),
        *required(String, "model", "instructions"),
        *required(Integer, "length"),
        *required(String, "seal"),
    )
    op.create_table(
        "events",
        Column("conversation", String, primary_key=True),
        Column("number", Integer, primary_key=True),
        *required(String, "run", "kind", "body", "hash"),
    )
    op.create_table(
        "runs",
        Column("id", String, primary_key=True),
        *required(String, "conversation"),
        *optional(String, "parent"),
        *required(String, "root", "origin", "started_by", "started_at", "status"),
        *optional(String, "model"),
        *required(Integer, "steps", "tokens"),
        *required(Float, "seconds"),
        *required(String, "message"),
        *optional(String, "result"),
    )
    op.create_table(
        "tool_calls",
        Column("id", String, primary_key=True),
        *required(String, "conversation", "run", "tool", "proposed_at"),
        *optional(String, "proposed_arguments", "executed_arguments"),
        *optional(String, "decision", "decided_by", "decided_at", "reason"),
        *optional(String, "started_at", "outcome"),
        *optional(Float, "seconds"),
    )
    op.create_table(
        "memories",
        Column("id", String, primary_key=True),
        *required(String, "owner", "text", "updated_at"),
    )
    op.create_index("events_by_run", "events", ["run", "number"])
    op.create_index("runs_by_time", "runs", ["started_at"])
    op.create_index("runs_by_conversation", "runs", ["conversation", "started_at"])
    op.create_index("runs_by_status", "runs", ["status"])
    op.create_index("runs_by_root", "runs", ["root"])
    op.create_index("tool_calls_by_time", "tool_calls", ["proposed_at"])
