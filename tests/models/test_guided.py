import json
from dataclasses import replace

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from agent import Agent, Model, Tool, ToolError, tool
from agent.context.request import request_of
from agent.events import Requested, Started
from agent.models.guided import GRAMMARS, Guided, steering
from agent.models.guided.lines import Lines, LiveWords
from agent.models.guided.objects import LiveText, Objects
from agent.prompts import guided as prompts
from agent.state import Run
from agent.tools.calculate import calculate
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


@tool(risk="safe")
def chandlery(item: str) -> int:
    """Count the stock of an item."""
    if item not in ("rope", "paint"):
        raise ToolError("Not stocked. We have: rope, paint.")
    return 58


@tool(risk="safe")
def fuel_needed(miles: float) -> float:
    """Work out the fuel for a trip."""
    return miles * 2


@tool(risk="safe")
def catches(sql: str) -> dict:
    """Query the logbook."""
    return {"columns": ["kg"], "rows": [[75]] if "SUM" in sql else [[31], [44]]}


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
    agent = make_agent(
        find_boat, berth_fee, release_berth, chandlery, fuel_needed, catches, model=model
    )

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
    names = ("find_boat", "berth_fee", "release_berth", "chandlery", "send", "answer", "decline")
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
    assert told(endpoint).endswith('"blue"}\nNow answer: Which flag has Tern?')


def test_a_long_result_is_not_said_again_in_part():
    said = prompts.repeated(True, "12345 " * 100, "How many?")
    assert said == "You have made that call already.\nNow answer: How many?"


def test_tables_have_examples_only_where_a_tool_takes_sql():
    plain, with_sql = (Guided().opening({t.name: t}, "") for t in (find_boat, catches))
    assert ("GROUP BY" in str(plain), "GROUP BY" in str(with_sql)) == (False, True)
    assert with_sql[: len(plain) - 2] == plain[:-2]  # A server has read these already.


def test_a_change_is_not_made_again_after_a_look(guided):
    release = ("release_berth", {"berth_id": "B-71"})
    run = guided("Release B-71", release, FIND, release, "Done.", approve=True)
    assert [call.name for call in run.calls.values()] == ["release_berth", "find_boat"]


def test_a_chain_that_starts_at_its_end_is_walked_back(guided, endpoint):
    run = guided("What does Tern pay?", ("berth_fee", {"berth_id": "Tern"}), FIND, FEE, "640.")
    assert (allowed(endpoint, 1), run.answer) == ({"find_boat"}, "640.")
    assert told(endpoint, 2).endswith("Next, call berth_fee.")


def test_the_supplier_is_found_when_the_error_does_not_name_it(endpoint):
    def refuse(berth_id):
        raise ToolError("Unknown.")

    fee = replace(berth_fee, function=refuse, signature=None)
    steps = [("berth_fee", {"berth_id": "Tern"}), FIND]
    endpoint.script(*(say(Objects().write(*step)) for step in steps))
    agent = Agent(
        Model("small", endpoint.url, protocol="guided"), [fee, chandlery, find_boat], max_steps=2
    )
    agent.run("What does the boat Tern pay?")
    assert allowed(endpoint) == {"find_boat"}


def test_the_users_code_may_be_mended_before_another_tool_is_forced(guided, endpoint):
    wrong = ("berth_fee", {"berth_id": "b 71"})
    run = guided("What fee has b 71?", wrong, wrong, FIND, FEE, "640.")
    assert {"berth_fee", "answer"} <= allowed(endpoint, 1)
    assert (allowed(endpoint, 2), len(run.calls)) == ({"find_boat"}, 3)


def test_a_listed_choice_that_was_meant_is_suggested(guided, endpoint):
    steps = [("chandlery", {"item": "tarred rope"}), ("chandlery", {"item": "rope"})]
    guided("Any tarred rope?", *steps, "58.")
    assert told(endpoint, 1).endswith("Call it again with rope.")
    assert told(endpoint).endswith("Now answer: Any tarred rope?")


def test_a_result_for_something_else_must_be_called_so(guided, endpoint):
    steps = [("chandlery", {"item": "tar"}), ("chandlery", {"item": "paint"})]
    guided("Any tar?", *steps, "58 of paint.")
    assert "this result is for paint" in told(endpoint)


def test_a_number_from_nowhere_does_not_run(guided, endpoint):
    run = guided("Fuel to get home?", ("fuel_needed", {"miles": 50}), "How far is it?")
    assert [call.ended.outcome for call in run.calls.values()] == ["invalid"]
    assert told(endpoint).endswith(f"the miles.\n{prompts.ASK_ME}")
    assert allowed(endpoint) == {"answer"}


@pytest.mark.parametrize(
    "message", ["Fuel for 80 km?", "Fuel for fifty miles?", "五十英里要多少油？"]
)
def test_a_number_may_be_converted_or_spelled(guided, message):
    run = guided(message, ("fuel_needed", {"miles": 50}), "100.")
    assert [call.ended.outcome for call in run.calls.values()] == ["succeeded"]


def test_one_row_does_not_pass_for_the_total(guided, endpoint):
    rows, total = (
        ("catches", {"sql": f"SELECT {x} FROM log WHERE cod"}) for x in ("kg", "SUM(kg)")
    )
    run = guided("How much cod?", rows, "31 kg.", total, "75 kg.")
    assert told(endpoint, 1).startswith("Result: \nkg\n31\n44\n")
    assert (told(endpoint, 2), run.answer) == (prompts.SUM_UP, "75 kg.")


def test_rows_may_be_listed(guided):
    rows = ("catches", {"sql": "SELECT kg FROM log WHERE cod"})
    assert guided("Which weights of cod?", rows, "31 and 44 kg.").answer == "31 and 44 kg."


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


@given(st.text(), st.sampled_from(["", "So it goes."]))
@example("# Title\n\n```sh\nls {}\n```\n", "")
def test_a_text_comes_back_from_its_block_as_it_was(text, thought):
    arguments = {"path": "a}\n.md", "content": text}
    reader = Lines().reader({"save": Tool("save", "", {}, print)})
    step = Lines().write("save", arguments, thought)
    reader.feed({"choices": [{"delta": {"content": step}, "finish_reason": "stop"}]})
    reply = reader.reply()
    assert ([call.arguments for call in reply.calls], reply.thought) == ([arguments], thought)


def test_a_block_may_end_in_the_middle_of_a_line():
    step = Lines().write("save", {"content": "One\nTwo"}).replace("Two\n", "Two")
    [call] = Lines().reader({"save": Tool("save", "", {}, print)}).read(step).calls
    assert call.arguments == {"content": "One\nTwo"}


def test_a_block_that_was_cut_off_does_not_run():
    reader = Lines().reader({"save": Tool("save", "", {}, print)})
    step = Lines().write("save", {"content": "One\nTwo"})[:-6]
    reader.feed({"choices": [{"delta": {"content": step}, "finish_reason": "length"}]})
    reply = reader.reply()
    assert not reply.answer
    assert all(call.problem for call in reply.calls)


@pytest.mark.parametrize(
    ("message", "sign"),
    [("Who wrote Emma?", 1), ("What is 12 * 34?", -1), ("现在几点？", 0), ("Is a.txt long?", 0)],
)
def test_the_first_step_leans_away_from_a_call_except_for_sums(message, sign):
    run = Run("run", "conversation", Started(message, "ada"))
    restraint = steering.restraint(run, {"calculate": calculate})
    assert (restraint > 0) - (restraint < 0) == sign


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


@given(st.integers(1, 40))
def test_a_thought_streams_before_the_answer(size):
    live, step = LiveWords(), Lines().write("answer", "It is\nshut.", "No use now.")
    deltas = [d for at in range(0, len(step), size) for d in live.feed(step[at : at + size])]
    shown = ["".join(d.text for d in deltas if d.kind == kind) for kind in ("thought", "answer")]
    assert shown == ["No use now.", "It is\nshut."]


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
