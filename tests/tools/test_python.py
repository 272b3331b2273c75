import json

import pytest

from agent.events import Observation
from agent.state import Conversation
from agent.tools import python
from agent.tools.tool import Context


@pytest.fixture
def context(tmp_path):
    return Context(Conversation("c"), tmp_path / "conversation")


@pytest.fixture
def run(context):
    return lambda code: python.run_python.invoke({"code": code}, context)


def test_output_and_the_last_value(run, capfd):
    assert run("print('北京')\n6 * 7") == Observation(True, {"value": 42, "output": "北京\n"})
    assert capfd.readouterr().out == ""
    assert "printed nothing" in run("import math, re, json, csv\nx = 1").message
    assert "NameError" in run("x").message


def test_a_failure_keeps_the_output_and_names_the_line(run):
    result = run("print('before')\n1 / 0")
    assert (result.success, result.data) == (False, {"output": "before\n"})
    assert "line 2" in result.message and "ZeroDivisionError" in result.message
    assert "SyntaxError" in run("1 +").message


@pytest.mark.parametrize(
    ("code", "value"),
    [
        ("0", 0),
        ("False", False),
        ("2**64", "18446744073709551616"),
        pytest.param("10**5000", "1" + "0" * 5000, id="huge"),
        ("[float('nan'), -float('inf'), b'\\xff', {3}]", ["nan", "-inf", "b'\\xff'", [3]]),
        ("{(1, 2): None, 3: 4}", {"[1, 2]": None, "3": 4}),
        ("{1: 'a', '1': 'b'}", [[1, "a"], ["1", "b"]]),
        ("import datetime\ndatetime.date(2026, 1, 2)", "2026-01-02"),
        ("from decimal import Decimal\nDecimal('1.10')", "1.10"),
        ("class A:\n  def __init__(self): self.n = 2**64\nA()", {"n": str(2**64)}),
        ("a = []\na.append(a)\na", ["[...]"]),
    ],
)
def test_any_value_becomes_json(run, code, value):
    assert json.loads(json.dumps(run(code).data, allow_nan=False)) == {"value": value}


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("2**10**7", "too large"),
        ("['x' * 10**6] * 10**5", "too large"),
        ("a = [1]\nfor _ in range(40): a = [a, a]\na", "too large"),
        ("a = []\nfor _ in range(5000): a = {1: a}\na", "too large"),
        ("'x' * 10**10", "MemoryError"),
        ("def f(): f()\nf()", "RecursionError"),
        ("raise ValueError('x' * 10**6)", "ValueError"),
    ],
)
def test_size_limits(run, code, message):
    result = run(f"print('so far')\n{code}")
    assert (result.success, result.data) == (False, {"output": "so far\n"})
    assert message in result.message and len(result.message) < 3000


@pytest.mark.parametrize(
    "body", ["pass", "os.listdir('.')", "time.sleep(0.1)", "print('x' * 99)", "7**10**7"]
)
def test_the_time_limit(run, monkeypatch, body):
    monkeypatch.setattr(python, "SECONDS", 0.3)
    result = run(f"import os, time\nwhile True: {body}")
    assert not result.success
    assert "time" in result.message.lower()


def test_long_output_is_cut_and_says_so(run):
    result = run("print('x' * 10**6)\n1")
    assert result.data == {"value": 1, "output": "x" * python.CHARACTERS}
    assert "1,000,001" in result.message


@pytest.fixture
def notes(context):
    context.workspace.mkdir(parents=True)
    (context.folder / "private.txt").write_text("hidden words")
    (context.workspace / "notes.txt").write_text("kept")
    return context.workspace / "notes.txt"


@pytest.mark.parametrize(
    "code",
    [
        "open('notes.txt', 'w').write('x')",
        "open('new.txt', 'a').write('x')",
        "import pathlib\npathlib.Path('notes.txt').unlink()",
        "import pathlib\npathlib.Path('notes.txt').rename('moved.txt')",
    ],
)
def test_the_workspace_is_read_only(run, notes, code):
    assert "PermissionError" in run(code).message
    assert run("open('notes.txt').read()").data == {"value": "kept"}
    assert list(notes.parent.iterdir()) == [notes]


def test_nothing_else_is_reachable(run, context, notes, monkeypatch):
    monkeypatch.setenv("PRIVATE", "hidden words")
    private = context.folder / "private.txt"
    (context.workspace / "absolute").symlink_to(private)
    (context.workspace / "up").symlink_to("..", target_is_directory=True)
    paths = ["../private.txt", "/workspace/../private.txt", "absolute", "up/private.txt", private]
    attempts = [f"open({str(path)!r}).read()" for path in paths]
    attempts += ["import os\nos.environ['PRIVATE']", "import socket", "import subprocess"]
    for code in attempts:
        result = run(code)
        assert not result.success and "hidden words" not in str(result), code
