"""Reads an original, and stores its tables, pages and excerpt beside it. Runs in the worker."""

import importlib
from pathlib import Path, PurePath

import msgspec

from agent.attachments import formats
from agent.attachments.content import Content, Sheet, agreed, counted, quoted
from agent.attachments.records import Attachment, Excerpt, Options, Unreadable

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
_DESCRIBED_TABLES = 30
_DESCRIBED_REMARKS = 20


def read(original: Path, name: str, options: Options, taken: set[str]) -> Attachment:
    content = _parse(original, options)
    formats.check_count(len(content.sheets), formats.MAX_TABLES, "tables")
    formats.check_count(len(content.pages), formats.MAX_PAGES, "pages")
    if not content.sheets and not content.pages:
        raise Unreadable("It holds no data.")
    several = len(content.sheets) > 1
    tables, starts, described, notes, doubts = [], {}, [], content.notes, content.doubts
    for index, sheet in enumerate(content.sheets):
        from agent.attachments.tables import storing  # A document needs neither Arrow nor DuckDB.

        label = f"{PurePath(name).stem} {sheet.title if several else ''}"
        table, start = storing.store(sheet.table, original.parent / f"{index}.arrow", label, taken)
        tables.append(table)
        starts[table.name] = start
        described.append(f"{name}: {storing.describe(table, start)}")
        prefix = f"{table.name}: " if several else ""
        notes += [prefix + note for note in sheet.notes]
        doubts += [prefix + doubt for doubt in sheet.doubts]
    excerpt = Excerpt(starts, next(filter(None, content.pages), ""))
    (original.parent / "excerpt.json").write_bytes(msgspec.json.encode(excerpt))
    (original.parent / "pages.json").write_bytes(msgspec.json.encode(content.pages))
    lines = [
        *([f"{name}: a document of {counted(len(content.pages), 'page')}."] * bool(content.pages)),
        *_first(described, _DESCRIBED_TABLES),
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
            f"It is damaged, locked or not really {format.name}: {detail}. "
            "Open it, and save it again."
        ) from None
    return content


def _options_used(content: Content, asked: Options) -> Options:
    sheets: list[Sheet] = content.sheets
    headed = any(sheet.header_row is not None for sheet in sheets)
    return Options(
        content.encoding,
        content.separator,
        agreed(sheet.header_row for sheet in sheets),
        asked.decimal or agreed(sheet.decimal for sheet in sheets),
        asked.date_order or agreed(sheet.date_order for sheet in sheets),
        bool(asked.keep_totals) if headed else None,
    )


def _first(lines: list[str], most: int) -> list[str]:
    return [*lines[:most], f"And {len(lines) - most} more."] if len(lines) > most else lines
