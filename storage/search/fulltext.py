"""The search index: for each numeric term, the search rows that have it.

It is FTS5 in SQLite, and an indexed array in PostgreSQL. It only narrows a search down, and SQL on
`search_text` decides, so both find the same.
"""

import secrets
import time
from collections.abc import Collection, Iterable
from typing import Any

from sqlalchemy import BigInteger, ColumnElement, TableClause, column, func, or_, table
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

from storage.databases.database import Database, Sql

NAME = "search_index"
PAGES = 500  # rewritten in one transaction
CREATE = {
    "sqlite": [
        f"""CREATE VIRTUAL TABLE {NAME}
        USING fts5(terms, content='', detail=none, columnsize=0, tokenize=ascii)"""
    ],
    "postgresql": [
        f'CREATE TABLE {NAME} (rowid bigint PRIMARY KEY, terms text[] COLLATE "C" NOT NULL)',
        f"CREATE INDEX {NAME}_by_term ON {NAME} USING gin (terms)",
    ],
}
ADD = {
    "sqlite": f"INSERT INTO {NAME} (rowid, terms) VALUES (:id, :terms)",
    "postgresql": f"INSERT INTO {NAME} VALUES (:id, string_to_array(:terms, ' '))",
}
REMOVE = {
    "sqlite": f"INSERT INTO {NAME} ({NAME}, rowid, terms) VALUES ('delete', :id, :terms)",
    "postgresql": f"DELETE FROM {NAME} WHERE rowid = :id",
}
WEIGHTS = """coalesce(sum((CAST(i.term AS bigint) * :a % :prime % :size)
    * (i.doc % :prime * :b % :prime % :size)), 0)"""
# Each term is looked up by its number, as a search would look it up.
CHECKSUM = {
    "sqlite": [
        f"CREATE VIRTUAL TABLE temp.rows USING fts5vocab(main, {NAME}, row)",
        f"CREATE VIRTUAL TABLE temp.instances USING fts5vocab(main, {NAME}, instance)",
        f"""SELECT (SELECT coalesce(sum(doc), 0) FROM temp.rows), {WEIGHTS} FROM temp.rows r
        CROSS JOIN temp.instances i ON i.term = CAST(CAST(r.term AS INTEGER) AS TEXT)""",
    ],
    "postgresql": [
        f"""SELECT count(*), {WEIGHTS} FROM (SELECT rowid AS doc, unnest(terms) AS term
        FROM {NAME}) i WHERE i.term = CAST(CAST(i.term AS bigint) AS text)"""
    ],
}

index: TableClause = table(NAME, column("rowid", BigInteger), column("terms"), column(NAME))
row_id: ColumnElement[int] = index.c.rowid


def add(sql: Sql, id: int, terms: Iterable[int]) -> None:
    sql.executemany(ADD[sql.dialect], [{"id": id, "terms": _spelled(terms)}])


def remove(sql: Sql, id: int, terms: Iterable[int]) -> None:
    sql.executemany(REMOVE[sql.dialect], [{"id": id, "terms": _spelled(terms)}])


def purge(database: Database) -> None:
    """Rewrites SQLite's index, which until then only marks removed terms as removed."""
    pages = -PAGES  # A negative number starts a merge of everything, and a positive one goes on.
    while database.engine.name == "sqlite":
        with database.transaction(synced=False) as sql:
            (before,) = sql.execute("SELECT total_changes()").fetchone()
            sql.execute(f"INSERT INTO {NAME} ({NAME}, rank) VALUES ('merge', {pages})")
            if sql.execute("SELECT total_changes()").fetchone()[0] - before < 2:
                return
        pages = PAGES
        time.sleep(0.01)  # Other processes get their turn to write.


def has_all(*alternatives: Iterable[int]) -> ColumnElement[Any]:
    """True of a row that has all the terms of one of the alternatives."""
    spelled = list(map(_spelled, alternatives))
    return _Either(
        index.c[NAME].match(" OR ".join(f"({terms})" for terms in spelled)),
        or_(*(index.c.terms.bool_op("@>")(func.string_to_array(terms, " ")) for terms in spelled)),
    )


class _Either(FunctionElement[Any]):
    """A condition as SQLite spells it, and as PostgreSQL does."""

    inherit_cache = True


@compiles(_Either)
def _choose(either: _Either, compiler: SQLCompiler, **options: Any) -> str:
    chosen = list(either.clauses)[compiler.dialect.name != "sqlite"]
    return f"({compiler.process(chosen, **options)})"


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
        values = {"a": self._a, "b": self._b, "prime": self.PRIME, "size": self.RANGE}
        for statement in CHECKSUM[sql.dialect]:
            found = sql.execute(statement, values)
        return bool(found.fetchone() == (self._count, self._sum))


def _spelled(terms: Iterable[int]) -> str:
    return " ".join(map(str, terms))
