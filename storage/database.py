"""Opening the database, and all that is particular to SQLite but its search index."""

import atexit
import shutil
import sqlite3
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from sqlalchemy import URL, Table, create_engine, event, make_url
from sqlalchemy.dialects import sqlite
from sqlalchemy.exc import ArgumentError, DBAPIError
from sqlalchemy.sql import ClauseElement

from agent.errors import StoreError
from storage.migrations import migrate

BUSY_TIMEOUT = 30  # seconds

Sql = sqlite3.Connection  # runs SQL text with :named values


def compiled(statement: ClauseElement) -> str:
    """SQL text for the hot path, where compiling and binding would cost more than the write."""
    return str(statement.compile(dialect=sqlite.dialect(paramstyle="named")))


def upsert(table: Table, *changing: str) -> str:
    insert = sqlite.insert(table)
    columns = {name: insert.excluded[name] for name in changing}
    return compiled(insert.on_conflict_do_update(index_elements=["id"], set_=columns))


class Database:
    def __init__(self, url: str | Path) -> None:
        self.path = url.absolute() if isinstance(url, Path) else _path(url)
        self._writing = threading.Lock()  # Queueing here is faster than SQLite's sleeps.
        with self.errors():
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._locks = self.beside("locks")
            self._locks.mkdir(mode=0o700, exist_ok=True)
            if not self.path.exists():
                self.path.touch(mode=0o600)  # SQLite gives its other files the same mode.
            self.engine = create_engine(
                URL.create("sqlite", database=str(self.path)),
                connect_args={"timeout": BUSY_TIMEOUT},
                max_overflow=-1,
            )
            event.listen(self.engine, "connect", _configure)
            with self.lock("schema"):
                migrate(self.engine)
                self._writer = self.engine.raw_connection()

    def beside(self, suffix: str) -> Path:
        return self.path.with_name(f"{self.path.name}-{suffix}")

    def fetch(self, sql: str, **values: Any) -> list[Any]:
        with self.errors(), closing(self.engine.raw_connection()) as connection:
            cursor = connection.cursor()
            cursor.execute(sql, values)
            return list(cursor.fetchall())

    @contextmanager
    def snapshot(self) -> Iterator[Sql]:
        """Reads the database as it was at one moment, while others go on writing."""
        with self.errors(), self._own_connection(BUSY_TIMEOUT) as connection:
            connection.execute("BEGIN")
            yield connection
        self.scrub(tries=1)  # A deletion meanwhile could not, while the snapshot needed the log.

    @contextmanager
    def transaction(self, synced: bool) -> Iterator[Sql]:
        """Every commit survives the process. One that is `synced` also survives a power cut."""
        connection = self._writer.dbapi_connection
        assert isinstance(connection, sqlite3.Connection)
        with self._writing, self.errors():
            connection.execute(f"PRAGMA synchronous={'FULL' if synced else 'NORMAL'}")
            with connection:
                connection.execute("BEGIN IMMEDIATE")
                yield connection

    def scrub(self, tries: int = 20) -> None:
        """Empties the write-ahead log, where deleted text would otherwise linger.

        Writers wait while it waits for readers, so it tries briefly and often.
        """
        with self.errors(), self._own_connection(timeout=0.05) as connection:
            for _ in range(tries):
                if not connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                    return
                time.sleep(0.05)

    def _own_connection(self, timeout: float) -> closing[Sql]:
        connection = sqlite3.connect(self.path, timeout, check_same_thread=False)
        connection.text_factory = lambda data: data.decode(errors="replace")  # It may be damaged.
        return closing(connection)

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        """Held by one thread of one process at a time. The system frees it if that process dies."""
        path = self._locks / name
        lock = FileLock(path, mode=0o600, thread_local=False)
        with self.errors():
            lock.acquire()
        try:
            yield
        finally:
            with suppress(OSError):
                path.unlink()
            lock.release()

    def is_locked(self, name: str) -> bool:
        if not (path := self._locks / name).exists():
            return False
        try:
            with FileLock(path, mode=0o600, blocking=False):
                return False
        except Timeout:
            return True

    @contextmanager
    def errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, DBAPIError, OSError) as error:
            cause = getattr(error, "orig", None) or getattr(error, "strerror", None) or error
            raise StoreError(
                f"The database {self.path} cannot be used ({str(cause).lower()}), "
                "so check that it is writable and that the disk has room."
            ) from error


def _configure(connection: sqlite3.Connection, record: object) -> None:
    connection.execute("PRAGMA journal_mode=WAL")
    connection.execute("PRAGMA secure_delete=ON")


def _path(url: str) -> Path:
    with suppress(ArgumentError):
        parsed = make_url(url)
        if parsed.get_backend_name() == "sqlite":
            if parsed.database and parsed.database != ":memory:":
                return Path(parsed.database).expanduser().resolve()
            folder = tempfile.mkdtemp(prefix="stepglass-")  # Threads cannot share SQLite's memory.
            atexit.register(shutil.rmtree, folder, ignore_errors=True)
            return Path(folder, "stepglass.db")
    raise StoreError("Give the database as a SQLite URL, such as sqlite:///runs.db.")
