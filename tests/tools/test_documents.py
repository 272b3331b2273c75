import html
import io
import zipfile

import pytest
from pypdf import PdfWriter
from pypdf.generic import ContentStream, DictionaryObject, NameObject

from agent.attachments import preview
from agent.errors import StepglassError
from agent.state import Conversation
from agent.tools.documents import read_document, search_documents
from agent.tools.tool import Context, ToolError
from tests.tools.test_data import add


@pytest.fixture
def context(tmp_path):
    return Context(Conversation("c"), tmp_path)


def read(context, name, page=1):
    return read_document.invoke({"name": name, "page": page}, context)


def find(context, query):
    return search_documents.invoke({"query": query}, context).data


def pdf(*pages, password=None):
    def entry(key, value):
        return DictionaryObject({NameObject(key): value})

    writer, data = PdfWriter(), io.BytesIO()
    for text in pages:
        page = writer.add_blank_page(600, 800)
        font = entry("/BaseFont", NameObject("/Helvetica"))
        font.update(entry("/Subtype", NameObject("/Type1")))
        page[NameObject("/Resources")] = entry("/Font", entry("/F", font))
        stream = ContentStream(None, None)
        stream.set_data(f"BT /F 12 Tf 50 700 Td ({text}) Tj ET".encode())
        page.replace_contents(stream)
    if password:
        writer.encrypt(password)
    writer.write(data)
    return data.getvalue()


def test_a_pdf_keeps_its_pages(context):
    attachment = add(context, "Terms.pdf", pdf("Welcome", "", "Refunds take ten days"))
    assert "a document of 3 pages" in attachment.description
    assert "scanned: 2" in attachment.notes[0]
    assert preview(context.folder, "Terms.pdf").page == "Welcome"
    page = {"name": "Terms.pdf", "page": 3, "text": "Refunds take ten days"}
    assert read(context, "terms", 3).data == {**page, "pages": 3}
    assert "scanned" in read(context, "Terms.pdf", 2).message
    assert find(context, "how long does a refund take?") == [page]


def test_a_scanned_or_locked_pdf_says_so(context):
    with pytest.raises(StepglassError, match="scanned"):
        add(context, "scan.pdf", pdf("", ""))
    with pytest.raises(StepglassError, match="password"):
        add(context, "locked.pdf", pdf("Hello", password="open sesame"))


def word(body):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        archive.writestr(
            "word/document.xml",
            '<w:document xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main">'
            f"<w:body>{body}</w:body></w:document>",
        )
    return data.getvalue()


def run(text, style=""):
    return f"<w:r><w:rPr>{style}</w:rPr><w:t>{text}</w:t></w:r>"


def test_word_keeps_each_cell_in_its_column(context):
    def cell(text, merge=""):
        return f"<w:tc><w:tcPr>{merge}</w:tcPr><w:p>{run(text)}</w:p></w:tc>"

    rows = [
        cell("item") + cell("price"),
        cell("tea", '<w:vMerge w:val="restart"/>') + cell("3"),
        cell("", "<w:vMerge/>") + cell("4"),
    ]
    table = "".join(f"<w:tr>{row}</w:tr>" for row in rows)
    add(context, "menu.docx", word(f"<w:p>{run('R&amp;D &lt;b&gt;')}</w:p><w:tbl>{table}</w:tbl>"))
    assert read(context, "menu.docx").data["text"] == (
        "R&D <b>\n\n| item | price |\n| --- | --- |\n| tea | 3 |\n|  | 4 |"
    )


@pytest.mark.parametrize(
    "typed",
    ["1. Scope", "- 5%", "# 3", "Dear <Name>,", "p<0.05 [1]", r"\\host\_new\*.doc", r"a\|b &amp;"],
)
def test_word_says_what_was_typed(context, typed):
    add(context, "a.docx", word(f"<w:p>{run(html.escape(typed))}</w:p>"))
    assert read(context, "a.docx").data["text"] == typed


def test_word_marks_what_is_raised_or_struck_out(context):
    raised, struck = '<w:vertAlign w:val="superscript"/>', "<w:strike/>"
    runs = run("10") + run("2", raised) + run(" at ") + run("500", struck) + run(" 400")
    add(context, "a.docx", word(f"<w:p>{runs}</w:p>"))
    assert read(context, "a.docx").data["text"] == "10^2^ at ~~500~~ 400"


def test_a_pdf_keeps_its_figures_under_their_headings(context):
    def after(right, down):
        return f") Tj {right} {-down} Td ("

    statement = (
        f"Text{after(100, 0)}Debit{after(100, 0)}Credit{after(-200, 14)}"
        f"Rent{after(100, 0)}900{after(-100, 14)}Wage{after(200, 0)}2500"
    )
    add(context, "bank.pdf", pdf(statement))
    names, rent, wage = read(context, "bank.pdf").data["text"].splitlines()
    assert abs(rent.index("900") - names.index("Debit")) < 4
    assert abs(wage.index("2500") - names.index("Credit")) < 4


def test_a_pdf_form_gives_what_was_typed_into_it(context):
    writer, data = PdfWriter(io.BytesIO(pdf("Application"))), io.BytesIO()
    field = {"/Subtype": "/Widget", "/Rect": [0, 0, 9, 9], "/T": "Name", "/V": "Ann Lee"}
    writer.add_annotation(0, field)
    writer.write(data)
    add(context, "form.pdf", data.getvalue())
    assert read(context, "form.pdf").data["text"] == "Application\nName: Ann Lee"


def test_a_log_with_colour_codes_is_text(context):
    add(context, "app.log", b"\x1b[31mfailed\x1b[0m")
    assert "failed" in read(context, "app.log").data["text"]


def test_text_is_cut_between_paragraphs_and_nothing_is_lost(context):
    text = "\n\n".join(f"Paragraph {number}. " + "word " * 50 + "end" for number in range(60))
    count = add(context, "long.md", text.replace("\n", "\r\n").encode("utf-16")).pages
    assert count > 3
    assert "\n\n".join(read(context, "long.md", n + 1).data["text"] for n in range(count)) == text


def test_a_sheet_saved_as_text_is_also_a_table(context):
    attachment = add(context, "sales.txt", "city\tamount\r\n北京\t5\r\n".encode("utf-16"))
    assert (attachment.pages, attachment.tables[0].rows) == (1, 1)


def test_errors_name_what_exists(context):
    add(context, "a.txt", b"Hello")
    with pytest.raises(ToolError, match=r"documents are: a\.txt"):
        read(context, "../b.txt")
    with pytest.raises(ToolError, match="pages 1 to 1"):
        read(context, "a.txt", 0)


@pytest.mark.parametrize(
    ("query", "name", "passage"),
    [
        ("北京", "zh.txt", "北京"),
        ("住宿标准是多少", "zh.txt", "五百元"),
        ("元", "zh.txt", "五百元"),
        ("the CAFE policies", "en.md", "café policy"),
    ],
)
def test_search_finds_the_passage(context, query, name, passage):
    filler = "the usual words of the report. " * 200
    add(context, "en.md", f"{filler}The café policy changed. {filler}".encode())
    add(context, "zh.txt", ("公司规定。" * 900 + "北京的住\n宿标准为每晚五百元。").encode("gbk"))
    best = find(context, query)[0]
    assert best["name"] == name
    assert passage in best["text"]
    assert passage in read(context, name, best["page"]).data["text"]


@pytest.mark.parametrize("query", ["zebra", "", "(.*[", "is"])
def test_search_without_a_match(context, query):
    add(context, "a.txt", b"This island")
    assert find(context, query) == []
