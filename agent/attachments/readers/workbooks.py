"""Reads every sheet of a workbook, with the values that the spreadsheet last calculated."""

import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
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
from agent.attachments.tables.tidy import HEAD, tidy

_UNCALCULATED = re.compile(rb"</f>(?:<v ?/>|<v></v>)?</c>")
_ZEROS = r"0{3,}(?:\\?-0+)*"  # the number format of postcodes and staff numbers
_TEXT_RESULT = b't="str"'  # Such a formula's result may well be empty.


def read_workbook(path: Path, options: Options) -> Content:
    content = Content()
    try:
        # From a stream, so that the content decides the format and not the name.
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
    except PasswordError:
        raise Unreadable("It has a password. Save a copy without one.") from None
    tabs = [tab for tab in book.sheets_metadata if tab.typ == SheetTypeEnum.WorkSheet]
    paddings = _paddings(path)
    for tab in tabs:
        sheet = Sheet(tab.name)
        if tab.visible != SheetVisibleEnum.Visible:
            sheet.notes.append("This sheet is hidden in the workbook.")
        merges = path.suffix != ".ods"
        cells = book.get_sheet_by_name(tab.name, load_merged_cells=merges)
        rows = _rows(cells, merges, sheet)
        if cells.start and (digits := paddings.get(tab.name)):
            rows = map(partial(_padded, digits, cells.start[1]), rows)
        grid = Grid.of_values(rows, _as_shown)
        # A header row that was chosen for one sheet need not exist in the others.
        short = len(tabs) > 1 and (options.header_row or 0) > len(grid)
        own = replace(options, header_row=None) if short else options
        if tables := tidy(grid, own, sheet):
            content.sheets += tables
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


def _paddings(path: Path) -> dict[str, dict[int, int]]:
    """For each sheet, the columns that show leading zeros, and how many digits they show."""
    styles = b"".join(_starts(path, "xl/styles.xml")).decode(errors="replace")
    if not re.search(f'formatCode="{_ZEROS}"', styles):
        return {}
    import openpyxl  # type: ignore[import-untyped]  # Slow, but calamine gives no formats.

    def padded(sheet: Any) -> Iterator[tuple[int, int]]:
        formats = defaultdict(set)
        sheet.reset_dimensions()  # Programs often state them wrongly.
        for cell in chain.from_iterable(sheet.iter_rows(max_row=HEAD)):
            if type(cell.value) in (int, float):
                formats[cell.column - 1].add(cell.number_format)
        for column, (format, *others) in formats.items():
            if not others and re.fullmatch(_ZEROS, format):
                yield column, format.count("0")

    with path.open("rb") as file:
        book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        return {sheet.title: dict(padded(sheet)) for sheet in book.worksheets}


def _padded(digits: dict[int, int], left: int, row: list[Any]) -> list[Any]:
    for column, count in digits.items():
        if type(value := row[column - left]) in (int, float) and value == int(value):
            row[column - left] = str(int(value)).zfill(count)
    return row


def _has_uncalculated(path: Path) -> bool:
    """Programs that write workbooks often leave the formulas for a spreadsheet to work out."""
    return any(
        _TEXT_RESULT not in part[part.rfind(b"<c ", 0, match.start()) : match.start()]
        for part in _starts(path, "xl/worksheets/")
        for match in _UNCALCULATED.finditer(part)
    )


def _starts(path: Path, prefix: str) -> Iterator[bytes]:
    """The first megabyte of each such part, if the workbook is an archive."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            for name in archive.namelist():
                if name.startswith(prefix):
                    with archive.open(name) as part:
                        yield part.read(MB)
