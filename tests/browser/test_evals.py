import subprocess
import sys

from playwright.sync_api import expect

from tests.browser.team import ADA, ROOT
from tests.browser.test_team import TeamApp, issuer  # noqa: F401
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

    app.store.delete(app.store.runs()[0].conversation, by="ada")
    tab = visit(app, "evals")
    tab.sees("has been deleted")
    expect(tab.page.locator("body")).not_to_contain_text("Perhaps")
    tab.page.get_by_role("tab", name="Saved tasks").click()
    tab.sees("Files: fruit.csv")
    tab.click("Delete")
    tab.click("Delete for good")
    tab.sees("No task is saved yet")
    assert [path.read_bytes() for path in (app.home / "tasks").rglob("*")] == [b""]


def test_results_come_in_by_themselves_and_go_with_their_conversations(own_app, visit, tmp_path):
    app, file = own_app(), tmp_path / "tasks.jsonl"
    file.write_text('{"question": "Hello", "answer": "Hi"}')
    app.endpoint.otherwise = say("Hi.")
    stepglass(app, "ask", "No part of the eval")
    tab = visit(app, "evals")
    tab.sees("No eval has been run yet")
    stepglass(app, "eval", file)
    tab.sees("Every answer was right")
    tab.click("Delete")
    tab.click("Delete the results and their conversations")
    tab.sees("No eval has been run yet")
    assert [run.message for run in app.store.runs()] == ["No part of the eval"]


def test_in_a_team_a_saved_task_is_ones_own(tmp_path, issuer, browser, visit):  # noqa: F811
    app = TeamApp(tmp_path, issuer, browser)
    try:
        app.reset(admins=[ROOT, ADA])
        app.endpoint.script(say("Stripes."))
        ada = visit(app, storage_state=app.cookies(ADA))
        ada.ask("Zebra plans")
        ada.sees("Stripes.")
        address = f"run?run={app.store.runs()[0].id}"
        ada = visit(app, address, storage_state=app.cookies(ADA))
        ada.click("Save as task")
        ada.page.get_by_label("The answer must say").fill("Stripes")
        ada.click("Save the task")
        ada.sees("To run your saved tasks")

        root = visit(app, address, storage_state=app.cookies(ROOT))
        root.sees("Stripes.")
        expect(root.button("Save as task")).to_have_count(0)
        for who, words in ((ROOT, "No task is saved yet"), (ADA, "Zebra plans")):
            tab = visit(app, "evals", storage_state=app.cookies(who))
            tab.page.get_by_role("tab", name="Saved tasks").click()
            tab.sees(words)
    finally:
        app.close()
