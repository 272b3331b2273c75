"""Runs a query over stored tables. Runs in the worker.

Each query gets a new, locked database in memory, which can open no file and no connection. The
tables are mapped into memory from outside it.
"""

import datetime
import math
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from decimal import Decimal
from functools import cache
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa  # type: ignore[import-untyped]

from agent.attachments.records import Column, Rows
from agent.errors import StepglassError

_MAX_CHARACTERS = 200_000  # of a result that is kept in the record
_MAX_CELL = 10_000
# A model that follows this advice gives one row's value as the group's.
_ANY_VALUE = re.compile(r"Either add it to the GROUP BY list, or use ANY_VALUE\((.*)\) if .*")
_SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "allow_community_extensions": False,
    "allow_persistent_secrets": False,
    "python_enable_replacements": False,
    "memory_limit": "1GB",  # Only advice to DuckDB; the hard limit is the worker's.
    "temp_directory": "",
}


def _connect() -> duckdb.DuckDBPyConnection:
    database = duckdb.connect(config=_SETTINGS)
    database.execute(
        "SET TimeZone = 'UTC'; SET error_on_division_by_zero = false;"
        "SET enable_external_access = false; SET lock_configuration = true"
    )
    return database


class _Databases:
    """Opening one takes as long as a query, so the next is opened while nothing waits for it."""

    def __init__(self) -> None:
        self._opener = ThreadPoolExecutor(1)
        self._next = self._opener.submit(_connect)

    @property
    def unused(self) -> duckdb.DuckDBPyConnection:
        """For questions about DuckDB itself, which leave nothing behind in it."""
        return self._next.result()

    @contextmanager
    def use(self) -> Iterator[duckdb.DuckDBPyConnection]:
        try:
            with self.unused as database:
                yield database
        finally:
            self._next = self._opener.submit(_connect)


_databases = _Databases()


@contextmanager
def result(files: dict[str, Path], query: str) -> Iterator[pa.RecordBatchReader]:
    with _databases.use() as database:
        for name, file in files.items():
            database.register(name, pa.ipc.open_file(pa.memory_map(str(file))).read_all())
        try:
            yield _relation(database, query).to_arrow_reader(10_000)
        except duckdb.PermissionException:
            raise StepglassError("A query cannot open files or URLs. Use a table's name.") from None
        except (duckdb.Error, pa.ArrowException, OSError) as error:
            said = re.split(r"\n[\n\t]", str(error))[0][:600]
            raise StepglassError(
                _ANY_VALUE.sub(r"For a total, put SUM(\1) in its place.", said)
            ) from None


def _relation(database: duckdb.DuckDBPyConnection, query: str) -> Any:
    """Only for a clear message: the lock is what keeps other statements from doing harm."""
    kinds = [statement.type.name for statement in database.extract_statements(query)]
    relation = database.sql(query) if kinds in (["SELECT"], ["MULTI"]) else None  # PIVOT is MULTI.
    if relation is None:
        raise StepglassError("Send one SELECT statement. The tables cannot be changed.")
    return relation


def select(files: dict[str, Path], query: str, limit: int) -> Rows:
    with result(files, query) as batches:
        return first_rows(batches, limit)


def first_rows(batches: pa.RecordBatchReader, limit: int) -> Rows:
    rows: list[list[Any]] = []
    total, room = 0, _MAX_CHARACTERS
    for batch in batches:
        total += len(batch)
        if room > 0 and len(rows) < limit:
            for values in python_rows(batch.slice(0, limit - len(rows))):
                rows.append([_shortened(as_json(value)) for value in values])
                if (room := room - len(str(rows[-1]))) <= 0:
                    break
    return Rows(batches.schema.names, rows, total)


def python_rows(batch: pa.RecordBatch) -> Iterator[tuple[Any, ...]]:
    return zip(*map(python_values, batch.columns), strict=True)


def python_values(values: pa.Array) -> list[Any]:
    """Python's times hold no more than microseconds."""
    if pa.types.is_timestamp(values.type):
        values = values.cast(pa.timestamp("us", values.type.tz), safe=False)
    elif pa.types.is_time64(values.type):
        values = values.cast(pa.time64("us"), safe=False)
    return list(values.to_pylist())


def as_json(value: Any) -> Any:
    match value:
        case None | bool() | int() | str():
            return value
        case float():
            return value if math.isfinite(value) else str(value)
        case Decimal() if value == value.to_integral_value():
            return int(value)
        case Decimal():  # As text if a float would lose a digit.
            return float(value) if Decimal(repr(float(value))) == value else f"{value:f}"
        case pa.MonthDayNano():
            rest = datetime.timedelta(days=value.days, microseconds=value.nanoseconds // 1000)
            return f"{value.months} months, {rest}" if value.months else str(rest)
        case list() | tuple():
            return [as_json(item) for item in value]
        case dict():
            return {str(key): as_json(item) for key, item in value.items()}
        case bytes():
            return value.hex()
    return str(value)


def _shortened(value: Any) -> Any:
    if isinstance(value, str | list | dict) and len(text := str(value)) > _MAX_CELL:
        return f"{text[:_MAX_CELL]}… ({len(text) - _MAX_CELL:,} more characters)"
    return value


def columns(table: pa.Table) -> list[Column]:
    types = _databases.unused.from_arrow(table.schema.empty_table()).types
    return [Column(name, str(type)) for name, type in zip(table.column_names, types, strict=True)]


@cache
def keywords() -> frozenset[str]:
    query = "SELECT keyword_name FROM duckdb_keywords() WHERE keyword_category != 'unreserved'"
    return frozenset(word for (word,) in _databases.unused.execute(query).fetchall())


def identifier(name: str) -> str:
    plain = re.fullmatch(r"[^\W\d]\w*", name) and name.lower() not in keywords()
    return name if plain else '"' + name.replace('"', '""') + '"'
