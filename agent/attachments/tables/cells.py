"""A table as text cells, and ways to work on a whole column of them at once."""

import datetime
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import islice, zip_longest
from typing import Any, TypeAlias, TypeVar

import numpy as np
import pyarrow as pa  # type: ignore[import-untyped]
import pyarrow.compute as pc  # type: ignore[import-untyped]
from numpy.typing import NDArray

from agent.attachments.content import quoted
from agent.attachments.formats import MAX_COLUMNS, check_count

T = TypeVar("T")
Cells: TypeAlias = pa.ChunkedArray  # of text, null where empty
Mask: TypeAlias = pa.ChunkedArray
Row = list[str]
_SAMPLE = 200
_BLOCK = 10_000
_threads = ThreadPoolExecutor(pa.cpu_count())


@dataclass(frozen=True)
class Grid:
    columns: list[Cells]
    stored: list[Mask | None]  # where the file held a real number, whose point is beyond doubt
    lines: NDArray[np.int32]  # each row's number in the file

    @classmethod
    def of_text(cls, blocks: list[list[Cells]]) -> "Grid":
        """From blocks of rows, each a list of columns."""
        columns = _stacked(blocks, pa.string())
        lines = np.arange(1, len(columns[0]) + 1 if columns else 1, dtype=np.int32)
        return cls(columns, [None] * len(columns), lines)

    @classmethod
    def of_values(cls, rows: Iterable[Sequence[Any]], number: Callable[[float], str]) -> "Grid":
        """From Python's values, with `number` to spell a float."""
        texts, stored = [], []
        for block in blocks_of(rows):
            texts.append([_spelled(values, number) for values in block])
            stored.append([pa.chunked_array([[type(v) is not str for v in c]]) for c in block])
        return replace(cls.of_text(texts), stored=list(_stacked(stored, pa.bool_())))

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


def blocks_of(rows: Iterable[Sequence[Any]]) -> Iterator[list[tuple[Any, ...]]]:
    """The rows as columns, a block at a time, since Python's values take much memory."""
    rest = iter(rows)
    while block := list(islice(rest, _BLOCK)):
        check_count(max(map(len, block)), MAX_COLUMNS, "columns")
        yield list(zip_longest(*block)) or [(None,) * len(block)]


def _stacked(blocks: list[list[Cells]], type: pa.DataType) -> list[pa.ChunkedArray]:
    def chunks(at: int) -> Iterator[pa.Array]:
        for block in blocks:
            yield from block[at].chunks if at < len(block) else [pa.nulls(len(block[0]), type)]

    return [pa.chunked_array(chunks(at), type) for at in range(max(map(len, blocks), default=0))]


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


def byte_range(cells: Cells) -> tuple[int, int]:
    """Bounds on the text's bytes, far faster than a pattern. Beyond ASCII they are negative."""
    blocks = [block for chunk in cells.chunks if len(chunk) and len(block := _bytes(chunk))]
    lowest = min((int(block.min()) for block in blocks), default=127)
    return lowest, max((int(block.max()) for block in blocks), default=0)


def _bytes(chunk: pa.StringArray) -> NDArray[np.int8]:
    _, offsets, data = chunk.buffers()
    start, end = np.frombuffer(offsets, np.int32)[[chunk.offset, chunk.offset + len(chunk)]]
    return np.frombuffer(data or b"", np.int8)[start:end]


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


def parts(cells: Cells, pattern: str) -> list[Cells]:
    """The pattern's groups. Finding them is slow, so it is done once for each distinct cell."""
    found = pc.extract_regex(values := pc.unique(cells), f"^{pattern}$")
    positions = pc.index_in(cells, values)
    return [pa.chunked_array([group]).take(positions) for group in found.flatten()]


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
    likely: str = ""  # the one of them to take if nothing else speaks for one
