import io
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.conftest import eventually
from tests.support.endpoint import DROP, SILENCE, Stream, call, calls, say, words
from ui.cli import main

KEY = "a-key-for-the-command-line"
POEM = call("write_file", path="poem.txt", content="Roses\n")
PROGRAM = [sys.executable, "-c", "import sys, ui.cli; sys.exit(ui.cli.main())"]
ROOT = Path(__file__).parents[2]


@pytest.fixture
def stepglass(endpoint, monkeypatch, capsys):
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("STEPGLASS_MODEL", "scripted")

    def run(*arguments):
        status = main(arguments)
        out, err = capsys.readouterr()
        return status, json.loads(out) if "--json" in arguments and out else out, err

    return run


def test_ask_prints_the_answer_alone_on_stdout(stepglass, endpoint):
    endpoint.script(call("calculate", thought="Multiply.", expression="847 * 293"), say("248171"))
    status, out, err = stepglass("ask", "What is 847 * 293?")
    assert (status, out) == (0, "248171\n")
    assert (
        'thought  Multiply.\ncall     calculate {"expression": "847 * 293"}\nresult   248171' in err
    )

    id = stepglass("runs")[1].splitlines()[1].split()[0]
    assert "Observation succeeded: 248171" in stepglass("show", id)[1]


def test_approve_then_go_on_with_the_conversation(stepglass, endpoint, tmp_path):
    endpoint.script(POEM, say("Saved."), say("It is about roses."))
    status, run, _ = stepglass("ask", "Save a poem", "--json")
    assert (status, run["status"], run["answer"]) == (3, "waiting", None)
    assert run["pending"][0]["arguments"]["path"] == "poem.txt"

    assert stepglass("approve", run["id"])[:2] == (0, "Saved.\n")
    assert [path.read_text() for path in tmp_path.rglob("poem.txt")] == ["Roses\n"]
    assert stepglass("approve", run["id"])[0] == 1
    assert stepglass("ask", "On what?", "--conversation", run["conversation"])[0] == 0
    assert endpoint.observations()[0]["success"]


def test_with_several_calls_waiting_each_must_be_named(stepglass, endpoint, tmp_path):
    writes = [("write_file", {"path": name, "content": "x"}) for name in ("a.txt", "b.txt")]
    endpoint.script(calls(*writes), say("Saved one."))
    run = stepglass("ask", "Save", "--json")[1]
    first, second = (pending["id"] for pending in run["pending"])
    assert "Name the call" in stepglass("approve", run["id"])[2]
    assert stepglass("deny", run["id"], first, "--reason", "No")[0] == 3
    edit = '{"path": "c.txt", "content": "y"}'
    assert stepglass("approve", run["id"], second, "--arguments", edit)[0] == 0
    assert [path.name for path in tmp_path.rglob("*.txt")] == ["c.txt"]


def test_a_bare_approve_never_answers_an_unknown_outcome(stepglass, endpoint, tmp_path):
    (tools := tmp_path / "home" / "tools").mkdir(parents=True)
    source = "from agent import tool\n@tool\ndef pay():\n    raise TimeoutError\n"
    (tools / "pay.py").write_text(source)
    endpoint.script(call("pay"), say("Paid."))
    id = stepglass("ask", "Pay", "--json")[1]["id"]
    [pending] = stepglass("approve", id, "--json")[1]["pending"]
    status, _, err = stepglass("approve", id)
    assert (status, "Did this take effect?" in err) == (1, True)
    assert stepglass("approve", id, pending["id"], "--happened")[:2] == (0, "Paid.\n")


def test_ask_with_an_attachment(stepglass, endpoint):
    endpoint.script(call("query_data", sql="SELECT count(*) AS n FROM total_row"), say("Counted."))
    table = Path(__file__).parents[1] / "cases" / "tables" / "total_row.csv"
    expected = json.loads(table.with_name("expected.json").read_text())["total_row.csv"]
    assert stepglass("ask", "How many?", "--attach", str(table))[0] == 0
    assert endpoint.observations()[0]["data"]["rows"] == [[expected["rows"]]]
    assert "could not be read" in stepglass("ask", "And?", "--attach", "missing.csv")[2]


def test_a_wrong_key_keeps_the_message_for_a_retry(stepglass, endpoint, monkeypatch):
    endpoint.key = "the-right-key-all-along"
    endpoint.script(say("Hello."))
    status, run, err = stepglass("ask", "Hi", "--json")
    assert (status, run["status"]) == (1, "failed")
    assert err.startswith("The endpoint rejected the API key")
    monkeypatch.setenv("OPENAI_API_KEY", endpoint.key)
    assert stepglass("resume", run["id"])[:2] == (0, "Hello.\n")


def test_trouble_gets_one_sentence(stepglass, monkeypatch, tmp_path):
    assert stepglass("show", "nope") == (1, "", "There is no run nope.\n")
    assert stepglass("show", "caf\udce9")[2] == "There is no run caf?.\n"
    (tmp_path / "file").touch()
    monkeypatch.setenv("STEPGLASS_HOME", str(tmp_path / "file" / "home"))
    assert "check that it is writable" in stepglass("ask", "Hi")[2]
    monkeypatch.setenv("STEPGLASS_HOME", str(tmp_path))
    monkeypatch.delenv("STEPGLASS_MODEL")
    assert "No model is set up" in stepglass("ask", "Hi")[2]
    with pytest.raises(SystemExit, match="2"):
        stepglass("ask")


def test_a_new_message_to_a_waiting_run_reports_the_new_run(stepglass, endpoint):
    endpoint.script(POEM, say("Very well."))
    waiting = stepglass("ask", "Save", "--json")[1]
    status, run, _ = stepglass("ask", "No", "--conversation", waiting["conversation"], "--json")
    assert (status, run["answer"]) == (0, "Very well.")


def test_an_id_may_be_cut_short_and_a_mistaken_one_is_explained(stepglass, endpoint):
    endpoint.script(POEM, say("Saved."), say("Yes."))
    run = stepglass("ask", "Save", "--json")[1]
    id, conversation = run["id"], run["conversation"]
    assert f"Its latest run is {id}." in stepglass("show", conversation)[2]
    assert f"Its conversation is {conversation}." in stepglass("ask", "x", "--conversation", id)[2]
    assert f"approve {id} {run['pending'][0]['id']}" in stepglass("approve", id, "nope")[2]
    assert stepglass("approve", id[:3]) == (1, "", f"There is no run {id[:3]}.\n")
    assert stepglass("approve", id[:6])[:2] == (0, "Saved.\n")
    assert stepglass("ask", "Sure?", "--conversation", conversation[:6])[:2] == (0, "Yes.\n")


def test_a_decision_with_no_model_to_go_on_is_kept(stepglass, endpoint, monkeypatch):
    endpoint.script(POEM, say("Saved."))
    id = stepglass("ask", "Save", "--json")[1]["id"]
    with monkeypatch.context() as patch:
        patch.delenv("STEPGLASS_MODEL")
        for _ in range(2):
            status, _, err = stepglass("approve", id)
            assert (status, err.endswith(f"Go on: stepglass resume {id}\n")) == (1, True)
    assert stepglass("resume", id)[:2] == (0, "Saved.\n")


def test_a_message_is_never_sent_garbled(stepglass, endpoint, monkeypatch):
    def pipe(data):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        return stepglass("ask", "-")

    endpoint.otherwise = say("好")
    assert "not UTF-8" in pipe("你好".encode("gbk"))[2]
    pipe("你好".encode("utf-8-sig"))
    stepglass("ask", "你好".encode().decode("ascii", "surrogateescape"))  # as in an ASCII locale
    assert [request["messages"][-1]["content"] for request in endpoint.requests] == ["你好"] * 2


def test_at_a_terminal_the_answer_appears_as_it_comes_and_once(stepglass, endpoint, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    broken = Stream([*words("It is ab"), DROP])
    endpoint.script(
        call("calculate", thought="Let me see.", expression="2"), broken, say("It is 2.")
    )
    _, out, err = stepglass("ask", "What?")
    assert (out, "Let me see" in err) == ("Let me see.\nIt is ab\nIt is 2.\n", False)


def test_a_run_goes_on_when_nobody_reads_its_progress(stepglass, endpoint):
    endpoint.script(call("calculate", expression="1 + 1"), say("2"))
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*PROGRAM, "ask", "Add"], cwd=ROOT, stdout=-1, stderr=writer, text=True)
    os.close(writer)
    assert (done.returncode, done.stdout) == (0, "2\n")


def test_control_codes_stay_text(stepglass, endpoint):
    endpoint.script(say("a\x1b[2Jb\rc"))
    assert stepglass("ask", "Hi")[1] == "a\\x1b[2Jb\\rc\n"


@pytest.mark.parametrize("how", ["ctrl-c", "stop"])
def test_a_run_can_be_stopped_from_either_terminal(stepglass, endpoint, how):
    endpoint.script(SILENCE)
    with subprocess.Popen([*PROGRAM, "ask", "Hi", "--json"], cwd=ROOT, stdout=-1) as process:
        eventually(lambda: endpoint.requests, seconds=60)
        if how == "stop":
            stepglass("stop", stepglass("runs", "--json")[1][0]["id"])
        else:
            process.send_signal(signal.SIGINT)
        assert json.loads(process.communicate(timeout=20)[0])["status"] == "stopped"


@pytest.mark.parametrize("command", ["--help", "runs"])
def test_light_commands_import_neither_the_app_nor_a_model(command):
    traced = [PROGRAM[0], "-X", "importtime", *PROGRAM[1:], command]
    report = subprocess.run(traced, cwd=ROOT, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in report.splitlines()}
    assert "msgspec" in imported
    assert not imported & {"streamlit", "openai", "xllamacpp", "pandas", "numpy", "duckdb", "mcp"}


def test_a_home_with_no_database_does_not_verify(stepglass):
    status, out, err = stepglass("verify")
    assert (status, out) == (1, "") and "There is no database in" in err
