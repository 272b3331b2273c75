"""Finds rows that sum up other rows, and would be counted twice.

A label alone proves nothing (Total is a company), nor does a sum alone. A row is set aside on two
signs out of three: its label, its sums, and gaps where every other row has a value. A row of
averages at the end goes the same way.
"""

import re
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa  # type: ignore[import-untyped]
import pyarrow.compute as pc  # type: ignore[import-untyped]
from numpy.typing import NDArray

from agent.attachments.tables import cells as bulk
from agent.attachments.tables.cells import Cells, Typed

_WORDS = (
    "(?:grand |sub[- ]?|sous-)?totals?|total g[eé]n[eé]ral|total geral|sum|totale|totaal|totalt|"
    "summa|suma|(?:gesamt|zwischen)?summe|(?:ins)?gesamt|gesamtergebnis|razem|celkem|toplam|"
    "итого|всего"
)
_EASTERN = "[合总總小共累] *[计計]|[总總][和额額]|汇总|匯總|합계|총계|소계"
LABEL = rf"(?i:[*\s]*(?:{_WORDS}|{_EASTERN})\s*(?:[(（].*[)）])?[\s:：*.]*)"
_MEAN = "(?i:average|avg|mean|durchschnitt|mittelwert|moyenne|promedio|平均[值分数]?)[.:：]?"
_WITHIN = rf"(?i:{LABEL}|{_MEAN}|(?:{_WORDS})[ :].*|.* (?:{_WORDS}):?|.*(?:{_EASTERN}).*)"
_NO_NAME = re.compile(
    rf"(?i).*(?:{_EASTERN})[:：]?|.*(?:grand |sub-?)total.*|.*[:：]|"
    r"totals? (?:all|amount|sales|revenue|costs?|expenses|due|for .*|of .*|(?:q|fy)?[\d ]+)"
)
_ROUNDING = 0.002  # A total of rounded figures may be this far off.


@dataclass
class Totals:
    aside: list[int] = field(default_factory=list)
    off: list[int] = field(default_factory=list)  # set aside, although they do not add up
    unsure: list[int] = field(default_factory=list)  # kept


def find_totals(columns: list[Typed]) -> Totals:
    values = [column.values for column in columns if column.values.null_count < len(column.values)]
    figures = [cells for cells in values if _is_number(cells)]
    others = [cells for cells in values if not _is_number(cells)]
    totals = Totals()
    if not others or len(values) < 2 or (count := len(values[0])) < 2:
        return totals
    labels = _labels([cells for cells in others if cells.type == pa.string()])
    if not others[0][-1].is_valid:
        labels.setdefault(count - 1, "")
    if not labels:
        return totals
    figures += [
        reading.values
        for column in columns
        for reading in (column.either or {}).values()
        if _is_number(reading.values)
    ]
    gaps = _gaps([*others, *figures], list(labels))
    sums = _Sums(figures, count)
    means = {row for row, label in labels.items() if re.fullmatch(_MEAN, label)}
    for row, label in sorted(labels.items()):
        if row in means:
            at_end = row >= count - 2 and count - 1 in labels  # Above data, Average is a rating.
            if at_end and sums.averages(row):
                totals.aside.append(row)
                sums.leave_out(row)
            elif at_end:
                totals.unsure.append(row)
            continue
        exact = bool(re.fullmatch(LABEL, label))
        last = row == count - 1 - (count - 1 in means)
        no_name = bool(_NO_NAME.fullmatch(label))
        # Whether, besides speaking of a total, it does not look like a row of data.
        apart = row in gaps or no_name or _names_group(label, row, others)
        fewest = 1 if (label and apart) or (exact and last) else 2
        agreeing = sums.agreeing(row, _ROUNDING if exact else 0, fewest)
        enough = 1 if apart or (exact and (last or len(figures) == 1)) else 2
        if agreeing >= enough:
            totals.aside.append(row)
            sums.leave_out(row)
        elif exact and last and apart:
            totals.aside.append(row)
            totals.off.append(row)
        elif exact or agreeing or no_name:
            totals.unsure.append(row)
    return _without_chance(totals, labels, gaps)


def _names_group(label: str, row: int, columns: list[Cells]) -> bool:
    """Such as "North Total" right under a row of North."""
    rest = re.sub(rf"(?i)^(?:{_WORDS})\b|\b(?:{_WORDS}):?$", "", label).strip(" :")
    return bool(rest and row) and any(cells[row - 1].as_py() == rest for cells in columns)


def _without_chance(totals: Totals, labels: dict[int, str], gaps: set[int]) -> Totals:
    """A label that mostly does not add up is a name, also in the rows where it happens to."""
    balance = Counter(labels[row] for row in totals.aside)
    balance.subtract(labels[row] for row in totals.unsure)
    chance = {row for row in totals.aside if balance[labels[row]] < 0 and row not in gaps}
    aside, off = ([row for row in rows if row not in chance] for rows in (totals.aside, totals.off))
    return Totals(aside, off, sorted([*totals.unsure, *chance]))


def _is_number(cells: Cells) -> bool:
    type = cells.type
    return bool(pa.types.is_integer(type) or pa.types.is_decimal(type) or type == pa.float64())


def _labels(columns: list[Cells]) -> dict[int, str]:
    """The rows in which a cell speaks of a total."""

    def search(cells: Cells) -> dict[int, str]:
        start = bulk.sample(cells)
        few = len(pc.unique(start)) < len(start) * 0.95  # Then each value is looked at only once.
        if few and not bulk.some(bulk.matches(pc.unique(cells), _WITHIN)):
            return {}
        rows = bulk.where(bulk.matches(cells, _WITHIN))
        return dict(zip(rows.tolist(), cells.take(rows).to_pylist(), strict=True))

    found = bulk.each(search, reversed(columns))
    return {row: label for labels in found for row, label in labels.items()}


def _gaps(columns: list[Cells], rows: list[int]) -> set[int]:
    """Those of the rows that are empty in a column which the other rows fill."""
    gaps: set[int] = set()
    for cells in columns:
        empty = set(bulk.where(cells.is_null()).tolist()) if cells.null_count else set()
        if len(empty.difference(rows)) <= (len(cells) - len(rows)) // 20:
            gaps |= empty
    return gaps


class _Sums:
    """Running sums of the numeric columns, for going down the table once."""

    def __init__(self, columns: list[Cells], count: int) -> None:
        self._columns = columns
        self._data = np.ones(count, bool)
        self._values: NDArray[np.float64] = np.zeros((count, len(columns)))
        for index, cells in enumerate(columns):
            self._values[:, index] = cells.cast(pa.float64()).fill_null(0).to_numpy()
        self._before = np.cumsum(self._values, axis=0) - self._values
        self._left_out = np.zeros(len(columns))
        self._group = 0

    def agreeing(self, row: int, tolerance: float, fewest: int) -> int:
        """In how many columns the row is the sum of its group, of all above, or of all below."""
        own = self._values[row]
        spans = [
            (self._before[row] - self._before[self._group], row - self._group),
            (self._before[row] - self._left_out, row),
        ]
        if row == 0:
            spans.append((self._values[1:].sum(axis=0), len(self._values) - 1))
        close = (
            (own != 0) & (abs(total - own) <= abs(own) * (tolerance + 1e-9) + 1e-4)
            for total, length in spans
            if length >= fewest
        )
        return max((int(columns.sum()) for columns in close), default=0)

    def averages(self, row: int) -> bool:
        """Whether most of the row's figures are the means of the data above, perhaps rounded."""
        close = []
        for cells in self._columns:
            above = cells[:row].filter(self._data[:row]).drop_null().cast(pa.float64())
            if cells[row].is_valid and len(above) > 1:
                own, mean = float(cells[row].as_py()), pc.mean(above).as_py()
                close.append(abs(own - mean) <= max(abs(own) * _ROUNDING, 0.05))
        return sum(close) * 2 > len(close)

    def leave_out(self, row: int) -> None:
        self._data[row] = False
        self._left_out += self._values[row]
        self._group = row + 1
