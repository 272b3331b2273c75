"""What providers reject or require, played by a strict endpoint on loopback."""

import json
import socket

import pytest

from agent import Model, StepglassError, Tool
from agent.events import Noted
from tests.support.endpoint import (
    DROP,
    SILENCE,
    Endpoint,
    Refusal,
    Stream,
    call,
    calls,
    delta,
    refuse,
    say,
    words,
)

KEY = "key-for-the-first-endpoint"
THINKING_CALL = Stream([delta(reasoning_content="Hmm."), *call("add", a=1, b=2).chunks])


def notes(agent, run):
    return [e.message for e in agent.store.read(run.conversation) if isinstance(e, Noted)]


def test_the_request_is_minimal(agent, endpoint):
    endpoint.script(say("Hello."))
    agent.run("Hi")
    assert list(endpoint.requests[0]) == ["model", "stream", "stream_options", "tools", "messages"]


def test_a_key_goes_only_to_the_endpoint_it_was_given_for(make_agent, endpoint, monkeypatch):
    other = Endpoint()
    other.otherwise = endpoint.otherwise = say("Hello.")
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Gateway: {KEY}")
    make_agent(model=Model("m")).run("Hi")
    make_agent(model=Model("m", other.url)).run("Hi")
    endpoint.script(Refusal(307, {}, {"Location": f"{other.url}/chat/completions"}))
    assert make_agent(model=Model("m")).run("Hi").status == "failed"
    other.close()
    assert endpoint.headers[0]["Authorization"] == f"Bearer {KEY}"
    assert [KEY in str(headers) for headers in other.headers] == [False]


@pytest.mark.parametrize(
    "trouble",
    [
        refuse(429, "Rate limit reached"),
        refuse(429, "Allocated quota exceeded", code="insufficient_quota"),
        refuse(500, "Oops"),
        refuse(529, "Overloaded"),
        Stream([DROP]),
        Stream([*words("Half an ans"), DROP]),
        Stream([*words("Half an ans"), SILENCE]),
        SILENCE,
    ],
)
def test_passing_trouble_is_retried_and_shown(make_agent, endpoint, no_waiting, trouble):
    endpoint.script(trouble, say("Hello."))
    agent = make_agent(model=Model("m", endpoint.url, timeout=0.3))
    run = agent.run("Hi")
    assert (run.answer, len(run.steps)) == ("Hello.", 1)
    assert "Trying again in" in run.steps[0].notes[0].message
    assert endpoint.bodies[0] == endpoint.bodies[1]


def test_the_back_off_is_capped_and_a_failed_run_can_be_retried(agent, endpoint, no_waiting):
    endpoint.script(
        refuse(429, "Slow down", {"Retry-After": "86400"}),
        refuse(429, "Slow down", {"Retry-After": "9", "retry-after-ms": "1500"}),
        Refusal(429, [{"error": {"message": "billing", "details": [{"retryDelay": "7s"}]}}]),
        *[refuse(503, "Busy")] * 3,
        say("Hello."),
    )
    run = agent.run("Hi")
    assert (run.status, run.reason) == ("failed", "The endpoint failed with 503 (Busy).")
    assert no_waiting[:3] == [60, 1.5, 7]
    assert no_waiting[3] < no_waiting[4] < 10
    assert agent.resume(run.id).answer == "Hello."


@pytest.mark.parametrize(
    ("refusal", "words"),
    [
        (refuse(401, "Incorrect API key"), "rejected the API key"),
        (Refusal(400, [{"error": {"message": "Please pass a valid API key"}}]), "the API key"),
        (refuse(429, "You exceeded your quota", code="insufficient_quota"), "out of credit"),
        (refuse(429, "余额不足", code="1113"), "out of credit"),
        (refuse(402, "Payment required"), "out of credit"),
        (refuse(400, "Access denied", code="Arrearage"), "out of credit"),
        (refuse(404, "No such model"), "(No such model), so check the base URL and the model"),
        (Refusal(200, {"error": "Unexpected endpoint or method."}), "check the base URL"),
    ],
)
def test_what_cannot_pass_is_not_retried(agent, endpoint, refusal, words):
    endpoint.otherwise = refusal
    run = agent.run("Hi")
    assert (run.status, run.message, len(endpoint.requests)) == ("failed", "Hi", 1)
    assert words in run.reason


def test_a_dead_endpoint_is_named(make_agent, no_waiting):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unanswered.getsockname()[1]}/v1"
        run = make_agent(model=Model("m", url)).run("Hi")
    assert run.reason.startswith(f"Could not reach {url}, so check")


def has(request, field):
    return any(field in message for message in request["messages"])


def assistants(request):
    return [message for message in request["messages"] if message["role"] == "assistant"]


ODDITIES = {
    "Mistral's usage": lambda r: "stream_options" in r
    and Refusal(422, {"message": {"type": "extra_forbidden", "loc": ["stream_options"]}}),
    "Kimi's temperature": lambda r: "temperature" in r
    and refuse(400, "invalid temperature: only 1 is allowed for this model"),
    "Gemma's system role": lambda r: r["messages"][0]["role"] == "system"
    and refuse(500, "System role not supported"),
    "Groq's reasoning": lambda r: has(r, "reasoning_content")
    and refuse(400, "property 'reasoning_content' is unsupported"),
    "DeepSeek's reasoning": lambda r: not all("reasoning_content" in m for m in assistants(r))
    and refuse(400, "The `reasoning_content` in the thinking mode must be passed back to the API."),
    "Ollama's content": lambda r: any(m["content"] is None for m in assistants(r))
    and refuse(400, "invalid message content type: <nil>"),
    "Gemini's signature": lambda r: has(r, "tool_calls") and "thought_signature" not in str(r)
    and refuse(400, "Function call is missing a thought_signature in functionCall parts."),
    "Gemini's schemas": lambda r: ("additionalProperties" in str(r) or "$ref" in str(r))
    and Refusal(400, [{"error": {"message": 'Unknown name "additionalProperties" at tools[0]'}}]),
}  # fmt: skip


@pytest.mark.parametrize("oddity", ODDITIES)
def test_an_oddity_is_learned_from_its_first_refusal(make_agent, endpoint, oddity):
    schema = {
        "properties": {"place": {"$ref": "#/$defs/Place"}},
        "$defs": {"Place": {"type": "object", "additionalProperties": False}},
    }
    endpoint.rules.append(ODDITIES[oddity])
    endpoint.script(THINKING_CALL, call("add", a=3, b=4), say("Done."), say("Yes."))
    agent = make_agent(Tool("go", "", schema, print), model=Model("m", endpoint.url, temperature=0))
    run = agent.run("Add")
    assert agent.run("Sure?", run.conversation).answer == "Yes."
    assert (len(endpoint.requests), len(notes(agent, run))) == (5, 1)


@pytest.mark.parametrize(
    "refusal",
    [
        refuse(400, "registry/gemma does not support tools"),
        refuse(400, '"auto" tool choice requires --enable-auto-tool-choice'),
        refuse(404, "No endpoints found that support tool use."),
        refuse(500, "Unsupported param: tools"),
    ],
)
def test_auto_falls_back_when_tools_are_refused(make_agent, endpoint, refusal):
    endpoint.rules.append(lambda request: "tools" in request and refusal)
    endpoint.script(say('Action: add\nAction Input: {"a": 2, "b": 3}'), say("Final Answer: 5"))
    agent = make_agent()
    run = agent.run("Add")
    assert run.answer == "5"
    assert notes(agent, run) == [
        "The endpoint refuses native tool calls, so the text protocol is used."
    ]
    assert "- add(a: integer, b: integer): Add two integers." in str(endpoint.requests[-1])
    assert endpoint.requests[-1]["messages"][-1]["content"].startswith(
        'Observation: {"success":true'
    )
    endpoint.script(*2 * [say("Final Answer: Hello")])
    assert agent.run("Hi", run.conversation).steps[0].notes == []  # It has been said here.
    assert "text protocol" in agent.run("Hi").steps[0].notes[0].message


def test_auto_falls_back_when_tools_are_dropped(agent, endpoint):
    endpoint.pages["/props"] = {"chat_template_caps": {"supports_tools": False}}
    endpoint.script(
        say("Six, probably."),
        say(json.dumps({"action": "add", "arguments": {"a": 2, "b": 3}})),
        say('{"action": "answer", "text": "Cut o'),
        say(json.dumps({"action": "answer", "text": "5"})),
    )
    run = agent.run("Add 2 and 3")
    assert (run.answer, run.steps[0].calls[0].ended.observation.data) == ("5", 5)
    assert "drops tools, so the guided protocol" in notes(agent, run)[0]
    assert endpoint.requests[-1]["response_format"]["type"] == "json_schema"


def test_history_stays_valid_and_private_across_models_and_protocols(make_agent, endpoint):
    two = calls(("add", {"a": 5, "b": 6}), ("no such", {}))
    endpoint.script(THINKING_CALL, two, say(""), call("send", text="left waiting"))
    run = make_agent().run("Add")
    assert "Hmm." in endpoint.requests[-1]["messages"][2]["reasoning_content"]
    for protocol in ("native", "text", "guided", "responses"):
        endpoint.script(responses(message("Yes.")) if protocol == "responses" else say("Yes."))
        agent = make_agent(model=Model("another", endpoint.url, protocol=protocol))
        assert agent.run("Sure?", run.conversation).answer == "Yes."
        assert b"reasoning_content" not in endpoint.bodies[-1]
        assert (b"Result: 11" if protocol == "guided" else b'data\\":11') in endpoint.bodies[-1]
    ids = [m["tool_call_id"] for m in endpoint.requests[4]["messages"] if m["role"] == "tool"]
    assert [len(id) for id in ids if id.isalnum()] == [9] * 4


def message(text):
    return {"type": "message", "content": [{"type": "output_text", "text": text}]}


def responses(*items, **ending):
    usage = {"input_tokens": 30, "output_tokens": 5, "input_tokens_details": {"cached_tokens": 20}}
    events = [{"type": "response.output_item.done", "item": item} for item in items]
    kind = "response.incomplete" if ending else "response.completed"
    return Stream([*events, {"type": kind, "response": {"usage": usage, **ending}}], done=False)


def test_auto_moves_to_the_responses_api_when_told_to(agent, endpoint):
    summary = [{"type": "summary_text", "text": "Add them."}]
    thinking = {"type": "reasoning", "id": "rs_1", "summary": summary, "encrypted_content": "Zm9v"}
    add = {"type": "function_call", "call_id": "c1", "name": "add", "arguments": '{"a":2,"b":3}'}
    endpoint.script(
        refuse(400, "Function tools are not supported here. Please use /v1/responses instead."),
        responses(add, incomplete_details={"reason": "max_output_tokens"}),
        responses(thinking, add | {"call_id": "c2"}),
        responses(message("5")),
    )
    run = agent.run("Add")
    assert (run.answer, run.tokens, run.steps[1].reply.thought) == ("5", 105, "Add them.")
    assert [step.calls[0].ended.outcome for step in run.steps[:2]] == ["invalid", "succeeded"]
    assert endpoint.paths[1:] == ["/v1/responses"] * 3
    assert endpoint.requests[-1]["input"][-3:-1] == [thinking, add | {"call_id": "c2"}]
    assert endpoint.requests[-1]["store"] is False


def test_auto_picks_responses_for_openai():
    assert Model("gpt").protocol.name == "responses"
    assert Model("gpt", protocol="native").protocol.name == "native"


def test_the_connection_test_and_model_list(endpoint):
    endpoint.key = KEY
    endpoint.script(say("OK"))
    model = Model("scripted", f" {endpoint.url}/chat/completions ", f"{KEY}\n")
    model.check()
    assert model.available() == ["scripted"]
    with pytest.raises(StepglassError, match="rejected the API key"):
        Model("scripted", endpoint.url, "wrong").available()


@pytest.mark.parametrize("url", ["localhost:11434", "http://", "http://h:port", "http://u:p@h/v1"])
def test_a_bad_base_url_is_explained(url):
    with pytest.raises(StepglassError, match="base URL"):
        Model("m", url)


def test_keep_alive_comments_do_not_hold_a_run_for_ever(make_agent, endpoint, no_waiting):
    endpoint.script(Stream([": keep-alive", 0.05] * 600), say("Hello."))
    run = make_agent(model=Model("m", endpoint.url, timeout=0.3)).run("Hi")
    assert (run.answer, len(endpoint.requests)) == ("Hello.", 2)


def test_with_no_responses_api_reasoning_is_turned_off_instead(agent, endpoint):
    endpoint.rules += [
        lambda request: "input" in request and refuse(404, "Not found"),
        lambda request: (
            "reasoning_effort" not in request
            and refuse(400, "Use /v1/responses, or set it to 'none'.", param="reasoning_effort")
        ),
    ]
    endpoint.script(say("Hello."))
    assert (agent.run("Hi").answer, len(endpoint.requests)) == ("Hello.", 3)
