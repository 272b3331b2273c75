"""A table as text cells, and ways to work on a whole column of them at once."""

import datetime
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, TypeAlias, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from agent.attachments.content import quoted
from agent.attachments.formats import MAX_COLUMNS, check_count

T = TypeVar("T")
Cells: TypeAlias = pa.ChunkedArray  # of text, null where empty
Mask: TypeAlias = pa.ChunkedArray
Row = list[str]
_SAMPLE = 200
_threads = ThreadPoolExecutor(pa.cpu_count())


@dataclass(frozen=True)
class Grid:
    columns: list[Cells]
    stored: list[Mask | None]  # where the file held a real number, whose point is beyond doubt
    lines: NDArray[np.int32]  # each row's number in the file

    @classmethod
    def of_text(cls, columns: list[Cells]) -> "Grid":
        check_count(len(columns), MAX_COLUMNS, "columns")
        lines = np.arange(1, len(columns[0]) + 1 if columns else 1, dtype=np.int32)
        return cls(columns, [None] * len(columns), lines)

    @classmethod
    def of_values(cls, rows: Iterable[Sequence[Any]], number: Callable[[float], str]) -> "Grid":
        """From Python's values, with `number` to spell a float."""
        values = list(zip_longest(*rows))
        grid = cls.of_text([_spelled(column, number) for column in values])
        stored = [pa.chunked_array([[type(v) is not str for v in column]]) for column in values]
        return cls(grid.columns, stored, grid.lines)

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, rows: slice) -> "Grid":
        stored = [None if mask is None else mask[rows] for mask in self.stored]
        return Grid([cells[rows] for cells in self.columns], stored, self.lines[rows])

    def without(self, rows: Sequence[int] | NDArray[np.intp]) -> "Grid":
        if len(rows) == 0:
            return self
        if rows[0] == len(self) - len(rows):
            return self[: rows[0]]
        keep = np.ones(len(self), bool)
        keep[rows] = False
        stored = [None if mask is None else mask.filter(keep) for mask in self.stored]
        return Grid([cells.filter(keep) for cells in self.columns], stored, self.lines[keep])

    def rows(self) -> list[Row]:
        columns = ([cell or "" for cell in cells.to_pylist()] for cells in self.columns)
        return [list(row) for row in zip(*columns, strict=True)]

    def show(self, index: int) -> str:
        cells = filter(None, self[index : index + 1].rows()[0])
        return f"row {self.lines[index]} {quoted(' | '.join(cells), 80)}"


def _spelled(values: Sequence[Any], number: Callable[[float], str]) -> Cells:
    spell: dict[type, Callable[[Any], str | None]] = {
        type(None): lambda _: None,
        float: number,
        bool: lambda value: str(value).lower(),
        bytes: bytes.hex,
        datetime.timedelta: _hours,
    }
    return pa.chunked_array([[spell.get(type(v), str)(v) or None for v in values]], pa.string())


def _hours(span: datetime.timedelta) -> str:
    minutes, seconds = divmod(round(abs(span.total_seconds())), 60)
    return f"{'-' * (span.days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds:02}"


def each(function: Callable[..., T], *columns: Iterable[Any]) -> list[T]:
    """Like `map`, on all cores: Arrow works without the interpreter's lock."""
    return list(_threads.map(function, *columns))


def lowest_byte(cells: Cells) -> int:
    """Negative if any text is not ASCII, over 32 if none has a space. Far faster than a pattern."""
    buffers = (chunk.buffers()[2] for chunk in cells.chunks)
    return min((int(np.frombuffer(data, np.int8).min()) for data in buffers if data), default=127)


def sample(cells: Cells) -> Cells:
    """The first cells that are not empty."""
    start = cells[:_SAMPLE].drop_null()
    return start if len(start) else cells.drop_null()[:_SAMPLE]


def matches(cells: Cells, pattern: str) -> Mask:
    return pc.match_substring_regex(cells, f"^(?:{pattern})$")


def every(mask: Mask) -> bool:
    return bool(pc.all(mask, min_count=0).as_py())


def some(mask: Mask) -> bool:
    return bool(pc.any(mask, min_count=0).as_py())


def where(mask: Mask) -> NDArray[np.intp]:
    return np.flatnonzero(mask.fill_null(False).to_numpy())


def all_match(cells: Cells, pattern: str) -> bool:
    """Most columns fail in their first cells, and so cost nothing."""
    return every(matches(cells[:_SAMPLE], pattern)) and every(matches(cells, pattern))


def cast(cells: Cells, type: pa.DataType) -> pa.ChunkedArray | None:
    """The cells as that type, if every one is that exactly."""
    try:
        cells[:_SAMPLE].cast(type)
        return cells.cast(type)
    except pa.ArrowInvalid:
        return None


def translate(cells: Cells, meanings: dict[str, Any], type: pa.DataType) -> pa.ChunkedArray:
    """Spreads what Python made of each distinct cell over the column."""
    positions = pc.index_in(cells, pa.array(meanings.keys(), pa.string()))
    return pa.chunked_array([pa.array(meanings.values(), type)]).take(positions)


def distinct_cells(cells: Cells) -> list[str]:
    return list(pc.unique(cells).drop_null().to_pylist())


@dataclass(frozen=True)
class Typed:
    """A column's values. Its notes and doubt read on from the column's name."""

    values: pa.ChunkedArray
    notes: tuple[str, ...] = ()
    doubt: str = ""
    shows: str = ""  # the decimal mark or date order that this column proves
    either: dict[str, "Typed"] | None = None  # its readings, if it fits both marks or orders
