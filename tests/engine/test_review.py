import pytest

from agent import Delta, Model, prompts
from agent.events import Replied
from agent.traces.replay import replay
from tests.support.endpoint import call, say

ADD = call("add", a=2, b=3)
ADDING = {
    "native": ADD,
    "text": say('Action: add\nAction Input: {"a": 2, "b": 3}'),
    "guided": say('{"action": "add", "arguments": {"a": 2, "b": 3}}'),
}


def shape(run):
    return [(step.reply.draft, step.reply.review) for step in run.steps]


@pytest.mark.parametrize("protocol", ADDING)
@pytest.mark.parametrize(("verdict", "answer"), [("**Ok.**", "Five"), ("It is 5.", "It is 5.")])
def test_a_review_keeps_or_corrects_the_draft(make_agent, endpoint, protocol, verdict, answer):
    endpoint.script(ADDING[protocol], say("Five"), say(verdict), say("Welcome."))
    agent = make_agent(model=Model("m", endpoint.url, protocol=protocol), review=True)
    run = agent.run("Add 2 and 3")
    assert (run.answer, shape(run)) == (answer, [("", False), ("Five", False), ("", True)])
    draft, asking = endpoint.requests[-1]["messages"][-2:]
    assert ("Five" in draft["content"], asking["content"]) == (True, prompts.REVIEW)
    assert replay(agent.store, run.id).divergences == []
    assert agent.run("Thanks", run.conversation).answer == "Welcome."


def test_it_may_go_on_working_a_bounded_number_of_times(make_agent, endpoint):
    endpoint.script(ADD, say("A"), call("add", a=5, b=1), say("B"), call("add", a=6, b=1), say("C"))
    run = make_agent(review=2).run("Add")
    assert (run.answer, sum(review for _, review in shape(run))) == ("C", 2)


@pytest.mark.parametrize("options", [{}, {"review": True, "max_steps": 2}])
def test_there_is_none_by_default_or_on_the_last_step(make_agent, endpoint, options):
    endpoint.script(ADD, say("5"))
    assert make_agent(**options).run("Add").answer == "5"


def test_the_verdict_is_not_streamed_as_an_answer(make_agent, endpoint):
    endpoint.script(ADD, say("The sum is five."), say("No, it should say 5."))
    pieces = [p.text for p in make_agent(review=True).stream("Add") if isinstance(p, Delta)]
    assert "".join(pieces).startswith("The sum is") and "No" not in "".join(pieces)


def test_another_process_finishes_the_review_from_the_record(make_agent, endpoint):
    endpoint.script(ADD, say("5"), say("OK"))
    stream = make_agent(review=True).stream("Add")
    draft = next(event for event in stream if isinstance(event, Replied) and event.draft)
    stream.close()
    run = make_agent().resume(draft.run)
    assert (run.answer, run.steps[-1].reply.review) == ("5", True)
