"""Whole replies and native calls: the recorded cases, their relatives, and what holds for all."""

import json
import time
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent.models.reading import Live, read_call, read_text


def schema(*required, **optional):
    properties = {name: {"type": "string"} for name in required}
    properties |= {name: {"type": kind} for name, kind in optional.items()}
    return {"type": "object", "properties": properties, "required": list(required)}


SCHEMAS = {
    "get_weather": schema("city", days="integer"),
    "calculate": schema("expression"),
    "write_file": schema("path", "content"),
    "now": schema(),
}
LINES = (Path(__file__).parents[1] / "cases/text.jsonl").read_text("utf-8").splitlines()
CASES = [json.loads(line) for line in LINES]
OSLO = [("get_weather", {"city": "Oslo"})]
JSON = '{"city": "Oslo"}'
OBJECT = f'{{"name": "get_weather", "arguments": {JSON}}}'
ACT = "Action: get_weather\nAction Input: "


def runnable(reading):
    """The calls that the engine would let through."""
    return [
        (call.name, call.arguments)
        for call in reading.calls
        if not call.problem
        and call.name in SCHEMAS
        and call.arguments.keys() >= set(SCHEMAS[call.name]["required"])
    ]


def read(text, labels=True):
    reading = read_text(text, SCHEMAS, labels)
    assert bool(reading.calls) + bool(reading.answer) + bool(reading.problem) == 1
    return reading


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_recorded_case(case, newline):
    reading, expect = read(case["output"].replace("\n", newline)), case["expect"]
    calls = [(call["name"], call["arguments"]) for call in expect.get("calls", [])]
    if case["id"] == "qwen3-coder-xml":  # Tagged values stay text until they are validated.
        calls[0][1]["days"] = "3"
    assert runnable(reading) == calls
    assert reading.answer == expect.get("answer", "").replace("\n", newline)


STYLES = ["{}: ", "**{}:** ", "**{}**: ", "__{}:__ ", "`{}:` ", "{} 1: ", "1. {}: ", "- {}: "]
STYLES += ["* **{}:** ", "> {}: ", "    {}: ", "## {}\n", "**{}**\n", "[{}]: ", "【{}】", "{}："]
STYLES += ["{} : ", "Step 2: {}: ", "### **{}:**\n", "✅ {}: ", "\u3000{}："]
WORDS = [
    ("Thought", "Action", "Action Input", "Observation", "Final Answer"),
    ("thought", "action", "action input", "observation", "final answer"),
    ("THOUGHT", "ACTION", "ACTION_INPUT", "OBSERVATION", "FINAL_ANSWER"),
    ("思考", "行动", "行动输入", "观察", "最终答案"),
    ("想法", "动作", "动作输入", "观察结果", "最终回答"),
]


def styled(style, words):
    """A reply that acts and then invents the result, and one that answers."""
    thought, action, given, observation, final = map(style.format, words)
    acts = f"{thought}Look.\n{action}get_weather\n{given}{JSON}"
    return f"{acts}\n{observation}Dry.\n{final}Dry.", f"{thought}Look.\n{final}**Dry** today."


@pytest.mark.parametrize("words", WORDS, ids=lambda words: words[0])
@pytest.mark.parametrize("style", STYLES)
def test_labels_in_any_style(style, words):
    acts, answers = map(read, styled(style, words))
    assert (acts.thought, runnable(acts)) == ("Look.", OSLO)
    assert acts.text.endswith(JSON)
    assert (answers.thought, answers.answer) == ("Look.", "**Dry** today.")


@pytest.mark.parametrize(
    "text",
    [
        *(
            f"Action: {name}\nAction Input: {JSON}"
            for name in ["`get_weather`", '"get_weather"', "[get_weather]", "**get_weather**"]
        ),
        *(ACT + value for value in ["Oslo", '"Oslo"', "`Oslo`", f"`{JSON}`", json.dumps(JSON)]),
        *(f"Action: get_weather{rest}" for rest in ['("Oslo")', "(city='Oslo')", "[Oslo]"]),
        f"Action: functions.get_weather()\nAction Input: {JSON}",
        f"Action: get_weather {JSON}",
        f"Thought: Look. Action: get_weather({JSON})",
        f"Action: get_weather\nInput: {JSON}",
        f"**Action: get_weather**\n**Action Input: {JSON}**",
        f"```\n{ACT}Oslo\n```",
        f"Let me look.\n```\n{ACT}Oslo\n```",
        f"{ACT}Oslo Observation: dry",
        f"{ACT}{JSON} Observation: dry\n{ACT}Lima",
        f"{ACT}{JSON}\nObservation: dry\n{ACT}Lima",
        f"{ACT}{JSON}{JSON}",
        f"Thought: No Final Answer: yet, and my Action: is clear.\n{ACT}{JSON}",
        f"Draft:\n{ACT}Lima\n</think>\n{ACT}Oslo",
        f'Draft: {{"city": "Li\n</think>\n{ACT}Oslo',
        '> Action: get_weather\n> Action Input: {\n>   "city": "Oslo"\n> }',
        f"思考：查一下。行动：get_weather 行动输入：{JSON}",
    ],
)
def test_one_call_however_written(text):
    assert runnable(read(text)) == OSLO


@pytest.mark.parametrize(
    "rest", ["", "()", "\nAction Input:", "\nAction Input: None", "\nInput: {}", '\nInput: ""']
)
def test_tool_without_parameters(rest):
    assert runnable(read(f"Action: now{rest}")) == [("now", {})]
    assert runnable(read(f"Action: now{rest}\nObservation: noon")) == [("now", {})]


def test_several_actions_are_several_calls():
    text = f"{ACT}{JSON}\nThought: And the time.\nAction 2: now\nAction 2 Input: {{}}"
    reading = read(text + "\nThought: I will wait.")
    assert runnable(reading) == [*OSLO, ("now", {})]
    assert (reading.thought, reading.text) == ("And the time.", text)


@pytest.mark.parametrize(
    "text",
    [
        *(ACT + value for value in ['"Osl', "`Osl", "```json\n", "city: Oslo", 'town="Oslo"']),
        ACT + "Oslo\nI will wait.",
        ACT + '"Oslo" or "Lima"',
        ACT + JSON + '\n{"city": "Lima"}',
        ACT + JSON + ', "days": 3}',
        ACT + JSON + '\nAction Input: {"city": "Lima"}',
        f"Action: get_weather or calculate\nAction Input: {JSON}",
        "Action: write_file\nAction Input: notes.txt",
        "Action: calculate\nAction Input: (1 + 2",
        "Action: now\nAction Inp",
        "Thought: Hm.\nObservation: dry\nFinal Answer: Dry.",
        "Thought: Done.\nFinal Answer:",
        "Final Answer: <tool_call>{",
        f'<tool_call>{OBJECT}, "days": 3}}</tool_call>',
    ],
)
def test_doubtful_reply_neither_runs_nor_answers(text):
    reading = read(text)
    assert (runnable(reading), reading.answer) == ([], "")


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("**Final Answer: 42**", "42"),
        ("Thought: Easy. Final Answer: 42", "42"),
        ("Answer: 42", "42"),
        ("Action: Final Answer\nAction Input: 42", "42"),
        ('{"action": "Final Answer", "action_input": "42"}', "42"),
        ("```\nFinal Answer: Run\n```sh\nls\n```\n```", "Run\n```sh\nls\n```"),
        (
            "Final Answer: Notes\nAction: ring\nObservation: late",
            "Notes\nAction: ring\nObservation: late",
        ),
        ("Minutes\nAction: call the supplier", "Minutes\nAction: call the supplier"),
    ],
)
def test_answers(text, answer):
    assert read(text).answer == answer


@pytest.mark.parametrize(
    "text", [f"Like so:\n```\n{ACT}{JSON}\n```\nThat is all.", "Hi.\n## Answer\nA\n## Thoughts\nB"]
)
def test_unlabelled_answer_may_quote_labels(text):
    assert read(text).answer == text


LEAKS = [
    OBJECT,
    f"```json\n{OBJECT}\n```",
    f'{{"type": "function", "function": {OBJECT}}}',
    f"<tool_call>\n{OBJECT}\n</tool_call>",
    f"<function=get_weather>{JSON}</function>",
    "<function=get_weather>\n<parameter=city>\nOslo\n</parameter>\n</function>",
    "<tool_call>get_weather<arg_key>city</arg_key><arg_value>Oslo</arg_value></tool_call>",
    '<function_calls><invoke name="get_weather"><parameter name="city">Oslo</parameter></invoke>',
    f"[TOOL_CALLS][{OBJECT}]",
    f"[TOOL_CALLS]get_weather[ARGS]{JSON}",
    f'<|python_tag|>{{"name": "get_weather", "parameters": {JSON}}}',
    "<|tool_calls_section_begin|><|tool_call_begin|>functions.get_weather:0"
    f"<|tool_call_argument_begin|>{JSON}<|tool_call_end|><|tool_calls_section_end|>",
    "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>get_weather\n"
    f"```json\n{JSON}\n```<｜tool▁call▁end｜><｜tool▁calls▁end｜>",
    ACT + JSON,
    f"Thought: Look.\n{ACT}{JSON}",
]


@pytest.mark.parametrize("labels", [True, False])
@pytest.mark.parametrize("text", LEAKS)
def test_leaked_call_runs_only_once_its_arguments_are_whole(text, labels):
    assert runnable(read(text, labels)) == OSLO
    assert runnable(read(f"<think>Hm.</think>\n{text}", labels)) == OSLO
    whole = text.index("Oslo") + len('Oslo"}')
    for end in range(len(text)):
        assert runnable(read(text[:end], labels)) in ([[]] if end < whole else [[], OSLO])


def test_markup_stops_at_an_invented_result():
    call = f"<tool_call>{OBJECT}</tool_call>"
    reading = read(f"Both.\n{call}\n{call}\n<tool_response>dry</tool_response>{call}", False)
    assert (reading.thought, runnable(reading)) == ("Both.", OSLO * 2)
    assert reading.text == f"Both.\n{call}\n{call}"


ORDINARY = [
    "Action: call the supplier",
    "Answer: 42",
    "<reasoning>It is dry.</reasoning><verdict>Go</verdict>",
    "Observation: sales fell.\nAction: cut prices.",
    '{"name": "Ada", "age": 36}',
    '{"name": "calculate", "description": "Sums", "parameters": {}}',
    f"Like so:\n```\n<tool_call>{OBJECT}</tool_call>\n{ACT}{JSON}\n```\nDone.",
    "Write `<think>` then `</think>` or `<tool_call>`.",
    "The <think> tag ends at </think>, and <tool_call> starts a call.",
    "If a < b, see [1] and ~5 more.\n\n- one\n- two\n\n```py\nx = 1\n```",
]


@pytest.mark.parametrize("text", [*ORDINARY, "    indented\n", f"{OBJECT} is a call."])
def test_ordinary_native_answer_stays_intact(text):
    reading = read(text, labels=False)
    assert (reading.thought, reading.answer, reading.text) == ("", text, text)


@pytest.mark.parametrize("labels", [True, False])
@pytest.mark.parametrize(
    "text", ["<think>Hm.</think>Hi.", "<thinking>\nHm.\n</thinking>\n\nHi.", "Hm.\n</think>\nHi."]
)
def test_thinking_is_set_aside(text, labels):
    reading = read(text, labels)
    assert (reading.thought, reading.answer, reading.text) == ("Hm.", "Hi.", "Hi.")


PIECES = ["Thought:", "Action:", "Action Input:", "Observation:", "Final Answer:", "思考：", "None"]
PIECES += ["<think>", "</think>", "<tool_call>", "</tool_call>", "<function=now>", "[TOOL_CALLS]"]
PIECES += ["```", "**", "## ", "now", "word", OBJECT, ACT, *"\n\n\n  {}[]()\"'`\\,.:<>é"]
soup = st.lists(st.sampled_from(PIECES), max_size=20).map("".join)


@given(content=soup | st.text(), labels=st.booleans(), form=st.integers(0, 3))
def test_text_inside_arguments_survives(content, labels, form):
    arguments = {"path": "a", "content": content}
    call = json.dumps({"name": "write_file", "arguments": arguments})
    action = "Action: write_file\nAction Input: "
    text = [action + json.dumps(arguments), action + f"```json\n{json.dumps(arguments)}\n```"]
    text = [*text, f"<tool_call>{call}</tool_call>", call][form]
    assert runnable(read(text, labels)) == [("write_file", arguments)]


def test_raw_lines_inside_arguments_survive():
    content = "a\nObservation: b\n</think>\nFinal Answer: c"
    tagged = f"<parameter=path>a</parameter><parameter=content>\n{content}\n</parameter>"
    for text in (
        f'Action: write_file\nAction Input: {{"path": "a", "content": "{content}"}}',
        f"<function=write_file>{tagged}</function>",
    ):
        assert runnable(read(text)) == [("write_file", {"path": "a", "content": content})]


@given(text=soup | st.text(st.characters()), labels=st.booleans())
def test_any_text_gives_something_that_can_be_stored(text, labels):
    reading = read(text, labels)
    calls = [*reading.calls, read_call(text, text, SCHEMAS)]
    parts = [reading.thought, reading.answer, reading.problem, reading.text]
    parts += [[call.name, call.arguments, call.problem] for call in calls]
    assert json.dumps(parts, ensure_ascii=False, allow_nan=False).encode()


@pytest.mark.parametrize(
    ("raw", "arguments"),
    [
        *((raw, {}) for raw in ["", " ", None, "null", "{}", '""', "[]"]),
        ({"a": (1, 2)}, {"a": [1, 2]}),
        (json.dumps(JSON), {"city": "Oslo"}),
        (f"```json\n{JSON}\n```", {"city": "Oslo"}),
        ('{"a": "x\ny"} // it\'s fine', {"a": "x\ny"}),
        ('{"a": 1, "a": 1}{"a": 1}', {"a": 1}),
        ("{'a': (True, None), 'b': 'it\\'s \"\\xe9\"'}", {"a": [True, None], "b": 'it\'s "é"'}),
        (
            "{a: 0x10, /* } */ b: [.5, +1, 1e3,], c: '//',}",
            {"a": 16, "b": [0.5, 1, 1e3], "c": "//"},
        ),
        ('{"a": """x "y" z"""}', {"a": 'x "y" z'}),
    ],
)
def test_loose_but_complete_arguments(raw, arguments):
    call = read_call("functions.now", raw, SCHEMAS)
    assert (call.name, call.arguments, call.problem) == ("now", arguments, "")


@pytest.mark.parametrize(
    "raw",
    [
        *['{"a": 1, "a": true}', '{"a": 1}{"a": 2}', '{"a": 1} or so', "[1]", "Oslo", "{a: (1)}"],
        *['{"a": NaN}', '{"a": 1e999}', "{a: -Infinity}", '{"a": "\\ud800"}', "{a: 010}"],
        *['{"a": "C:\\data\\new"}', {"a": float("inf")}, {"a": b"x"}],
        pytest.param('{"a":' * 65 + "1" + "}" * 65, id="deep"),
        pytest.param('{"a":' * 9000 + "1" + "}" * 9000, id="deeper"),
        pytest.param('{"a":' + "9" * 9000 + "}", id="long number"),
    ],
)
def test_doubtful_arguments_are_refused(raw):
    call = read_call("no_such.tool", raw, SCHEMAS)
    assert (call.name, call.arguments) == ("no_such.tool", {})
    assert "again" in call.problem


scalars = st.none() | st.booleans() | st.integers() | st.floats(-1e30, 1e30) | st.text() | soup
objects = st.dictionaries(st.text(), st.recursive(scalars, st.lists, max_leaves=4), max_size=3)


@given(arguments=objects, spell=st.sampled_from([json.dumps, repr]))
def test_arguments_round_trip_and_no_prefix_of_them_runs(arguments, spell):
    raw = spell(arguments)
    assert read_call("now", raw, SCHEMAS).arguments == arguments
    for end in range(1, len(raw)):
        assert read_call("now", raw[:end], SCHEMAS).problem
        assert not runnable(read(f"Action: calculate\nAction Input: {raw[:end]}"))


HOSTILE = [
    *"{[(*`\"'<\\ \n",
    '{"a":',
    "/*,",
    "Thought: ",
    "Action: now\n",
    "Action: x(",
    "</think>",
]
HOSTILE += [
    "<tool_call>",
    "<parameter=a>",
    "```\n",
    "x\nAnswer: ",
    ". Action: a ",
    f"{ACT}{JSON}\n",
]


@pytest.mark.parametrize("unit", HOSTILE)
def test_hostile_text_does_not_hang(unit):
    started = time.process_time()
    for head in ("", ACT, "<function=now>"):
        text = head + unit * (100_000 // len(unit))
        read(text, labels=True)
        read(text, labels=False)
        read_call("now", text, SCHEMAS)
    Live(labels=True).feed(unit * (50_000 // len(unit)))
    assert time.process_time() - started < 10
