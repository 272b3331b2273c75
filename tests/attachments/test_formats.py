"""Workbooks, JSON, SQLite and Parquet."""

import datetime
import io
import sqlite3
from contextlib import closing, contextmanager
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet
import pytest
import xlsxwriter

from agent.attachments import attach, preview
from agent.errors import StepglassError
from tests.attachments.test_tables import names, query


@contextmanager
def workbook(folder):
    with xlsxwriter.Workbook(folder / "Book.xlsx") as book:
        yield book


def test_every_sheet_is_a_table(tmp_path):
    with workbook(tmp_path) as book:
        sheet = book.add_worksheet("Q1 sales")
        day = book.add_format({"num_format": "dd/mm/yyyy"})
        sheet.merge_range("B2:E2", "Sales")
        sheet.write_row("B4", ["region", "day", "rate", "amount"])
        sheet.merge_range("B5:B7", "North")
        sheet.write_column("C5", [datetime.date(2026, 3, d) for d in (4, 5, 6)], day)
        sheet.write_column("D5", [1.234, 2.345, 3.456])
        sheet.write_column("E5", [0.1 + 0.2, "1.234,50"])
        sheet.write_formula("E7", "=1/0", None, "#DIV/0!")
        sheet.write_row("B8", ["Total", None, None, 1234.8])
        book.add_worksheet("Blank")
        hidden = book.add_worksheet("成本")
        hidden.write_column("A1", ["cost", 5])
        hidden.hide()
    attachment = attach(tmp_path, "Book.xlsx", tmp_path / "Book.xlsx")
    assert query(tmp_path, "FROM book_q1_sales") == [
        ["North", "2026-03-04", 1.234, 0.3],
        ["North", "2026-03-05", 2.345, 1234.5],
        ["North", "2026-03-06", 3.456, None],
    ]
    assert query(tmp_path, "FROM book_成本") == [[5]]
    assert attachment.doubts == []
    for said in ('"Blank" is empty', "hidden", "merged", "#DIV/0!", 'row 8 "Total'):
        assert said in attachment.description


def test_zeros_that_a_format_shows_are_kept(tmp_path):
    with workbook(tmp_path) as book:
        sheet = book.add_worksheet()
        sheet.write_row("B2", ["zip", "people"])
        sheet.write_column("B3", [2134, 10001], book.add_format({"num_format": "00000"}))
        sheet.write_column("C3", [5, 7])
    attach(tmp_path, "b.xlsx", tmp_path / "Book.xlsx")
    assert query(tmp_path, "FROM b") == [["02134", 5], ["10001", 7]]


def test_dates_that_a_spreadsheet_swapped_are_reported(tmp_path):
    with workbook(tmp_path) as book:
        sheet = book.add_worksheet()
        day = book.add_format({"num_format": "dd/mm/yyyy"})
        sheet.write_column("A1", ["day", datetime.date(2026, 5, 1), "01/13/2026"], day)
    assert "swapped" in attach(tmp_path, "b.xlsx", tmp_path / "Book.xlsx").doubts[0]


def test_formulas_without_results_are_reported(tmp_path):
    with workbook(tmp_path) as book:
        sheet = book.add_worksheet()
        sheet.write_row("A1", ["a", "b"])
        sheet.write("A2", 1)
        sheet.write_formula("B2", "=A2*2", None, "")
    assert "no saved result" in attach(tmp_path, "b.xlsx", tmp_path / "Book.xlsx").doubts[0]


def test_a_stray_cell_in_the_far_corner_is_refused(tmp_path):
    with workbook(tmp_path) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "a")
        sheet.write("XFD2", "stray")
    with pytest.raises(StepglassError, match="2,000 columns"):
        attach(tmp_path, "b.xlsx", tmp_path / "Book.xlsx")


@pytest.mark.parametrize(
    "text",
    [
        '[{"zip": "02134", "n": 1.234}, {"n": 2, "zip": "07102"}]',
        '\ufeff{"zip": "02134", "n": 1.234}\r\n\r\n{"zip": "07102", "n": 2}',
        '{"ok": true, "data": {"items": [{"zip": "02134", "n": 1.234}, {"zip": "07102", "n": 2}]}}',
        '{"zip": ["02134", "07102"], "n": [1.234, 2]}',
        '{"zip": {"0": "02134", "1": "07102"}, "n": {"0": 1.234, "1": 2}}',
        '[["zip", "n"], ["02134", 1.234], ["07102", 2]]',
        '{"columns": ["zip", "n"], "index": [0, 1], "data": [["02134", 1.234], ["07102", 2]]}',
        '// 5"\n[{"zip": "02134", /* a\nb */ "n": 1.234,}, {"zip": "07102", "n": 2}, // end\n]',
    ],
)
def test_shapes_of_json(tmp_path, text):
    attach(tmp_path, "t.json", io.BytesIO(text.encode()))
    assert query(tmp_path, "SELECT zip, n FROM t") == [["02134", 1.234], ["07102", 2]]


def test_what_looks_like_a_comment_in_json_text_is_kept(tmp_path):
    attach(tmp_path, "t.json", io.BytesIO(rb'[{"a": "x // \" /* y */,]"}] // end'))
    assert query(tmp_path, "FROM t") == [['x // " /* y */,]']]


def test_one_json_line_is_one_record(tmp_path):
    data = io.BytesIO(b'{"id": 1, "items": [{"a": 1}]}\n')
    assert names(attach(tmp_path, "t.jsonl", data)) == ["id", "items"]


def test_nested_json(tmp_path):
    text = b'[{"who": {"name": "Ann"}, "tags": ["a", 1.50]}, {"id": 12345678901234567890}]'
    assert names(attach(tmp_path, "t.json", io.BytesIO(text))) == ["who_name", "tags", "id"]
    assert query(tmp_path, "FROM t") == [
        ["Ann", '["a",1.50]', None],
        [None, None, "12345678901234567890"],
    ]
    assert query(tmp_path, "SELECT tags->>0 FROM t LIMIT 1") == [["a"]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [(b'{"a": 1}\n{"a": }', "line 2"), (b"[" * 100_000, "nested"), (b"[]", "no data")],
    ids=["broken", "deep", "empty"],
)
def test_bad_json(tmp_path, text, cause):
    with pytest.raises(StepglassError, match=cause):
        attach(tmp_path, "t.jsonl", io.BytesIO(text))


def test_sqlite(tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as database:
        database.executescript("""
            PRAGMA journal_mode = WAL;
            CREATE TABLE "order ""lines"(name, price, day);
            INSERT INTO "order ""lines" VALUES ('A', 0.1, '2026-03-04'), ('Total', 0.1, NULL);
            CREATE TABLE empty(a, b);
            CREATE VIEW cheap AS SELECT 1;
        """)
    attachment = attach(tmp_path, "shop.db", tmp_path / "shop.db")
    assert query(tmp_path, "SELECT sum(price) * 3, year(max(day)) FROM shop_order_lines") == [
        [0.6, 2026]
    ]
    assert query(tmp_path, "SELECT a, b FROM shop_empty") == []
    assert "cheap" in attachment.notes[0]


def test_parquet_keeps_its_types(tmp_path):
    table = pa.table(
        {
            "code": pa.array(["12"]).dictionary_encode(),
            "price": [Decimal("19.99")],
            "at": pa.array([1_000_000_001], pa.timestamp("ns", "UTC")),
            "tags": [["a"]],
        }
    )
    pyarrow.parquet.write_table(table, tmp_path / "t.parquet")
    attach(tmp_path, "t.parquet", tmp_path / "t.parquet")
    rows = [["12", 19.99, "1970-01-01 00:00:01+00:00", ["a"]]]
    assert query(tmp_path, "FROM t") == preview(tmp_path, "t.parquet").tables["t"].rows == rows
