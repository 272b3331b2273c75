"""Which files can be attached, and how large they may be."""

import zipfile
from dataclasses import dataclass
from pathlib import Path, PurePath

from agent.attachments.records import Unreadable

MB = 1024 * 1024
MAX_BYTES = 250 * MB
MAX_DOCUMENT_BYTES = 100 * MB
MAX_UNPACKED_BYTES = 2048 * MB
MAX_COLUMNS = 2000
MAX_TABLES = 500
MAX_PAGES = 50_000


@dataclass(frozen=True)
class Format:
    name: str
    suffixes: str
    limit: int = MAX_BYTES


FORMATS = [
    Format("CSV", "csv tsv tab"),
    Format("Excel", "xlsx xlsm xlsb xls ods"),
    Format("JSON", "json jsonl ndjson"),
    Format("Parquet", "parquet"),
    Format("SQLite", "sqlite sqlite3 db"),
    Format("PDF", "pdf", MAX_DOCUMENT_BYTES),
    Format("Word", "docx", MAX_DOCUMENT_BYTES),
    Format("text", "txt md markdown rst log", MAX_DOCUMENT_BYTES),
]
_BY_SUFFIX = {suffix: format for format in FORMATS for suffix in format.suffixes.split()}
SUFFIXES = list(_BY_SUFFIX)


def suffix_of(name: str) -> str:
    return PurePath(name).suffix[1:].lower()


def format_of(name: str) -> Format:
    if format := _BY_SUFFIX.get(suffix_of(name)):
        return format
    raise Unreadable(f"Save it as one of these types: {', '.join(SUFFIXES)}.")


def check_size(size: int, format: Format) -> None:
    if size > format.limit:
        raise Unreadable(f"It is over the limit of {format.limit // MB} MB. Attach a part of it.")


def check_unpacked(size: int) -> None:
    if size > MAX_UNPACKED_BYTES:
        limit = MAX_UNPACKED_BYTES // MB
        raise Unreadable(f"It unpacks to more than the limit of {limit} MB. Attach a part of it.")


def check_count(count: int, limit: int, things: str) -> None:
    if count > limit:
        raise Unreadable(f"It has more than the limit of {limit:,} {things}. Attach a part of it.")


def check_archive(path: Path) -> None:
    """Goes by the declared sizes. An archive that lies meets the worker's memory limit."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            check_unpacked(sum(member.file_size for member in archive.infolist()))
