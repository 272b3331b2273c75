import sys
import threading
from datetime import date
from decimal import Decimal
from typing import Literal

import pandas as pd
import pytest
from pydantic import Field

from agent import Agent, Busy, Delta, Model, NotFound, Observation, StepglassError, Tool, tool
from agent.context.request import request_of
from agent.events import CallStarted, Requested
from tests.conftest import eventually
from tests.support.endpoint import SILENCE, Stream, call, calls, delta, say, words


def test_thinks_acts_observes_and_answers(agent, endpoint):
    endpoint.script(call("add", thought="I should add.", a=2, b=3), say("It is 5."))
    stream = list(agent.stream("What is 2 + 3?"))

    assert [type(event).__name__ for event in stream if not isinstance(event, Delta)] == [
        *("Opened", "Started", "Equipped", "Requested", "Replied", "CallStarted", "CallEnded"),
        *("Requested", "Replied", "Ended"),
    ]
    assert "".join(e.text for e in stream if isinstance(e, Delta)) == "I should add.It is 5."
    assert endpoint.observations() == [{"success": True, "data": 5, "message": ""}]
    [summary] = agent.store.runs()
    run = agent.get(summary.id)
    assert (run.status, run.answer, run.tokens) == ("answered", "It is 5.", 100)
    assert run.steps[0].reply.thought == "I should add."


def test_works_without_a_store(endpoint):
    endpoint.script(say("Hello."), say("Again."))
    agent = Agent(Model("scripted", base_url=endpoint.url))
    first = agent.run("Hi")
    second = agent.run("Hi", first.conversation)
    assert [(run.id, run.status) for run in agent.store.runs()] == [
        (second.id, "answered"),
        (first.id, "answered"),
    ]


def test_the_next_message_remembers_results_and_only_extends_the_request(make_agent, endpoint):
    endpoint.script(call("add", a=2, b=3), say("5"), say("Still 5."))
    run = make_agent().run("Add")
    make_agent().run("And again?", run.conversation)
    assert endpoint.observations()[0]["data"] == 5
    assert endpoint.bodies[2].startswith(endpoint.bodies[1][:-2])
    assert endpoint.bodies[1].startswith(endpoint.bodies[0][:-2])


def test_the_record_gives_each_request_exactly(make_agent, endpoint, store):
    endpoint.script(call("add", a=2, b=3), say("五"), say("Final Answer: yes"))
    run = make_agent().run("加起来")
    make_agent(model=Model("other", endpoint.url, protocol="text")).run("Sure?", run.conversation)
    events = store.read(run.conversation)
    requests = [request_of(events, e) for e in events if isinstance(e, Requested)]
    assert [request.encode() for request in requests] == endpoint.bodies


@tool(risk="safe")
def broken(how: Literal["raise", "exit"]) -> None:
    """Fail."""
    if how == "exit":
        sys.exit(2)
    raise KeyError("nothing there")


@tool(risk="safe", timeout=0.1)
def hang() -> None:
    """Take too long."""
    threading.Event().wait(5)


@pytest.mark.parametrize(
    ("reply", "outcome", "advice"),
    [
        (call("sub tract", a=1), "invalid", "Use one of: add, send, broken, hang."),
        (call("add", a=1), "invalid", "b: Field required. add takes a, b."),
        (call("add", a=1, b="two"), "invalid", "b: Input should be a valid integer"),
        (call("add", a=1, b=2, c=3), "invalid", "c: Extra inputs are not permitted"),
        (call("broken", how="raise"), "failed", "KeyError: 'nothing there'"),
        (call("broken", how="exit"), "failed", "SystemExit"),
        (call("hang"), "failed", "timed out after 0.1 s"),
    ],
)
def test_a_failure_is_an_observation(make_agent, endpoint, reply, outcome, advice):
    endpoint.script(reply, say("Sorry."))
    run = make_agent(broken, hang).run("Go")
    [observation] = endpoint.observations()
    assert (run.status, run.steps[0].calls[0].ended.outcome) == ("answered", outcome)
    assert not observation["success"]
    assert advice in observation["message"]


@pytest.mark.parametrize(
    ("value", "data"),
    [
        (Decimal("1.10"), "1.10"),
        ({1: date(2026, 1, 2), (2, 3): {4}}, {"1": "2026-01-02", "2,3": [4]}),
        (float("nan"), "NaN"),
        (10**40, 10**40),
        ("half \ud83d pair", "half ? pair"),
        (pd.DataFrame({"n": [1]}), {"n": {"0": 1}}),
        (pd.Series([1]).sum(), 1),
    ],
    ids=ascii,
)
def test_any_result_can_be_recorded(make_agent, endpoint, value, data):
    endpoint.script(call("give"), say("Done."))
    make_agent(Tool("give", "", {"type": "object"}, lambda: value, "safe")).run("Go")
    assert endpoint.observations() == [{"success": True, "data": data, "message": ""}]


def test_a_schema_tool_gets_checked_arguments(make_agent, endpoint):
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
    double = Tool("double", "Double it.", schema, lambda n: n * 2, "safe")
    endpoint.script(
        calls(("double", {"n": "21"}), ("double", {"n": "x"}), ("double", {})), say(".")
    )
    make_agent(double).run("Go")
    assert [o["data"] for o in endpoint.observations()] == [42, None, None]


def test_an_async_tool_is_awaited_and_cannot_change_the_record(make_agent, endpoint):
    async def pop(items):
        return items.pop()

    endpoint.script(call("pop", items=[1, 2]), say("."))
    run = make_agent(Tool("pop", "", {"type": "object"}, pop, "safe")).run("Go")
    assert endpoint.observations()[0]["data"] == 2
    assert run.steps[0].calls[0].proposed.arguments == {"items": [1, 2]}


def test_safe_calls_run_together_and_keep_their_order(make_agent, endpoint):
    everyone = threading.Barrier(8, timeout=5)

    @tool(risk="safe")
    def meet(n: int) -> int:
        everyone.wait()
        return n

    endpoint.script(calls(*[("meet", {"n": n}) for n in range(8)]), say("Met."))
    make_agent(meet).run("Go")
    assert [o["data"] for o in endpoint.observations()] == list(range(8))


def test_a_call_after_a_risky_one_sees_its_effect(make_agent, endpoint, sent):
    count = Tool("count", "", {"type": "object"}, lambda: len(sent), "safe")
    step = [("count", {}), ("send", {"text": "a"}), ("send", {"text": "b"}), ("count", {})]
    endpoint.script(calls(*step), say("."))
    make_agent(count, approval=False).run("Go")
    assert [o["data"] for o in endpoint.observations()] == [0, "sent", "sent", 2]
    assert sent == ["a", "b"]


def test_the_step_limit_ends_plainly_and_can_be_continued(agent, endpoint):
    endpoint.script(*[call("add", a=n, b=1) for n in range(12)], say("Done."))
    run = agent.run("Count")
    assert (run.status, run.answer, len(run.steps)) == ("limit", None, 10)
    assert run.reason == "The agent reached its limit of 10 steps without an answer."
    assert agent.resume(run.id).answer == "Done."
    assert endpoint.connections == 1


@pytest.mark.parametrize(
    ("budget", "steps", "words"),
    [({"max_tokens": 120}, 3, "120 tokens"), ({"max_cost": 0.1}, 2, "$0.1")],
)
def test_a_budget_ends_a_run_as_the_step_limit_does(make_agent, endpoint, budget, steps, words):
    endpoint.script(*[call("add", a=n, b=1) for n in range(9)])
    agent = make_agent(model=Model("m", endpoint.url, prices=(1000, 2000)), **budget)
    run = agent.run("Count")
    assert (run.status, len(run.steps)) == ("limit", steps)
    assert words in run.reason
    assert len(agent.resume(run.id).steps) == 2 * steps


def test_the_time_budget(make_agent, endpoint):
    endpoint.script(Stream([0.3, *call("add", a=1, b=1).chunks]))
    assert "0.2 seconds" in make_agent(max_seconds=0.2).run("Count").reason


def test_a_cost_budget_needs_a_price(make_agent, endpoint):
    with pytest.raises(StepglassError, match="price of scripted is not known"):
        make_agent(max_cost=1)
    make_agent(model=Model("gpt-4o", endpoint.url), max_cost=1)


def test_a_loop_of_identical_calls_is_broken(make_agent, endpoint, sent):
    endpoint.otherwise = call("send", text="again")
    run = make_agent(max_steps=200, approval=False).run("Go")
    assert (run.status, len(run.steps), sent) == ("limit", 5, ["again", "again"])
    assert "exact call twice" in endpoint.observations()[-1]["message"]


def test_a_repeat_runs_if_its_result_can_have_changed(make_agent, endpoint, sent):
    ticks = iter(range(9))
    clock = Tool("clock", "", {"type": "object"}, lambda: next(ticks), "safe")
    add = call("add", a=1, b=1)
    endpoint.script(*[call("clock")] * 4, add, add, call("send", text="x"), add, say("."))
    make_agent(clock, approval=False).run("Go")
    assert all(observation["success"] for observation in endpoint.observations())


@pytest.mark.parametrize("reply", [SILENCE, Stream([*words("So far"), SILENCE])])
def test_stop_ends_a_silent_stream(make_agent, endpoint, store, reply):
    endpoint.script(reply, say("Hello again."))
    thread = threading.Thread(target=make_agent().run, args=("Hi",))
    thread.start()
    eventually(lambda: endpoint.requests)
    [run] = store.runs()
    with pytest.raises(Busy):
        make_agent().run("Too soon", run.conversation)

    assert make_agent().stop(run.id).status == "stopped"
    assert endpoint.hung_up.wait(5)
    thread.join(5)
    assert not thread.is_alive()
    kept = [note.text for note in store.run(run.id).notes]
    assert kept == ([] if reply is SILENCE else ["So far"])
    assert make_agent().resume(run.id).status == "stopped"
    assert make_agent().run("Hi", run.conversation).answer == "Hello again."


def test_stop_during_a_risky_call_leaves_its_outcome_unknown(make_agent, endpoint, store):
    @tool
    def slow() -> None:
        agent.stop(store.runs()[0].id)
        threading.Event().wait(5)

    endpoint.script(calls(("slow", {}), ("send", {"text": "x"})), say("I see."))
    agent = make_agent(slow, approval=False)
    run = agent.run("Go")
    assert [c.ended.outcome for c in run.steps[0].calls] == ["unknown", "skipped"]
    assert agent.run("Well?", run.conversation).answer == "I see."
    assert "may have taken effect" in endpoint.observations()[0]["message"]


def test_a_call_that_arrives_with_a_stop_never_runs(make_agent, endpoint, store, sent):
    def stop_then_call(request):
        agent.stop(store.runs()[0].id)
        return call("send", text="late")

    endpoint.script(stop_then_call)
    agent = make_agent(approval=False)
    assert (agent.run("Go").status, sent) == ("stopped", [])


def test_an_answer_that_ran_out_of_room_is_asked_for_again(agent, endpoint):
    endpoint.script(Stream([*words("The total is 1"), delta("length")]), say("12."))
    assert agent.run("Total?").answer == "12."
    assert "cut off" in endpoint.requests[1]["messages"][-1]["content"]


def test_bad_input_gets_a_sentence_and_records_nothing(agent):
    with pytest.raises(StepglassError, match="empty"):
        agent.run("  ")
    with pytest.raises(StepglassError, match="Attach it"):
        agent.run("x" * 1_000_001)
    with pytest.raises(NotFound, match="no conversation nope"):
        agent.run("Hi", "nope")
    with pytest.raises(NotFound, match="no run nope"):
        agent.resume("nope")
    assert agent.store.runs() == []


@pytest.mark.parametrize(
    ("reply", "words"),
    [(say(""), "empty replies"), (Stream([*words("It is"), delta("length")]), "out of room")],
)
def test_replies_that_go_nowhere_end_the_run_early(agent, endpoint, reply, words):
    endpoint.otherwise = reply
    run = agent.run("Hi")
    assert (run.status, len(run.steps), words in run.reason) == ("limit", 3, True)


def test_a_fault_in_a_tools_own_checks_is_an_observation(make_agent, endpoint):
    endpoint.script(calls(("typed", {"a": 1}), ("judged", {})), say("Sorry."))
    typed = Tool("typed", "", {"properties": {"a": {"type": "str"}}}, print)
    judged = Tool("judged", "", {}, print, judge=lambda arguments, context: arguments["url"])
    assert make_agent(typed, judged).run("Go").answer == "Sorry."
    assert [observation["success"] for observation in endpoint.observations()] == [False, False]


def test_a_loosely_typed_value_never_makes_the_record_unreadable(make_agent, endpoint, store):
    loose = Tool("loose", "", {}, lambda: Observation(1, 2, None), timeout=None)
    endpoint.script(call("loose"), say("Done."))
    agent = make_agent(loose, instructions=None)
    run = agent.run("Go")
    with pytest.raises(StepglassError, match="wrong type"):
        agent.decide(run.id, run.pending[0].id, reason=5)
    agent.decide(run.id, run.pending[0].id, reason=None)
    assert store.run(agent.resume(run.id).id).answer == "Done."


def test_a_pydantic_field_as_a_default():
    @tool
    def forecast(days: int = Field(3, ge=1, description="How many")) -> int:
        return days

    assert forecast.check({}) == {"days": 3}
    assert forecast.parameters["properties"]["days"]["description"] == "How many"
    with pytest.raises(StepglassError, match="greater than or equal to 1"):
        forecast.check({"days": 0})


def test_a_stop_just_before_a_risky_call_keeps_it_from_running(make_agent, endpoint, sent):
    endpoint.script(call("send", text="a"))
    agent = make_agent(approval=False)
    for event in agent.stream("Send"):
        if isinstance(event, CallStarted):
            agent.stop(event.run)
    assert sent == []


def test_a_stream_holds_its_own_run_alone_and_its_end_from_elsewhere(agent, endpoint):
    endpoint.script(call("send", text="a"), SILENCE)
    waiting, events = agent.run("Send"), []
    for event in agent.stream("Never mind", waiting.conversation):
        events.append(event)
        if isinstance(event, Requested):
            agent.stop(event.run)
    assert {event.run for event in events} == {agent.store.runs()[0].id}
    assert events[-1].status == "stopped"


def test_resuming_a_stream_that_is_open_here_does_not_hang(agent, endpoint):
    endpoint.script(say("Hello."))
    stream = agent.stream("Hi")
    run = next(event.run for event in stream if event.run)
    with pytest.raises(Busy, match="still open"):
        agent.resume(run)
    stream.close()
    assert agent.resume(run).answer == "Hello."


def test_an_emoji_that_is_split_between_chunks_streams_whole(agent, endpoint):
    endpoint.script(Stream([delta(content="a \ud83d"), delta(content="\ude00 b"), delta("stop")]))
    pieces = [piece.text for piece in agent.stream("Smile") if isinstance(piece, Delta)]
    assert "".join(pieces) == "a 😀 b"
