"""What is known about an attachment. These are stored as JSON: add fields with defaults."""

from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from agent.errors import StepglassError

Mark = Literal[".", ","]
DateOrder = Literal["day-first", "month-first", "year-first"]


class Unreadable(StepglassError):
    """Why a file cannot be read. Whoever shows it adds the file's name."""


@dataclass(frozen=True)
class Options:
    """How to read a file. None leaves the choice to the reader."""

    encoding: str | None = None
    separator: str | None = None
    header_row: int | None = None  # counted from 1; 0 says that there is no header
    decimal: Mark | None = None
    date_order: DateOrder | None = None
    keep_totals: bool | None = None

    def __post_init__(self) -> None:
        if self.encoding is not None:
            try:
                "".encode(self.encoding)
            except (LookupError, ValueError):
                raise StepglassError(
                    f"There is no encoding {self.encoding!r}. Try utf-8, cp1252, gbk or utf-16."
                ) from None
        mark = self.separator
        if mark is not None and (len(mark) != 1 or not mark.isascii() or mark in '"\r\n\0'):
            raise StepglassError("The separator must be one character, such as , ; | or a tab.")
        if self.header_row is not None and self.header_row < 0:
            raise StepglassError("The header row is counted from 1. Use 0 if there is no header.")
        if self.decimal not in (None, ".", ","):
            raise StepglassError("The decimal mark must be . or ,")
        if self.date_order not in (None, *get_args(DateOrder)):
            raise StepglassError("The date order must be day-first, month-first or year-first.")


@dataclass(frozen=True)
class Column:
    name: str
    type: str  # as DuckDB names it


@dataclass(frozen=True)
class Table:
    name: str
    rows: int
    columns: list[Column]


@dataclass(frozen=True)
class Attachment:
    name: str
    tables: list[Table]
    pages: int
    options: Options  # as it was really read; None where that does not apply or is in doubt
    notes: list[str]  # what the reader did to the file
    doubts: list[str]  # what it could not decide, and how to settle it
    description: str  # all of the above, for the model


@dataclass(frozen=True)
class Rows:
    """The start of a table or of a query's result, in JSON types."""

    columns: list[str]
    rows: list[list[Any]]
    total: int  # how many rows there are in all


@dataclass(frozen=True)
class Excerpt:
    """The first rows of each table by its name, and the first page."""

    tables: dict[str, Rows] = field(default_factory=dict)
    page: str = ""
