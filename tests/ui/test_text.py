import re
from html import unescape

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ui import markdown, text
from ui.pages.chat.chart import spec

AS_TYPED = [
    "$5-$10 and $HOME/$USER",
    ":red[x] :smile: :material/home:",
    "__init__ and _private_ and a_b_c",
    "a -> b <= c -- d",
    "847*293*2 and 2**10 + 3**4 and (a+b)*(c+d)*e",
    "长*宽*高",
    "<b>bold</b> &amp; <img src=x>",
    r"\( x \) and \[ y \] and \\server\share and \d+\.\d",
    "src/**/a and lib/**/b",
    "[1]: the source",
]


def words_of(html):
    return unescape(re.sub(r"<[^>]*>", "", html)).strip()


@pytest.mark.parametrize("typed", AS_TYPED)
def test_an_answer_keeps_what_only_looks_like_markup(typed):
    assert words_of(markdown.to_html(typed)) == typed


@pytest.mark.parametrize(
    ("source", "html"),
    [
        ("**bold** and *slanted*", "<strong>bold</strong> and <em>slanted</em>"),
        ("这是**重点：**内容", "这是<strong>重点：</strong>内容"),
        ("**Done.** Next", "<strong>Done.</strong> Next"),
        ("one\ntwo", "one<br>"),
        ("- a\n- b", "<li>b</li>"),
        ("|a|\n|-|\n|1|", "<td>1</td>"),
        ("`a*b`", "<code>a*b</code>"),
        ("[docs](https://example.test/a)", '<a href="https://example.test/a"'),
        ("See https://example.test/a_b?c=1&d=2.", 'href="https://example.test/a_b?c=1&amp;d=2"'),
    ],
)
def test_real_markdown_renders(source, html):
    assert html in markdown.to_html(source)


PIECES = ["![a](", "[a](", "http://x.test/", "javascript:a", ")", "<", ">", '"', "img ", "\n"]


@given(st.lists(st.sampled_from([*PIECES, "*", "**", "`", "\\", "_", "文", "|", " "])).map("".join))
def test_no_answer_makes_a_tag_that_loads_or_runs(source):
    html = markdown.to_html(source)
    harmless = {"p", "a", "br", "em", "strong", "code", "pre", "blockquote", "ul", "li", "hr"}
    assert set(re.findall(r"<(\w+)", html)) <= harmless
    assert all(url.startswith("http://") for url in re.findall(r'href="([^"]*)', html))


def test_a_fence_becomes_a_block_of_its_own():
    first, code, last = markdown.blocks("a\n```sql\nSELECT 1\n```\nb")
    assert (words_of(first), code, words_of(last)) == ("a", markdown.Code("SELECT 1\n", "sql"), "b")


@pytest.mark.parametrize("typed", AS_TYPED)
def test_a_label_escapes_every_mark(typed):
    assert re.sub(r"\\(.)|\u200b", r"\1", text.label(typed)) == typed


def test_a_chart_keeps_names_out_of_its_fields_and_rows_in_order():
    rows = [["May", 1, 2], ["April", 3, None]]
    chart = spec({"chart": "line", "columns": ["月份", "a.b", "sum[x]"], "rows": rows})
    assert chart["encoding"]["x"]["sort"] is None
    assert [(point["x"], point["series"]) for point in chart["data"]["values"]] == [
        ("May", "a.b"),
        ("May", "sum[x]"),
        ("April", "a.b"),
        ("April", "sum[x]"),
    ]
