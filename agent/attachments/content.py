"""What a reader makes of a file, before its tables are named and stored."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from agent.attachments.records import DateOrder, Mark

T = TypeVar("T")


@dataclass
class Sheet:
    """One table, and what there is to say about it."""

    title: str = ""
    table: Any = None  # Arrow's, which a document need not import
    notes: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    header_row: int | None = None
    decimal: Mark | None = None
    date_order: DateOrder | None = None


@dataclass
class Content:
    sheets: list[Sheet] = field(default_factory=list)
    pages: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    encoding: str | None = None
    separator: str | None = None


def quoted(text: str, length: int = 60) -> str:
    """A piece of the file, fit to stand in a sentence."""
    text = " ".join(text.split())
    return f'"{text[:length]}…"' if len(text) > length else f'"{text}"'


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'' if count == 1 else 's'}"


def listed(items: Iterable[str], total: int, most: int = 3) -> str:
    """The first few of `total` items, which need not all be made."""
    shown = ", ".join(item for _, item in zip(range(most), items, strict=False))
    return f"{shown} and {total - most:,} more" if total > most else shown


def agreed(values: Iterable[T | None]) -> T | None:
    """The one value that all have who have one."""
    found = set(values) - {None}
    return found.pop() if len(found) == 1 else None


def distinct(name: str, taken: set[str]) -> str:
    """A name that is not yet in `taken`, where it is then added. SQL ignores case."""
    result, number = name, 1
    while result.lower() in taken:
        number += 1
        result = f"{name}_{number}"
    taken.add(result.lower())
    return result
