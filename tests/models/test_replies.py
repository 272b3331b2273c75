"""Replies in the shapes that providers really send, from the socket to the tool."""

import gzip
import json
from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent import Agent, Delta, Model, tool
from agent.models.failures import ModelError
from agent.models.native import Native
from agent.models.sse import chunks
from tests.support.endpoint import DROP, SILENCE, Refusal, Stream, calls, delta, encode, say

AGAIN = "Asked again."
pytestmark = pytest.mark.usefixtures("no_waiting")


def cases(name):
    lines = (Path(__file__).parents[1] / "cases" / name).read_bytes().splitlines()
    return [pytest.param(case, id=case["id"]) for case in map(json.loads, lines)]


def play(endpoint, reply, protocol="native"):
    """What one reply leads to: the calls that ran, the answer, and the text shown as an answer."""
    ran = []

    @tool(risk="safe")
    def get_weather(city: str, days: int = 1) -> None:
        ran.append({"name": "get_weather", "arguments": {"city": city} | {"days": days}})

    @tool(risk="safe")
    def calculate(expression: str) -> None:
        ran.append({"name": "calculate", "arguments": {"expression": expression}})

    endpoint.replies = [reply, say(AGAIN)]
    agent = Agent(Model("m", endpoint.url, protocol=protocol), [get_weather, calculate])
    shown = [e.text for e in agent.stream("Go") if isinstance(e, Delta) and e.kind == "answer"]
    for call in ran:
        if call["arguments"].get("days") == 1:
            del call["arguments"]["days"]
    return sorted(ran, key=str), agent.store.runs()[0].answer, "".join(shown)


def check(case, ran, answer):
    expect = case["expect"]
    assert (ran, answer) == (sorted(expect.get("calls", []), key=str), expect.get("answer", AGAIN))


@pytest.mark.parametrize("size", [1, 1000])
@pytest.mark.parametrize("case", cases("text.jsonl"))
def test_text_cases(endpoint, case, size):
    ran, answer, shown = play(endpoint, say(case["output"], size), "text")
    check(case, ran, answer)
    if "Action" not in answer:
        assert not any(label in shown for label in ("Thought", "Action", "Answer:", "<", "{"))


@pytest.mark.parametrize("case", cases("wire.jsonl"))
def test_wire_cases(endpoint, case):
    ran, answer, shown = play(endpoint, Stream(case["chunks"], case["done"]))
    check(case, ran, answer)
    assert "<" not in shown
    for text in case.get("echo", ()):
        assert text in endpoint.bodies[1].decode()


def fragment(name=None, arguments=None, **fields):
    return delta(tool_calls=[{**fields, "function": {"name": name, "arguments": arguments}}])


OSLO, LIMA = '{"city":"Oslo"}', '{"city":"Lima"}'
W = "get_weather"


@pytest.mark.parametrize(
    "fragments",
    [
        [fragment(W, OSLO, id="x", index=0), fragment(W, LIMA, id="x", index=1)],
        [fragment(W, OSLO, id="x", index=0), fragment(W, LIMA, id="x", index=0)],
        [fragment(W, OSLO), fragment(W, LIMA)],
        [fragment(W, OSLO, index=0), fragment(W, "", index=0), fragment(None, LIMA, index=0)],
        [fragment(W, OSLO, id="x"), fragment(W, "", id="x"), fragment(W, LIMA, id="y")],
        [fragment(W, json.dumps(OSLO), index=0), fragment(f"functions.{W}", LIMA, index=7)],
        [
            *(fragment(W, '{"city":', index=0), fragment(W, '{"city":', index=1)),
            *(fragment(None, '"Oslo"}', index=0), fragment(None, '"Lima"}', index=1)),
        ],
        [
            *(fragment(W, "", id="x"), fragment(W, "", id="y")),
            *(fragment(None, OSLO, id="x"), fragment(None, LIMA, id="y")),
        ],
        [
            *(fragment("get_", index=0), fragment("weather", OSLO, index=0)),
            *(fragment(None, LIMA, id="y", index=1), fragment(W, index=1)),
        ],
        [
            *(fragment(W, "{}", id="x", index=0), fragment(None, OSLO, index=0)),
            *(fragment(W, LIMA[:4], id="y", index=1), fragment(None, LIMA[4:], index=2)),
        ],
        [
            *(fragment(W, OSLO[:4], id="a", index=0), fragment(W, OSLO[4:], id="b", index=0)),
            fragment(W, LIMA, id="c", index=1),
        ],
    ],
)
def test_two_calls_however_their_ids_and_indexes_come(endpoint, fragments):
    ran, _, _ = play(endpoint, Stream([*fragments, delta("tool_calls")]))
    assert [call["arguments"]["city"] for call in ran] == ["Lima", "Oslo"]


@pytest.mark.parametrize(
    "reply",
    [
        Stream([delta(content="Hi 😀")]),
        Stream([delta(content="Hi 😀"), delta("stop"), DROP]),
        Stream([delta(content="Hi 😀"), delta("stop"), b'data: {"usa', DROP]),
        Stream([delta(content="Hi 😀"), delta("stop"), "data: [DONE]\n", SILENCE]),
        Stream([delta(content="Hi \ud83d"), delta(content="\ude00"), delta("stop")]),
        Stream(['data:{"choices":[{"delta":', 'data: {"content":"Hi 😀"}}]}', "", delta("stop")]),
        Stream([encode(delta(content="Hi 😀")).replace(b"\n", b"\r"), delta("stop")]),
        Refusal(200, {"choices": [{"message": {"content": "Hi 😀"}, "finish_reason": "stop"}]}),
    ],
)
def test_a_complete_answer_however_it_is_framed(endpoint, reply):
    assert play(endpoint, reply)[1] == "Hi 😀"


@pytest.mark.parametrize(
    "chunks",
    [
        [fragment("calculate", '{"expression":"1'), "data: {lost", "", fragment(None, '2"}')],
        [fragment(W, OSLO), delta("length")],
        [fragment(W, OSLO), delta("insufficient_system_resource")],
        [{"choices": "nonsense"}],
        [delta(content="Half"), delta("content_filter")],
    ],
)
def test_a_spoilt_reply_is_asked_for_again(endpoint, chunks):
    assert play(endpoint, Stream(chunks))[:2] == ([], AGAIN)


WIRE = b"".join(map(encode, calls((W, {"city": "北京"}), (W, {"city": "a\u2028b"})).chunks))


def test_no_call_from_a_cut_off_stream_ever_runs(endpoint):
    before_the_end_mark = WIRE.index(b'"tool_calls"}]}') + len(b'"tool_calls"}]')
    for cut in [*range(0, before_the_end_mark, 23), before_the_end_mark]:
        for ending in ([], [DROP]):
            assert play(endpoint, Stream([WIRE[:cut], *ending], done=False))[:2] == ([], AGAIN)


def assemble(pieces):
    reader = Native().reader({})
    try:
        for chunk in chunks(pieces):
            reader.feed(chunk)
        reply = reader.reply()
    except ModelError as error:
        return str(error)
    return reply.thought, reply.answer, [(c.name, c.arguments, c.problem) for c in reply.calls]


def split(whole, cuts):
    places = [0, *sorted(cut % (len(whole) + 1) for cut in cuts), len(whole)]
    return [whole[a:b] for a, b in pairwise(places) if a < b]


@given(
    st.sampled_from([case.values[0] for case in cases("wire.jsonl")]),
    st.sampled_from([b"\n", b"\r\n", b"\r"]),
    st.lists(st.integers(0, 5000), max_size=80),
)
def test_any_chunking_gives_the_same_reply(case, line_end, cuts):
    whole = b"".join(map(encode, case["chunks"]))
    assert assemble(split(whole.replace(b"\n", line_end), cuts)) == assemble([whole])


def test_a_long_call_in_tiny_fragments_is_assembled_in_linear_time():
    text = "{x} " * 40_000
    pieces = json.dumps({"text": text})
    stream = [encode(fragment("send", pieces[n : n + 2], id="x")) for n in range(0, len(pieces), 2)]
    assert assemble(stream)[2] == [("send", {"text": text}, "")]


ACTION = 'Action: calculate\nAction Input: {"expression": "1"}\nObservation: 1\n'


def test_a_draft_in_an_unopened_thinking_block_does_not_run(endpoint):
    reply = say(f"Maybe\n{ACTION}No.\n</think>\nFinal Answer: None needed.")
    assert play(endpoint, reply, "text")[:2] == ([], "None needed.")


def test_a_model_that_invents_observations_without_end_is_hung_up_on(endpoint):
    ran, _, _ = play(endpoint, Stream([*[delta(content=ACTION)] * 100, SILENCE]), "text")
    assert ran == [{"name": "calculate", "arguments": {"expression": "1"}}]


@pytest.mark.parametrize(
    "ending",
    [
        [{"object": "error", "message": "Out of memory", "code": 500}],
        ["event: error", {"message": "Out of memory"}],
        ['data: [{"error": {"message": "Out of memory"}}]', ""],
        [{"choices": [{"error": {"message": "Out of memory"}}]}],
        *([delta(why)] for why in ("model_length", "MAX_TOKENS", "sensitive", "network_error")),
    ],
)
def test_text_before_a_bad_ending_is_no_answer(endpoint, ending):
    assert play(endpoint, Stream([delta(content="The total is 12"), *ending]))[1] == AGAIN


@pytest.mark.parametrize(
    "extra",
    [
        [{"usage": {"prompt_tokens": "n/a", "prompt_tokens_details": 0.5}}],
        [{"usage": {"prompt_tokens": 2**64 - 1}}],
        ["event: ping", "data: ping", ""],
    ],
)
def test_harmless_extras_do_not_spoil_a_reply(endpoint, extra):
    reply = Stream([delta(content="Hi"), *extra, delta("stop"), "data: junk", ""])
    assert play(endpoint, reply)[1] == "Hi"


def test_labels_in_a_native_answer_come_off(endpoint):
    assert play(endpoint, say("Thought: Done.\nFinal Answer: Yes."))[1] == "Yes."


def test_a_compressed_stream_is_read(agent, endpoint):
    events = b"".join(map(encode, say("Small is beautiful.").chunks))
    endpoint.script(
        Stream([gzip.compress(events)], done=False, headers={"Content-Encoding": "gzip"})
    )
    assert agent.run("Go").answer == "Small is beautiful."
