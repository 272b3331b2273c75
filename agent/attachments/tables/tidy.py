"""Makes a table of a sheet laid out for people. Each row that it leaves out is accounted for."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import pyarrow.compute as pc  # type: ignore[import-untyped]

from agent.attachments.content import Sheet, counted, listed
from agent.attachments.records import Mark, Options, Unreadable
from agent.attachments.tables import cells as bulk
from agent.attachments.tables import columns, numbers
from agent.attachments.tables.cells import Grid, Row
from agent.attachments.tables.header import Header, find_header, header_at, is_setting
from agent.attachments.tables.totals import LABEL, find_totals

HEAD = 100  # rows in which to look for the header
_TAIL = 20
_CREDIT = re.compile(r"(?is)(sources?|notes?|quelle|(数据)?来源|备?注|说明|制表人?)\s*[:：].+")
_FOOTER = re.compile(r"(?is)[*#©].+|```|\(\d+ rows?.*\)|(generated|exported|printed) (on|at|by) .*")


def tidy(
    grid: Grid,
    options: Options,
    sheet: Sheet,
    widths: Sequence[int] = (),
    likely: Mark | None = None,
) -> Sheet | None:
    """None for an empty sheet. `widths` are the numbers of fields in a text file's first rows."""
    grid = columns.cleaned(grid, sheet)
    blank = _blank_rows(grid)
    if len(blank) == len(grid):
        return None
    margin = next((index for index, row in enumerate(blank) if index != row), len(blank))
    header = _header(grid, options.header_row, margin, sheet)
    body = grid[header.end :]
    body = body.without([row - header.end for row in blank if row >= header.end])
    if len(body) and (inside := int(body.lines[-1] - body.lines[0]) + 1 - len(body)):
        sheet.notes.append(f"Skipped {counted(inside, 'empty row')}.")
    body = _set_aside(body, _footnotes(body), "below the table", sheet)
    body = _set_aside(body, _repeats(body, header.names), "repeating the header", sheet)
    if header.start < header.end <= len(widths):
        _check_width(body, max(widths[header.start : header.end]))
    typed = columns.read_columns(body, options, likely)
    if not options.keep_totals:
        totals = find_totals(typed)
        if totals.off:
            sheet.doubts.append(
                f"The total in {_show(body, totals.off)} is not the sum of the rows above it. "
                "Check the file, or keep total rows if it is data."
            )
        if totals.unsure:
            sheet.doubts.append(
                f"Kept as data, but perhaps a total: {_show(body, totals.unsure)}. "
                "If it is one, leave it out of sums."
            )
        if totals.aside:
            body = _set_aside(body, totals.aside, "of totals", sheet)
            typed = columns.read_columns(body, options, likely)
    return columns.fill(sheet, header.names, typed)


def _blank_rows(grid: Grid) -> list[int]:
    if not grid.columns or any(cells.null_count == 0 for cells in grid.columns):
        return []
    return list(bulk.where(reduce(pc.and_, (cells.is_null() for cells in grid.columns))).tolist())


def _header(grid: Grid, chosen: int | None, margin: int, sheet: Sheet) -> Header:
    found = find_header(grid[margin : margin + HEAD].rows())
    found = replace(found, start=found.start + margin, end=found.end + margin)
    if chosen is None or chosen == found.number:  # Confirming it must not lose a second row.
        header = found
    elif chosen > len(grid):
        raise Unreadable(f"There is no row {chosen} to be the header: the last is {len(grid)}.")
    else:
        header = header_at(grid[: max(chosen, 1)].rows(), chosen)
    titles = grid[: header.start].rows()
    above = [index for index, row in enumerate(titles) if any(row)]
    if above:
        skipped = counted(len(above), "title row")
        sheet.notes.append(f"Skipped {skipped} above the table: {_show(grid, above)}.")
    if chosen is None and any(len(row) > 1 and all(row) and not is_setting(row) for row in titles):
        sheet.doubts.append(
            f"Row {header.start + 1} starts the table, but full rows stand above it. "
            "If they are data, choose the header row."
        )
    if header.start == header.end and chosen is None:
        sheet.doubts.append(
            f"There seems to be no header, so {grid.show(header.start)} is data. "
            "If it names the columns, choose it as the header row."
        )
    if header.units:
        sheet.notes.append(f"Set aside the units below the header: {grid.show(header.end - 1)}.")
    elif header.end - header.start > 1:
        sheet.notes.append(f"The column names join rows {header.start + 1} and {header.end}.")
    sheet.header_row = header.number
    return header


def _footnotes(body: Grid) -> list[int]:
    """Lone cells at the end that read as a note, or are a phrase below a gap or a total."""
    first = max(len(body) - _TAIL, 0)
    rows = [[cell for cell in row if cell] for row in body[first:].rows()]
    start = len(rows)
    while start and (len(rows[start - 1]) == 1 or _is_credit(rows[start - 1])):
        start -= 1
    if not start:
        return []
    for index in range(start, len(rows)):
        text = rows[index][0]
        parted = body.lines[first + index] - body.lines[first + index - 1] > 1
        after_total = any(re.fullmatch(LABEL, cell) for cell in rows[index - 1])
        phrase = text.count(" ") > 2 or any(mark in text for mark in ":：。")
        if _is_credit(rows[index]) or _FOOTER.fullmatch(text) or after_total or (parted and phrase):
            return list(range(first + index, len(body)))
    return []


def _is_credit(cells: Row) -> bool:
    """Its commas may have split it into several cells, but none of them is a number."""
    numeric = any(re.fullmatch(numbers.SHAPE, cell) for cell in cells)
    return bool(_CREDIT.fullmatch(cells[0])) and not numeric


def _repeats(body: Grid, names: Row) -> list[int]:
    """Copies of the header, as in exports that were joined or printed in pages."""
    named = [(cells, name) for cells, name in zip(body.columns, names, strict=True) if name]
    if len(named) < 2 or not bulk.some(pc.equal(*named[0])):
        return []
    return list(bulk.where(reduce(pc.and_, (pc.equal(*pair) for pair in named))).tolist())


def _check_width(body: Grid, width: int) -> None:
    """A stray separator moves the rest of its row into the wrong columns."""
    for cells in body.columns[width:]:
        if cells.null_count < len(cells):
            row = body.show(bulk.where(cells.is_valid())[0])
            raise Unreadable(
                f"The header has {counted(width, 'column')}, but {row} has more. Put quotes "
                "around values that hold the separator, or choose the separator or header row."
            )


def _set_aside(body: Grid, rows: list[int], what: str, sheet: Sheet) -> Grid:
    if rows:
        sheet.notes.append(f"Set aside {counted(len(rows), 'row')} {what}: {_show(body, rows)}.")
    return body.without(rows)


def _show(grid: Grid, rows: list[int]) -> str:
    return listed(map(grid.show, rows), len(rows))
