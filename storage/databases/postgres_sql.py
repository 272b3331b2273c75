"""Running our SQL text through psycopg, with any text in it and in few round trips.

Writers take turns, so what one of them spends in a transaction, all the others wait out.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

import psycopg
from psycopg import pq
from psycopg.abc import Buffer
from psycopg.adapt import Dumper, Loader, Transformer
from psycopg.errors import error_from_result
from psycopg.types.numeric import IntLoader

from agent.events import new_id

Values = Mapping[str, Any]

NAMED = re.compile(r":(\w+)")
LONGEST_BATCH = 500  # statements
# PostgreSQL's text cannot hold NUL. It is stored as two noncharacters, and comes back as it was.
ESCAPE, ESCAPED_NUL, ESCAPED_ESCAPE = "\ufdd0", "\ufdd0\ufdd1", "\ufdd0\ufdd2"


def _stored(text: str) -> bytes:
    return text.replace(ESCAPE, ESCAPED_ESCAPE).replace("\0", ESCAPED_NUL).encode()


class TextDumper(Dumper):
    def dump(self, text: str) -> bytes:
        return _stored(text)


class TextLoader(Loader):
    def load(self, data: Buffer) -> str:
        return str(data, "utf-8").replace(ESCAPED_NUL, "\0").replace(ESCAPED_ESCAPE, ESCAPE)


class Rows(list[Any]):
    """A result, with as much of a cursor as we use."""

    def fetchone(self) -> Any:
        return self[0] if self else None

    def fetchall(self) -> list[Any]:
        return list(self)


class Connection(psycopg.Connection[Any]):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._quote = pq.Escaping(self.pgconn).escape_literal
        self._plans: dict[str, tuple[bytes, list[str]]] = {}  # each one's name, and its values'

    def run(self, statements: bytes) -> Rows:
        """Gives the rows of the last statement.

        It is one call of libpq. A cursor lets go of the GIL for each statement, and among busy
        threads waits longer to get it back than the server takes.
        """
        result = self.pgconn.exec_(statements)
        if result.status == pq.ExecStatus.FATAL_ERROR:
            error = error_from_result(result)
            if not error.sqlstate:  # It is not the server's answer, so the server is out of reach.
                self.close()
            raise error
        if not result.ntuples:
            return Rows()
        reader = Transformer(self)
        reader.set_pgresult(result)
        return Rows(reader.load_rows(0, result.ntuples, tuple))

    def bound(self, sql: str, values: Values) -> bytes:
        """A statement that runs `sql`, which the server plans only once."""
        if not values:
            return sql.encode()
        name, names = self._plans.get(sql) or self._prepare(sql)
        return b"EXECUTE %s(%s)" % (name, b",".join([self.literal(values[n]) for n in names]))

    def literal(self, value: object) -> bytes:
        """Numbers and flags are quoted too, and the server gives them the type that it needs."""
        return b"NULL" if value is None else self._quote(_stored(str(value)))

    def _prepare(self, sql: str) -> tuple[bytes, list[str]]:
        name, names = f"plan_{new_id()}", list(dict.fromkeys(NAMED.findall(sql)))
        numbered = NAMED.sub(lambda found: f"${names.index(found[1]) + 1}", sql)
        self.run(f"PREPARE {name} AS {numbered}".encode())
        return self._plans.setdefault(sql, (name.encode(), names))


def connect(options: dict[str, Any]) -> Connection:
    connection = Connection.connect(**options, autocommit=True)
    connection.adapters.register_dumper(str, TextDumper)
    connection.adapters.register_loader("text", TextLoader)
    connection.adapters.register_loader("varchar", TextLoader)
    connection.adapters.register_loader("numeric", IntLoader)  # Only sums of integers are that.
    return connection


@lru_cache(maxsize=256)
def pyformat(sql: str) -> str:
    return NAMED.sub(r"%(\1)s", sql.replace("%", "%%"))


class Batch:
    """Holds writes back until an answer is needed, and sends them along with the question."""

    dialect = "postgresql"

    def __init__(self, connection: Callable[[], Connection], *first: str) -> None:
        self._fresh = connection
        self._connection = connection()
        self._waiting: list[tuple[str, Values]] = [(sql, {}) for sql in first]
        self._begun = False

    def execute(self, sql: str, values: Values | None = None, /) -> Rows:
        self._waiting.append((sql, values or {}))
        return self._send()

    def executemany(self, sql: str, rows: Iterable[Values], /) -> None:
        for row in rows:
            if len(self._waiting) >= LONGEST_BATCH:
                self._send()
            self._waiting.append((sql, row))

    def stream(self, sql: str, values: Values | None = None, /) -> Iterator[Any]:
        name, given = f"rows_{new_id()}", values or {}
        query = NAMED.sub(lambda found: self._connection.literal(given[found[1]]).decode(), sql)
        self._waiting.append((f"DECLARE {name} NO SCROLL CURSOR FOR {query}", {}))
        while rows := self.execute(f"FETCH 200 FROM {name}"):
            yield from rows
        self._waiting.append((f"CLOSE {name}", {}))

    def _send(self) -> Rows:
        statements, self._waiting = self._waiting, []
        try:
            rows = self._run(statements)
        except psycopg.Error:
            # A restart of the server shows only now. What has not begun can safely begin again.
            if self._begun or not self._connection.closed or statements[-1][0] == "COMMIT":
                raise
            self._connection = self._fresh()
            rows = self._run(statements)
        self._begun = True
        return rows

    def _run(self, statements: list[tuple[str, Values]]) -> Rows:
        connection = self._connection
        return connection.run(b";".join([connection.bound(*each) for each in statements]))
