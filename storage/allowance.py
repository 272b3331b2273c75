"""How much one user may run at once, and spend in a day."""

import hashlib
import time
from collections.abc import Iterator
from contextlib import contextmanager

from agent.errors import StepglassError
from storage.databases.database import Database
from storage.rows import timestamp

# A conversation's row outlives its deletion, so deleting gives no tokens back.
SPENT = """SELECT coalesce(sum(day_tokens), 0) FROM conversations
    WHERE owner = :user AND updated_at >= :today"""
RUNNING = """SELECT runs.id FROM runs JOIN conversations ON conversations.id = conversation
    WHERE status = 'running' AND root = runs.id AND owner = :user"""


def tokens_today(database: Database, user: str) -> int:
    return int(database.fetch(SPENT, user=user, today=timestamp(time.time())[:10])[0][0])


@contextmanager
def admission(
    database: Database, user: str, run: str, concurrent_runs: int | None, daily_tokens: int | None
) -> Iterator[None]:
    """The user's lock is held until `run` is recorded as running, so the next one counts it."""
    if daily_tokens is not None and tokens_today(database, user) >= daily_tokens:
        raise StepglassError(
            f"You have used today's {daily_tokens:,} tokens. "
            "Go on after midnight UTC, or ask an administrator for more."
        )
    if concurrent_runs is None:
        yield
        return
    with database.lock("user-" + hashlib.sha256(user.encode()).hexdigest()[:32]):
        others = [id for (id,) in database.fetch(RUNNING, user=user) if id != run]
        if sum(map(database.is_locked, others)) >= concurrent_runs:
            raise StepglassError(
                f"You already have as many runs at work as you may ({concurrent_runs:,}). "
                "Wait for one to end, or stop it."
            )
        yield
