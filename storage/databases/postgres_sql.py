"""Running our SQL text through psycopg, with any text in it and in few round trips."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import Dumper, Loader
from psycopg.types.numeric import IntLoader

from agent.events import new_id

Connection = psycopg.Connection[Any]
Values = Mapping[str, Any]

LONGEST_BATCH = 500  # statements
# PostgreSQL's text cannot hold NUL. It is stored as two noncharacters, and comes back as it was.
ESCAPE, ESCAPED_NUL, ESCAPED_ESCAPE = "\ufdd0", "\ufdd0\ufdd1", "\ufdd0\ufdd2"


class TextDumper(Dumper):
    def dump(self, text: str) -> bytes:
        return text.replace(ESCAPE, ESCAPED_ESCAPE).replace("\0", ESCAPED_NUL).encode()


class TextLoader(Loader):
    def load(self, data: Buffer) -> str:
        return str(data, "utf-8").replace(ESCAPED_NUL, "\0").replace(ESCAPED_ESCAPE, ESCAPE)


def connect(options: dict[str, Any]) -> Connection:
    connection = psycopg.connect(**options, autocommit=True)
    connection.adapters.register_dumper(str, TextDumper)
    connection.adapters.register_loader("text", TextLoader)
    connection.adapters.register_loader("varchar", TextLoader)
    connection.adapters.register_loader("numeric", IntLoader)  # Only sums of integers are that.
    return connection


@lru_cache(maxsize=256)
def pyformat(sql: str) -> str:
    return re.sub(r":(\w+)", r"%(\1)s", sql.replace("%", "%%"))


class Batch:
    """Holds writes back until an answer is needed, since other writers wait out each round trip."""

    dialect = "postgresql"

    def __init__(self, connection: Callable[[], Connection], *first: str) -> None:
        self._fresh = connection
        self._connection = connection()
        self._quoting = psycopg.ClientCursor(self._connection)
        self._waiting = list(first)
        self._begun = False

    def execute(self, sql: str, values: Values | None = None, /) -> Any:
        self._waiting.append(self._quoting.mogrify(pyformat(sql), values) if values else sql)
        return self._send()

    def executemany(self, sql: str, rows: Iterable[Values], /) -> None:
        for row in rows:
            if len(self._waiting) >= LONGEST_BATCH:
                self._send()
            self._waiting.append(self._quoting.mogrify(pyformat(sql), row))

    def stream(self, sql: str, values: Values | None = None, /) -> Iterator[Any]:
        name = f"rows_{new_id()}"
        self.execute(f"DECLARE {name} NO SCROLL CURSOR FOR {sql}", values)
        while rows := self.execute(f"FETCH 200 FROM {name}").fetchall():
            yield from rows
        self._waiting.append(f"CLOSE {name}")

    def _send(self) -> Any:
        text, self._waiting = ";\n".join(self._waiting), []
        try:
            cursor = self._connection.execute(text, prepare=False)
        except psycopg.Error:
            # A restart of the server shows only now. What has not begun can safely begin again.
            if self._begun or not self._connection.broken or text.endswith("COMMIT"):
                raise
            self._connection = self._fresh()
            self._quoting = psycopg.ClientCursor(self._connection)
            cursor = self._connection.execute(text, prepare=False)
        self._begun = True
        return cursor.set_result(-1)
