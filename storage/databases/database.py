"""What the rest of the storage needs of a database. `sqlite.py` and `postgres.py` supply it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Protocol

from sqlalchemy import Engine, Table
from sqlalchemy.dialects import sqlite
from sqlalchemy.sql import ClauseElement

from agent.errors import StoreError

BUSY_TIMEOUT = 30  # seconds
DATABASE_FILE, KEY_FILE = "stepglass.db", "stepglass.db-key"  # in a home folder


class Sql(Protocol):
    """Runs SQL text with :named values."""

    dialect: str

    def execute(self, sql: str, values: Mapping[str, Any] = ..., /) -> Any:
        """Gives a cursor."""

    def executemany(self, sql: str, rows: Iterable[Mapping[str, Any]], /) -> object:
        """For writes. They may be held back until the next `execute`, or the commit."""

    def stream(self, sql: str, values: Mapping[str, Any] = ..., /) -> Iterable[Any]:
        """For more rows than should be in memory at once."""


class Database(ABC):
    path: Path | str  # where it is, fit to be shown
    key_file: Path | None
    engine: Engine  # for reading, and for memories

    @abstractmethod
    def fetch(self, sql: str, **values: Any) -> list[Any]: ...

    @abstractmethod
    def snapshot(self) -> AbstractContextManager[Sql]:
        """Reads the database as it was at one moment, while others go on writing."""

    @abstractmethod
    def transaction(self, synced: bool) -> AbstractContextManager[Sql]:
        """One at a time, across processes, which is what leaves no gap in the events' positions.

        Every commit survives the process. One that is `synced` also survives a power cut.
        """

    @abstractmethod
    def lock(self, name: str) -> AbstractContextManager[None]:
        """Held by one thread of one process at a time, and freed if that process dies."""

    @abstractmethod
    def is_locked(self, name: str) -> bool: ...

    @abstractmethod
    def has_lost(self, name: str) -> bool:
        """Whether a lock was taken from this process while one of its threads relies on it."""

    @abstractmethod
    def scrub(self) -> None:
        """Clears deleted text off the disk, as far as this database lets us."""

    @abstractmethod
    def errors(self) -> AbstractContextManager[None]:
        """Turns what the driver raises into a `StoreError`."""

    @abstractmethod
    def close(self) -> None: ...

    def unusable(self, cause: str, advice: str) -> StoreError:
        return StoreError(f"The database {self.path} cannot be used ({cause}), so {advice}.")


def is_postgres(url: str | Path) -> bool:
    return isinstance(url, str) and url.startswith(("postgresql://", "postgres://"))


def open_database(url: str | Path, home: Path | None = None) -> Database:
    url = url.strip() if isinstance(url, str) else url
    if not is_postgres(url):
        from storage.databases.sqlite import Sqlite

        return Sqlite(url)
    try:
        from storage.databases.postgres import Postgres
    except ImportError:
        raise StoreError(
            "PostgreSQL needs its driver, so run `pip install 'psycopg[binary]'`."
        ) from None
    return Postgres(str(url), home / KEY_FILE if home else None)


def compiled(statement: ClauseElement) -> str:
    """SQL text for the hot path, where compiling and binding would cost more than the write."""
    return str(statement.compile(dialect=sqlite.dialect(paramstyle="named")))


def upsert(table: Table, *changing: str) -> str:
    """Both databases spell it alike."""
    insert = sqlite.insert(table)
    columns = {name: insert.excluded[name] for name in changing}
    return compiled(insert.on_conflict_do_update(index_elements=["id"], set_=columns))
