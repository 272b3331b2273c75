"""What stands below a table on its sheet: footnotes, or another table."""

import re

import numpy as np

from agent.attachments.tables import numbers
from agent.attachments.tables.cells import Grid, Row
from agent.attachments.tables.header import filled, kind_of, names_columns
from agent.attachments.tables.totals import LABEL

_TAIL = 20  # rows in which to look for footnotes
_GAPS = 100  # after this many, empty rows are the table's way to space itself out
_CREDIT = re.compile(r"(?is)(sources?|notes?|quelle|(数据)?来源|备?注|说明|制表人?)\s*[:：].+")
_FOOTER = re.compile(r"(?is)[*#©].+|```|\(\d+ rows?.*\)|(generated|exported|printed) (on|at|by) .*")
_RULE = re.compile(r"[-=_*]{5,}")


def next_table(body: Grid, names: Row) -> int | None:
    """The row after a gap where other names, perhaps under a title, stand below values."""
    for gap in np.flatnonzero(np.diff(body.lines) > 1)[:_GAPS].tolist():
        above, *rows = body[gap : gap + 5].rows()
        at = next((index for index, row in enumerate(rows[:3]) if filled(row) > 1), None)
        if at is None or rows[at] == names or not names_columns(rows, at):
            continue
        adjoining = body.lines[gap + at + 2] - body.lines[gap + at + 1] == 1
        if adjoining and any(kind_of(a) and name for a, name in zip(above, rows[at], strict=True)):
            return int(gap + 1)
    return None


def footnotes(body: Grid) -> list[int]:
    """The rows at the end that are not data."""
    first = max(len(body) - _TAIL, 0)
    rows = [[cell for cell in row if cell] for row in body[first:].rows()]
    parted = (np.diff(body.lines[first:], prepend=0) > 1).tolist()
    start = _below_rule(rows) or _lone_notes(rows, parted)
    return list(range(first + start, len(body))) if start else []


def _below_rule(rows: list[Row]) -> int | None:
    """A line of dashes with only short rows below it."""
    for index, row in enumerate(rows[1:], 1):
        short = max(map(len, rows[index:])) * 2 <= max(map(len, rows[:index]))
        if short and len(row) == 1 and _RULE.fullmatch(row[0]):
            return index
    return None


def _lone_notes(rows: list[Row], parted: list[bool]) -> int | None:
    """Lone cells that read as a note, or are a phrase below a gap or a total."""
    start = len(rows)
    while start and (len(rows[start - 1]) == 1 or _is_credit(rows[start - 1])):
        start -= 1
    for index in range(start, len(rows)) if start else ():
        text = rows[index][0]
        after_total = any(re.fullmatch(LABEL, cell) for cell in rows[index - 1])
        phrase = parted[index] and (text.count(" ") > 2 or any(mark in text for mark in ":：。"))
        if _is_credit(rows[index]) or _FOOTER.fullmatch(text) or after_total or phrase:
            return index
    return None


def _is_credit(cells: Row) -> bool:
    """Its commas may have split it into several cells, but none of them is a number."""
    numeric = any(re.fullmatch(numbers.SHAPE, cell) for cell in cells)
    return bool(_CREDIT.fullmatch(cells[0])) and not numeric
