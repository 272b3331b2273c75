"""Finds the row of column names among the first rows of a sheet."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

from agent.attachments.tables import dates, numbers
from agent.attachments.tables.cells import Row
from agent.attachments.tables.columns import MISSING

_KINDS = {"date": re.compile(dates.SHAPE), "number": re.compile(numbers.SHAPE)}
_YEAR = re.compile(r"(19|20)\d\d")
_UNIT = re.compile(r"[(\[（].*[)\]）]|[-–]?")
_LOOK_AHEAD = 5


@dataclass(frozen=True)
class Header:
    """The rows from `start` up to `end` hold the names. Without a header, the two are equal."""

    start: int
    end: int
    names: Row
    units: bool = False  # whether its last row holds units instead

    @property
    def number(self) -> int:
        """As a person counts rows, and 0 for none."""
        return self.end - self.units if self.end > self.start else 0


def header_at(rows: list[Row], number: int) -> Header:
    if number == 0:
        return Header(0, 0, [""] * len(rows[0]))
    return Header(number - 1, number, rows[number - 1])


def find_header(rows: list[Row]) -> Header:
    at = _first_full(rows)
    if _is_data(rows, at):
        while at and _is_data(rows, at - 1):
            at -= 1
        above = next((index for index in reversed(range(at)) if any(rows[index])), None)
        # A header may leave its corner empty or lack a name or two, but a title is one cell.
        if above is None or not any(rows[above][1:]) or is_setting(rows[above]):
            return Header(at, at, [""] * len(rows[at]))
        at = above
    elif at and _has_empty_corner(rows[at - 1]) and not _heads_data(rows, at):
        at -= 1
    match _second_row(rows, at):
        case "units":
            return Header(at, at + 2, rows[at], units=True)
        case "names":
            header = Header(at, at + 2, _joined(rows[at], rows[at + 1]))
        case _:
            header = Header(at, at + 1, rows[at])
    while header.start and _needs_groups(header.names, groups := rows[header.start - 1]):
        header = Header(header.start - 1, header.end, _joined(groups, header.names))
    return header


def filled(row: Row) -> int:
    return sum(map(bool, row))


def kind_of(cell: str) -> str:
    return next((kind for kind, shape in _KINDS.items() if shape.fullmatch(cell)), "")


def is_setting(row: Row) -> bool:
    """Such as "Exported:, 2026-11-30", or a comment."""
    first = next(filter(None, row), "")
    return first.startswith("# ") or (filled(row) <= 2 and first.endswith((":", "：")))


def _has_empty_corner(row: Row) -> bool:
    return len(row) > 2 and not row[0] and all(row[1:]) and not _repeats(row)


def _first_full(rows: list[Row]) -> int:
    """The first row that is as wide as the table: its header, or else its first data."""
    widths = Counter(filled(row) for row in rows if any(row))
    # Wide rows count for more than titles, and a width that comes only once for little.
    usual = max(widths, key=lambda width: width * width * (widths[width] - 0.75))
    full = [index for index, row in enumerate(rows) if filled(row) >= usual]
    first = next((index for index in full if not is_setting(rows[index])), full[0])
    if _heads_data(rows, first) and not _is_list_of_settings(rows, first):
        return first
    # Details of an export can be as wide as the table. An empty row parts them from it.
    gap = next((index for index in range(first, len(rows)) if not any(rows[index])), len(rows))
    after = next((index for index in full if index > gap), None)
    narrow = gap - first <= 2 or all(filled(row) <= 2 for row in rows[first:gap])
    if after and narrow and not any(rows[after - 1]) and _heads_data(rows, after):
        return after
    return first


def _is_list_of_settings(rows: list[Row], at: int) -> bool:
    """Two columns, with a mix of words, dates and numbers in the second, up to an empty row."""
    end = next((index for index in range(at, len(rows)) if not any(rows[index])), len(rows))
    block = [[cell for cell in row if cell] for row in rows[at + 1 : end]]
    return all(len(row) == 2 for row in block) and len({kind_of(row[1]) for row in block}) > 1


def _heads_data(rows: list[Row], at: int) -> bool:
    """Whether the row has only words, and the next has numbers or dates under some."""
    below = rows[at + 1] if at + 1 < len(rows) else []
    words = not any(kind_of(cell) or re.fullmatch(MISSING, cell) for cell in rows[at])
    return words and any(map(kind_of, below))


def names_columns(rows: list[Row], at: int) -> bool:
    """Like `_heads_data`, but the names may also be years."""
    years = sum(bool(_YEAR.fullmatch(cell)) for cell in rows[at])
    return _heads_data(rows, at) or (years > 1 and at + 1 < len(rows) and not _is_data(rows, at))


def _is_data(rows: list[Row], at: int) -> bool:
    """Whether the row has values like those below it. Years or months in a row are names."""
    below = [row for row in rows[at + 1 :] if any(row)][:_LOOK_AHEAD]
    values = [(index, cell) for index, cell in enumerate(rows[at]) if kind_of(cell)]
    alike = [
        cell
        for index, cell in values
        if any(kind_of(row[index]) == kind_of(cell) for row in below)
        and (not _YEAR.fullmatch(cell) or all(_YEAR.fullmatch(row[index] or cell) for row in below))
    ]
    counts = [int(cell) for cell in alike if cell.isdecimal() and len(cell) < 5]
    counting = len(counts) == len(alike) > 2 and all(b == a + 1 for a, b in pairwise(counts))
    if counting and len(alike) < filled(rows[at]) and not any(any(row[1:]) for row in rows[:at]):
        return False
    # Where words stand above numbers more often than numbers do, the row names them all.
    named = sum(
        bool(cell and below)
        and not (kind_of(cell) or re.fullmatch(MISSING, cell))
        and all(kind_of(row[index]) for row in below)
        for index, cell in enumerate(rows[at])
    )
    return len(alike) > named or bool(values and not below and not _YEAR.fullmatch(values[0][1]))


def _repeats(names: Row) -> bool:
    return len(set(filter(None, names))) < filled(names)


def _second_row(rows: list[Row], at: int) -> str:
    """Whether the row under a header holds "units", "names" for its groups, or neither."""
    if at + 2 >= len(rows) or any(map(kind_of, rows[at + 1])):
        return ""
    pairs = list(zip(rows[at + 1], rows[at + 2], strict=True))
    over_values = [cell for cell, value in pairs if kind_of(value)]
    over_words = [cell for cell, value in pairs if not kind_of(value)]
    words = {cell for cell in over_values if cell and not re.fullmatch(MISSING, cell)}
    if not words:
        return "units" if any(rows[at + 1]) and all(map(_UNIT.fullmatch, rows[at + 1])) else ""
    if all(map(_UNIT.fullmatch, over_words)) and all(map(_is_unit, words)):
        return "units"
    # One word above one column of numbers may well be a first row that says "pending".
    grouped = _repeats(rows[at]) or not all(rows[at][1:]) or len(words) == len(over_values) > 1
    return "names" if grouped and all(over_values) else ""


def _is_unit(cell: str) -> bool:
    return bool(_UNIT.fullmatch(cell)) or len(cell) <= 5 or not cell.isalpha()


def _needs_groups(names: Row, above: Row) -> bool:
    """Whether the row above tells apart names that repeat, or has those that are missing."""
    completes = any(group and not name for group, name in zip(above, names, strict=True))
    return any(above[1:]) and not is_setting(above) and (_repeats(names) or completes)


def _joined(groups: Row, names: Row) -> Row:
    joined, span = [], ""
    for group, name in zip(groups, names, strict=True):
        span = group or span  # A group spans the empty cells to its right.
        joined.append(f"{span} {name}".strip() if name and name != span else name or group)
    return joined
