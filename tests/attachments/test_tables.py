"""Tables as people save them give the same values as clean ones, or say what is unclear."""

import csv
import io
import json
from decimal import Decimal
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent.attachments import Options, attach, reread
from agent.errors import StepglassError
from agent.state import Conversation
from agent.tools.data import query_data
from agent.tools.tool import Context

CASES = Path(__file__).parents[1] / "cases" / "tables"
EXPECTED = json.loads((CASES / "expected.json").read_text(encoding="utf-8"))


def query(folder, sql):
    return query_data.invoke({"sql": sql}, Context(Conversation("c"), folder)).data["rows"]


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8", options=None):
        data = io.BytesIO(text.encode(encoding))
        return attach(tmp_path, "t.csv", data, options or Options()), query(tmp_path, "FROM t")

    return read


def names(attachment):
    return [column.name for column in attachment.tables[0].columns]


def column(cells, separator=";"):
    return "".join(f'x{separator}"{cell}"\n' for cell in ["value", *cells])


@pytest.mark.parametrize("name", EXPECTED)
def test_saved_files(tmp_path, name):
    attachment = attach(tmp_path, name, CASES / name)
    expected, table = EXPECTED[name], Path(name).stem
    assert query(tmp_path, f"SELECT count(*), sum(amount) FROM {table}") == [
        [expected["rows"], expected["sum"]]
    ]
    assert any(expected["cell"] in row for row in query(tmp_path, f"FROM {table}"))
    assert attachment.doubts == []
    assert reread(tmp_path, name, attachment.options).tables == attachment.tables


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize(("separator", "end"), [(",", "\n"), (";", "\r\n"), ("\t", "\r")])
def test_encodings_separators_and_line_ends(read, encoding, separator, end):
    text = "city|amount\nDüsseldorf|1.5\nKöln|2\n".replace("|", separator).replace("\n", end)
    attachment, rows = read(text, encoding)
    assert (names(attachment), rows) == (["city", "amount"], [["Düsseldorf", 1.5], ["Köln", 2]])
    assert attachment.options.separator == separator


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.234,50", "99,9"], [1234.5, 99.9]),
        (["1\u00a0234,50 €", "-3 €"], [1234.5, -3]),
        (["CHF 1'234.50", "CHF 3"], [1234.5, 3]),
        (["1,23,456.50", "(12.00)", "5-", "−7"], [123456.5, -12, -5, -7]),
        (["$1,200", "-$5"], [1200, -5]),
        (["1.234.567", "1.234"], [1234567, 1234]),
        (["0.125", "1.234"], [0.125, 1.234]),
        (["１２００元", "3元"], [1200, 3]),
        (["5%", "6.5%"], [5, 6.5]),
        (["1.5E+03", "2e-300"], [1500, 2e-300]),
        ([" 7 ", "n/a", "#DIV/0!", "", "-"], [7, None, None, None, None]),
        (["TRUE", "false"], [True, False]),
        (["0.123456789012345678", "1"], ["0.123456789012345678", 1]),
        (["9" * 45 + ".5", "1.5"], [1e45, 1.5]),
        (["25/04/26", "05/06/26"], ["2026-04-25", "2026-06-05"]),
        (["3/4/2026", "3/25/2026"], ["2026-03-04", "2026-03-25"]),
        (["31.01.2026", "2026-02-01"], ["2026-01-31", "2026-02-01"]),
        (["2026年3月4日", "Mar 5, 2026", "6-Mar-26"], ["2026-03-04", "2026-03-05", "2026-03-06"]),
        (["1/13/2026 12:05 AM", "1/2/2026"], ["2026-01-13 00:05:00", "2026-01-02 00:00:00"]),
        (["2026-03-04T10:00:00+02:00"], ["2026-03-04 08:00:00"]),
        (["05.01.2026", "02.03.26"], ["2026-01-05", "2026-03-02"]),
        (["85/03/25", "99/12/01"], ["1985-03-25", "1999-12-01"]),
        (
            ["4. März 2026", "1 juin 2026", "2 juil. 2026"],
            ["2026-03-04", "2026-06-01", "2026-07-02"],
        ),
        (["Monday, January 5, 2026", "2026年1月6日 星期二"], ["2026-01-05", "2026-01-06"]),
        (["Tue, 06 Jan 2026 10:00:00 GMT"], ["2026-01-06 10:00:00"]),
        (["2026/1/5 下午 3:04:05"], ["2026-01-05 15:04:05"]),
        (["2026年1月5日 上午12时04分"], ["2026-01-05 00:04:00"]),
        (["12,-", "1.300,--", "4,50"], [12, 1300, 4.5]),
        (["Fr. 1'200.–", "Fr. 45.50"], [1200, 45.5]),
    ],
)
def test_values(read, cells, values):
    attachment, rows = read(column(cells))
    assert ([row[1] for row in rows], attachment.doubts) == (values, [])


@pytest.mark.parametrize(
    "cells",
    [
        ["12207", "02134"],
        ["2", "12345678901234567890"],
        ["+4915112345678", "+4915112345679"],
        ["KE", "NA", "null"],
        ["NA", "NA"],
        ["1.2.10", "1.3.11"],
        ["192.168.1.1", "10.0.0.1"],
        ["12E3", "1E5"],
    ],
)
def test_codes_stay_as_typed(read, cells):
    assert [row[1] for row in read(column(cells))[1]] == cells


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["1.234", "2.500"], "decimal mark"),
        (["1,234", "850"], "decimal mark"),
        (["1,5", "2.5"], "decimal mark"),
        (["03/04/2026", "05/06/2026"], "date order"),
        (["25/04/2026", "04/25/2026"], "date order"),
        (["2026-01-01", "2026-02-30"], "2026-02-30"),
        (["26/01/05", "26/01/06", "26/02/17"], "year-first"),
        (["25/03/68", "14/07/85"], "1968 or 2068"),
        (["$5", "€6"], "mixes units"),
        (["1.2万", "3500"], "mixes units"),
        (["1", "2", "about 3"], "about 3"),
    ],
)
def test_an_unclear_column_stays_text_and_says_why(read, cells, cause):
    attachment, rows = read(column(cells))
    assert [row[1] for row in rows] == cells
    assert cause in attachment.doubts[0]
    assert attachment.doubts[0] in attachment.description


@pytest.mark.parametrize(
    ("options", "row"),
    [
        (Options(decimal=",", date_order="day-first"), [1234, "2026-04-03"]),
        (Options(decimal=".", date_order="month-first"), [1.234, "2026-03-04"]),
    ],
)
def test_the_user_settles_a_doubt(read, tmp_path, options, row):
    assert len(read("n;day\n1.234;03/04/2026\n")[0].doubts) == 2
    assert reread(tmp_path, "t.csv", options).doubts == []
    assert query(tmp_path, "FROM t") == [row]


def test_the_user_can_put_the_year_first(read):
    _, rows = read(column(["26/01/05", "26/02/17"]), options=Options(date_order="year-first"))
    assert [row[1] for row in rows] == ["2026-01-05", "2026-02-17"]


@pytest.mark.parametrize(
    ("name", "cells", "values"),
    [
        ("Order Date", ["46027", "2026-01-06", "n/a"], ["2026-01-05", "2026-01-06", None]),
        ("paidDate", ["46027.5"], ["2026-01-05 12:00:00"]),
        ("交易日期", ["20260105", "20261231"], ["2026-01-05", "2026-12-31"]),
        ("date", ["20261341"], [20261341]),
        ("date", ["20458", "46027"], [20458, 46027]),
        ("Sales to date", ["46027"], [46027]),
        ("update", ["46027"], [46027]),
        ("app_version", ["3.1", "3.10"], ["3.1", "3.10"]),
        ("Price per SKU", ["3.1", "3.10"], [3.1, 3.1]),
        ("id", ["1.0", "2.0"], [1, 2]),
    ],
)
def test_a_name_tells_dates_and_codes_from_quantities(read, name, cells, values):
    attachment, rows = read(column(cells).replace("value", name))
    assert ([row[1] for row in rows], attachment.doubts) == (values, [])


def test_codes_that_a_spreadsheet_rounded_are_reported(read):
    attachment, rows = read("order_id,amount\n1.23457E+15,5\n")
    assert rows == [["1.23457E+15", 5]]
    assert "rounded" in attachment.doubts[0]


def test_codes_that_were_guarded_from_excel(read):
    assert read('sku,zip\n="007",\'02134\n="",\'10001\n')[1] == [["007", "02134"], [None, "10001"]]


def test_an_unsure_encoding_is_a_doubt(read):
    attachment, rows = read("a,b\n£5,1\n", "cp1252")
    assert rows == [[5, 1]] or "choose another encoding" in attachment.doubts[0]


@pytest.mark.parametrize("names_below", ["product,units", "Targets\nproduct,2025,2026"])
def test_tables_below_one_another(read, tmp_path, names_below):
    text = f"city,amount\nA,1\nB,2\nTotal,3\n\n{names_below}\nTea,5\nCoffee,7\n"
    attachment, rows = read(text)
    assert rows == [["A", 1], ["B", 2]]
    assert query(tmp_path, "SELECT #1, #2 FROM t_2") == [["Tea", 5], ["Coffee", 7]]
    assert "another table" in attachment.doubts[0]
    assert reread(tmp_path, "t.csv", attachment.options).tables == attachment.tables


def test_a_gap_alone_starts_no_table(read):
    assert len(read("a,b\nA,1\n\nB,2\nC,3\n\nD,n/a\nE,4\n\na,b\nF,5\n")[1]) == 6
    assert len(read("a,b\nA,1\n\nB,open\nC,3\n", options=Options(header_row=1))[1]) == 3


def test_a_statement_ends_at_its_rule(read):
    text = (
        "时间,对方,金额,收支\n2026-01-05,甲,12.50,支出\n--------\n共1笔记录\n已支出:1笔,12.50元\n"
    )
    assert read(text)[1] == [["2026-01-05", "甲", 12.5, "支出"]]


def test_an_unlabelled_total_among_other_text(read):
    assert len(read("page,views,time\n/a,10,0:30\n/b,25,0:40\n,35,0:35\n")[1]) == 2


def test_the_rest_of_the_file_settles_a_doubt(read):
    _, rows = read("a;b;c;d\n1.234;1,5;03/04/2026;25/04/2026\n")
    assert rows == [[1234, 1.5, "2026-04-03", "2026-04-25"]]
    assert read('a,b\n1.234,"2,500"\n')[1] == [[1.234, 2500]]


@pytest.mark.parametrize(
    ("last", "total"), [("1.6", 5001.6), ('"1,000.5"', 6000.5), ("n/a", 5000), ("1\nz", 5001)]
)
def test_a_surprise_late_in_the_file(read, tmp_path, last, total):
    read('Report\n\nname,amount\n"two\nlines",1\n\n' + "x,1\n" * 4999 + f"y,{last}\n")
    assert query(tmp_path, "SELECT sum(amount), count(*) FILTER (name = 'x') FROM t") == [
        [total, 4999]
    ]


def test_rows_keep_their_numbers_in_a_long_file(read):
    attachment, _ = read("name,amount\n" + "x,1\n\n" * 300 + "Total,300\n")
    assert attachment.tables[0].rows == 300
    assert 'row 602 "Total | 300"' in attachment.notes[-1]


@pytest.mark.parametrize(
    "text",
    [
        "Sales, by region\ncity;amount\nA;1,0\nB;2,0\n",
        "Report,\n,\ncity,amount\nA,1\n,\nB,2\n,\n",
        "Exported by:,Ann\nDate:,2026-01-01\ncity,amount\nA,1\nB,2\n",
        "sep=|\ncity|amount\nA|1\nB|2\n",
        ' city , amount ,\n "A", 1,\nB ,2,\n',
        "city,amount\n,-\nA,1\nB,2\n",
        "city,amount\n,(kg)\nA,1\nB,2\n",
        "city,amount\nA,1\ncity,amount\nB,2\n",
        "city,amount\nA,1\nB,2\nTOTAL:,3\n\nSource: ledger, bank, tills\n",
        "city,amount\nA,1\nB,2\n合计,3\n制表人：张三\n",
        "city,amount\nA,1\nA Total,1\nB,2\nB Total,2\nGrand Total,3\n",
        "city,amount\nA,1\nA小计,1\nB,2\nB小计,2\n总计,3\n",
        "city,amount\nTotal,3\nA,1\nB,2\n",
        "city,amount\nA,1\nB,2\n,3\n",
        "city,amount\nA,1\nB,2\nTotal,3\nAverage,1.5\n",
        "city,amount\nA,1\nB,2\n平均分,1.5\n合计,3\n",
    ],
)
def test_layouts(read, text):
    attachment, rows = read(text)
    assert (names(attachment), rows) == (["city", "amount"], [["A", 1], ["B", 2]])
    assert attachment.doubts == []


@pytest.mark.parametrize(
    ("text", "header", "count"),
    [
        ("a,b\n", ["a", "b"], 0),
        ("amount\n12,5\n3,4\n", ["amount"], 2),
        ("name\nSmith, John\nBob\nAl\n", ["name"], 3),
        ("Ann,5\nBob,6\n", ["column_1", "column_2"], 2),
        (",name,v\n0,Ann,5\n1,Bob,6\n", ["column_1", "name", "v"], 2),
        ("region,2024,2025\nN,2010,20\nS,30,40\n", ["region", "2024", "2025"], 2),
        (",name,city\na,Ann,Paris\nb,Bob,Rome\n", ["column_1", "name", "city"], 2),
        ("a,a,A\n1,2,3\n", ["a", "a_2", "A_3"], 1),
        ("name,v\nBob,pending\nAl,1\nCy,2\n", ["name", "v"], 3),
        ("Who,In,,Out,\n,A,B,A,B\nN,1,2,3,4\n", ["Who", "In A", "In B", "Out A", "Out B"], 1),
        (
            "Who,In,,,,Out,,,\n,X,,Y,,X,,Y,\n,A,B,A,B,A,B,A,B\nN,1,2,3,4,5,6,7,9\n",
            ["Who", *(f"{a} {b} {c}" for a in ("In", "Out") for b in "XY" for c in "AB")],
            1,
        ),
    ],
)
def test_headers(read, text, header, count):
    attachment, rows = read(text)
    assert (names(attachment), len(rows)) == (header, count)


@pytest.mark.parametrize(
    "last", ["Total Energies,30", "Colgate Total,30", "Eni,30", "Total,15", "联合计算机公司,30"]
)
def test_a_row_that_only_resembles_a_total_is_data(read, last):
    assert len(read(f"company,amount\nShell,10\nBP,20\n{last}\n")[1]) == 3


def test_average_can_be_a_rating(read):
    assert len(read("rating,n\nBest,10\nGood,30\nAverage,20\nPoor,5\n")[1]) == 4


def test_a_name_that_adds_up_by_chance_is_data(read):
    assert len(read("brand,n\nBP,1\nEni,2\nTotal,3\nBP,9\nTotal,4\nTotal,1\n")[1]) == 6


def test_a_total_is_reported_and_can_be_kept(read):
    text = "id,code,amount\n1,A,10\n2,B,20\nTotal,,31\n"
    attachment, rows = read(text)
    assert rows == [[1, "A", 10], [2, "B", 20]]
    assert 'row 4 "Total | 31"' in attachment.notes[0]
    assert "not the sum" in attachment.doubts[0]
    assert len(read(text, options=Options(keep_totals=True))[1]) == 3


def test_the_user_chooses_header_separator_and_encoding(read):
    options = Options(encoding="cp850", separator=":", header_row=2)
    attachment, rows = read("x:y\na:b\nKöln:c,d\n", "cp850", options)
    assert (names(attachment), rows) == (["a", "b"], [["Köln", "c,d"]])
    assert len(read("a,b\nc,d\n", options=Options(header_row=0))[1]) == 2


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ('a,b\n"say \\"hi\\"",1\n', [['say "hi"', 1]]),
        ('a\tb\n"Big" Joe\t1\n5" disk\t2\n', [['"Big" Joe', 1], ['5" disk', 2]]),
        ('a,b\n1,"x\n2,y\n', [[1, '"x'], [2, "y"]]),
    ],
)
def test_an_odd_quote_swallows_no_row(read, text, rows):
    assert read(text)[1] == rows


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('a,b\n1,"x\n2,y\n3,z,\n', "quote in line 2"),
        ("city,amount\nA,5\nB,1,200.00\nC,7\n", "row 3"),
        (" \n\n", "no data"),
        ("," * 3000 + "x\n", "2,000 columns"),
    ],
)
def test_a_broken_file_is_refused_with_its_cause(read, text, cause):
    with pytest.raises(StepglassError, match=cause):
        read(text)


WORDS = st.text("abÖ北,;\"' \n", max_size=8).map(lambda text: f"w{text}w")


@settings(max_examples=40)
@given(
    st.lists(st.tuples(WORDS, st.integers(-(10**12), 10**12)), min_size=1, max_size=8),
    st.sampled_from(",;\t|"),
    st.booleans(),
    st.sampled_from([1, 60]),
)
def test_no_row_or_cent_is_lost(tmp_path_factory, records, separator, german, times):
    folder, text = tmp_path_factory.mktemp("c"), io.StringIO()
    marks = str.maketrans(",.", ".," if german else ",.")
    rows = [(word, f"{Decimal(cents) / 100:,.2f}".translate(marks)) for word, cents in records]
    csv.writer(text, delimiter=separator).writerows([("name", "amount"), *rows * times])
    attach(folder, "t.csv", io.BytesIO(text.getvalue().encode()))
    [[words, cents]] = query(folder, "SELECT list(DISTINCT name), sum(amount) * 100 FROM t")
    assert set(words) == {word for word, _ in records}
    assert cents == sum(cents for _, cents in records) * times
