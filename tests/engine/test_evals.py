import json
from pathlib import Path

import pytest

from agent import StepglassError
from agent.evals import (
    SavedTasks,
    Task,
    attempt,
    evaluate,
    faults,
    open_report,
    read_tasks,
    reports,
)
from tests.support.endpoint import call, refuse, say
from tests.ui.test_cli import stepglass  # noqa: F401
from ui.home import Home

SUM = '{"question": "2 + 3 在哪?", "answer": "5", "tools": ["calculate"]}'
HELLO = '{"question": "Hello", "tools": []}'
CALCULATE = call("calculate", expression="2 + 3")


@pytest.fixture
def write(tmp_path):
    def write(text, encoding="utf-8", name="tasks.jsonl"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (f"{SUM}\r\n\r\n{HELLO}", "utf-8-sig"),
        (f"{SUM}\r\n{HELLO}\r\n", "utf-16"),
        (f"```json\r# sums\r{SUM}  // easy\r  {HELLO},\r", "utf-8"),
        (json.dumps([json.loads(SUM), json.loads(HELLO)], indent=2), "ascii"),
        (
            '{"Question": "2 + 3 在哪?", "answer": 5, "tools": "calculate", "id": null}' + HELLO,
            "utf-8",
        ),
    ],
)
def test_a_file_as_people_type_it(write, text, encoding):
    tasks = [(task.question, task.answer, task.tools) for task in read_tasks(write(text, encoding))]
    assert tasks == [("2 + 3 在哪?", ["5"], ["calculate"]), ("Hello", [], [])]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("{'question': 'Hi'}", "not JSON"),
        ('{"question": "Hi", "anwser": "x"}', "unknown field `anwser`"),
        ('{"answer": "x"}', "missing required field `question`"),
        ('{"question": " "}', "question is empty"),
        ('{"question": "Hi", "answer": [[]]}', "answer is empty"),
        ('{"question": "Hi", "attachments": "gone.csv"}', "there is no file"),
        ('{"question": "\\ud800"}', "surrogates"),
        ('"Hi"', "a task is an object"),
        ('{"question": ' + "[" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_task_is_named_by_its_line(write, line, message):
    with pytest.raises(StepglassError, match=f"line 3: .*{message}"):
        read_tasks(write(f"{HELLO}\n\n{line}\n"))


def test_saving_and_deleting_a_task_leave_the_rest_of_the_file_as_typed(write, tmp_path):
    typed, saved = f"# mine\n{HELLO}", SavedTasks(tmp_path)
    write(typed, name="saved.jsonl")
    files = {"销售.csv": write("a\n1\n", name="original")}
    saved.save(Task("First try", id="r1"), files)
    saved.save(Task("Two\nlines", ["a", ["b", "c"]], id="r1"), files)
    _, task = read_tasks(saved.path)
    assert (task.question, task.answer) == ("Two\nlines", ["a", ["b", "c"]])
    assert Path(*task.attachments).read_text() == "a\n1\n"
    saved.delete(task)
    assert (saved.path.read_text(), (tmp_path / "r1").exists()) == (f"{typed}\n", False)


def test_deleting_a_task_twice_takes_neither_the_next_nor_a_users_own_file(write, tmp_path):
    own, saved = write("a\n1\n", name="own.csv"), SavedTasks(tmp_path)
    write(f'{{"question": "Sum", "attachments": "own.csv"}}\n{HELLO}\n', name="saved.jsonl")
    first = saved.all()[0]
    saved.delete(first), saved.delete(first)
    assert ([task.question for task in saved.all()], own.exists()) == (["Hello"], True)


@pytest.mark.parametrize(
    ("wanted", "answer", "right"),
    [
        ("248171", "It is **248,171**.", True),
        ("34.5", "$34.50", True),
        ("464", "464.0 NOK", True),
        ("19", "还剩１９天", True),
        ("can't", "I CAN’T.", True),
        ("17", "170, 1.17, 17.5 or -17", False),
        ("no", "I know.", False),
        ("4.12.7", "It is 4.12.70", False),
        ("5", "Final Answer: 5", False),
        ("5", '{"name": "add", "arguments": {"a": 5}}', False),
        ("5", "5 <|im_end|>", False),
    ],
)
def test_an_answer_must_say_it_whole_and_plainly(wanted, answer, right):
    assert (not faults(Task("?", [wanted]), answer, set())) == right


def test_expected_tools_are_checked():
    assert faults(Task("?", tools=["a", "b"]), "Yes", {"b", "c"}) == ["a was not called."]
    assert faults(Task("?", tools=[]), "Yes", {"c"}) == ["No tool was expected, but c was called."]


@pytest.mark.parametrize(("allow", "done"), [([], []), (["send"], ["Hi"])])
def test_only_the_task_can_allow_a_risky_tool(make_agent, endpoint, sent, allow, done):
    endpoint.script(call("send", text="Hi"), say("Over."))
    agent = make_agent(approval=False, policy={"send": "allow"})
    [run] = attempt(agent, Task("Send it", allow=allow))
    assert (run.answer, sent) == ("Over.", done)


def test_attachments_earlier_messages_and_a_tool_file(agent, endpoint, write):
    write("a,b\n1,2\n", name="t.csv")
    write("from agent import tool\n@tool(risk='safe')\ndef own() -> int: return 7", name="own.py")
    fields = {"earlier": "First", "attachments": "t.csv", "tool_file": "own.py"}
    [task] = read_tasks(write(json.dumps({"question": "Second", **fields})))
    endpoint.script(say("One."), call("own"), say("7"))
    assert [run.answer for run in attempt(agent, task)] == ["One.", "7"]
    assert "t.csv: table t" in endpoint.requests[-1]["messages"][1]["content"]
    assert [tool["function"]["name"] for tool in endpoint.requests[-1]["tools"]] == ["own"]


def test_an_eval_resumes_past_a_torn_line_and_redoes_edited_tasks(agent, endpoint, tmp_path):
    def begin(*questions):
        tasks = [Task(question, id=question) for question in questions]
        return evaluate(agent, tasks, open_report(agent, Path("t"), tasks, tmp_path / "evals"))

    endpoint.otherwise = say("Yes.")
    first = begin("A", "B", "C")
    next(first), next(first)
    [report] = reports(tmp_path / "evals")
    report.path.write_bytes(report.path.read_bytes() + b'{"key": "cut')
    assert [result.id for result in begin("A", "B!", "C")] == ["B!", "C"]
    assert [(r.right, r.total) for r in reports(tmp_path / "evals")] == [(3, 3)]
    assert len(list(begin("A", "B!", "C"))) == 3  # A finished one is never passed off as new.
    assert len(reports(tmp_path / "evals")) == 2


def test_results_hold_no_words_of_a_conversation(stepglass, endpoint, write):  # noqa: F811
    endpoint.script(say("Zebras."))
    _, out, _ = stepglass("eval", str(write(SUM)), "--json")
    assert [(r["question"], r["answer"]) for r in out["results"]] == [("2 + 3 在哪?", "Zebras.")]
    [report] = reports(Home().evals)
    assert not any(word in report.path.read_text("utf-8") for word in ("在哪", "Zebras"))


def test_an_eval_that_cannot_start_leaves_the_last_score(stepglass, endpoint, write):  # noqa: F811
    endpoint.script(say("Hi."), refuse(401, "Bad key."))
    assert [stepglass("eval", str(write(HELLO)))[0] for _ in range(2)] == [0, 1]
    assert [report.right for report in reports(Home().evals)] == [1]


@pytest.mark.parametrize(("least", "status"), [("50%", 0), ("0.51", 1)])
def test_the_command_fails_below_the_score(stepglass, endpoint, write, least, status):  # noqa: F811
    endpoint.script(CALCULATE, say("It is 6."), say("Hi."))
    found, out, err = stepglass("eval", str(write(f"{SUM}\n{HELLO}")), "--min-score", least)
    assert (found, out) == (status, "1 of 2 right (50%) with scripted.\n")
    run = err.partition("does not say '5'. See: stepglass show ")[2].split()[0]
    assert Home().store.run(run).answer == "It is 6."


def test_a_task_that_the_endpoint_failed_is_retried(stepglass, endpoint, write):  # noqa: F811
    file = str(write(f"{SUM}\n{HELLO}"))
    endpoint.script(refuse(401, "Bad key."), say("Hi."), CALCULATE, say("5"))
    assert stepglass("eval", file)[0] == 1
    status, out, _ = stepglass("eval", file, "--json")
    assert (status, out["score"], len(endpoint.requests)) == (0, 1, 4)


def test_a_misspelt_tool_is_refused_before_anything_runs(stepglass, endpoint, write):  # noqa: F811
    status, _, err = stepglass("eval", str(write(HELLO + SUM.replace("calculate", "calc"))))
    assert (status, "names the tool 'calc'" in err, endpoint.requests) == (1, True, [])


def test_the_benchmarks_tasks_are_readable():
    files = (Path(__file__).parents[2] / "benchmarks" / "quality").glob("*/tasks.jsonl")
    assert sorted(len(read_tasks(file)) for file in files) == [24, 84]
