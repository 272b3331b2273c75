"""Reads every sheet of a workbook, with the values that the spreadsheet last calculated."""

import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from python_calamine import (
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from agent.attachments.content import Content, Sheet, counted, quoted
from agent.attachments.formats import MAX_COLUMNS, MB, check_count
from agent.attachments.records import Options, Unreadable
from agent.attachments.tables.cells import Grid
from agent.attachments.tables.tidy import tidy

_UNCALCULATED = re.compile(rb"</f>(?:<v ?/>|<v></v>)?</c>")
_TEXT_RESULT = b't="str"'


def read_workbook(path: Path, options: Options) -> Content:
    content = Content()
    try:
        # From a stream, so that the content decides the format and not the name.
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
    except PasswordError:
        raise Unreadable("It has a password. Save a copy without one.") from None
    tabs = [tab for tab in book.sheets_metadata if tab.typ == SheetTypeEnum.WorkSheet]
    for tab in tabs:
        sheet = Sheet(tab.name)
        if tab.visible != SheetVisibleEnum.Visible:
            sheet.notes.append("This sheet is hidden in the workbook.")
        merges = path.suffix != ".ods"
        rows = _rows(book.get_sheet_by_name(tab.name, load_merged_cells=merges), merges, sheet)
        grid = Grid.of_values(rows, _as_shown)
        # A header row that was chosen for one sheet need not exist in the others.
        short = len(tabs) > 1 and (options.header_row or 0) > len(grid)
        own = replace(options, header_row=None) if short else options
        if tidy(grid, own, sheet):
            content.sheets.append(sheet)
        else:
            content.notes.append(f"The sheet {quoted(tab.name)} is empty.")
    if _has_uncalculated(path):
        content.doubts.append(
            "Some formulas have no saved result, so their cells are empty. "
            "Open the file in a spreadsheet, save it, and attach it again."
        )
    return content


def _rows(tab: CalamineSheet, merges: bool, sheet: Sheet) -> Iterator[list[Any]]:
    if tab.start is None:
        return
    check_count(tab.width, MAX_COLUMNS, "columns")
    spans = defaultdict(list)
    for (top, left), (bottom, _) in tab.merged_cell_ranges if merges else ():
        if bottom > top and 0 <= left - tab.start[1] < tab.width:
            spans[top].append((left - tab.start[1], bottom))
    labels: list[tuple[int, int, Any]] = []  # of the merged cells that reach down to this row
    filled = 0
    rows: Iterator[list[Any]] = tab.iter_rows(preserve_errors=True)
    for number, row in enumerate(rows):
        if CellError in map(type, row):
            row = [cell.value if isinstance(cell, CellError) else cell for cell in row]
        labels = [label for label in labels if label[1] >= number]
        if labels and any(cell != "" for cell in row):
            filled += 1
            for column, _, value in labels:
                row[column] = value
        labels += [
            (column, bottom, row[column])
            for column, bottom in spans.get(number, ())
            if row[column] and not isinstance(row[column], int | float)  # It would count twice.
        ]
        yield row
    if filled:
        sheet.notes.append(f"Repeated the label of a merged cell in {counted(filled, 'row')}.")


def _as_shown(number: float) -> str:
    """A spreadsheet shows 15 digits, which makes 0.1 + 0.2 the 0.3 that its user sees."""
    return str(int(number)) if number.is_integer() and abs(number) < 1e20 else f"{number:.15g}"


def _has_uncalculated(path: Path) -> bool:
    """Programs that write workbooks often leave the formulas for a spreadsheet to work out."""
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            if name.startswith("xl/worksheets/"):
                with archive.open(name) as part:
                    start = part.read(MB)
                for match in _UNCALCULATED.finditer(start):
                    cell = start[start.rfind(b"<c ", 0, match.start()) : match.start()]
                    if _TEXT_RESULT not in cell:  # That formula's result is an empty text.
                        return True
    return False
