"""SQL over the tables that the user attached: to look at, to draw, or to save."""

from pathlib import PurePath
from typing import Any, Literal

from agent.attachments import Rows, attachments, shelf, worker
from agent.attachments.formats import MB
from agent.errors import StepglassError
from agent.events import Arguments, Observation
from agent.tools.files import workspace
from agent.tools.tool import Context, Preview, ToolError, tool

QUERY = worker.Limits(seconds=30, memory=2048 * MB)
EXPORT = worker.Limits(seconds=120, memory=2048 * MB)
MAX_SQL = 100_000
MAX_ROWS = 200
MAX_CHART_ROWS = 2000
MAX_SERIES = 30
_PREVIEW_ROWS = 10
_LISTED_COLUMNS = 40


def _has_tables(context: Context) -> bool:
    return bool(context.conversation.attachments and shelf.table_files(context.folder))


def _run(context: Context, function: str, sql: str, option: object, limits: worker.Limits) -> Any:
    files = shelf.table_files(context.folder)
    if not files:
        raise ToolError("No table is attached. Ask the user to attach one.")
    if len(sql) > MAX_SQL:
        raise ToolError(f"The query is over {MAX_SQL:,} characters. Write a shorter one.")
    # The tables are mapped into memory, which is not the query's doing.
    size = sum(file.stat().st_size for file in files.values())
    try:
        allowed = worker.Limits(limits.seconds, limits.memory + size)
        return worker.call(function, files, sql, option, limits=allowed)
    except worker.Overrun as error:
        raise ToolError(f"The query {error}. Ask for less, or check its joins.") from None
    except StepglassError as error:
        raise ToolError(f"{error}\nTables: {_catalogue(context)}") from None


def _select(context: Context, sql: str, limit: int) -> Rows:
    result: Rows = _run(context, "sql.select", sql, limit, QUERY)
    return result


def _catalogue(context: Context) -> str:
    def spelled(name: str) -> str:
        return name if name.isidentifier() else '"' + name.replace('"', '""') + '"'

    return "; ".join(
        f"{table.name}({', '.join(spelled(c.name) for c in table.columns[:_LISTED_COLUMNS])})"
        for attachment in attachments(context.folder)
        for table in attachment.tables
    )[:4000]


@tool(risk="safe", offered=_has_tables)
def query_data(context: Context, sql: str) -> Observation:
    """Run one DuckDB SELECT query on the attached tables.

    For a total by, per or for each x: SELECT x, SUM(y) FROM t GROUP BY x.
    """
    result = _select(context, sql, MAX_ROWS)
    message = ""
    if len(result.rows) < result.total:
        message = (
            f"These are the first {len(result.rows)} of {result.total:,} rows. "
            "Filter or aggregate in SQL to cover them all."
        )
    return Observation(True, {"columns": result.columns, "rows": result.rows}, message)


def _suffix(path: str) -> str:
    suffix = PurePath(path).suffix[1:].lower()
    if suffix not in ("csv", "xlsx"):
        raise ToolError("End the path with .csv or .xlsx.")
    return suffix


def _preview_save(arguments: Arguments, context: Context) -> Preview:
    sql, path = str(arguments.get("sql", "")), str(arguments.get("path", ""))
    try:
        _suffix(path)
        replaces = workspace.writable(context.workspace, path).exists()
        result = _select(context, sql, _PREVIEW_ROWS)
    except StepglassError as error:
        return Preview(f"Saving to {path} would fail: {error}", sql, "sql")
    rows = "1 row" if result.total == 1 else f"{result.total:,} rows"
    lines = (" | ".join(map(str, row))[:300] for row in [result.columns, *result.rows])
    summary = f"Overwrite {path} with {rows}" if replaces else f"Save {rows} to {path}"
    return Preview(summary, "\n".join([sql, "", *lines]))


@tool(offered=_has_tables, preview=_preview_save, timeout=EXPORT.seconds + 30)
def save_query(context: Context, sql: str, path: str) -> Observation:
    """Save the whole result of a SELECT query as a .csv or .xlsx file."""
    workspace.writable(context.workspace, path)
    data, rows = _run(context, "export.export", sql, _suffix(path), EXPORT)
    workspace.save(context, path, data)
    return Observation(True, {"path": path, "rows": rows}, f"Saved {path}.")


@tool(risk="safe", offered=_has_tables)
def plot(
    context: Context,
    sql: str,
    kind: Literal["bar", "line", "area", "scatter", "pie"] = "bar",
    title: str = "",
) -> Observation:
    """Show the user a chart of a SELECT query: first the x column, then the numbers."""
    result = _select(context, sql, MAX_CHART_ROWS)
    if not result.rows:
        raise ToolError("The query gave no rows, so there is nothing to draw.")
    if len(result.rows) < result.total:  # A part of the rows would make a false picture.
        raise ToolError(
            f"The query gave {result.total:,} rows, and a chart holds {MAX_CHART_ROWS:,} short "
            "ones. Aggregate with GROUP BY, or add a LIMIT."
        )
    columns, rows = result.columns, result.rows
    if kind != "pie" and _names_series(rows, scatter=kind == "scatter"):
        columns, rows = _by_series(columns[0], rows, scatter=kind == "scatter")
    _check_chart(kind, columns, rows)
    data = {"chart": kind, "title": title, "columns": columns, "rows": rows}
    return Observation(True, data, "The chart is drawn in the chat.")


def _is_number(value: object) -> bool:
    return value is None or type(value) in (int, float)


def _names_series(rows: list[list[Any]], scatter: bool) -> bool:
    """Whether rows are x, series and value. The series can be whole numbers, such as years."""
    if len(rows[0]) != 3 or not all(_is_number(row[2]) for row in rows):
        return False
    if not all(_is_number(row[1]) for row in rows):
        return True
    xs, series = ({str(row[index]) for row in rows} for index in (0, 1))
    repeated = len(xs) < len(rows) and len(series) < len(rows)
    return not scatter and repeated and all(type(row[1]) is int for row in rows)


def _by_series(x: str, rows: list[list[Any]], scatter: bool) -> tuple[list[str], list[list[Any]]]:
    """One column for each series, so that a chart's record has a single shape."""
    names = list(dict.fromkeys(str(name) for _, name, _ in rows))
    points: dict[object, tuple[Any, dict[str, Any]]] = {}
    for number, (label, name, value) in enumerate(rows):
        _, values = points.setdefault(number if scatter else str(label), (label, {}))
        if str(name) in values:
            raise ToolError(f"{label} and {name} come twice. GROUP BY the first two columns.")
        values[str(name)] = value
    return [x, *names], [[label, *map(values.get, names)] for label, values in points.values()]


def _check_chart(kind: str, columns: list[str], rows: list[list[Any]]) -> None:
    if len(columns) < 2 or not all(_is_number(value) for row in rows for value in row[1:]):
        raise ToolError(
            "Select the x column first and then only numbers, as in "
            f"SELECT label, sum(value) FROM t GROUP BY 1. Got: {', '.join(columns)}."
        )
    if len(columns) - 1 > MAX_SERIES:
        raise ToolError(f"A chart holds {MAX_SERIES} series. Select the largest ones.")
    if len(set(columns)) < len(columns):
        raise ToolError("Two columns have the same name. Rename one with AS.")
    if kind == "pie" and (len(columns) > 2 or any((value or 0) < 0 for _, value in rows)):
        raise ToolError("A pie needs a label and one number that is not negative. Try a bar.")


DATA_TOOLS = [query_data, plot, save_query]
