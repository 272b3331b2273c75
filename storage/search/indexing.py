"""Search text and usage are made from the events when needed, so a step never waits for them.

A write only notes its run in `unindexed`. Whoever searches next catches up first.
"""

import json
import random
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from sqlalchemy import insert

from agent.errors import StoreError
from agent.events import Event, Requested, Usage
from agent.state import Conversation, Run
from storage.databases.database import Database, Sql, compiled
from storage.rows import DAMAGE, Values, decode, timestamp
from storage.search import fulltext, passages
from storage.tables import SearchRow, UsageRow, table_of

BATCH_RUNS, BATCH_TERMS = 200, 100_000  # for one write, which runs may have to wait behind
LEEWAY = 10**6  # microseconds by which a search row's id may follow its run's start

QUEUE = "INSERT INTO unindexed (run) VALUES (:run) ON CONFLICT DO NOTHING"
QUEUED = f"SELECT run FROM unindexed WHERE run > :after ORDER BY run LIMIT {BATCH_RUNS}"
OF_ROOT = "FROM events JOIN runs ON runs.id = events.run WHERE runs.root = :run"
EVENTS = f"SELECT number, body {OF_ROOT} ORDER BY number"
DEQUEUE = f"DELETE FROM unindexed WHERE run = :run AND :through = (SELECT max(number) {OF_ROOT})"
ADD_TEXT, ADD_USAGE = (compiled(insert(table_of(row))) for row in (SearchRow, UsageRow))


@dataclass
class Entry:
    """What a run comes to in `search_text`, the index and `usage`."""

    start: int  # in microseconds
    row: Values
    usage: list[Values]

    @classmethod
    def of(cls, run: Run, events: Sequence[Event], through: int) -> "Entry":
        labels, text = "\n".join(sorted(passages.labels(run))), passages.search_text(run)
        row = {"run": run.id, "through": through, "labels": labels, "text": text}
        return cls(int(run.started.at * 10**6), row, list(_usage(run.id, events)))

    @cached_property
    def terms(self) -> set[int]:
        return passages.terms(self.row["labels"], self.row["text"])


class Indexer:
    def __init__(self, database: Database) -> None:
        self.database = database

    def catch_up(self) -> None:
        """Covers all that was written before the call, one short write after another."""
        after = ""
        while queued := [run for (run,) in self.database.fetch(QUEUED, after=after)]:
            with self.database.lock("index"):
                after = self._index(queued)

    def keep_up(self, seconds: float = 5.0) -> threading.Event:
        """Catches up in the background, so a search has little to do. Set the event to stop."""
        stop = threading.Event()

        def work() -> None:
            while not stop.wait(seconds):
                with suppress(StoreError):  # The next search reports it.
                    self.catch_up()

        threading.Thread(target=work, name="indexer", daemon=True).start()
        return stop

    def _index(self, queued: Sequence[str]) -> str:
        """Indexes as many of the runs as fit one write. Gives the last that it looked at."""
        entries, size = [], 0
        for id in queued:
            with suppress(*DAMAGE):  # One damaged run must not stop all searches; verify names it.
                if rows := self.database.fetch(EVENTS, run=id):
                    events = [decode(body) for _, body in rows]
                    entry = Entry.of(Conversation.of("", events).run(id), events, rows[-1][0])
                    entries.append(entry)
                    size += len(entry.terms)
            if size > BATCH_TERMS:
                break
        with self.database.transaction(synced=False) as sql:
            forget(sql, (entry.row["run"] for entry in entries))
            for entry in sorted(entries, key=lambda entry: entry.start):  # as the index likes them
                row = entry.row | {"id": _free_id(sql, entry.start)}
                sql.executemany(ADD_TEXT, [row])
                sql.executemany(ADD_USAGE, entry.usage)
                sql.executemany(DEQUEUE, [row])
                fulltext.add(sql, row["id"], entry.terms)
        return id


def forget(sql: Sql, runs: Iterable[str]) -> None:
    for run in runs:
        statement = "DELETE FROM search_text WHERE run = :run RETURNING id, labels, text"
        for id, labels, text in sql.execute(statement, {"run": run}).fetchall():
            fulltext.remove(sql, id, passages.terms(labels, text))
        sql.executemany("DELETE FROM usage WHERE run = :run", [{"run": run}])


def _free_id(sql: Sql, start: int) -> int:
    """Runs can start in the same microsecond, as when one file is imported twice."""
    id, reach = start, 1
    while sql.execute("SELECT 1 FROM search_text WHERE id = :id", {"id": id}).fetchone():
        reach = min(2 * reach, LEEWAY)
        id = start + random.randrange(reach)
    return id


def _usage(root: str, events: Sequence[Event]) -> Iterator[Values]:
    requests: dict[str, Requested] = {}
    spent: dict[tuple[str, str, str, str], list[Usage]] = {}
    for event in events:
        if isinstance(event, Requested):
            requests[event.run] = event
        usage = Usage() if isinstance(event, Requested) else getattr(event, "usage", None)
        if usage and not event.copied:
            # A summary can come before the run's first request, which then names the endpoint.
            request = requests.get(event.run) or _first_request(events, event.run)
            model = getattr(event, "model", "") or (request.model if request else "")
            endpoint, prices = (request.endpoint, request.prices) if request else ("", None)
            key = (timestamp(event.at)[:10], model, endpoint, json.dumps(prices))
            spent.setdefault(key, []).append(usage)
    for (day, model, endpoint, given), usages in spent.items():
        sums = {n: sum(getattr(u, n) for u in usages) for n in ("input", "cached", "output")}
        yield {
            "run": root,
            "day": day,
            "model": model,
            "endpoint": endpoint,
            "prices": given,
        } | sums


def _first_request(events: Iterable[Event], run: str) -> Requested | None:
    return next((e for e in events if isinstance(e, Requested) and e.run == run), None)
