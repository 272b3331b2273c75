import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent import Tool, tool
from agent.evidence import Source, evidence, links, sources_of
from agent.tools.calculate import calculate
from agent.tools.delegate import delegate
from benchmarks.evidence import score
from tests.support.endpoint import call, calls, say


def found(answer, *texts):
    return {link.text: bool(link.source) for link in links(answer, [*map(Source, texts)])}


def labels(run, earlier=()):
    return {link.text: link.source and link.source.label for link in evidence(run, earlier)}


def test_the_examples_that_the_rules_are_tuned_on_agree():
    tally, faults = score("tuning")
    assert tally["examples"] >= 470
    assert tally["marks right"] >= 0.97 * tally["marks made"], faults
    assert tally["marks met"] >= 0.79 * tally["marks due"], faults
    assert tally["links right"] >= 0.96 * tally["links made"], faults
    assert tally["links met"] >= 0.959 * tally["links due"], faults


@pytest.mark.parametrize(
    ("answer", "marked"),
    [
        ("Use TLS 1.2 or 1.3 with Django 5.1.", []),
        ("Firefox 128 is on port 8443, and gives 404 Not Found.", []),
        ("中证500指数和 Android 14 都在。", []),
        ("If you're on 3.11, try H.265 or a 529 plan. It shrinks as $1/\\sqrt{n}$.", []),
        ("Any 429 errors on used 3080 cards? Our npm is 10.9, on net 30 terms.", []),
        ("Mistral 7B has a 128K window. Put 100% in a 401k.", []),
        ("With Node > 18, set PORT=8080 and open http://localhost:8080/a. See #104233.", []),
        ("618 期间会显示 404 页面，请打 95588 人工客服。", []),
        ("In 1987 it had 340 staff, for 35 years, in Tokyo 31 km away.", [1987, 340, 35, 31]),
        ("**391**.", [391]),
        ("The mean is 17.5, so x = 35 and it costs USD 450 or $9.", [17.5, 35, 450, "$9"]),
        ("Still 248171, see 27001.", [248171]),
        ("| Rank | Score |\n|---|---|\n| 14 | 88 |", [88]),
        ("共有350名员工，大约300个用户，结果等于391哦。", [350, 300, 391]),
    ],
)
def test_only_a_plain_quantity_is_marked(answer, marked):
    assert found(answer) == {str(value): False for value in marked}


@pytest.mark.parametrize(
    ("answer", "source", "expected"),
    [
        ("It took 413ms.", "412.7", {"413": True}),
        ("Son 3,4 millones.", "3400000", {"3,4 millones": True}),
        ("It has 342 members.", "three hundred and forty-two", {"342": True}),
        ("共25000人。", "两万五千人", {"25000": True}),
        ("It is 1.5 MiB.", "1572864", {"1.5": True}),
        ("It was 1 January 2026.", "1767225600", {"1 January 2026": True}),
        ("It is 123456789012345678999.", "123456789012345678901", {"123456789012345678999": False}),
        ("It is 123,456,789,012,345,678", "123456789012345678", {"123,456,789,012,345,678": True}),
        ("At least $3 million.", "some 3 to 4 million", {"$3 million": True}),
        ("In May 2026, not June 2026.", "[2026, 5, 840]", {"May 2026": True, "June 2026": False}),
        ("At 2 PM, not 3 PM.", '{"hour": 14}', {"2 PM": True, "3 PM": False}),
        ("At 2 PM.", '{"wind": 14}', {"2 PM": False}),
        ("It took 2.75 s, not 3 s.", "2750 3000", {"2.75": True, "3": False}),
        ("It is 178 cm, not 187 cm.", "1.78", {"187": False}),
        ("It has 413 boxes, and had 415 boxes.", "412.2", {"415": False}),
        ("It is $80 or $45 or $46.", "8 4500 4620", {"$80": False, "$46": False}),
        (
            "About 75%, then 67%, then 90%.",
            "three in four, two thirds",
            {"75%": True, "67%": True, "90%": False},
        ),
        ("Credit minus 15%, at minus 4.5 °C.", "15% fee, -4.5", {"15%": True, "4.5": True}),
        ("首付30%，不是40%。", "首付三成", {"30%": True, "40%": False}),
        ("Roughly 1 in 2, in the 1970s.", "", {}),
    ],
)
def test_forms_that_take_more_than_reading_the_digits(answer, source, expected):
    assert found(answer, source) == expected


@given(st.floats(1, 1e12), st.integers(0, 4))
def test_a_rounded_value_is_found_and_a_different_one_is_not(value, places):
    source, shown = f'{{"total": {value!r}}}', f"{value:,.{places}f}"
    german = shown.translate(str.maketrans(".,", ",."))
    assert found(f"The total is ${shown}.", source) == {f"${shown}": True}
    assert found(f"Die Summe ist {german} €.", source) == {german: True}
    wrong = f"${value * 1.02 + 2:,.{places}f}"
    assert found(f"The total is {wrong}.", source) == {wrong: False}


@given(
    st.dates(datetime.date(1970, 1, 1), datetime.date(2060, 1, 1)),
    st.sampled_from(["%B %d, %Y", "%d %b %Y", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%Y/%m/%d"]),
)
def test_a_date_is_found_in_another_form_and_a_later_one_is_not(date, form):
    written, chinese = date.strftime(form), f"{date.year}年{date.month}月{date.day}日"
    assert found(f"On {written}.", f"{date}T08:00:00Z") == {written: True}
    assert found(f"是{chinese}。", written) == {chinese: True}
    assert found(f"On {written}.", str(date + datetime.timedelta(400))) == {written: False}


PIECES = [
    *"0159.,:-–/%$ \n`[]()_eT万亿月日点１，⁸",
    "May",
    "million",
    "×10^",
    "e999",
    "https://a.io",
]


@given(*[st.lists(st.sampled_from(PIECES), max_size=30).map("".join)] * 2)
def test_any_text_gives_spans_in_order(answer, source):
    end = 0
    for link in links(answer, [Source(source)]):
        assert end <= link.start < link.end
        assert link.outer[0] <= link.start
        assert answer[link.start : link.end] == link.text
        end = link.end


def test_a_span_says_what_must_be_wrapped_with_it():
    answer = "The sum is `450`. Pay by [3 May](https://a.com/x), or $x^2 = 81$, or 17.5 kg."
    assert [
        (link.text, link.inside, answer[slice(*link.outer)])
        for link in links(answer, [Source("81")])
    ] == [
        ("450", "code", "`450`"),
        ("3 May", "link", "[3 May](https://a.com/x)"),
        ("https://a.com/x", "link", "[3 May](https://a.com/x)"),
        ("81", "math", "$x^2 = 81$"),
        ("17.5", None, "17.5"),
    ]


def test_the_nearest_source_wins_and_within_it_the_exact_value():
    near, far = Source(f"23.7 {'x ' * 50} 24 {'y ' * 50}"), Source("24")
    [link] = links("It is 24.", [Source("nothing"), near, far])
    assert link.source is near
    assert (" 24 " in link.excerpt, "23.7" in link.excerpt) == (True, False)


@pytest.mark.parametrize(
    "unit", ["1", "1,", "1.", "a.", "a-", "1 ", "[", "`", "$", "(", "http://", "_"]
)
def test_long_runs_of_one_thing_do_not_hang(unit):
    text = unit * (100_000 // len(unit))
    assert found(f"See {text[:20_000]}\n\nIt is 77.5.", f"{text}\n77.5")["77.5"]


def test_many_values_against_many_sources_do_not_hang():
    answer = " ".join(f"${n}.25," for n in range(3000))
    sources = [Source(f"{n}.25", call=str(n)) for n in range(3000)]
    assert [link.source for link in links(answer, sources)] == sources


def test_sources_are_what_people_and_tools_said_nearest_first(agent, endpoint):
    conversation = agent.new_conversation()
    agent.announce(conversation, "sales.csv", "A table of 1,840 rows.")
    endpoint.script(call("add", a=500, b=71), say("571, or 999 at most."))
    first = agent.run("My limit is 650.", conversation)
    endpoint.script(call("add", a=300, b=33), say("333, 571, 650, 1840, 999 kg, 300 kg"))
    second = agent.run("Again", conversation)

    assert [(s.label, s.run, bool(s.call)) for s in sources_of([first, second])] == [
        ("add", second.id, True),
        ("your message", second.id, False),
        ("add", first.id, True),
        ("your message", first.id, False),
        ("sales.csv", first.id, False),
    ]
    assert [*labels(second, [first]).values()] == (
        ["add", "add", "your message", "sales.csv", None, None]
    )


def test_a_run_without_tools_has_links_but_no_marks(agent, endpoint):
    endpoint.script(say("In 1969, 384,400 km away."))
    assert labels(agent.run("What happened in 1969?")) == {"1969": "your message"}


def test_an_echo_of_the_models_own_words_is_no_source(make_agent, endpoint):
    def look_up(code):
        raise ValueError(f"No order {code}; status 404.")

    schema = {"type": "object", "properties": {"code": {"type": "integer"}}}
    wanted = (
        ("look_up", {"code": 7731}),
        ("calculate", {"expression": "4200"}),
        ("add", {"a": "88x"}),
    )
    endpoint.script(calls(*wanted), say("7731 kg, 4200 kg, 88 kg, 404"))
    run = make_agent(calculate, Tool("look_up", "", schema, look_up, "safe")).run("Go")
    assert labels(run) == {"7731": None, "4200": None, "88": None, "404": "look_up"}


def test_a_persons_edit_and_reason_are_sources(agent, endpoint):
    endpoint.script(call("send", text="Pay 100 of 900"), say("150, 900 euros, 175"))
    run = agent.run("Pay")
    edit = {"text": "Pay 150 of 900"}
    agent.decide(run.id, run.pending[0].id, arguments=edit, reason="At most 175")
    assert labels(agent.resume(run.id)) == {"150": "your edit", "900": None, "175": "your decision"}


def test_a_sub_agents_observations_count_but_not_its_task_or_answer(make_agent, endpoint):
    @tool(risk="safe")
    def stock() -> int:
        """Count the stock."""
        return 412

    endpoint.script(call("delegate", task="Is it 55?"), call("stock"), say("412, 860"))
    endpoint.script(say("412, 860 kg, 55 kg"))
    run = make_agent(delegate, stock).run("Count")
    assert labels(run) == {"412": "stock", "860": None, "55": None}
