"""The tool-call log as CSV, in which no cell can act as a formula."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator

from agent.masking import Masker
from storage.tables import ToolCallRow

COLUMNS = list(ToolCallRow.model_fields)
LONGEST_CELL = 32_000  # UTF-16 units. Excel spills what is over 32,767 into cells of its own.
# A spreadsheet set to another separator also begins a cell after a semicolon, tab or line break.
FORMULA = re.compile(r"""(?:^|[;\t\r\n])(?=[ "]*+[-=+@－＝＋＠])|^(?=\s)""")


def sheet(rows: Iterable[ToolCallRow], mask: Masker) -> Iterator[bytes]:
    yield codecs.BOM_UTF8 + _line(COLUMNS)  # Without the mark, Excel misreads all but ASCII.
    for row in rows:
        values = mask([getattr(row, column) for column in COLUMNS])
        yield _line(_cell(value) if isinstance(value, str) else value for value in values)


def _cell(text: str) -> str:
    safe = FORMULA.sub(r"\g<0>'", text)
    if len(safe) * 2 > LONGEST_CELL and len(units := safe.encode("utf-16-le")) > 2 * LONGEST_CELL:
        start = units[: 2 * LONGEST_CELL].decode("utf-16-le", "ignore")
        return f"{start}… (cut from {len(text):,} characters)"
    return safe


def _line(values: Iterable[object]) -> bytes:
    line = io.StringIO()
    csv.writer(line).writerow(values)
    return line.getvalue().encode()
