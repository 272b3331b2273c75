import math

import pytest

from agent import Model, StepglassError
from agent.events import Observation, Usage
from agent.models import prices
from agent.tools.delegate import delegate
from agent.traces.compare import compare
from tests.support.endpoint import call, calls, refuse, say

OPENAI = "https://api.openai.com/v1"


def differences(comparison):
    return [
        (row.title, part.name, part.left, part.right)
        for row in comparison.rows
        for part in row.parts
        if part.differs
    ]


def test_ids_models_and_the_order_of_arguments_are_no_difference(make_agent, endpoint):
    endpoint.script(call("add", a=1, b=2), say("3"), call("add", b=2, a=1), say("3"))
    other = make_agent(model=Model("other", base_url=endpoint.url))
    comparison = compare(make_agent().run("Add"), other.run("Add"))
    assert [row.title for row in comparison.rows] == ["Question", "Step 1", "Step 2", "Ending"]
    assert comparison.first_difference is None


def test_a_fork_parts_from_its_parent_at_the_edit(agent, endpoint):
    endpoint.script(call("add", a=1, b=1), call("add", a=2, b=2), say("4"), say("5"))
    run = agent.run("Add")
    edited = {"call": run.steps[1].calls[0].id, "observation": Observation(True, 5)}
    comparison = compare(run, agent.resume(agent.fork(run.id, 1, **edited).id))
    assert comparison.first_difference.step == 1
    assert differences(comparison) == [
        ("Step 2", "Observation", "4", "5"),
        ("Step 2", "Observation edited by", None, "ada"),
        ("Step 3", "Answer", "4", "5"),
    ]


def test_steps_and_calls_that_only_one_run_has(agent, endpoint):
    one = ("add", {"a": 1, "b": 1})
    endpoint.script(calls(one), refuse(400, "No."), calls(one, ("send", {"text": "你好"})))
    assert [found[:2] for found in differences(compare(agent.run("Go"), agent.run("Go")))] == [
        ("Step 1", "Call 2"),
        ("Ending", "Status"),
        ("Ending", "Reason"),
    ]


def test_cached_tokens_count_once():
    fresh, cached = (prices.cost(Usage(10**5, 0, n), "gpt-4o-mini", OPENAI) for n in (0, 10**5))
    assert 0 < cached < fresh


def test_an_unknown_price_is_not_zero():
    assert prices.cost(Usage(10, 10), "scripted", "http://127.0.0.1/v1") is None
    assert prices.cost(Usage(10, 10), "gpt-4o", prices.BUILT_IN) == 0
    assert prices.total([1.0, None]) is None
    with pytest.raises(StepglassError, match="not known"):
        Model("scripted", "http://127.0.0.1/v1").cost(Usage())


def test_a_models_own_prices_are_recorded_and_stay(make_agent, endpoint, store):
    runs = []
    for given in [(2, 10), [4, 0], None]:
        endpoint.script(say("Hi"))  # 40 tokens in and 10 out
        agent = make_agent(model=Model("gpt-4o-mini", endpoint.url, prices=given))
        runs.append(agent.run("Hello", runs[0].conversation if runs else None))
    costs = [prices.run_cost(store.run(run.id)) for run in runs]
    assert costs == pytest.approx([180e-6, 160e-6, 12e-6])
    days = {row.prices: row for row in store.overview().tokens}
    assert {given: row.input for given, row in days.items()} == {(2, 10): 40, (4, 0): 40, None: 40}
    assert prices.cost_of_many(Usage(40, 10, 30), "ours", "", 0, (2, 10)) == pytest.approx(180e-6)
    assert store.verify().ok


@pytest.mark.parametrize("given", [3, 0, (1,), (1, 2, 3), ("1", "2"), (-1, 2), (math.nan, 1)])
def test_prices_that_could_not_be_recorded_are_refused(given):
    with pytest.raises(StepglassError, match="two prices"):
        Model("ours", "http://127.0.0.1/v1", prices=given)


def test_many_short_requests_are_not_priced_as_one_long_one():
    model, at = ("gemini-2.5-pro", "https://generativelanguage.googleapis.com"), 1.79e9
    short = prices.cost(Usage(1000, 100, 400), *model, at)
    many = Usage(10**6, 10**5, 4 * 10**5)
    assert prices.cost_of_many(many, *model, at) == pytest.approx(1000 * short)
    assert prices.cost(many, *model, at) > 1001 * short


def test_a_run_pays_for_its_sub_agents_and_a_fork_not_for_its_past(make_agent, endpoint):
    agent = make_agent(delegate, model=Model("gpt-4o-mini", base_url=endpoint.url))
    endpoint.script(call("delegate", task="Think"), say("Thought"), say("Done"), say("Again"))
    run = agent.run("Go")
    step = prices.step_cost(run.steps[0])
    assert step > 0
    assert prices.run_cost(run) == pytest.approx(3 * step)
    assert prices.run_cost(agent.resume(agent.fork(run.id, 1).id)) == pytest.approx(step)
