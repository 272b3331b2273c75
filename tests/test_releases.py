"""What each release stored must open, whole, in every later one. Add fixtures; never remake them.

A fixture's audit key signs nothing but that fixture.
"""

import shutil
from pathlib import Path

import pytest

from agent.evals import SavedTasks, Task, reports
from tests.support.endpoint import call, say
from ui.cli import main
from ui.home import Home

FIRST = Path(__file__).parent / "fixtures" / "0.1.0"


def check_the_answered_run(store):
    row = next(row for row in store.runs() if row.result and "248171" in row.result)
    run = store.run(row.id)
    sum, handed_on, saved = run.calls.values()
    assert run.answer == "847 × 293 = 248171，已保存。"
    assert (sum.ended.observation.data, handed_on.child.answer) == ("248171", "It holds.")
    assert (saved.proposed.arguments["content"], saved.arguments["content"]) == ("draft", "248171")


@pytest.fixture
def home(tmp_path):
    shutil.copytree(FIRST / "home", tmp_path / "home")
    return Home()


def test_a_home_folder_opens_whole_and_verifies(home):
    check_the_answered_run(home.store)
    assert [run.status for run in home.store.runs()] == ["waiting", *3 * ["answered"]]
    decisions = [row.decision for row in home.store.tool_calls()]
    assert decisions == ["waiting", "denied", "edited", "safe", "safe"]
    assert [memory.text for memory in home.store.memories.of("ada")] == ["Prefers metric units."]
    assert home.settings.read().policy == {"built-in/http_request": "deny"}
    assert main(["verify"]) == 0


def test_its_prices_tasks_and_evals_open(home):
    assert home.choice().prices == (2, 10)
    assert {row.prices for row in home.store.overview().tokens} == {(2, 10)}
    assert SavedTasks(home.folder / "tasks").all() == [Task("What is 2 + 3?", ["5"], id="sum")]
    (report,) = reports(home.evals)
    assert [home.store.run(result.run).answer for result in report.results.values()] == ["5"]


def test_its_waiting_run_goes_on_with_its_attachment(home, endpoint, monkeypatch):
    monkeypatch.setenv("STEPGLASS_MODEL", "scripted")
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
    endpoint.script(call("query_data", sql="SELECT sum(amount) FROM sales"), say("12"))
    assert main(["approve", home.store.runs()[0].id]) == 0
    assert endpoint.observations()[-1]["data"]["rows"] == [[12]]
    assert main(["verify"]) == 0


def test_an_export_imports():
    assert main(["import", str(FIRST / "conversation.json")]) == 0
    check_the_answered_run(Home().store)
