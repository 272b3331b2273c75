"""Checks that the events are the ones that were written, and that all else agrees with them.

It reads one snapshot and holds one run at a time. docs/audit.md has the recipe and the limits.
"""

from agent.errors import StoreError
from storage.chain import NO_SEAL, STORE_ROW, Chain
from storage.databases.database import Database, Sql
from storage.verify.checkpoint import Checkpoint
from storage.verify.derived import Derived
from storage.verify.links import check_links
from storage.verify.report import Problem, Report
from storage.writing import LAST_POSITION

__all__ = ["Problem", "Report", "check"]

CONVERSATIONS = """SELECT id FROM conversations UNION SELECT conversation FROM events
    UNION SELECT conversation FROM erased ORDER BY 1"""
POSITIONS = """SELECT position, conversation FROM events
    UNION ALL SELECT position, conversation FROM erased ORDER BY 1"""


def check(database: Database, checkpoint: str | None = None) -> Report:
    """With the `checkpoint` of an earlier report, also checks that nothing it saw was undone."""
    earlier = None if checkpoint is None else Checkpoint.parse(checkpoint)
    report = Report()
    try:
        chain = Chain.of(database)  # from the file as it is now
        with database.snapshot() as sql:
            now = Checkpoint(sql.execute(LAST_POSITION).fetchone()[0])
            checkpoints = [now, earlier] if earlier else [now]
            _check_store(sql, chain, checkpoints, report)
    except StoreError as error:
        report.add(str(error))
        return report
    if earlier and earlier.position > now.position:
        report.add(
            f"The checkpoint saw {earlier.position:,} events and the store has had only "
            f"{now.position:,}. It was rolled back, or the checkpoint is another store's."
        )
    elif earlier and str(earlier) != earlier.given:
        report.add(
            "The events that the checkpoint saw are not the ones here. A conversation was rolled "
            "back or rewritten, or the checkpoint is mistyped or another store's."
        )
    report.checkpoint = str(now) if report.ok else None
    return report


def _check_store(sql: Sql, chain: Chain, checkpoints: list[Checkpoint], report: Report) -> None:
    derived, seal = Derived(sql, report), NO_SEAL
    for (id,) in sql.stream(CONVERSATIONS):
        report.conversations += 1
        seal = chain.enrol(seal, id)
        if outline := check_links(sql, chain, id, report):
            derived.check(outline)
        else:
            derived.excuse(id)
        for checkpoint in checkpoints:
            checkpoint.include(sql, id)
    _check_positions(sql, report)
    _check_seal(sql, (chain.fingerprint, report.conversations, seal), report)
    derived.check_the_rest()


def _check_positions(sql: Sql, report: Report) -> None:
    last, before = 0, None
    for position, conversation in sql.stream(POSITIONS):
        if position > last + 1:
            after = f"after an event of conversation {before}" if before else "first"
            report.add(
                f"The store's events at positions {last + 1} to {position - 1} are gone. "
                f"They came {after}, and before an event of conversation {conversation}."
            )
        elif position <= last:
            report.add(f"An event was inserted at position {position}.", conversation)
        last, before = position, conversation


def _check_seal(sql: Sql, expected: tuple[str, int, str], report: Report) -> None:
    rows, count = sql.execute(STORE_ROW).fetchall(), expected[1]
    if len(rows) == 1 and rows[0][1] != count:
        report.add(f"Conversations: the store has had {rows[0][1]}, but holds {count}.")
    elif rows != [expected]:
        report.add("The store's seal is not that of its conversations, so one may have vanished.")
