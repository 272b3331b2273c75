"""Reads an original, and stores its tables, pages and excerpt beside it. Runs in the worker."""

import importlib
import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path, PurePath
from typing import TypeVar

import msgspec
import pyarrow as pa  # type: ignore[import-untyped]

from agent.attachments import formats, sql
from agent.attachments.content import Content, Sheet, counted, distinct, listed, quoted
from agent.attachments.records import Attachment, Excerpt, Options, Table, Unreadable

T = TypeVar("T")
_READERS = {
    "CSV": ("delimited", "read_csv"),
    "Excel": ("workbooks", "read_workbook"),
    "JSON": ("structured", "read_json"),
    "Parquet": ("structured", "read_parquet"),
    "SQLite": ("structured", "read_sqlite"),
    "PDF": ("documents", "read_pdf"),
    "Word": ("documents", "read_word"),
    "text": ("documents", "read_text"),
}
_EXCERPT_ROWS = 10
_DESCRIBED_TABLES = 30
_DESCRIBED_COLUMNS = 80
_DESCRIBED_REMARKS = 20


def read(original: Path, name: str, options: Options, taken: set[str]) -> Attachment:
    content = _parse(original, options)
    formats.check_count(len(content.sheets), formats.MAX_TABLES, "tables")
    formats.check_count(len(content.pages), formats.MAX_PAGES, "pages")
    if not content.sheets and not content.pages:
        raise Unreadable("It holds no data.")
    several = len(content.sheets) > 1
    tables, starts, notes, doubts = [], {}, content.notes, content.doubts
    for index, sheet in enumerate(content.sheets):
        label = f"{PurePath(name).stem} {sheet.title if several else ''}"
        title = distinct(_table_name(label), taken)
        with pa.ipc.new_file(str(original.parent / f"{index}.arrow"), sheet.table.schema) as file:
            file.write(sheet.table)
        tables.append(Table(title, len(sheet.table), sql.columns(sheet.table)))
        starts[title] = sql.first_rows(sheet.table.to_reader(), _EXCERPT_ROWS)
        prefix = f"{title}: " if several else ""
        notes += [prefix + note for note in sheet.notes]
        doubts += [prefix + doubt for doubt in sheet.doubts]
    excerpt = Excerpt(starts, next(filter(None, content.pages), ""))
    (original.parent / "excerpt.json").write_bytes(msgspec.json.encode(excerpt))
    (original.parent / "pages.json").write_bytes(msgspec.json.encode(content.pages))
    lines = [
        *([f"{name}: a document of {counted(len(content.pages), 'page')}."] * bool(content.pages)),
        *_first([_describe(name, table, excerpt) for table in tables], _DESCRIBED_TABLES),
        *_first([f"Note: {note}" for note in notes], _DESCRIBED_REMARKS),
        *_first([f"Unclear, tell the user: {doubt}" for doubt in doubts], _DESCRIBED_REMARKS),
    ]
    used = _options_used(content, options)
    return Attachment(name, tables, len(content.pages), used, notes, doubts, "\n".join(lines))


def _parse(original: Path, options: Options) -> Content:
    format = formats.format_of(original.name)
    module, function = _READERS[format.name]
    reader = getattr(importlib.import_module(f"{__package__}.readers.{module}"), function)
    try:
        formats.check_archive(original)
        content: Content = reader(original, options)
    except Unreadable:
        raise
    except Exception as error:  # Each library has its own errors for a damaged file, and strays.
        detail = quoted(str(error).replace(str(original), "file"), 200)
        raise Unreadable(
            f"It is damaged, locked or not really {format.name}: {detail}. Save it again."
        ) from None
    return content


def _table_name(label: str) -> str:
    """A name that needs no quotes in SQL."""
    letters = unicodedata.normalize("NFC", label.lower())
    spaced = "".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in letters)
    name = re.sub(" +", "_", spaced.strip())[:80] or "data"
    return f"t_{name}" if name[0].isdigit() or name in sql.keywords() else name


def _options_used(content: Content, asked: Options) -> Options:
    sheets: list[Sheet] = content.sheets
    headed = any(sheet.header_row is not None for sheet in sheets)
    return Options(
        content.encoding,
        content.separator,
        _agreed(sheet.header_row for sheet in sheets),
        asked.decimal or _agreed(sheet.decimal for sheet in sheets),
        asked.date_order or _agreed(sheet.date_order for sheet in sheets),
        bool(asked.keep_totals) if headed else None,
    )


def _agreed(values: Iterable[T | None]) -> T | None:
    found = set(values) - {None}
    return found.pop() if len(found) == 1 else None


def _describe(name: str, table: Table, excerpt: Excerpt) -> str:
    """With an example of each text column, since a model must spell its values in a filter."""
    rows = excerpt.tables[table.name].rows

    def column(index: int) -> str:
        text = f"{sql.identifier(table.columns[index].name)} {table.columns[index].type}"
        example = next((row[index] for row in rows if row[index]), None)
        is_text = table.columns[index].type == "VARCHAR"
        return f"{text} (e.g. {quoted(example, 24)})" if is_text and example else text

    count = len(table.columns)
    columns = listed(map(column, range(count)), count, _DESCRIBED_COLUMNS)
    return f"{name}: table {table.name}, {counted(table.rows, 'row')}. Columns: {columns}."


def _first(lines: list[str], most: int) -> list[str]:
    return [*lines[:most], f"And {len(lines) - most} more."] if len(lines) > most else lines
