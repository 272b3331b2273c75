import csv
import datetime
import io
import socket
import zipfile

import pytest
from python_calamine import CalamineWorkbook

from agent.attachments import attach, worker
from agent.events import Attached
from agent.state import Conversation
from agent.tools import data
from agent.tools.data import DATA_TOOLS, plot, query_data, save_query
from agent.tools.documents import DOCUMENT_TOOLS
from agent.tools.tool import Context, ToolError

SALES = "region,year,amount\nNorth,2025,0.10\nNorth,2026,0.20\nSouth,2025,5\n"


def add(context, name, content):
    attachment = attach(context.folder, name, io.BytesIO(content))
    context.conversation.apply(Attached(name, attachment.description, "me"))
    return attachment


@pytest.fixture
def context(tmp_path):
    context = Context(Conversation("c"), tmp_path / "c", "call")
    add(context, "sales.csv", SALES.encode())
    return context


def ask(context, sql):
    return query_data.invoke({"sql": sql}, context)


def draw(context, sql, kind="bar"):
    return plot.invoke({"sql": sql, "kind": kind, "title": "Sales"}, context).data


def test_tools_are_offered_only_with_something_to_use(tmp_path):
    context = Context(Conversation("c"), tmp_path)

    def offered():
        return [tool for tool in [*DATA_TOOLS, *DOCUMENT_TOOLS] if tool.offered(context)]

    assert offered() == []
    add(context, "notes.md", b"Hello")
    assert offered() == DOCUMENT_TOOLS
    add(context, "sales.csv", SALES.encode())
    assert [tool for tool in offered() if tool.risk == "risky"] == [save_query]


def test_a_query_gives_exact_sums_without_the_original(context):
    next(context.folder.rglob("original.csv")).unlink()
    seen = ask(context, "SELECT region, sum(amount) AS sum FROM sales GROUP BY 1 ORDER BY 1;")
    assert seen.data == {"columns": ["region", "sum"], "rows": [["North", 0.3], ["South", 5]]}
    assert seen.message == ""


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("DATE '2026-03-04'", "2026-03-04"),
        ("TIMESTAMPTZ '2026-03-04 10:00:00+02'", "2026-03-04 08:00:00+00:00"),
        ("INTERVAL 36 HOUR", "1 day, 12:00:00"),
        ("12345678901234567.89", "12345678901234567.89"),
        ("'nan'::DOUBLE", "nan"),
        ("{'a': [1.5, NULL]}", {"a": [1.5, None]}),
        ("'ab'::BLOB", "6162"),
        ("7 // 0", None),
    ],
)
def test_values_are_json(context, expression, value):
    assert ask(context, f"SELECT {expression}").data["rows"] == [[value]]


@pytest.mark.parametrize(
    "sql", ["DESCRIBE sales", "SUMMARIZE sales", "FROM sales -- all", "SELECT 1 AS a, 2 AS a"]
)
def test_other_ways_to_read(context, sql):
    assert ask(context, sql).data["rows"]


def test_pivot(context):
    seen = ask(context, "PIVOT sales ON year USING sum(amount) ORDER BY region")
    assert seen.data["rows"] == [["North", 0.1, 0.2], ["South", 5, None]]


def test_rows_that_are_left_out_are_counted(context):
    seen = ask(context, "FROM range(25000)")
    assert len(seen.data["rows"]) == 200
    assert "first 200 of 25,000 rows" in seen.message
    seen = ask(context, "SELECT repeat('x', 50000) FROM range(100)")
    assert len(str(seen.data)) < 250_000
    assert "of 100 rows" in seen.message


def test_an_error_does_not_advise_taking_one_row_for_its_group(context):
    with pytest.raises(ToolError, match=r'put SUM\("?amount"?\) in its place') as error:
        ask(context, "SELECT region, amount FROM sales GROUP BY region")
    assert "ANY_VALUE" not in str(error.value)


@pytest.mark.parametrize("sql", ["SELECT price FROM sales", "FROM orders", "SELEC", ""])
def test_an_error_names_what_exists(context, sql):
    with pytest.raises(ToolError, match=r"Tables: sales\(region, year, amount\)"):
        ask(context, sql)


@pytest.mark.parametrize(
    "sql",
    [
        "FROM '{file}'",
        "FROM read_text('{file}')",
        "FROM glob('{file}*')",
        "FROM query('FROM read_csv(''{file}'')')",
        "COPY sales TO '{file}'",
        "SELECT 1; COPY sales TO '{file}'",
        "EXPLAIN ANALYZE COPY sales TO '{file}'",
        "COPY (PIVOT sales ON year USING sum(amount)) TO '{file}'",
        "ATTACH '{file}.db'",
        "SET enable_external_access = true",
        "DELETE FROM sales",
        "DROP VIEW sales",
    ],
)
def test_a_query_reaches_no_file_and_changes_nothing(context, tmp_path, sql):
    file = tmp_path / "private.csv"
    file.write_text("a\nconfidential\n")
    with pytest.raises(ToolError) as caught:
        ask(context, sql.format(file=file))
    assert "confidential" not in str(caught.value)
    assert file.read_text() == "a\nconfidential\n"
    assert len(ask(context, "FROM sales").data["rows"]) == 3


def test_a_query_opens_no_connection(context):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        url = f"http://127.0.0.1:{server.getsockname()[1]}"
        for sql in (f"FROM read_csv('{url}/t.csv')", f"INSTALL httpfs FROM '{url}'"):
            with pytest.raises(ToolError):
                ask(context, sql)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_conversations_do_not_see_each_others_tables(context, tmp_path):
    ask(context, "FROM sales")
    other = Context(Conversation("d"), tmp_path / "d")
    add(other, "costs.csv", b"a,b\n1,2\n")
    assert ask(other, "SHOW TABLES").data["rows"] == [["costs"]]


@pytest.mark.parametrize(
    ("limits", "sql", "cause"),
    [
        (worker.Limits(0.5, 2**31), "SELECT sum(hash(range)) FROM range(1000000000000)", "seconds"),
        (worker.Limits(30, 2**28), "SELECT list(range::TEXT) FROM range(1000000000)", "memory"),
    ],
)
def test_a_runaway_query_is_stopped_and_the_next_works(context, monkeypatch, limits, sql, cause):
    with monkeypatch.context() as patch, pytest.raises(ToolError, match=f"limit of .* {cause}"):
        patch.setattr(data, "QUERY", limits)
        ask(context, sql)
    assert ask(context, "SELECT 1").data["rows"] == [[1]]


def test_a_chart_holds_its_own_data(context):
    assert draw(context, "SELECT region, sum(amount) AS a FROM sales GROUP BY 1 ORDER BY 1") == {
        "chart": "bar",
        "title": "Sales",
        "columns": ["region", "a"],
        "rows": [["North", 0.3], ["South", 5]],
    }


def test_named_series_become_columns(context):
    chart = draw(context, "SELECT year, region, amount FROM sales", "line")
    assert chart["columns"] == ["year", "North", "South"]
    assert chart["rows"] == [[2025, 0.1, 5], [2026, 0.2, None]]
    assert draw(context, "FROM sales")["columns"] == ["region", "2025", "2026"]


@pytest.mark.parametrize(
    ("sql", "kind", "cause"),
    [
        ("SELECT amount, region FROM sales", "bar", "x column first"),
        ("SELECT amount FROM sales", "bar", "x column first"),
        ("FROM sales LIMIT 0", "bar", "no rows"),
        ("SELECT range AS x, 1 FROM range(2001)", "line", "2,000"),
        ("SELECT 1, range::TEXT, 1 FROM range(31)", "line", "30 series"),
        ("SELECT 1, region, amount FROM sales", "line", "twice"),
        ("SELECT region, -amount FROM sales", "pie", "negative"),
    ],
)
def test_a_chart_that_would_mislead_is_refused(context, sql, kind, cause):
    with pytest.raises(ToolError, match=cause):
        draw(context, sql, kind)


AWKWARD = """SELECT '=1+1' AS "@a", -5.25, '02134', 1234567890123456789, DATE '2026-03-04', NULL,
    '北京;=2', '<r><f>1</f></r>'"""


def test_saving_as_csv(context):
    save_query.invoke({"sql": AWKWARD, "path": "out/r.csv"}, context)
    header, row = csv.reader((context.workspace / "out/r.csv").read_text("utf-8-sig").splitlines())
    assert header[0] == "'@a"
    assert row[:7] == [
        "'=1+1",
        "-5.25",
        "02134",
        "1234567890123456789",
        "2026-03-04",
        "",
        "北京;=2",
    ]


def test_every_type_is_saved_as_csv(context):
    sql = """SELECT TIMESTAMP '2026-03-04 10:00:00', true, [1, 2], 0.5::DOUBLE, 'a "b"', ' =1',
        '-x'::ENUM('-x'), 10::HUGEINT, NULL"""
    save_query.invoke({"sql": sql, "path": "r.csv"}, context)
    _, row = (context.workspace / "r.csv").read_text("utf-8-sig").splitlines()
    assert row == """"2026-03-04 10:00:00","true","[1, 2]",0.5,"a ""b\""","' =1","'-x",10,"""


def test_saving_as_excel(context):
    save_query.invoke({"sql": AWKWARD, "path": "r.XLSX"}, context)
    file = context.workspace / "r.XLSX"
    with file.open("rb") as stream:
        sheet = CalamineWorkbook.from_filelike(stream).get_sheet_by_index(
            0, load_merged_cells=False
        )
    row = sheet.to_python()[1]
    assert row[:4] == ["=1+1", -5.25, "02134", "1234567890123456789"]
    assert row[4:] == [datetime.date(2026, 3, 4), "", "北京;=2", "<r><f>1</f></r>"]
    with zipfile.ZipFile(file) as archive:
        assert not any(b"<f>" in archive.read(name) for name in archive.namelist())


def test_the_whole_result_is_saved_and_previewed(context):
    arguments = {"sql": "FROM range(25000)", "path": "r.csv"}
    shown = save_query.preview(arguments, context)
    assert shown.summary == "Save 25,000 rows to r.csv"
    assert shown.body.startswith("FROM range(25000)\n\nrange\n0\n1")
    assert not context.workspace.exists()
    assert save_query.invoke(arguments, context).data == {"path": "r.csv", "rows": 25000}
    assert len((context.workspace / "r.csv").read_bytes().splitlines()) == 25001
    assert save_query.preview(arguments, context).summary.startswith("Overwrite r.csv")


@pytest.mark.parametrize(
    ("sql", "path"), [("FROM sales", "../r.csv"), ("FROM sales", "r.pdf"), ("FROM none", "r.csv")]
)
def test_a_failed_save_writes_nothing(context, tmp_path, sql, path):
    before = set(tmp_path.rglob("*"))
    assert "would fail" in save_query.preview({"sql": sql, "path": path}, context).summary
    with pytest.raises(ToolError):
        save_query.invoke({"sql": sql, "path": path}, context)
    assert set(tmp_path.rglob("*")) == before


def test_excel_cuts_no_cell_short(context):
    with pytest.raises(ToolError, match=r"Save it as \.csv"):
        save_query.invoke({"sql": "SELECT repeat('x', 40000)", "path": "r.xlsx"}, context)
