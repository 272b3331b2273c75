import threading

import pytest

from agent import Delta, tool
from agent.events import Ended, Noted, Replied, Requested, Resumed, Started, ToolCall
from agent.state import Conversation
from agent.tools.delegate import delegate
from tests.conftest import eventually
from tests.support.endpoint import SILENCE, Stream, call, calls, say


@pytest.fixture
def plans(endpoint):
    """Each message's replies, in order, since sub-agents ask in no particular one."""
    plans = {}

    def reply(request):
        steps = sum(message["role"] == "assistant" for message in request["messages"])
        return plans[request["messages"][1]["content"]][steps]

    endpoint.otherwise = reply
    return plans


def hand(*tasks, **more):
    return calls(*[("delegate", {"task": task, **more}) for task in tasks])


def offered(endpoint, task):
    request = next(r for r in endpoint.requests if r["messages"][1]["content"] == task)
    return [entry["function"]["name"] for entry in request.get("tools", ())]


def test_sub_agents_work_at_once_and_nest_in_the_run(make_agent, endpoint, store, plans):
    both = threading.Barrier(2, timeout=5)

    @tool(risk="safe")
    def meet() -> None:
        both.wait()

    plans["Go"] = [hand("A", "B", tools=["meet"]), say("Both done.")]
    plans |= {task: [call("meet"), say(f"{task} done")] for task in "AB"}
    run = store.run(make_agent(meet, delegate).run("Go").id)
    assert [o["data"] for o in endpoint.observations()] == ["A done", "B done"]
    assert [c.child.steps[0].calls[0].ended.outcome for c in run.calls.values()] == [
        "succeeded"
    ] * 2
    assert (run.tokens, offered(endpoint, "A")) == (6 * 50, ["meet"])
    assert [(row.id, row.tokens) for row in store.runs()] == [(run.id, 300)]


def test_a_sub_agents_call_passes_the_gate(make_agent, sent, plans):
    plans["Go"] = [hand("A", "B"), say("Done.")]
    plans |= {task: [call("send", text=task), say("Sent.")] for task in "AB"}
    run = make_agent(delegate).run("Go")
    a, b = run.pending
    assert (run.status, b.arguments, sent) == ("waiting", {"text": "B"}, [])
    make_agent(delegate).decide(run.id, b.id)
    assert (make_agent(delegate).resume(run.id).pending, sent) == ([a], ["B"])
    make_agent(delegate).decide(run.id, a.id, approve=False)
    assert (make_agent(delegate).resume(run.id).answer, sent) == ("Done.", ["B"])


def test_a_sub_agents_unknown_outcome_goes_to_a_person(make_agent, plans):
    @tool
    def pay() -> None:
        raise TimeoutError

    plans |= {"Go": [hand("A"), say("Done.")], "A": [call("pay"), say("Paid.")]}
    agent = make_agent(pay, delegate, approval=False)
    run = agent.run("Go")
    agent.decide(run.id, run.pending[0].id, happened=True)
    assert agent.resume(run.id).answer == "Done."


def test_no_tool_that_the_parent_lacks_and_no_endless_nesting(make_agent, endpoint, sent, plans):
    plans["Go"] = [hand("A", tools=["add", "delegate"]), say("Done.")]
    plans["A"] = [hand("X", tools=["send"]), hand("B", tools=["delegate"]), say("A done")]
    plans["B"] = [hand("C"), call("send", text="x"), say("B done")]
    assert make_agent(delegate, approval=False).run("Go").answer == "Done."
    assert {r["messages"][1]["content"] for r in endpoint.requests} == {"Go", "A", "B"}
    assert (offered(endpoint, "B"), sent) == ([], [])


def test_they_share_the_budget(make_agent, plans):
    plans |= {"Go": [hand("A")], "A": [call("add", a=n, b=1) for n in range(9)]}
    run = make_agent(delegate, max_tokens=200).run("Go")
    assert (run.status, run.tokens) == ("limit", 200)


def test_stop_ends_them_too(make_agent, endpoint, store, plans):
    plans |= {"Go": [hand("A")], "A": [SILENCE]}
    thread = threading.Thread(target=make_agent(delegate).run, args=("Go",))
    thread.start()
    eventually(lambda: len(endpoint.requests) == 2)
    run = make_agent().stop(store.runs()[0].id)
    assert endpoint.hung_up.wait(5)
    thread.join(5)
    assert [call.child.status for call in run.calls.values()] == ["stopped"]


def test_their_events_are_in_the_stream_while_they_work(make_agent, store, plans):
    heard = threading.Event()
    plans["Go"] = [hand("A", "B"), say("Done.")]
    plans |= {task: [Stream([heard, *say(f"{task} done").chunks])] for task in "AB"}
    pieces = []
    for piece in make_agent(delegate).stream("Go"):
        pieces.append(piece)
        if sum(isinstance(p, Requested) for p in pieces) == 3:
            assert heard.is_set() or not any(isinstance(p, Ended) for p in pieces)
            heard.set()
    assert "".join(p.text for p in pieces if isinstance(p, Delta)) == "Done."
    events = [piece for piece in pieces if not isinstance(piece, Delta)]
    assert events == store.read(store.runs()[0].conversation)


def test_they_catch_up_with_each_other_without_reading_the_store(
    make_agent, store, plans, monkeypatch
):
    plans["Go"] = [hand(*"ABCD"), say("Done.")]
    plans |= {t: [*(call("add", a=n, b=1) for n in range(5)), say(f"{t} done")] for t in "ABCD"}
    with monkeypatch.context() as patch:
        patch.setattr(store, "read", None)
        run = make_agent(delegate).run("Go")
    stored = store.run(run.id)
    assert (run.answer, run.tokens, stored.tokens) == ("Done.", 26 * 50, 26 * 50)
    assert [c.child.steps for c in run.calls.values()] == [
        c.child.steps for c in stored.calls.values()
    ]


def test_a_runs_time_is_the_same_in_whatever_order_its_sub_agents_are_heard_of():
    calls = [ToolCall("delegate", {}, id) for id in "ab"]
    beginning = [
        Started("Go", "ada", run="top", at=1),
        Requested("m", "e", "native", "", 0, [], run="top", at=1),
        Replied(calls=calls, run="top", at=2),
        *(Started("Task", "ada", "top", id, run=id, at=2) for id in "ab"),
    ]
    later = [Resumed("ada", run="a", at=5), Noted("retry", "Again.", run="b", at=4)]
    for events in (later, later[::-1]):
        assert Conversation.of("c", beginning + events).run("top").seconds == 4
