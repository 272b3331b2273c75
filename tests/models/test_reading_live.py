"""The preview of a streaming reply."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent.models.reading import Live
from tests.models.test_reading import ACT, CASES, JSON, LEAKS, ORDINARY, STYLES, WORDS, soup, styled


def preview(pieces, labels=True):
    live, shown = Live(labels), {"thought": "", "answer": ""}
    for piece in pieces:
        for delta in live.feed(piece):
            assert delta.text
            shown[delta.kind] += delta.text
    return shown["thought"], shown["answer"], live.overrun


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_recorded_case_shows_no_label(case):
    text, expected = case["output"], case["expect"].get("answer", "")
    thought, answer, overrun = preview(text)
    assert (thought, answer, overrun) == preview([text])
    assert overrun == (case["id"] == "invented-observation-and-answer")
    if case["id"] not in ("plain-answer", "answer-as-json-action"):
        assert answer.strip() == expected
    if "<think>" not in text:
        assert not re.search("Thought|Action|Answer|思考|行动|<", thought)


@pytest.mark.parametrize("words", WORDS, ids=lambda words: words[0])
@pytest.mark.parametrize("style", STYLES)
def test_labels_in_any_style(style, words):
    acts, answers = styled(style, words)
    assert preview(acts) == ("Look.\n", "", True)
    assert preview(answers) == ("Look.\n", "**Dry** today.", False)


@given(text=soup, labels=st.booleans(), size=st.integers(1, 9))
def test_chunking_changes_nothing(text, labels, size):
    pieces = [text[start : start + size] for start in range(0, len(text), size)]
    assert preview(pieces, labels) == preview([text], labels)


@pytest.mark.parametrize("text", LEAKS)
def test_leaked_call_is_never_shown(text):
    assert preview(text, labels=False)[1:] == ("", False)
    assert preview(f"<think>Hm.</think>\n{text}", labels=False)[1:] == ("", False)


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_answer_is_shown_whole(text):
    assert preview(text, labels=False) == ("", text, False)


def test_label_inside_a_sentence_starts_no_answer():
    thought = "No final answer: yet.\n"
    assert preview(f"Thought: {thought}{ACT}{JSON}") == (thought, "", False)


def test_answer_is_not_held_back():
    live = Live(labels=True)
    live.feed("Final Answer: It")
    for piece in [" is", " an", " Action", ":", "\n", "Thought", "."]:
        assert [delta.text for delta in live.feed(piece)] == [piece]


@pytest.mark.parametrize(
    ("text", "overrun"),
    [
        (f"{ACT}{JSON} Observation:", True),
        (f"{ACT}Xi'an\nObservation:", True),
        (f"{ACT}```json\n{JSON}\n```\nObservation:", True),
        ("Action: now\nObservation:", True),
        (ACT + '{"city": "a\\"\nObservation: b', False),
        (ACT + "{'city': '''it's\nObservation: b", False),
        (ACT + '{"city": "a",\nObservation: b', False),
        (ACT + "\n```\nObservation: b", False),
        (f"<think>{ACT}{JSON}\nObservation: b", False),
        (f"Final Answer: So:\n{ACT}{JSON}\nObservation: b", False),
        ("Thought: Hm.\nObservation: b", False),
    ],
)
def test_overrun_needs_a_complete_action(text, overrun):
    assert preview(text)[2] is overrun
