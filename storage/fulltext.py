"""The search index, which is SQLite's FTS5: for each numeric term, the search rows that have it.

It only narrows a search down, and SQL on `search_text` decides. So another database needs no more
than its own version of this file.
"""

import secrets
import time
from collections.abc import Collection, Iterable
from typing import Any

from sqlalchemy import ColumnElement, TableClause, column, table

from storage.database import Database, Sql

NAME = "search_index"
PAGES = 500  # rewritten in one transaction
CREATE = f"""CREATE VIRTUAL TABLE {NAME}
    USING fts5(terms, content='', detail=none, columnsize=0, tokenize=ascii)"""

index: TableClause = table(NAME, column("rowid"), column(NAME))
row_id: ColumnElement[int] = index.c.rowid


def add(sql: Sql, id: int, terms: Iterable[int]) -> None:
    sql.execute(f"INSERT INTO {NAME} (rowid, terms) VALUES (?, ?)", (id, _spelled(terms)))


def remove(sql: Sql, id: int, terms: Iterable[int]) -> None:
    statement = f"INSERT INTO {NAME} ({NAME}, rowid, terms) VALUES ('delete', ?, ?)"
    sql.execute(statement, (id, _spelled(terms)))


def purge(database: Database) -> None:
    """Rewrites the index, which until then only marks removed terms as removed."""
    pages = -PAGES  # A negative number starts a merge of everything, and a positive one goes on.
    while True:
        with database.transaction(synced=False) as sql:
            before = sql.total_changes
            sql.execute(f"INSERT INTO {NAME} ({NAME}, rank) VALUES ('merge', ?)", (pages,))
            if sql.total_changes - before < 2:
                return
        pages = PAGES
        time.sleep(0.01)  # Other processes get their turn to write.


def has_all(*alternatives: Iterable[int]) -> ColumnElement[Any]:
    """True of a row that has all the terms of one of the alternatives."""
    return index.c[NAME].match(" OR ".join(f"({_spelled(terms)})" for terms in alternatives))


class Checksum:
    """Compares the index with what it should hold, in flat memory and with no write lock.

    Both sides add up a weight for each pair of term and row. The weights are drawn afresh each
    time, so no change can be made to cancel out.
    """

    PRIME, RANGE = 2**31 - 1, 65521  # small enough for SQL's integers

    def __init__(self) -> None:
        self._a, self._b = (1 + secrets.randbelow(self.PRIME - 1) for _ in range(2))
        self._count = self._sum = 0

    def expect(self, id: int, terms: Collection[int]) -> None:
        a, prime, size = self._a, self.PRIME, self.RANGE
        self._count += len(terms)
        self._sum += sum([t * a % prime % size for t in terms]) * (
            id % prime * self._b % prime % size
        )

    def matches(self, sql: Sql) -> bool:
        for view in ("row", "instance"):
            sql.execute(f"CREATE VIRTUAL TABLE temp.{view}s USING fts5vocab(main, {NAME}, {view})")
        # Each term is looked up by its number, as a search would look it up.
        found = sql.execute(
            """SELECT (SELECT coalesce(sum(doc), 0) FROM temp.rows), coalesce(sum(
                (i.term * :a % :prime % :size) * (i.doc % :prime * :b % :prime % :size)), 0)
            FROM temp.rows r CROSS JOIN temp.instances i
            ON i.term = CAST(CAST(r.term AS INTEGER) AS TEXT)""",
            {"a": self._a, "b": self._b, "prime": self.PRIME, "size": self.RANGE},
        )
        return bool(found.fetchone() == (self._count, self._sum))


def _spelled(terms: Iterable[int]) -> str:
    return " ".join(map(str, terms))
