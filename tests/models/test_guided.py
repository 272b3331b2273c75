import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent import Agent, Model, Tool, ToolError, tool
from agent.context.request import request_of
from agent.events import Requested
from agent.models.guided import GRAMMARS, Guided
from agent.models.guided.lines import Lines, LiveWords
from agent.models.guided.objects import LiveText, Objects
from agent.prompts import guided as prompts
from agent.traces.replay import replay
from tests.support.endpoint import say
from tests.support.strict import CHAT_FIELDS


@tool(risk="safe")
def find_boat(name: str) -> dict:
    """Find a boat."""
    return {"berth_id": "B-71", "flag": "blue"}


@tool(risk="safe")
def berth_fee(berth_id: str) -> int:
    """Get the price of a berth."""
    if berth_id != "B-71":
        raise ToolError("No such berth. Use find_boat.")
    return 640


@tool
def release_berth(berth_id: str) -> None:
    """Give up a berth, and refund its price."""


FIND, FEE = ("find_boat", {"name": "Tern"}), ("berth_fee", {"berth_id": "B-71"})


@pytest.fixture(params=[Lines(), Objects()], ids=["grammar", "schema"])
def guided(request, endpoint, make_agent, monkeypatch):
    """Plays steps in either form, and checks that the record and a replay agree with the run."""
    model = Model("small", endpoint.url, protocol="guided")
    if isinstance(request.param, Lines):
        monkeypatch.setattr(
            "tests.support.strict.CHAT_FIELDS", CHAT_FIELDS | {"grammar", "logit_bias"}
        )
        model.protocol = Guided(frozenset({GRAMMARS}))
    agent = make_agent(find_boat, berth_fee, release_berth, model=model)

    def play(message, *steps, **decision):
        steps = [("answer", step) if isinstance(step, str) else step for step in steps]
        endpoint.script(*(say(request.param.write(*step)) for step in steps))
        run = agent.run(message)
        if decision:
            agent.decide(run.id, run.pending[0].id, **decision)
            run = agent.resume(run.id)
        events = agent.store.read(run.conversation)
        sent = [request_of(events, e).encode() for e in events if isinstance(e, Requested)]
        assert (sent, endpoint.replies) == (endpoint.bodies, [])
        assert replay(agent.store, run.id).divergences == []
        for earlier, later in zip(endpoint.requests, endpoint.requests[1:], strict=False):
            assert later["messages"][: len(earlier["messages"])] == earlier["messages"]
        return run

    return play


def told(endpoint, request=-1):
    return endpoint.requests[request]["messages"][-1]["content"]


def allowed(endpoint, request=-1):
    body = endpoint.requests[request]
    held = body.get("grammar") or json.dumps(body["response_format"])
    names = ("find_boat", "berth_fee", "release_berth", "send", "answer", "decline")
    return {name for name in names if name in held}


def test_a_chain_is_cued_until_the_request_is_dealt_with(guided, endpoint):
    run = guided("What fee does Tern pay?", FIND, FEE, "Tern pays 640.")
    assert run.answer == "Tern pays 640."
    assert told(endpoint, 1).endswith('"flag": "blue"}\nNext, call berth_fee.')
    assert told(endpoint) == "Result: 640\nNow answer: What fee does Tern pay?"
    assert allowed(endpoint, 0) - allowed(endpoint, 1) == {"decline"}


def test_declining_is_an_answer(guided):
    refusal = "I can't sing boat songs with my tools."
    assert guided("Sing", ("decline", refusal)).answer == refusal


def test_a_refusal_of_just_what_a_tool_does_goes_back(guided, endpoint):
    run = guided(
        "Where is Tern?", ("decline", "I can't locate boats with my tools."), FIND, "Here."
    )
    assert (run.answer, allowed(endpoint, 1)) == ("Here.", {"find_boat"})


def test_a_repeat_does_not_run_and_ends_the_calling(guided, endpoint):
    run = guided("Which flag has Tern?", FIND, FIND, "Blue.")
    assert (len(run.calls), run.answer, allowed(endpoint)) == (1, "Blue.", {"answer"})


def test_a_repeated_failure_forces_the_tool_that_the_error_names(guided, endpoint):
    wrong = ("berth_fee", {"berth_id": "Tern"})
    run = guided("What fee does Tern pay?", wrong, wrong, FIND, FEE, "640.")
    assert (allowed(endpoint, 2), len(run.calls)) == ({"find_boat"}, 3)


@pytest.mark.parametrize("draft", ["It costs 250.", "It costs B-71."])
def test_an_invented_or_halfway_answer_goes_back_once(guided, endpoint, draft):
    run = guided("How dear is Tern's mooring?", FIND, draft, FEE, "About 999.")
    assert (run.steps[1].reply.draft, run.answer) == (draft, "About 999.")
    assert allowed(endpoint, 2) == {"berth_fee", "release_berth"}


def test_steering_never_leads_to_a_risky_call_that_was_not_asked_for(guided, endpoint):
    release = ("release_berth", {"berth_id": "B-71"})
    run = guided("How dear is Tern's mooring?", FIND, "It costs 250.", release, "I don't know.")
    assert [call.name for call in run.calls.values()] == ["find_boat"]
    assert (told(endpoint), allowed(endpoint)) == (prompts.UNASKED, {"answer"})


def test_a_risky_call_that_was_asked_for_waits_as_ever(guided):
    run = guided("Release Tern's berth", FIND, ("release_berth", {"berth_id": "B-71"}))
    assert [call.name for call in run.pending] == ["release_berth"]


@pytest.mark.parametrize(
    ("decision", "cue"),
    [({"approve": False}, prompts.NOT_DONE), ({"arguments": {"text": "Bye"}}, prompts.EDITED)],
)
def test_after_a_denial_or_an_edit_it_can_only_report(guided, endpoint, decision, cue):
    guided("Send Hi", ("send", {"text": "Hi"}), "Reported.", **decision)
    assert told(endpoint).endswith(cue)
    assert allowed(endpoint) == {"answer"}


def test_a_placeholder_is_composed_before_it_is_sent(guided, endpoint):
    real = "Many happy returns!"
    steps = [("send", {"text": "Birthday greeting, warm"}), real, ("send", {"text": real})]
    run = guided("Send a warm birthday greeting", *steps)
    assert (run.pending[0].arguments, allowed(endpoint)) == ({"text": real}, {"send"})


def test_the_users_own_words_are_no_placeholder(guided):
    step = ("send", {"text": "Friday lunch moved to noon"})
    assert guided("Send a note that lunch on Friday moved to noon", step).pending


def test_a_new_attachment_must_be_read(endpoint, make_agent):
    query = Tool("query", "Query the attached tables.", {}, dict, "safe")
    agent = make_agent(query, model=Model("small", endpoint.url, protocol="guided"), max_steps=1)
    agent.announce(conversation := agent.new_conversation(), "a.csv", "a.csv: table a")
    endpoint.script(say(Objects().write("query", {})))
    agent.run("The total?", conversation)
    [only] = endpoint.requests[0]["response_format"]["json_schema"]["schema"]["anyOf"]
    assert only["properties"]["action"] == {"const": "query"}


def test_the_grammar_of_an_awkward_schema_is_exact():
    properties = {"n": {"type": "integer"}, 'a"b': {"type": "array", "items": {"enum": ["é", 1]}}}
    odd = Tool("odd", "", {"properties": properties, "required": ['a"b']}, print)
    item = r'("\"é\"" | "1")'
    assert Lines().constraint({"odd": odd}, [])["grammar"].splitlines()[0] == (
        r'root ::= ("{\"name\": \"odd\", \"arguments\": ""{" "\"a\\\"b\"" ": " '
        rf'"[" ({item} (", " {item})*)? "]" (", " ("\"n\"" ": " integer))* "}}" "}}")'
    )


@given(st.text(), st.booleans(), st.integers(1, 9))
def test_an_answer_streams_and_a_call_does_not(text, ascii, size):
    def shown(live, step):
        pieces = (step[at : at + size] for at in range(0, len(step), size))
        return "".join(delta.text for piece in pieces for delta in live.feed(piece))

    step = json.dumps({"action": "answer", "text": text}, ensure_ascii=ascii)
    assert shown(LiveText(), step) == shown(LiveWords(), Lines().write("decline", text)) == text
    assert shown(LiveText(), Objects().write("send", {"text": text})) == ""
    assert shown(LiveWords(), Lines().write("answer", {"text": text})) == ""


def test_warming_up_reads_the_opening_and_records_nothing(endpoint):
    agent = Agent(Model("small", endpoint.url, protocol="guided"), [find_boat])
    agent.warm_up()
    assert endpoint.requests == []
    agent.model.reads_slowly, endpoint.otherwise = True, say("Hi")
    agent.warm_up()
    assert agent.store.runs() == []
    agent.run("Where is Tern?")
    warm, real = endpoint.requests
    assert (warm["messages"][:-1], warm["max_tokens"]) == (real["messages"][:-1], 1)
