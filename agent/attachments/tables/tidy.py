"""Makes tables of a sheet laid out for people. Each row that it leaves out is accounted for."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import pyarrow.compute as pc  # type: ignore[import-untyped]

from agent.attachments.content import Sheet, counted, listed
from agent.attachments.formats import MAX_TABLES, check_count
from agent.attachments.records import Mark, Options, Unreadable
from agent.attachments.tables import cells as bulk
from agent.attachments.tables import columns, layout
from agent.attachments.tables.cells import Grid, Row
from agent.attachments.tables.header import Header, find_header, header_at, is_setting, kind_of
from agent.attachments.tables.totals import Totals, find_totals

HEAD = 100  # rows in which to look for the header
_SUMMARY = 5  # rows of figures that a summary above the table may have


def tidy(
    grid: Grid,
    options: Options,
    sheet: Sheet,
    widths: Sequence[int] = (),
    likely: Mark | None = None,
) -> list[Sheet]:
    """The sheet's tables, top down. `widths` count the fields in a text file's first rows."""
    grid = columns.cleaned(grid, sheet)
    sheets = []
    while len(blank := _blank_rows(grid)) < len(grid):
        header = _header(grid, options.header_row, blank, sheet)
        body = grid[header.end :].without([row - header.end for row in blank if row >= header.end])
        end = layout.next_table(body, header.names) if options.header_row is None else None
        data = _data(body[:end], header.names, sheet)
        lines = grid.lines[header.start : header.end]
        if fields := [widths[line - 1] for line in lines if line <= len(widths)]:
            _check_width(data, max(fields))
        sheets.append(_typed(data, header.names, options, likely, sheet))
        if end is None:
            break
        check_count(len(sheets) + 1, MAX_TABLES, "tables")
        sheet.doubts.append(
            f"It ends before {body.show(end)}, which seems to start another table. "
            "If they are one, choose the header row."
        )
        grid, sheet = grid[body.lines[end] - grid.lines[0] :], Sheet(sheet.title)
    return sheets


def _data(body: Grid, names: Row, sheet: Sheet) -> Grid:
    if len(body) and (inside := int(body.lines[-1] - body.lines[0]) + 1 - len(body)):
        sheet.notes.append(f"Skipped {counted(inside, 'empty row')}.")
    body = _set_aside(body, layout.footnotes(body), "below the table", sheet)
    return _set_aside(body, _repeats(body, names), "repeating the header", sheet)


def _typed(body: Grid, names: Row, options: Options, likely: Mark | None, sheet: Sheet) -> Sheet:
    """Totals are found by their numbers, and may have kept a column from its type."""
    typed = columns.read_columns(body, names, options, likely)
    totals = Totals() if options.keep_totals else find_totals(typed)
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
        typed = columns.read_columns(body, names, options, likely)
    return columns.fill(sheet, names, typed)


def _blank_rows(grid: Grid) -> list[int]:
    if not grid.columns or any(cells.null_count == 0 for cells in grid.columns):
        return []
    return list(bulk.where(reduce(pc.and_, (cells.is_null() for cells in grid.columns))).tolist())


def _header(grid: Grid, chosen: int | None, blank: list[int], sheet: Sheet) -> Header:
    margin = next((index for index, row in enumerate(blank) if index != row), len(blank))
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
    if chosen is None and _may_be_data(titles):
        sheet.doubts.append(
            f"Row {grid.lines[header.start]} starts the table, but full rows stand above it. "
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
        top, bottom = grid.lines[header.start], grid.lines[header.end - 1]
        sheet.notes.append(f"The column names join rows {top} to {bottom}.")
    sheet.header_row = header.number and header.number + int(grid.lines[0]) - 1
    return header


def _may_be_data(titles: list[Row]) -> bool:
    rows = [row for row in titles if len(row) > 1 and not is_setting(row)]
    return any(map(all, rows)) or sum(any(map(kind_of, row[1:])) for row in rows) > _SUMMARY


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
