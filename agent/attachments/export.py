"""A query's whole result as a CSV or Excel file, in which text stays text. Runs in the worker."""

import codecs
import datetime
import io
import json
import math
from decimal import Decimal
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa  # type: ignore[import-untyped]
import pyarrow.compute as pc  # type: ignore[import-untyped]
import pyarrow.csv  # type: ignore[import-untyped]

from agent.attachments import sql
from agent.attachments.formats import MB
from agent.errors import StepglassError

MAX_BYTES = 250 * MB
_FORMULA = r"^(?:[\t\r\n]|[\s\pZ\pC]*[-=+@－＝＋＠])"
_EXCEL_DIGITS = 15
_DATE_FORMATS = {
    datetime.date: "yyyy-mm-dd",
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.time: "hh:mm:ss",
}


def export(files: dict[str, Path], query: str, suffix: str) -> tuple[bytes, int]:
    """The file, and how many rows it has below its header."""
    output = io.BytesIO()
    with sql.result(files, query) as batches:
        count = (_write_csv if suffix == "csv" else _write_excel)(batches, output)
    return output.getvalue(), count


def _write_csv(batches: pa.RecordBatchReader, output: io.BytesIO) -> int:
    """Arrow quotes all text, as it must: where Excel splits at semicolons, a;=1 is two cells."""
    output.write(codecs.BOM_UTF8)  # Without it, Excel reads the file in the system's old encoding.
    names = _csv_column(pa.array(batches.schema.names)).to_pylist()
    pyarrow.csv.write_csv(pa.table([[]] * len(names), names), output)
    count = 0
    for batch in batches:
        rows = pa.table([_csv_column(values) for values in batch.columns], names)
        pyarrow.csv.write_csv(rows, output, pyarrow.csv.WriteOptions(include_header=False))
        count += len(rows)
        if output.tell() > MAX_BYTES:
            raise StepglassError(f"The result is over {MAX_BYTES // MB} MB. Select less.")
    return count


def _csv_column(values: pa.Array) -> pa.Array:
    kinds = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_date)
    if any(is_kind(values.type) for is_kind in kinds):
        return values
    if values.type == pa.timestamp("us"):
        return pc.replace_substring(values.cast(pa.string()), ".000000", "")
    if values.type != pa.string():
        texts = [None if value is None else _text(value) for value in sql.python_values(values)]
        values = pa.array(texts, pa.string())
    return pc.replace_substring_regex(values, _FORMULA, r"'\0")


def _write_excel(batches: pa.RecordBatchReader, output: io.BytesIO) -> int:
    import xlsxwriter  # type: ignore[import-untyped]

    rows = chain([batches.schema.names], chain.from_iterable(map(sql.python_rows, batches)))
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
