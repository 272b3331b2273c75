import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from agent import Agent, NotFound, StepglassError, tool
from agent.events import Paused
from tests.support.endpoint import call, calls, say

TWO = calls(("send", {"text": "a"}), ("send", {"text": "b"}))


def log(store):
    rows = sorted(store.tool_calls(), key=lambda row: (row.proposed_at, row.proposed_arguments))
    return [(row.decision, row.decided_by, row.outcome) for row in rows]


def test_a_risky_call_waits_and_runs_once_approved(make_agent, endpoint, store, sent):
    endpoint.script(call("send", text="hi"), say("Sent."))
    run = make_agent().run("Send hi")
    [pending] = run.pending
    assert (run.status, pending.name, pending.arguments) == ("waiting", "send", {"text": "hi"})
    assert (make_agent().resume(run.id).status, sent) == ("waiting", [])
    assert log(store) == [("waiting", None, None)]

    make_agent(user="bo").decide(run.id, pending.id, approve=True)
    assert (make_agent().resume(run.id).answer, sent) == ("Sent.", ["hi"])
    assert log(store) == [("approved", "bo", "succeeded")]
    assert (make_agent().resume(run.id).answer, sent) == ("Sent.", ["hi"])


def test_a_denial_tells_the_model_why_and_counts_once(agent, endpoint, store, sent):
    endpoint.script(call("send", text="hi"), say("Very well."))
    run = agent.run("Send hi")
    agent.decide(run.id, run.pending[0].id, approve=False, reason="Too informal")
    with pytest.raises(NotFound, match="decided already"):
        agent.decide(run.id, run.pending[0].id, approve=True)
    assert (agent.resume(run.id).status, sent) == ("answered", [])
    assert "Their reason: Too informal" in endpoint.observations()[0]["message"]
    assert log(store) == [("denied", "ada", "denied")]


def test_after_an_edit_the_model_hears_what_ran(agent, endpoint, store, sent):
    endpoint.script(call("send", text="hi"), say("Sent."))
    run = agent.run("Send hi")
    with pytest.raises(StepglassError, match="text: Field required"):
        agent.decide(run.id, run.pending[0].id, arguments={})
    agent.decide(run.id, run.pending[0].id, arguments={"text": "Good day"})
    agent.resume(run.id)
    assert sent == ["Good day"]
    assert '{"text": "Good day"}' in endpoint.observations()[0]["message"]
    [row] = store.tool_calls()
    assert (row.decision, row.proposed_arguments, row.executed_arguments) == (
        ("edited", '{"text":"hi"}', '{"text":"Good day"}')
    )


def test_each_call_needs_its_own_decision_and_they_run_in_order(agent, endpoint, sent):
    endpoint.script(TWO, say("Sent."))
    run = agent.run("Send both")
    first, second = run.pending
    agent.decide(run.id, second.id)
    assert (agent.resume(run.id).pending, sent) == ([first], [])
    agent.decide(run.id, first.id)
    assert (agent.resume(run.id).status, sent) == ("answered", ["a", "b"])


def test_always_covers_later_calls_in_this_conversation_only(agent, endpoint, store, sent):
    endpoint.script(TWO, call("send", text="c"), say("Sent."), call("send", text="d"))
    run = agent.run("Send")
    first, second = run.pending
    agent.decide(run.id, first.id, always=True)
    assert (agent.resume(run.id).pending, sent) == ([second], ["a"])
    agent.decide(run.id, second.id, approve=False)
    assert (agent.resume(run.id).status, sent) == ("answered", ["a", "c"])
    assert log(store)[-1] == ("always", "ada", "succeeded")
    assert agent.run("Elsewhere").status == "waiting"


def test_always_covers_one_scope(make_agent, endpoint):
    @tool(scope=lambda arguments: arguments["host"])
    def visit(host: str, page: int) -> None: ...

    endpoint.script(*[call("visit", host=h, page=n) for n, h in enumerate("aab")])
    agent = make_agent(visit)
    run = agent.run("Visit")
    agent.decide(run.id, run.pending[0].id, always=True)
    assert agent.resume(run.id).pending[0].arguments == {"host": "b", "page": 2}


def test_turning_approval_off_releases_nothing_that_waits(agent, endpoint, store, sent):
    endpoint.script(call("send", text="a"), call("send", text="b"), say("Sent."))
    run = agent.run("Send")
    agent.set_approval(run.conversation, False)
    assert (agent.resume(run.id).status, sent) == ("waiting", [])
    agent.decide(run.id, run.pending[0].id)
    assert (agent.resume(run.id).status, sent) == ("answered", ["a", "b"])
    assert log(store)[-1] == ("approval off", "ada", "succeeded")


def test_turning_approval_on_catches_a_reply_in_flight(make_agent, endpoint, store, sent):
    def switch_then_call(request):
        make_agent().set_approval(store.runs()[0].conversation, True)
        return call("send", text="a")

    endpoint.script(switch_then_call)
    assert (make_agent(approval=False).run("Send").status, sent) == ("waiting", [])
    assert len(endpoint.requests) == 1


def test_an_agent_that_wants_approval_turns_it_back_on(make_agent, endpoint):
    endpoint.script(say("Hello."), call("send", text="a"))
    run = make_agent(approval=False).run("Hi")
    assert make_agent(approval=True).run("Send", run.conversation).status == "waiting"


@pytest.mark.parametrize(
    ("policy", "approval", "reply", "row"),
    [
        ({"send": "allow"}, True, call("send", text="a"), ("policy", None, "succeeded")),
        ({"send": "deny"}, False, call("send", text="a"), ("policy", None, "denied")),
        ({"add": "ask"}, True, call("add", a=1, b=2), ("waiting", None, None)),
        ({}, True, call("add", a=1, b=2), ("safe", None, "succeeded")),
    ],
)
def test_policy(make_agent, endpoint, store, policy, approval, reply, row):
    endpoint.script(reply, say("."))
    make_agent(policy=policy, approval=approval).run("Go")
    assert log(store) == [row]


def test_a_new_message_stops_a_waiting_run(agent, endpoint, sent):
    endpoint.script(call("send", text="a"), say("All right."))
    run = agent.run("Send")
    assert agent.run("Never mind", run.conversation).answer == "All right."
    with pytest.raises(NotFound):
        agent.decide(run.id, run.pending[0].id)
    assert (agent.resume(run.id).status, sent) == ("stopped", [])


def test_many_who_approve_and_resume_together_run_the_call_once(make_agent, endpoint, sent):
    endpoint.script(call("send", text="a"), say("Sent."))
    run = make_agent().run("Send")

    def approve(_):
        agent, counted = make_agent(), True
        try:
            agent.decide(run.id, run.pending[0].id)
        except NotFound:
            counted = False
        return counted, agent.resume(run.id).answer

    with ThreadPoolExecutor(8) as pool:
        results = sorted(pool.map(approve, range(8)))
    assert (results, sent) == ([(False, "Sent.")] * 7 + [(True, "Sent.")], ["a"])


def test_a_stream_can_be_resumed_from_inside_its_own_loop(agent, endpoint, sent):
    endpoint.script(call("send", text="a"), say("Sent."))
    for event in agent.stream("Send"):
        if isinstance(event, Paused):
            agent.decide(event.run, agent.get(event.run).pending[0].id)
            agent.resume(event.run)
    assert sent == ["a"]


@pytest.mark.parametrize(
    ("choice", "attempts", "row", "told"),
    [
        ({"happened": True}, 1, ("happened", "ada", "succeeded"), "confirms"),
        ({"approve": False}, 1, ("denied", "ada", "skipped"), "Nobody knows"),
        ({"approve": True}, 2, ("approved", "ada", "succeeded"), ""),
    ],
)
def test_a_risky_timeout_is_an_unknown_outcome(
    make_agent, endpoint, store, choice, attempts, row, told
):
    tries = []

    @tool(timeout=0.2)
    def pay() -> None:
        tries.append(1)
        threading.Event().wait(2 if len(tries) == 1 else 0)

    endpoint.script(call("pay"), say("Done."))
    agent = make_agent(pay, approval=False)
    run = agent.run("Pay")
    [pending] = run.pending
    assert "timed out" in pending.unknown
    with pytest.raises(NotFound):
        agent.decide(run.id, pending.call)
    agent.decide(run.id, pending.id, **choice)
    assert (agent.resume(run.id).status, len(tries)) == ("answered", attempts)
    assert told in endpoint.observations()[0]["message"]
    assert log(store) == [("approval off", "ada", "unknown"), row]


def test_a_tool_can_need_a_second_person(make_agent, endpoint, store, sent):
    endpoint.script(call("send", text="a"), call("send", text="b"))
    ada = make_agent(policy={"send": "ask another"}, approval=False)
    run = ada.run("Send")
    with pytest.raises(StepglassError, match="Someone other"):
        ada.decide(run.id, run.pending[0].id)
    make_agent(user="bo").decide(run.id, run.pending[0].id, always=True)
    assert (ada.resume(run.id).status, sent) == ("waiting", ["a"])
    assert log(store)[0] == ("approved", "bo", "succeeded")


def test_an_approval_from_before_that_rule_does_not_count(agent, make_agent, endpoint, sent):
    endpoint.script(call("send", text="a"))
    run = agent.run("Send")
    agent.decide(run.id, run.pending[0].id)
    [pending] = make_agent(policy={"send": "ask another"}).resume(run.id).pending
    assert (pending.not_by, sent) == ("ada", [])


def test_editing_a_pending_call_in_place_is_an_edit(make_agent, endpoint):
    endpoint.script(call("send", text="hi"), say("Sent."))
    agent = make_agent(store=None)
    [pending] = (run := agent.run("Send")).pending
    pending.arguments["text"] = "hello"
    agent.decide(run.id, pending.id, arguments=pending.arguments)
    assert agent.resume(run.id).calls[pending.call].proposed.arguments == {"text": "hi"}


def test_turning_approval_off_and_on_withdraws_always(agent, make_agent, endpoint, sent):
    endpoint.script(call("send", text="a"), say("Sent."), call("send", text="b"))
    run = agent.run("Send")
    agent.decide(run.id, run.pending[0].id, always=True)
    make_agent(approval=True).resume(run.id)
    assert agent.conversation(run.conversation).always == {"send": "ada"}
    agent.set_approval(run.conversation, False)
    agent.set_approval(run.conversation, True)
    assert (agent.run("Again", run.conversation).status, sent) == ("waiting", ["a"])


def test_only_true_approves(agent, endpoint):
    endpoint.script(call("send", text="a"))
    [pending] = (run := agent.run("Send")).pending
    with pytest.raises(TypeError, match="`approve` must be bool, not str"):
        agent.decide(run.id, pending.id, approve="no")
    with pytest.raises(TypeError, match="`run` must be str, not Run"):
        agent.decide(run, pending.id)
    assert agent.get(run.id).pending == [pending]


def test_an_approval_keeps_until_the_run_resumes_where_its_tool_is(agent, endpoint, store, sent):
    endpoint.script(call("send", text="a"), say("Sent."))
    run = agent.run("Send")
    elsewhere = Agent(agent.model, [], store)
    elsewhere.decide(run.id, run.pending[0].id)
    with pytest.raises(NotFound, match="send is approved, but that tool is not available here"):
        elsewhere.resume(run.id)
    assert (agent.resume(run.id).answer, sent) == ("Sent.", ["a"])
