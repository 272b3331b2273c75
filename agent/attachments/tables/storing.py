"""Names a finished table, stores it for queries, and describes it to the model."""

import re
import unicodedata
from pathlib import Path

import pyarrow as pa  # type: ignore[import-untyped]

from agent.attachments import sql
from agent.attachments.content import counted, distinct, listed, quoted
from agent.attachments.records import Rows, Table

_EXCERPT_ROWS = 10
_DESCRIBED_COLUMNS = 80


def store(values: pa.Table, file: Path, label: str, taken: set[str]) -> tuple[Table, Rows]:
    """The table's record, and its first rows."""
    with pa.ipc.new_file(str(file), values.schema) as writer:
        writer.write(values)
    table = Table(distinct(_name(label), taken), len(values), sql.columns(values))
    return table, sql.first_rows(values.to_reader(), _EXCERPT_ROWS)


def _name(label: str) -> str:
    """A name that needs no quotes in SQL."""
    letters = unicodedata.normalize("NFC", label.lower())
    spaced = "".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in letters)
    name = re.sub(" +", "_", spaced.strip())[:80] or "data"
    return f"t_{name}" if name[0].isdigit() or name in sql.keywords() else name


def describe(table: Table, start: Rows) -> str:
    """With an example of each text column, since a model must spell its values in a filter."""

    def column(index: int) -> str:
        text = f"{sql.identifier(table.columns[index].name)} {table.columns[index].type}"
        example = next((row[index] for row in start.rows if row[index]), None)
        is_text = table.columns[index].type == "VARCHAR"
        return f"{text} (e.g. {quoted(example, 24)})" if is_text and example else text

    count = len(table.columns)
    columns = listed(map(column, range(count)), count, _DESCRIBED_COLUMNS)
    return f"table {table.name}, {counted(table.rows, 'row')}. Columns: {columns}."
