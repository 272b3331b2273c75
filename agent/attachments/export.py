"""A query's whole result as a CSV or Excel file, in which text stays text. Runs in the worker."""

import csv
import datetime
import io
import json
import math
import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any

import xlsxwriter  # type: ignore[import-untyped]

from agent.attachments import sql
from agent.attachments.formats import MB
from agent.errors import StepglassError

MAX_BYTES = 250 * MB
_FORMULA = re.compile(r"[\t\r\n]|\s*[-=+@－＝＋＠]")
_EXCEL_DIGITS = 15
_DATE_FORMATS = {
    datetime.date: "yyyy-mm-dd",
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.time: "hh:mm:ss",
}


def export(files: dict[str, Path], query: str, suffix: str) -> tuple[bytes, int]:
    """The file, and how many rows it has below its header."""
    with sql.result(files, query) as batches:

        def rows() -> Iterator[Iterable[Any]]:
            yield batches.schema.names
            for batch in batches:
                yield from sql.python_rows(batch)

        output = io.BytesIO()
        count = (_write_csv if suffix == "csv" else _write_excel)(rows(), output)
    return output.getvalue(), count


def _write_csv(rows: Iterable[Iterable[Any]], output: io.BytesIO) -> int:
    # Without the byte-order mark, Excel reads the file in the system's old encoding.
    text = io.TextIOWrapper(output, encoding="utf-8-sig", newline="")
    # Text is always quoted: where Excel splits at semicolons, "a;=1" would be two cells.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    count = -1
    for row in rows:
        writer.writerow(map(_csv_cell, row))
        count += 1
        if output.tell() > MAX_BYTES:
            raise StepglassError(f"The result is over {MAX_BYTES // MB} MB. Select less.")
    text.detach()
    return count


def _csv_cell(value: Any) -> Any:
    if value is None or isinstance(value, int | float | Decimal):
        return value
    text = _text(value)
    return f"'{text}" if _FORMULA.match(text) else text


def _write_excel(rows: Iterable[Iterable[Any]], output: io.BytesIO) -> int:
    with xlsxwriter.Workbook(output, {"in_memory": True, "remove_timezone": True}) as book:
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        dates = {kind: book.add_format({"num_format": f}) for kind, f in _DATE_FORMATS.items()}
        for line, row in enumerate(rows):
            for column, value in enumerate(row):
                if line == 0:
                    sheet.set_column(column, column, 20)  # A narrow date shows as ####.
                if value is not None and _write_cell(sheet, line, column, value, dates):
                    raise StepglassError(
                        "Excel holds 1,048,576 rows and 32,767 characters a cell. Save it as .csv."
                    )
    return line


def _write_cell(sheet: Any, line: int, column: int, value: Any, dates: dict[type, Any]) -> Any:
    """Returns a true value if the cell does not fit. What Excel would alter is written as text."""
    if isinstance(value, bool):
        return sheet.write_boolean(line, column, value)
    if _is_excel_number(value):
        return sheet.write_number(line, column, float(value))
    if type(value) in dates and getattr(value, "year", 1901) > 1900:
        return sheet.write_datetime(line, column, value, dates[type(value)])
    text = _text(value)
    if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take it for XML.
        return sheet.write_rich_string(line, column, text[0], text[1], text[2:])
    return sheet.write_string(line, column, text)


def _is_excel_number(value: Any) -> bool:
    if isinstance(value, int | Decimal):
        return Decimal(f"{float(value):.{_EXCEL_DIGITS}g}") == value
    return isinstance(value, float) and math.isfinite(value)


def _text(value: Any) -> str:
    plain = sql.as_json(value)
    return plain if isinstance(plain, str) else json.dumps(plain, ensure_ascii=False)
