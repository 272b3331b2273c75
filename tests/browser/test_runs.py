import csv
import io
import sqlite3
from contextlib import closing
from datetime import date, timedelta

from playwright.sync_api import expect

from agent.events import new_id
from benchmarks.history import fill
from tests.browser.viewing import (
    agent_of,
    choose,
    click_first_row,
    downloaded,
    open_tab,
    record,
    table_rows,
)
from tests.support.endpoint import call, refuse, say


def test_a_row_opens_its_run_and_a_call_its_step(app, visit):
    sums = (call("calculate", expression=sum) for sum in ("1+1", "2+2"))
    run = record(app, "Two sums", *sums, say("Done."))
    tab = visit(app, "runs")
    click_first_row(tab)
    tab.sees("Step 1 of 3")
    assert tab.query("run") == run.id
    tab = visit(app, "runs?view=Tool+calls")
    click_first_row(tab)
    tab.sees("Step 2 of 3")


def test_search_shows_a_snippet_as_text_and_leads_to_the_step(app, visit):
    thought = "去苏州 ![x](http://127.0.0.1:9/x.png) <b>$5-$10</b>"
    sums = call("calculate", expression="1+1"), call("calculate", thought, expression="2+2")
    record(app, "Plan a trip", *sums, say("Done."))
    tab = visit(app, "runs")
    tab.page.get_by_placeholder("Search runs").fill("苏州")
    tab.page.keyboard.press("Enter")
    tab.sees(f"thought, step 2 {thought}")
    expect(tab.page.locator("mark")).to_have_text("苏州")
    assert tab.query("q") == "苏州"
    tab.page.locator("mark").click()
    tab.sees("Step 2 of 3")


def test_filters_narrow_the_list(app, visit):
    model = f"model-{new_id()}"
    record(app, "Breaks", refuse(400, "No."), model=model)
    record(app, "Adds", call("calculate", expression="1+1"), say("2"), model=model)
    tab = visit(app, f"runs?model={model}")
    expect(table_rows(tab)).to_have_count(2)
    choose(tab, "Status", "failed")
    expect(table_rows(tab)).to_contain_text(["Breaks"])
    expect(table_rows(tab)).to_have_count(1)
    today, before = date.today(), date.today() - timedelta(2)
    tab.page.goto(f"{app.url}/runs?model={model}&tool=calculate&dates={before}&dates={today}")
    expect(table_rows(tab)).to_contain_text(["Adds"])
    expect(table_rows(tab)).to_have_count(1)
    choose(tab, "Decision", "denied")
    tab.sees("No runs match.")
    tab.page.goto(f"{app.url}/runs?model={model}&dates={before}&dates={before}")
    tab.sees("No runs match.")


def test_the_log_downloads_as_filtered(app, visit):
    word = new_id()
    record(app, word, call("calculate", expression="40+2"), say("42"))
    tab = visit(app, f"runs?view=Tool+calls&q={word}")
    [row] = csv.DictReader(io.StringIO(downloaded(tab, "Download CSV").decode("utf-8-sig")))
    assert (row["tool"], row["executed_arguments"]) == ("calculate", '{"expression":"40+2"}')


def test_the_inbox_takes_a_decision_and_resumes_an_interrupted_run(own_app, visit):
    app = own_app()
    tab = visit(app, "runs?view=Inbox")
    tab.sees("Nothing waits for you.")
    run = record(app, "Save it", call("write_file", path="a.txt", content="你好"))
    tab.sees("Runs · 1")
    app.endpoint.script(say("Saved."), say("Back again."))
    tab.click("Approve")
    tab.sees("Nothing waits for you.")
    tab.page.goto(f"{app.url}/run?run={run.id}")
    tab.sees("Saved.")
    assert (app.files(run.conversation) / "a.txt").read_text("utf-8") == "你好"

    with closing(agent_of(app).stream("Cut short")) as stream:
        next(stream)
    tab.page.goto(f"{app.url}/runs?view=Inbox")
    tab.sees("Interrupted")
    tab.click("Resume")
    tab.sees("Back again.", tab.chat)


def test_from_an_empty_history_to_pages_and_totals(own_app, visit):
    app = own_app()
    tab = visit(app, "runs")
    tab.sees("No runs yet.")
    record(app, "Hello", say("Hi."))
    open_tab(tab, "Overview")
    figures = tab.page.locator(".sg-figures dd")
    expect(figures).to_contain_text(["1", "0", "s", "50", "unknown"])
    fill(app.store, 30)
    tab.page.get_by_text("90 days").click()
    expect(figures).to_contain_text(["31", "5", "s", ",", "+ unknown"])
    expect(tab.page.get_by_test_id("stVegaLiteChart")).to_have_count(4)
    open_tab(tab, "Runs")
    tab.click("Older")
    tab.sees("26 to 31.")
    expect(table_rows(tab)).to_have_count(6)


def test_verify_gives_a_checkpoint_and_names_an_altered_record(own_app, visit):
    app = own_app()
    run = record(app, "Pay 100", say("Paid."))
    tab = visit(app, "runs?view=Audit")
    tab.click("Verify")
    tab.sees("The record is intact: 1 conversation")
    checkpoint, box = tab.page.locator("pre").inner_text(), tab.page.get_by_placeholder("Optional")
    box.fill("nonsense")
    tab.click("Verify")
    tab.sees("checkpoint", tab.page.get_by_role("alert"))
    box.fill(checkpoint)
    tab.click("Verify")
    tab.sees("All that the checkpoint saw is still here.")
    with closing(sqlite3.connect(app.home / "stepglass.db")) as database, database:
        database.execute("UPDATE events SET body = replace(body, 'Pay 100', 'Pay 900')")
    tab.click("Verify")
    tab.sees("The record does not verify.")
    tab.sees(f"Conversation {run.conversation}")


def test_an_export_is_imported_to_be_read_but_not_run(app, visit):
    run = record(app, "Save it", call("write_file", path="a.txt", content="Hello"))
    tab = visit(app, f"run?run={run.id}")
    tab.click("Export")
    assert b"Save it" in downloaded(tab, "Conversation as HTML")
    exported = downloaded(tab, "Run as JSON")
    agent_of(app).stop(run.id)

    def upload(content):
        tab.page.goto(f"{app.url}/runs?view=Audit")
        file = {"name": "run.json", "mimeType": "application/json", "buffer": content}
        with tab.page.expect_response(lambda response: "upload_file" in response.url):
            tab.page.locator("input[type=file]").set_input_files(file)
        tab.click("Import")

    upload(exported[:-40])
    tab.sees("nothing was imported")
    upload(exported)
    tab.sees("Imported from another installation.")
    tab.sees("content: Hello")
    assert tab.query("run") != run.id
    for action in ("Approve", "Fork", "Replay", "Open chat"):
        expect(tab.button(action)).to_have_count(0)


def test_back_leads_to_where_one_came_from(app, visit):
    run = record(app, "There and back", say("Here."))
    tab = visit(app, f"?conversation={run.conversation}")
    tab.page.get_by_role("link", name="Details").click()
    tab.sees("Step 1 of 1")
    tab.page.go_back()
    tab.sees("Here.", tab.chat)
    tab.page.goto(f"{app.url}/runs?status=answered")
    click_first_row(tab)
    tab.sees("Step 1 of 1")
    tab.page.go_back()
    tab.sees("Click a row")
    assert tab.page.url == f"{app.url}/runs?status=answered"


def test_the_chat_search_leads_inside_the_chats_whatever_was_searched_before(app, visit):
    record(app, "A title", say(f"It is {(word := new_id())}."))
    tab = visit(app, "runs?view=Inbox&q=other")
    tab.page.get_by_placeholder("Search chats").fill(word)
    tab.page.get_by_role("link", name="Search inside the chats").click()
    expect(tab.page.locator("mark")).to_have_text(word)
