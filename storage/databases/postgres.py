"""All that is particular to PostgreSQL but its search index.

A process holds all of its locks, and makes all of its writes, on one connection. So a hundred runs
need no more connections than one, and a write can only commit while its writer's locks still stand.
"""

import hashlib
import re
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy import create_engine, exc

from agent.errors import StoreError
from storage.databases.database import BUSY_TIMEOUT, Database, Sql
from storage.databases.postgres_sql import Batch, Connection, connect, pyformat
from storage.migrations import migrate

READERS = 8  # connections, at most
DEFAULTS = {
    "application_name": "stepglass",
    "connect_timeout": 10,
    **{"keepalives_idle": 10, "keepalives_interval": 5, "keepalives_count": 3},
    "tcp_user_timeout": 1000 * BUSY_TIMEOUT,
}
# The server lets go of a replica that vanished, or froze in a write, without closing its socket.
SESSION = f"""SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5;
    SET tcp_keepalives_count = 3; SET tcp_user_timeout = '{BUSY_TIMEOUT}s';
    SET idle_in_transaction_session_timeout = '{BUSY_TIMEOUT}s'; SET idle_session_timeout = 0;
    SET lock_timeout = '{2 * BUSY_TIMEOUT}s'; SET default_transaction_isolation = 'read committed';
"""
# A plan that is made while a table is small is still in use when it is large.
BY_INDEX = "SET enable_seqscan = off; SET jit = off"
IS_LOCKED = """SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND granted AND objsubid = 1
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
    AND (CAST(classid AS bigint) << 32 | CAST(objid AS bigint)) = :key"""
ADVICE: dict[type, str] = {
    psycopg.errors.DiskFull: "make room on the server's disk",
    psycopg.errors.InsufficientPrivilege: "make the URL's user the owner of the database",
    psycopg.errors.ReadOnlySqlTransaction: "name a server that takes writes",
}
# In any other URL, a part of the password could be taken for the host, and be shown as that.
PLAIN_URL = re.compile(r"\w+://([^@/]*@)?[^@]*")


class Postgres(Database):
    def __init__(self, url: str, key_file: Path | None) -> None:
        options = _options(url)
        self.key_file = key_file
        self.path = f"postgresql://{options.get('host', '')}/{options.get('dbname', '')}"
        self._connect = partial(connect, DEFAULTS | options | {"client_encoding": "utf8"})
        self.engine = create_engine(
            "postgresql+psycopg://",
            creator=self._connect,
            isolation_level="AUTOCOMMIT",
            pool_size=READERS,
            max_overflow=0,
            pool_timeout=BUSY_TIMEOUT,
            pool_pre_ping=True,
            pool_reset_on_return=None,  # On a lost connection, a reset would log a traceback.
            use_native_hstore=False,
        )
        self._writing = threading.Lock()
        self._turns = threading.Condition()  # The server grants a connection the same lock twice.
        self._held: dict[str, Connection | None] = {}  # each lock, and what it was taken on
        with self.errors():
            self._writer = self._new_writer()
            with self.lock("schema"):
                migrate(self.engine)

    def fetch(self, sql: str, **values: Any) -> list[Any]:
        with self.errors(), closing(self.engine.raw_connection()) as connection:
            cursor = connection.cursor()
            cursor.execute(pyformat(sql), values)
            return list(cursor.fetchall())

    @contextmanager
    def snapshot(self) -> Iterator[Sql]:
        with self.errors(), closing(self._connect()) as connection:
            yield Batch(lambda: connection, "BEGIN ISOLATION LEVEL REPEATABLE READ")

    @contextmanager
    def transaction(self, synced: bool) -> Iterator[Sql]:
        begin = f"BEGIN; SELECT pg_advisory_xact_lock({_key('write')})"
        with self._writing, self.errors():
            sql = self._batch(begin, *["SET LOCAL synchronous_commit = off"] * (not synced))
            try:
                yield sql
                sql.execute("COMMIT")
            except BaseException:
                with suppress(psycopg.Error):
                    self._writer.run(b"ROLLBACK")
                raise

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        with self._turns:
            self._turns.wait_for(lambda: name not in self._held)
            self._held[name] = None
        try:
            pause = 0.005
            while not self._try_lock(name):
                time.sleep(pause := min(2 * pause, 0.1))
            yield
        finally:
            with self._writing, suppress(psycopg.Error):  # A lost connection has no locks left.
                if connection := self._held[name]:
                    connection.run(b"SELECT pg_advisory_unlock(%d)" % _key(name))
            with self._turns:
                del self._held[name]
                self._turns.notify_all()

    def is_locked(self, name: str) -> bool:
        return bool(self.fetch(IS_LOCKED, key=_key(name)))

    def has_lost(self, name: str) -> bool:
        return self._held.get(name) not in (None, self._writer)

    def scrub(self) -> None:
        """The server reuses the space when it sees fit."""

    @contextmanager
    def errors(self) -> Iterator[None]:
        try:
            yield
        except (psycopg.Error, exc.DBAPIError, exc.TimeoutError) as error:
            cause = getattr(error, "orig", None) or error
            line = (str(cause).splitlines() or ["no reason given"])[0]
            reason = line.rpartition("failed: ")[2].removeprefix("FATAL:").removeprefix("ERROR:")
            advice = ADVICE.get(type(cause), "check its URL and that the server is running")
            raise self.unusable(reason.strip(), advice) from error

    def close(self) -> None:
        self._writer.close()
        self.engine.dispose()

    def _try_lock(self, name: str) -> bool:
        with self._writing, self.errors():
            (got,) = self._batch().execute(f"SELECT pg_try_advisory_lock({_key(name)})").fetchone()
            self._held[name] = self._writer if got else None
        return bool(got)

    def _batch(self, *first: str) -> Batch:
        return Batch(self._live_writer, *first)

    def _live_writer(self) -> Connection:
        if self._writer.closed:
            self._writer = self._new_writer()
        return self._writer

    def _new_writer(self) -> Connection:
        connection = self._connect()
        connection.execute(SESSION + BY_INDEX)
        if connection.info.parameter_status("server_encoding") != "UTF8":
            connection.close()
            raise StoreError(f"Create the database {self.path} again, with ENCODING 'UTF8'.")
        return connection


def _key(name: str) -> int:
    return int.from_bytes(hashlib.sha256(f"stepglass {name}".encode()).digest()[:8]) >> 1


def _options(url: str) -> dict[str, Any]:
    with suppress(psycopg.Error, UnicodeError):  # Its message would quote the URL.
        options = conninfo_to_dict(url)
        if PLAIN_URL.fullmatch(url) and re.fullmatch(r"[\d,]*", str(options.get("port", ""))):
            return options
    raise StoreError(
        "Write the database's URL as postgresql://user:password@host:5432/name, with only libpq's "
        "parameters, and %40 for @, %2F for / and %25 for % in the password."
    )
