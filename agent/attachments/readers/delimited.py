"""Splits CSV and TSV into cells of text.

Arrow splits a regular file on all cores. Python's reader takes the first rows, where titles are,
and the whole of a file whose rows differ in length.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import pyarrow as pa  # type: ignore[import-untyped]
import pyarrow.compute as pc  # type: ignore[import-untyped]
import pyarrow.csv  # type: ignore[import-untyped]

from agent.attachments.content import Content, Sheet
from agent.attachments.encoding import read_utf8
from agent.attachments.formats import MAX_BYTES, MB
from agent.attachments.records import Mark, Options, Unreadable
from agent.attachments.tables import cells as bulk
from agent.attachments.tables import numbers
from agent.attachments.tables.cells import Cells, Grid, Row
from agent.attachments.tables.tidy import HEAD, tidy

_SEPARATORS = "\t;|,"  # A tie goes to the first, since commas also stand in numbers and prose.
_GUARDED = r"""="([^"]*)"|'(\d[\d-]*)"""
csv.field_size_limit(MAX_BYTES)


def read_csv(path: Path, options: Options) -> Content:
    content = Content()
    return add_table(content, read_utf8(path, options.encoding, content), options)


def add_table(content: Content, data: bytes, options: Options) -> Content:
    hint = re.match(rb'"?sep=([ -~\t])"?(?=[\r\n])', data)  # Excel's way to name the separator
    if hint:
        data = data[hint.end() :]
    separator = options.separator or (hint[1].decode() if hint else _find_separator(data))
    content.separator = separator
    dialect = _dialect(data, separator or "\x1f", content)
    reader = _reader(data, dialect)
    head = list(islice(reader, HEAD))
    widths = [len(row) for row in head]
    blocks = _blocks(head)
    if len(head) == HEAD:
        rest = _split_fast(data, dialect, reader.line_num, widths[-1] or max(widths))
        blocks += [rest] if rest else _blocks(reader)
    # Those who write decimal commas do not separate with commas.
    likely: Mark | None = "." if separator == "," else None
    grid = Grid.of_text(blocks)
    grid = replace(grid, columns=[_unguarded(cells) for cells in grid.columns])
    content.sheets += tidy(grid, options, Sheet(), widths, likely)
    return content


def _unguarded(cells: Cells) -> Cells:
    """Exports write ="007" or '007, so that Excel keeps the zeros."""
    if not bulk.some(bulk.matches(bulk.sample(cells), _GUARDED)):
        return cells
    bare = pc.replace_substring_regex(cells, f"^(?:{_GUARDED})$", r"\1\2")
    return pc.if_else(pc.equal(bare, ""), None, bare)


def _reader(data: bytes, dialect: dict[str, Any]) -> Any:
    return csv.reader(io.TextIOWrapper(io.BytesIO(data), "utf-8", newline=""), **dialect)


def _find_separator(data: bytes) -> str | None:
    """The one that splits the longest run of rows. None for a single column."""
    text = data[:MB].decode(errors="ignore")

    def rows(separator: str) -> list[Row]:
        lines = io.StringIO(text, newline="")
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        return list(islice((row for row in reader if len(row) > 1 or "".join(row).strip()), HEAD))

    def score(separator: str) -> tuple[int, int]:
        widths = [len(row) for row in rows(separator)]
        runs = [len(list(run)) for split, run in groupby(widths, lambda n: n > 1) if split]
        alike = Counter(width for width in widths if width > 1)
        return max(runs, default=0), max(alike.values(), default=0)

    best = max(_SEPARATORS, key=score)
    found = rows(best)
    split = [row for row in found if len(row) > 1]
    if not split:
        return None
    if len(found[0]) > 1:
        return best
    # The first row is either a title, or the name of one column that has commas in its values.
    below = found[found.index(split[0]) :]
    are_numbers = all(re.fullmatch(numbers.SHAPE, best.join(row)) for row in split)
    return None if are_numbers or len(split) < max(2, len(below) * 0.6) else best


def _dialect(data: bytes, separator: str, content: Content) -> dict[str, Any]:
    """A quote that is never closed would swallow the rows after it, so quoting is checked first."""
    dialect: dict[str, Any] = {"delimiter": separator}
    if b'"' not in data:
        return dialect
    end = rf"\x{ord(separator):02x}\r\n"
    whole = pa.array([data], pa.large_binary())

    def fits(inside: str, pad: str = " *") -> bool:
        field = rf'{pad}"(?:{inside})*" *| *(?:[^" {end}][^{end}]*)?'
        return bulk.every(bulk.matches(whole, f"(?s:(?:(?:{field})[{end}])*(?:{field}))"))

    if fits('[^"]|""', pad=""):
        return dialect
    if fits('[^"]|""'):
        return {**dialect, "skipinitialspace": True}
    if fits(r'[^"\\]|\\.'):
        return {**dialect, "skipinitialspace": True, "escapechar": "\\"}
    literal = {**dialect, "quoting": csv.QUOTE_NONE}
    if len({len(row) for row in _reader(data, literal) if len(row) > 1}) <= 1:
        content.notes.append("Its quotes do not pair up, so they were kept as part of the text.")
        return literal
    raise Unreadable(
        f"A quote in line {_unclosed(data, dialect)} is not closed where its value ends. "
        'Close it, and write a quote inside a value as "".'
    )


def _unclosed(data: bytes, dialect: dict[str, Any]) -> int:
    reader = _reader(data, {**dialect, "strict": True, "skipinitialspace": True})
    line = 0
    try:
        for _ in reader:
            line = reader.line_num
    except csv.Error:
        return line + 1
    return line


def _split_fast(data: bytes, dialect: dict[str, Any], skip: int, width: int) -> list[Cells] | None:
    if len(dialect) > 1 or not width:
        return None
    names = [str(index) for index in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(data),
            pyarrow.csv.ReadOptions(column_names=names, skip_rows=skip, block_size=4 * MB),
            pyarrow.csv.ParseOptions(
                delimiter=dialect["delimiter"],
                newlines_in_values=b'"' in data,
                ignore_empty_lines=False,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid:
        return None
    return list(table.columns)


def _blocks(rows: Iterable[Row]) -> list[list[Cells]]:
    return [
        [pa.chunked_array([[cell or None for cell in cells]], pa.string()) for cells in block]
        for block in bulk.blocks_of(rows)
    ]
