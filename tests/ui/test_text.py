import re
from html import unescape

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ui import text
from ui.markup import code, markdown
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
    "COUNT(*) and COUNT(*)",
    r"C:\Users\me\_build\*.txt and ^\$\d+\*$",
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
        ("|a|b|\n|-|-|\n|`x | y`|one<br>two|", "<code>x | y</code></td>&#10;<td>one&#10;two</td>"),
        ("|a|b|\n|-|-|\n|1|2|3|", "|1|2|3|</p>"),
        ("```\n| `a|b` |\n```", "| `a|b` |"),
        ("a \\* b", "a * b"),
        ("见https://example.test/wiki/北京", ">见https://example.test/wiki/北京</p>"),
        ("见https://example.test/a即可", ">https://example.test/a</a>即可"),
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
    harmless |= {"div", "button", "i"}  # our own, around the whole and around code
    assert set(re.findall(r"<(\w+)", html)) <= harmless
    assert all(url.startswith("http://") for url in re.findall(r'href="([^"]*)', html))


def test_a_fence_is_coloured_also_inside_a_list():
    html = markdown.to_html("1. Run\n   ```sql\n   SELECT 1\n   ```")
    assert '<span class="sg-keyword">SELECT</span> <span class="sg-number">1</span></code>' in html


@given(st.text("a<&\"'\\#-+$({ \t\r\n\ufeff文"), st.sampled_from(sorted(code.LANGUAGES)))
def test_colours_change_no_character(source, language):
    shown = unescape(re.sub(r"<[^>]*>", "", code.block(source, language)))
    assert shown == source.removesuffix("\n")


def formulas_of(source):
    return [unescape(one) for one in re.findall(r'data-formula="([^"]*)', markdown.to_html(source))]


@pytest.mark.parametrize(
    ("source", "parts"),
    [
        (r"So \(x\) is \[ \frac{a}{2} \]", ["<mi>x</mi>", '"block"><mrow><mfrac>']),
        ("$$\n847 \\times 293 = 248{,}171\n$$", ["<mn>293</mn><mo>=</mo><mn>248</mn>"]),
        (r"\(f(x) = 5\)", ["<mn>5</mn>"]),
        (r"\(3 + 4\)", ["<mo>+</mo>"]),
        (r"$2 \quad 3$", ['<mn>2</mn><mspace width="1em">']),
        ("\\[\nf(x) = x^2\n- 3x\n\\]", ["<mo>−</mo><mn>3</mn>"]),
        ("面积为$r^2$，花费$5和$10。", ["<msup><mi>r</mi><mn>2</mn></msup>"]),
        (r"$$\text{<img src=x>} \href{http://x.test}{y}$$", ["&lt;img"]),
    ],
)
def test_tex_is_set_as_mathml(source, parts):
    found = formulas_of(source)
    assert all(part in formula for part, formula in zip(parts, found, strict=True))
    assert "href" not in "".join(found)


@pytest.mark.parametrize(
    "typed",
    [
        r"\(a^2 = 5% of 3\)",
        r"\(\phantom{9}1 = x\) and \(\cancel{2}x^2\)",
        r"\(\frac{1}{\) and \(\unheard{x}^2\)",
        r"a=$A b=$B and $env:TEMP\logs$ and \(\d+\)",
        "From $5 = 4 € to $10",
    ],
)
def test_a_formula_that_would_lose_something_stays_as_typed(typed):
    assert (formulas_of(typed), words_of(markdown.to_html(typed))) == ([], typed)


def test_a_result_in_a_list_has_no_marks():
    assert markdown.to_words("## Sum\n**华东** is `a<b`, 2*3*4") == "Sum 华东 is a<b, 2*3*4"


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
