import subprocess
import sys

from playwright.sync_api import expect

from tests.support.endpoint import call, say


def stepglass(app, *arguments):
    program = [sys.executable, "-c", "import sys, ui.cli; sys.exit(ui.cli.main())"]
    return subprocess.run([*program, *arguments], env=app.environment, capture_output=True).stdout


def test_save_a_run_as_a_task_and_open_its_failure(own_app, visit, tmp_path):
    app, query = own_app(), call("query_data", sql="SELECT sum(price) FROM fruit")
    (tmp_path / "fruit.csv").write_text("name,price\nfig,120\nplum,345\n")
    app.endpoint.script(query, say("In all, 465."), query, say("Perhaps <b>9</b>."))
    stepglass(app, "ask", "What is the total?", "--attach", tmp_path / "fruit.csv")

    tab = visit(app, f"run?run={app.store.runs()[0].id}")
    tab.click("Save as task")
    expect(tab.page.get_by_label("The answer must say")).to_have_value("465")
    tab.click("Save the task")
    tab.sees("To run your saved tasks")
    assert stepglass(app, "eval", app.home / "tasks" / "saved.jsonl").startswith(b"0 of 1 right")
    assert "465" in app.endpoint.requests[-1]["messages"][-1]["content"]

    tab = visit(app, "evals")
    tab.sees("Answered: Perhaps <b>9</b>.")
    tab.sees("The answer does not say '465'.")
    tab.sees("0 of 1", tab.page.get_by_role("table"))
    tab.click("Open the trace")
    assert tab.query("run") == app.store.runs()[0].id
    tab.sees("SELECT sum(price)")
