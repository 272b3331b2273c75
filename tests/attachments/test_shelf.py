"""Keeping attachments, and the process that reads them."""

import io
import os
import subprocess
import sys
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from agent.attachments import MAX_BYTES, Options, attach, attachments, preview, reread
from agent.errors import NotFound, StepglassError
from tests.attachments.test_tables import query

ROOT = Path(__file__).parents[2]


def add(folder, name, text="a,b\nx,1\n"):
    return attach(folder, name, io.BytesIO(text.encode()))


def test_an_attachment_is_listed_described_and_previewed(tmp_path):
    attachment = add(tmp_path, "Sales.CSV", "Unit price,order,city\n" + "1.5,2,Köln\n" * 50)
    assert attachments(tmp_path) == [attachment]
    assert attachment.description == (
        'Sales.CSV: table sales, 50 rows. Columns: "Unit price" DECIMAL(38,2), "order" BIGINT, '
        'city VARCHAR (e.g. "Köln").'
    )
    start = preview(tmp_path, "Sales.CSV").tables["sales"]
    assert (start.rows, start.total) == ([[1.5, 2, "Köln"]] * 10, 50)


@pytest.mark.parametrize(
    ("name", "table"),
    [
        ("Q1 sales (copy).csv", "q1_sales_copy"),
        ("2026.csv", "t_2026"),
        ("order.csv", "t_order"),
        ("销售.csv", "销售"),
        ("../../up.csv", "up"),
        ("C:\\Users\\me\\it's\n.csv", "it_s"),
    ],
)
def test_table_names_need_no_quotes(tmp_path, name, table):
    attachment = add(tmp_path / "c", name)
    assert query(tmp_path / "c", f"FROM {table}") == [["x", 1]]
    assert reread(tmp_path / "c", attachment.name, Options()) == attachment
    assert [path.name for path in tmp_path.iterdir()] == ["c"]


def test_the_same_name_replaces_and_other_names_do_not_collide(tmp_path):
    add(tmp_path, "sales.csv")
    add(tmp_path, "sales.tsv", "a\tb\ny\t2\n")
    add(tmp_path, "sales.csv", "a,b\nz,3\n")
    assert query(tmp_path, "FROM sales, sales_2") == [["z", 3, "y", 2]]
    assert [attachment.name for attachment in attachments(tmp_path)] == ["sales.csv", "sales.tsv"]
    assert len(list(tmp_path.rglob("original.*"))) == 2


def test_attaching_at_the_same_time(tmp_path):
    with ThreadPoolExecutor() as pool:
        added = list(pool.map(lambda name: add(tmp_path, name), ["a.csv", "A.csv", "a!.csv"]))
    assert {attachment.tables[0].name for attachment in added} == {"a", "a_2", "a_3"}


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("photo.png", "x", "one of these types"),
        ("t.csv", "", "empty"),
        *[
            (f"t.{s}", "not so" * 99, "not really")
            for s in ("xlsx", "parquet", "db", "pdf", "docx")
        ],
    ],
)
def test_a_failure_names_its_cause_and_leaves_nothing(tmp_path, name, text, cause):
    with pytest.raises(StepglassError, match=f"{name} could not be read.*{cause}") as caught:
        add(tmp_path / "c", name, text)
    assert str(tmp_path) not in str(caught.value)
    assert list(tmp_path.iterdir()) == []


def test_a_failure_keeps_the_earlier_reading(tmp_path):
    attachment = add(tmp_path, "t.csv", "a,b\nö,1\n")
    files = set(tmp_path.rglob("*"))
    with pytest.raises(StepglassError, match="no row 9"):
        reread(tmp_path, "t.csv", Options(header_row=9))
    with pytest.raises(StepglassError, match="Line 2 is not ascii"):
        reread(tmp_path, "t.csv", Options(encoding="ascii"))
    with pytest.raises(StepglassError, match="No such file"):
        attach(tmp_path, "t.csv", tmp_path / "missing.csv")
    with pytest.raises(NotFound):
        reread(tmp_path, "other.csv", Options())
    assert (attachments(tmp_path), set(tmp_path.rglob("*"))) == ([attachment], files)


@pytest.mark.parametrize(
    "wrong", [{"encoding": "zip"}, {"separator": ";;"}, {"header_row": -1}, {"decimal": "x"}]
)
def test_wrong_options(wrong):
    with pytest.raises(StepglassError):
        Options(**wrong)


def test_a_file_over_the_limit_is_refused(tmp_path):
    with (tmp_path / "big.csv").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    with pytest.raises(StepglassError, match="limit of 250 MB"):
        attach(tmp_path / "c", "big.csv", tmp_path / "big.csv")


def test_an_archive_that_expands_is_refused(tmp_path):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        archive.writestr("xl/workbook.xml", "x")
        archive.filelist[0].file_size = 2**33
    with pytest.raises(StepglassError, match="unpacks to more"):
        attach(tmp_path, "t.xlsx", data)


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such modes")
def test_only_the_owner_can_read_attachments(tmp_path):
    add(tmp_path / "c", "t.csv")
    assert {path.stat().st_mode & 0o077 for path in tmp_path.rglob("*")} == {0}


def test_the_heavy_libraries_stay_in_a_worker_that_ends_with_its_parent(tmp_path):
    program = """if True:
        import io, pathlib, sys, threading
        import agent.tools.documents
        from agent.attachments import attach
        from agent.tools.data import query_data
        from agent.tools.tool import Context
        folder = pathlib.Path(sys.argv[1])
        attach(folder, "t.csv", io.BytesIO(b"a,b"))
        heavy = {"duckdb", "pyarrow", "numpy", "pypdf", "chardet"} & set(sys.modules)
        threading.Timer(0.3, print, [sorted(heavy)], {"flush": True}).start()
        endless = "SELECT sum(hash(range)) FROM range(1000000000000)"
        query_data.invoke({"sql": endless}, Context(None, folder))
    """
    command = [sys.executable, "-c", program, tmp_path]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as parent:
        heavy = parent.stdout.readline()
        workers = psutil.Process(parent.pid).children(recursive=True)
        parent.kill()
    assert heavy == "[]\n"
    assert workers
    deadline = time.monotonic() + 10
    while any(map(is_running, workers)):
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
