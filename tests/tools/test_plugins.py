import json
import sys
import threading

import pytest

from agent.state import Conversation
from agent.tools import plugins
from agent.tools.plugins import Source, load_plugins, merge
from agent.tools.tool import Context, Tool, tool

GOOD = '''from agent.tools.tool import tool
@tool
def double(n: int) -> int:
    """Double a number."""
    return 2 * n
'''


def call(tool, folder, **arguments):
    return tool.invoke(arguments, Context(Conversation("c"), folder))


def test_a_file_as_people_write_it(tmp_path):
    code = """from __future__ import annotations
import json
from dataclasses import dataclass
from agent.tools.tool import Tool, tool
from agent.tools.python import run_python

@dataclass
class Point:
    x: int

@tool(risk="safe")
def show(point: Point) -> str:
    return json.dumps(["北京", point.x], ensure_ascii=False)

alias = show
plain = Tool("plain", "", {"type": "object"}, lambda: 1)
if __name__ == "__main__":
    raise SystemExit
"""
    (tmp_path / "json.py").write_text(code, encoding="utf-8-sig", newline="\r\n")
    (source,) = load_plugins(tmp_path)
    assert (source.name, source.error) == ("json.py", "")
    assert [(t.name, t.risk) for t in source.tools] == [("show", "safe"), ("plain", "risky")]
    assert call(source.tools[0], tmp_path, point={"x": "1"}) == '["北京", 1]'
    assert sys.modules["json"] is json


@pytest.mark.parametrize(
    ("code", "error"),
    [
        (b"x = 1\ndef f(:\n", "Line 2: SyntaxError"),
        (b"\nimport no_such_package", "Line 2: ModuleNotFoundError: No module named 'no_such_p"),
        (b"import sys\nsys.exit(3)", "Line 2: SystemExit: 3"),
        (b"def f():\n  1 / 0\nf()", "Line 2: ZeroDivisionError"),
        (
            b"from agent.tools.tool import tool\n@tool\ndef f(*a): pass",
            "Line 2: TypeError: Give f named",
        ),
        (b"x = '\xe9'", "It is not UTF-8"),
        (b"def f(): pass", "It has no tools"),
    ],
)
def test_a_broken_file_is_named_and_the_rest_work(tmp_path, code, error):
    (tmp_path / "broken.py").write_bytes(code)
    (tmp_path / "good.py").write_text(GOOD)
    broken, good = load_plugins(tmp_path)
    assert (broken.name, broken.tools) == ("broken.py", [])
    assert broken.error.startswith(error)
    assert call(good.tools[0], tmp_path, n=2) == 4


def test_other_files_are_left_alone(tmp_path):
    for name in ("_shared.py", "._resource.py", "notes.txt"):
        (tmp_path / name).write_text(GOOD)
    assert load_plugins(tmp_path) == load_plugins(tmp_path / "missing") == []


def test_a_file_runs_again_only_when_it_changed(tmp_path):
    path = tmp_path / "mine.py"
    path.write_text(GOOD)
    assert load_plugins(tmp_path)[0].tools[0] is load_plugins(tmp_path)[0].tools[0]
    path.write_text(GOOD.replace("2 *", "3 *"))
    assert call(load_plugins(tmp_path)[0].tools[0], tmp_path, n=2) == 6
    path.unlink()
    assert load_plugins(tmp_path) == []


def test_a_file_that_hangs_holds_up_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(plugins, "LOAD_WAIT", 0.1)
    monkeypatch.setattr(plugins, "gate", threading.Event(), raising=False)
    (tmp_path / "slow.py").write_text(f"from agent.tools.plugins import gate\ngate.wait()\n{GOOD}")
    assert "still loading" in load_plugins(tmp_path)[0].error
    plugins.gate.set()
    assert any(threading.Event().wait(0.02) or load_plugins(tmp_path)[0].tools for _ in range(999))


def test_nothing_shadows_an_earlier_tool():
    def source(name, *tools):
        return Source(name, [Tool(tool, "", {}, lambda: name) for tool in tools])

    long = "x" * 64
    merged = merge(
        [source("built-in", "read", long), source("my files.py", "read", "read", "own", long, long)]
    )
    first, second = ([tool.name for tool in each.tools] for each in merged)
    assert first == ["read", long]
    assert second[:3] == ["my_files_read", "my_files_read_2", "own"]
    assert second[3:] == ["my_files_" + "x" * 55, "my_files_" + "x" * 53 + "_2"]
    assert merged[1].tools[0]() == "my files.py"


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_a_file_in_another_encoding_says_so(tmp_path, encoding):
    (tmp_path / "old.py").write_text("\n\nGREETING = 'Grüß dich'", encoding=encoding)
    assert "not UTF-8" in load_plugins(tmp_path)[0].error


def test_a_tool_takes_another_name_and_refuses_a_timeout_that_is_no_number():
    def 加倍(number: int) -> int:
        """Doubles."""
        return 2 * number

    named = tool(name="double", description="加倍")(加倍)
    assert (named.name, named.description, named(2)) == ("double", "加倍", 4)
    with pytest.raises(ValueError, match="number of seconds"):
        tool(name="double", timeout="5")(加倍)
