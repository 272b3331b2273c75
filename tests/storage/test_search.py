from datetime import UTC, date, datetime, timedelta, timezone

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from agent import Model, StepglassError, tool
from agent.events import Opened, Replied, Requested, Started, Trimmed, Usage, new_id
from agent.state import Conversation
from agent.tools.delegate import delegate
from storage import Filter, Store
from storage.overview import Tokens
from storage.search import passages
from tests.conftest import eventually
from tests.storage.test_store import sql
from tests.support.endpoint import call, refuse, say


@tool(risk="safe")
def weather(city: str) -> dict:
    return {"sky": 'It is "晴朗" today,\nwith 100% sun', "street": "Große Straße"}


@pytest.fixture
def runs(make_agent, endpoint):
    agent = make_agent(weather, delegate)
    other = make_agent(model=Model("other", endpoint.url))
    endpoint.script(
        *(call("add", a=1, b=2), call("weather", "Look it up.", city="北京"), say("Take a hat.")),
        *(call("delegate", task="Count"), call("add", a=4711, b=1), say("Many."), say("Counted.")),
        *(call("add", a=1, b=1), call("send", text="hello"), say("Not sent.")),
        refuse(400, "No such thing."),
    )
    runs = {"weather": agent.run("Is it warm?"), "nested": agent.run("Ask a helper")}
    runs["denied"] = run = other.run("Write to Émile")
    other.decide(run.id, run.pending[0].id, approve=False)
    other.resume(run.id)
    return runs | {"failed": agent.run("Break")}


def found(store, runs, **asked):
    names = {run.id: name for name, run in runs.items()}
    return [names[hit.run.id] for hit in store.search(Filter(**asked))]


def ask(store, message, *later, at=1e9):
    """Records a run without a model."""
    id = new_id()
    events = [Opened("ada"), Started(message, "ada", run=id, at=at), *(e(id) for e in later)]
    store.append(Conversation.of(new_id(), events), events)
    return id


@pytest.mark.parametrize(
    ("text", "name", "place", "step", "match"),
    [
        ("WARM", "weather", "question", None, "warm"),
        ("k it  up", "weather", "thought", 1, "k it up"),
        ("北京", "weather", "arguments", 1, "北京"),
        ("朗", "weather", "observation", 1, "朗"),
        ('"晴朗" today, with 100%', "weather", "observation", 1, '"晴朗" today, with 100%'),
        ("STRASSE", "weather", "observation", 1, "Straße"),
        ("ｈａｔ", "weather", "answer", 2, "hat"),
        ("e\u0301mile", "denied", "question", None, "Émile"),
        ("4712", "nested", "observation", 0, "4712"),
    ],
)
def test_text_is_found_with_its_place(store, runs, text, name, place, step, match):
    [hit] = store.search(Filter(text))
    assert (hit.run.id, hit.place, hit.step, hit.match) == (runs[name].id, place, step, match)
    assert bool(hit.sub_run) == (name == "nested")


def test_punctuation_in_a_query_is_plain_text(store, runs):
    for text in [
        "w_rm",
        "w%m",
        "wa*",
        "warm OR hat",
        "NEAR(a b)",
        "'; --",
        "\\",
        "\ud800x",
        "京北",
    ]:
        assert found(store, runs, text=text) == []
    with pytest.raises(StepglassError, match="at most 1,000"):
        store.search(Filter("x" * 1001))


def test_filters_and_pages(store, runs):
    assert found(store, runs) == found(store, runs, text="e") == list(runs)[::-1]
    assert found(store, runs, status="failed") == ["failed"]
    assert found(store, runs, tool="add") == ["denied", "nested", "weather"]
    assert found(store, runs, tool="add", model="scripted", text="helper") == ["nested"]
    assert found(store, runs, decision="denied", status="answered") == ["denied"]
    assert found(store, runs, decision="denied", tool="add") == []
    for filter in (Filter(), Filter("e")):
        assert [hit.run.id for hit in store.search(filter, 1, 2)] == [runs["nested"].id]
    assert store.models() == ["other", "scripted"]
    assert store.tools() == ["add", "delegate", "send", "weather"]


def test_calls_take_the_same_filters(store, runs):
    def tools(**asked):
        rows = store.tool_calls(Filter(**asked))
        assert list(store.stream_tool_calls(Filter(**asked))) == rows
        return [row.tool for row in rows]

    assert tools(text="helper") == ["add", "delegate"]
    assert tools(decision="denied") == ["send"]
    assert tools(model="other", decision="safe") == tools(text="北京", tool="add") == ["add"]
    assert tools(status="failed") == tools(until=date(2020, 1, 1)) == []


@pytest.mark.parametrize("text", ["", "day"])
def test_dates_include_their_whole_day_and_order_is_by_start(store, text):
    midnight = datetime(2026, 3, 2, tzinfo=UTC).timestamp()
    runs = {at: ask(store, "a day", at=midnight + at) for at in (0, 86400, -0.001, 86399.9)}

    def between(*dates):
        return [hit.run.id for hit in store.search(Filter(text, since=dates[0], until=dates[1]))]

    assert between(date(2026, 3, 2), date(2026, 3, 2)) == [runs[86399.9], runs[0]]
    tokyo = datetime(2026, 3, 2, 9, tzinfo=timezone(timedelta(hours=9)))
    assert between(date.min, tokyo) == [runs[0], runs[-0.001]]
    assert len(between(None, date.max)) == 4


def test_a_search_sees_what_another_process_has_just_written(agent, endpoint, store, database_url):
    endpoint.script(call("send", text="hi"), say("Delivered."))
    run, reader = agent.run("Send"), Store(database_url)
    assert len(reader.search(Filter(decision="waiting"))) == 1
    agent.decide(run.id, run.pending[0].id)
    agent.resume(run.id)
    assert len(reader.search(Filter("delivered"))) == 1
    assert reader.search(Filter(decision="waiting")) == []


def test_the_index_keeps_up_in_the_background(store, runs):
    stop = store.indexer.keep_up(0.01)
    eventually(lambda: not sql(store, "SELECT * FROM unindexed"))
    stop.set()
    assert sql(store, "SELECT count(*) FROM search_text") == [(4,)]


def test_a_run_too_long_for_the_index_is_still_found(store):
    id = ask(store, "x " * passages.LONGEST_INDEXED + "needle in it")
    [hit] = store.search(Filter("needle"))
    assert (hit.run.id, hit.snippet) == (id, "…" + "x " * 30 + "needle in it")
    assert store.search(Filter("thread")) == []


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text(min_size=1, max_size=30), st.integers(0, 29), st.integers(1, 12))
def test_any_piece_of_any_text_is_found(store, text, start, length):
    id, piece = ask(store, text), passages.fold(text)[start : start + length]
    assert id in [hit.run.id for hit in store.search(Filter(piece), limit=1000)]


def test_the_overview_counts_work_once(make_agent, endpoint, store, runs):
    before = store.overview()
    assert (sum(d.runs for d in before.days), sum(d.failures for d in before.days)) == (4, 1)
    assert sum(t.input + t.output for t in before.tokens) == 10 * 50
    assert [(t.tool, t.calls, t.denials) for t in before.tools if t.tool in ("add", "send")] == [
        ("add", 3, 0),
        ("send", 1, 1),
    ]
    agent = make_agent()
    endpoint.script(say("Again."))
    agent.resume(agent.fork(runs["weather"].id, 2).id)
    after = store.overview()
    assert sum(t.input + t.output for t in after.tokens) == 11 * 50
    assert after.tools == before.tools
    assert store.overview(date.max).days == []


def test_tokens_are_kept_apart_by_model_and_endpoint(store):
    ask(
        store,
        "Hi",
        lambda run: Trimmed(1, 0, "", "", "a", 9, Usage(5, 5), run=run, at=1e9),
        lambda run: Requested("a", "here", "native", "{", 0, [], run=run, at=1e9),
        lambda run: Replied(usage=Usage(100, 10, cached=80), run=run, at=1e9),
        lambda run: Requested("a", "there", "native", "", 0, [], run=run, at=1e9),
        lambda run: Replied(usage=Usage(7, 1), run=run, at=1e9),
    )
    assert store.overview().tokens == [
        Tokens("2001-09-09", "a", "here", input=105, cached=80, output=15),
        Tokens("2001-09-09", "a", "there", input=7, cached=0, output=1),
    ]
