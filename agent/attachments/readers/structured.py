"""Reads JSON, SQLite and Parquet, which name their own columns and have no titles or totals."""

import json
import re
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from decimal import Decimal
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec
import pyarrow as pa  # type: ignore[import-untyped]
import pyarrow.parquet  # type: ignore[import-untyped]

from agent.attachments.content import Content, Sheet, listed, quoted
from agent.attachments.encoding import read_utf8
from agent.attachments.formats import MAX_COLUMNS, check_count, check_unpacked
from agent.attachments.records import Options, Unreadable
from agent.attachments.tables import columns
from agent.attachments.tables.cells import Grid, Typed
from agent.attachments.tables.tidy import tidy

_SPACE = re.compile(r"\s*")
# Comments and last commas. A JSON5 reader takes them, but rounds numbers and drops backslashes.
_LOOSE = re.compile(r"/(?<!:/)/|/\*|,\s*[]}]")
_COMMENT = r"//[^\n]*+|/\*(?s:.*?)(?:\*/|\Z)"
_STRING_OR_LOOSE = re.compile(rf'("(?:[^"\\]++|\\.)*+"?)|{_COMMENT}|,(?=(?>\s|{_COMMENT})*+[]}}])')
_as_json = msgspec.json.Encoder(decimal_format="number").encode


def read_parquet(path: Path, options: Options) -> Content:
    with pyarrow.parquet.ParquetFile(path) as file:
        schema = file.schema_arrow
        check_count(len(schema), MAX_COLUMNS, "columns")
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        check_unpacked(sum(group.total_byte_size for group in groups))
        batches, size = [], 0
        for batch in file.iter_batches():  # Repeated values expand beyond the declared size.
            batches.append(batch)
            check_unpacked(size := size + batch.nbytes)
    table = pa.Table.from_batches(batches, schema)
    typed = [Typed(_without_dictionary(values)) for values in table.columns]
    return Content([columns.fill(Sheet(), table.column_names, typed)])


def _without_dictionary(values: pa.ChunkedArray) -> pa.ChunkedArray:
    return values.cast(values.type.value_type) if pa.types.is_dictionary(values.type) else values


def read_sqlite(path: Path, options: Options) -> Content:
    content = Content()
    with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro&immutable=1", uri=True)) as database:
        database.execute("PRAGMA trusted_schema = OFF")
        found = database.execute(
            "SELECT name, rootpage FROM sqlite_master "
            "WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"
        ).fetchall()
        for name in (name for name, stored in found if stored):
            cursor = database.execute('SELECT * FROM "{}"'.format(name.replace('"', '""')))
            names = [column[0] for column in cursor.description]
            content.sheets.append(_sheet(name, names, cursor, options))
    if derived := [quoted(name) for name, stored in found if not stored]:
        skipped = listed(derived, len(derived))
        content.notes.append(f"Views and virtual tables were not read: {skipped}.")
    return content


def read_json(path: Path, options: Options) -> Content:
    content = Content()
    try:
        values = list(_values(read_utf8(path, options.encoding, content).decode()))
        whole = values[0] if len(values) == 1 and not _is_line(path, values[0]) else values
        for title, records in _tables("", whole, content):
            if all(isinstance(record, list) for record in records):
                grid = Grid.of_values(([_cell(v) for v in record] for record in records), repr)
                content.sheets += tidy(grid, options, Sheet(title))
                continue
            flat = [_flat(r if isinstance(r, dict) else {"value": r}) for r in records]
            if names := list(dict.fromkeys(name for record in flat for name in record)):
                check_count(len(names), MAX_COLUMNS, "columns")
                rows = ([record.get(name) for name in names] for record in flat)
                content.sheets.append(_sheet(title, names, rows, options))
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column {error.colno}"
        raise Unreadable(f"It is not valid JSON at {where}: {error.msg}.") from None
    except RecursionError:
        raise Unreadable("It is nested too deeply. Attach a flatter version.") from None
    return content


def _is_line(path: Path, value: Any) -> bool:
    """The one record of a file of lines is a record still, whatever it holds."""
    return path.suffix != ".json" and isinstance(value, dict)


def _values(text: str) -> Iterator[Any]:
    """One value for JSON, many for JSON Lines."""
    decoder = json.JSONDecoder(parse_float=Decimal, strict=False)
    position = 0
    if _LOOSE.search(text):
        text = _STRING_OR_LOOSE.sub(lambda part: part[1] or re.sub(".", " ", part[0]), text)
    while (space := _SPACE.match(text, position)) and space.end() < len(text):
        value, position = decoder.raw_decode(text, space.end())
        yield value


def _tables(title: str, value: Any, content: Content) -> Iterator[tuple[str, list[Any]]]:
    """The lists of records in a value, wherever an API has wrapped them."""
    if not isinstance(value, dict):
        yield title, value if isinstance(value, list) else [value]
    elif any(map(_holds_records, value.values())):
        value = _with_header(value)
        rest = {key: inner for key, inner in value.items() if not _holds_records(inner)}
        for key, inner in value.items():
            if key not in rest:
                yield from _tables(f"{title} {key}".strip(), inner, content)
        if rest:
            content.notes.append(f"Beside the records it has {quoted(_cell(rest), 300)}.")
    elif _are_all(list, value) and len(set(map(len, value.values()))) == 1:
        yield title, [dict(zip(value, r, strict=True)) for r in zip(*value.values(), strict=True)]
    elif _are_all(dict, value) and len(value) > 1:
        yield title, _keyed(value)
    else:
        yield title, [value]


def _with_header(value: dict[str, Any]) -> dict[str, Any]:
    """pandas and SQL services write the names of the columns beside the rows."""
    for key in ("data", "rows"):
        match value.get("columns"), value.get(key):
            case [str(), *_] as names, [list(), *_] as rows:
                return {k: v for k, v in value.items() if k != "columns"} | {key: [names, *rows]}
    return value


def _keyed(value: dict[str, dict[str, Any]]) -> list[dict[str, Any]]:
    """Records by their key, or, as pandas writes them, columns by their row number."""
    inner = dict.fromkeys(key for record in value.values() for key in record)
    if list(inner) == [str(number) for number in range(len(inner))]:
        return [{name: cells.get(key) for name, cells in value.items()} for key in inner]
    label = "_key" if "key" in inner else "key"
    return [{label: key, **record} for key, record in value.items()]


def _are_all(kind: type, value: dict[str, Any]) -> bool:
    return all(isinstance(inner, kind) for inner in value.values())


def _holds_records(value: Any) -> bool:
    if isinstance(value, dict):
        return any(map(_holds_records, value.values()))
    return isinstance(value, list) and any(isinstance(item, dict | list) for item in value)


def _flat(record: dict[str, Any]) -> dict[str, Any]:
    flat = {}
    for key, value in record.items():
        if not (isinstance(value, dict) and value):
            flat[key] = _cell(value)
            continue
        for inner, cell in _flat(value).items():
            name = f"{key}_{inner}"
            flat[f"{key}.{inner}" if name in record or name in flat else name] = cell
    return flat


def _cell(value: Any) -> Any:
    return _as_json(value).decode() if isinstance(value, dict | list) else value


def _sheet(title: str, names: list[str], rows: Iterable[Sequence[Any]], options: Options) -> Sheet:
    sheet = Sheet(title)
    grid = Grid.of_values(chain([names], rows), repr)[1:]  # The names set an empty table's width.
    typed = columns.read_columns(columns.cleaned(grid, sheet), names, options)
    return columns.fill(sheet, names, typed)
