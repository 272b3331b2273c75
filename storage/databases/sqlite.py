"""All that is particular to SQLite but its search index."""

import atexit
import shutil
import sqlite3
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from sqlalchemy import URL, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError

from agent.errors import StoreError
from storage.databases import file_locks
from storage.databases.database import BUSY_TIMEOUT, DATABASE_FILE, Database, Sql
from storage.migrations import migrate

ADVICE = {
    sqlite3.SQLITE_BUSY: "close any other program that is writing to it",
    sqlite3.SQLITE_CORRUPT: "restore it from a backup",
    sqlite3.SQLITE_NOTADB: "check its path, or restore it from a backup",
}


class Connection(sqlite3.Connection):
    dialect = "sqlite"

    def stream(self, sql: str, values: Any = (), /) -> sqlite3.Cursor:
        return self.execute(sql, values)


class Sqlite(Database):
    path: Path

    def __init__(self, url: str | Path) -> None:
        self.path = url.absolute() if isinstance(url, Path) else _path(url)
        self._writing = threading.Lock()  # Queueing here is faster than SQLite's sleeps.
        self._synced: bool | None = None  # what the writer is set to
        self.key_file = Path(f"{self.path}-key")
        with self.errors():
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._locks = Path(f"{self.path}-locks")
            self._locks.mkdir(mode=0o700, exist_ok=True)
            if not self.path.exists():
                self.path.touch(mode=0o600)  # SQLite gives its other files the same mode.
            self.engine = create_engine(
                URL.create("sqlite", database=str(self.path)),
                connect_args={"timeout": BUSY_TIMEOUT, "factory": Connection},
                max_overflow=-1,
            )
            event.listen(self.engine, "connect", _configure)
            with self.lock("schema"):
                migrate(self.engine)
                self._writer = self.engine.raw_connection()

    def fetch(self, sql: str, **values: Any) -> list[Any]:
        with self.errors(), closing(self.engine.raw_connection()) as connection:
            cursor = connection.cursor()
            cursor.execute(sql, values)
            return list(cursor.fetchall())

    @contextmanager
    def snapshot(self) -> Iterator[Sql]:
        with self.errors(), self._own_connection(BUSY_TIMEOUT) as connection:
            connection.execute("BEGIN")
            yield connection
        with suppress(StoreError):  # A full disk must not fail the backup that has just been read.
            self.scrub(tries=1)  # A deletion meanwhile could not, as the snapshot needed the log.

    @contextmanager
    def transaction(self, synced: bool) -> Iterator[Sql]:
        connection = self._writer.dbapi_connection
        assert isinstance(connection, Connection)
        with self._writing, self.errors():
            if synced != self._synced:
                connection.execute(f"PRAGMA synchronous={'FULL' if synced else 'NORMAL'}")
                self._synced = synced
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

    def _own_connection(self, timeout: float) -> closing[Connection]:
        connection = sqlite3.connect(
            self.path, timeout, check_same_thread=False, factory=Connection
        )
        connection.text_factory = lambda data: data.decode(errors="replace")  # It may be damaged.
        return closing(connection)

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        with ExitStack() as held:
            with self.errors():  # What the holder raises is not the database's fault.
                held.enter_context(file_locks.holding(self._locks / name))
            yield

    def is_locked(self, name: str) -> bool:
        with self.errors():
            return file_locks.is_held(self._locks / name)

    def has_lost(self, name: str) -> bool:
        return False  # The system takes a file's lock only from a process that has died.

    def close(self) -> None:
        self._writer.close()
        self.engine.dispose()

    @contextmanager
    def errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, DBAPIError, OSError) as error:
            cause = getattr(error, "orig", None) or getattr(error, "strerror", None) or error
            code = getattr(cause, "sqlite_errorcode", 0) & 0xFF
            advice = ADVICE.get(code, "check that it is writable and that the disk has room")
            raise self.unusable(str(cause).lower(), advice) from error


def _configure(connection: sqlite3.Connection, record: object) -> None:
    connection.execute("PRAGMA journal_mode=WAL")
    connection.execute("PRAGMA secure_delete=ON")


def _path(url: str) -> Path:
    if url in ("sqlite://", "sqlite:///:memory:"):
        folder = tempfile.mkdtemp(prefix="stepglass-")  # Threads cannot share SQLite's memory.
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        return Path(folder, DATABASE_FILE)
    with suppress(ArgumentError, ValueError):
        parsed = make_url(url)
        # With a slash too few, the start of the path is taken for a host.
        if parsed.get_backend_name() == "sqlite" and parsed.database and not parsed.host:
            return Path(parsed.database).expanduser().resolve()
    raise StoreError(
        "Give the database as sqlite:///runs.db, with three slashes, "
        "or as postgresql://user@host/name."
    )
