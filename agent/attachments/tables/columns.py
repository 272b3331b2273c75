"""Gives each column its type. A column has a type only if every one of its cells fits it."""

from collections.abc import Callable
from dataclasses import replace
from typing import get_args

import pyarrow as pa  # type: ignore[import-untyped]
import pyarrow.compute as pc  # type: ignore[import-untyped]

from agent.attachments.content import Sheet, agreed, counted, distinct, listed, quoted
from agent.attachments.records import DateOrder, Mark, Options
from agent.attachments.tables import cells as bulk
from agent.attachments.tables import dates, names, numbers
from agent.attachments.tables.cells import Cells, Grid, Mask, Row, Typed

# Empty only among numbers and dates. Among words, NA is Namibia.
MISSING = (
    r"(?i:n[./]?a\.?|nan|nat|null|none|nil|\\N|无|[$€£¥]? *[-–—]+|\.+|/|"
    r"#(?:n/a|div/0!|value!|ref!|name\?|num!|null!|spill!|calc!))"
)
_KINDS: list[tuple[str, str, Callable[[Cells, Mask | None], Typed | None]]] = [
    ("date", dates.SHAPE, dates.read),
    ("number", numbers.SHAPE, numbers.read),
    ("truth value", "(?i:true|false)", lambda cells, _: Typed(cells.cast(pa.bool_()))),
]


def cleaned(grid: Grid, sheet: Sheet) -> Grid:
    """Without the differences that nobody can see: stray spaces, and how an accent is encoded."""
    columns = bulk.each(_clean, grid.columns)
    if any(new is not old for new, old in zip(columns, grid.columns, strict=True)):
        sheet.notes.append("Spaces around values were removed, or accents joined to their letters.")
    return replace(grid, columns=columns)


def _clean(cells: Cells) -> Cells:
    lowest, _ = bulk.byte_range(cells)
    if lowest > ord(" "):
        return cells
    if lowest > 0:
        result = pc.ascii_trim_whitespace(cells)
    else:
        result = pc.utf8_trim(cells, " \t\r\n\0\u00a0\u202f\u2009\u200b\u3000\ufeff")
        result = pc.utf8_normalize(result, "NFC")
    if pc.binary_length(result).equals(pc.binary_length(cells)):
        return cells
    return pc.if_else(pc.equal(result, ""), None, result)


def read_columns(
    grid: Grid, labels: Row, options: Options, likely: Mark | None = None
) -> list[Typed]:
    """A column that can be read two ways follows the user, its neighbours, or else `likely`."""
    columns = bulk.each(_read_named, labels, grid.columns, grid.stored)
    shown = {column.shows for column in columns}
    chosen = {options.decimal, options.date_order}

    def settled(column: Typed) -> Typed:
        either = column.either or {}
        for evidence in (chosen, shown, {likely, column.likely}):
            if ways := [way for way in either if way in evidence]:
                if len(ways) > 1:
                    break
                how = f"with {quoted(ways[0])} as its decimal mark" if ways[0] in ".," else ways[0]
                notes = (*column.notes, f"was read {how}.", *either[ways[0]].notes)
                return replace(either[ways[0]], notes=notes, shows=ways[0])
        return replace(column, notes=()) if either else column

    return [settled(column) for column in columns]


def _read_named(name: str, cells: Cells, stored: Mask | None) -> Typed:
    """Where a number may stand for a date or a code, the column's name tells."""
    if names.of_codes(name) and (code := numbers.read_code(cells)):
        return code
    if names.of_dates(name) and (written := dates.from_numbers(cells)) is not None:
        typed = _read(written, stored)
        if not typed.doubt and typed.values.type != pa.string():
            note = "has dates written as numbers, such as 20260105 or a spreadsheet's 46027."
            return replace(typed, notes=(note, *typed.notes))
    return _read(cells, stored)


def _read(cells: Cells, stored: Mask | None) -> Typed:
    if cells.null_count == len(cells):
        return Typed(cells)
    if plain := numbers.read_plain(cells) or dates.read_plain(cells):
        # A stored number says nothing of how the file's author types one.
        return plain if stored is None else replace(plain, shows="")
    start = bulk.sample(cells)
    for kind, shape, read in _KINDS:
        if pc.mean(bulk.matches(start, f"{shape}|{MISSING}")).as_py() < 0.5:
            continue
        fits = bulk.matches(cells, shape)
        if not bulk.some(fits):
            continue
        rest = cells.filter(pc.invert(fits))
        strange = rest.filter(pc.invert(bulk.matches(rest, MISSING)))
        if len(strange) > pc.sum(fits).as_py():
            continue
        typed = read(pc.if_else(fits, cells, None) if len(rest) else cells, stored)
        if typed is None:
            continue
        if len(strange):
            why = f"{counted(len(strange), 'value')} in it cannot be a {kind}: {_some(strange)}"
            first = strange[0] == cells[0]
            cure = "Correct the file, or the header row." if first else "Correct the file."
            return Typed(cells, doubt=f"is text, because {why}. {cure}")
        if typed.doubt:
            typed = replace(typed, values=cells)
        if len(rest) and (typed.either or not typed.doubt):
            note = f"has {_some(rest)} in {counted(len(rest), 'row')}, read as empty."
            typed = replace(typed, notes=(note, *typed.notes))
        return typed
    return Typed(cells)


def _some(cells: Cells) -> str:
    values = pc.unique(cells)
    return listed((quoted(value.as_py(), 30) for value in values), len(values))


def fill(sheet: Sheet, labels: Row, columns: list[Typed]) -> Sheet:
    """Makes the sheet's table. A column with neither a name nor a value is no column."""
    table = {}
    taken: set[str] = set()
    for position, (label, column) in enumerate(zip(labels, columns, strict=True), 1):
        label = " ".join(label.replace("\0", "").split())
        if not label and column.values.null_count == len(column.values):
            continue
        name = distinct(label or f"column_{position}", taken)
        if label and name != label:
            sheet.notes.append(f"A further column {quoted(label)} was named {quoted(name)}.")
        table[name] = column.values
        sheet.notes += [f"Column {quoted(name)} {note}" for note in column.notes]
        sheet.doubts += [f"Column {quoted(name)} {column.doubt}"] if column.doubt else []
    shown = {column.shows for column in columns}
    sheet.decimal = agreed(mark for mark in get_args(Mark) if mark in shown)
    sheet.date_order = agreed(order for order in get_args(DateOrder) if order in shown)
    sheet.table = pa.table(table)
    return sheet
