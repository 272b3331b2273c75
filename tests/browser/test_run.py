import pytest
from playwright.sync_api import expect

from agent.events import Observation
from benchmarks.history import fill
from tests.browser.viewing import agent_of, downloaded, open_tab, record
from tests.support.endpoint import call, refuse, say


@pytest.fixture
def run(app):
    sums = (
        call("calculate", "First this.", expression="847*293"),
        call("calculate", expression="1/0"),
    )
    return record(app, "算一下", *sums, say("It is **248,171**, or 5,432,100 a year: 847*293*2."))


def rows(tab):
    return tab.page.locator(".sg-fall a")


def step(tab):
    return tab.page.locator(".st-key-step")


def fork(tab, way, fields):
    tab.click("Fork")
    tab.page.get_by_text(way, exact=True).click()
    for label, value in fields.items():
        tab.page.get_by_role("textbox", name=label, exact=True).fill(value)
    tab.click("Fork and go on")


def test_it_opens_at_the_first_failure_and_each_step_has_an_address(app, visit, run):
    tab = visit(app, f"run?run={run.id}")
    tab.sees("First failure: step 2")
    tab.sees("expression: 1/0", step(tab))
    tab.sees("cost unknown")
    tab.page.evaluate("window.notReloaded = true")
    rows(tab).first.click()
    tab.sees("First this.", step(tab))
    assert tab.query("step") == "1"
    assert tab.page.evaluate("window.notReloaded")
    tab.page.reload()
    tab.sees("First this.", step(tab))
    open_tab(tab, "Reply")
    tab.sees('{"expression":"847*293"}', step(tab))


def test_the_download_is_what_the_endpoint_got(app, visit, run):
    later = record(app, "Again", refuse(400, "No."), conversation=run.conversation)
    *_, second, _, refused = app.endpoint.bodies
    for address, body in ((f"{run.id}&step=2", second), (later.id, refused)):
        tab = visit(app, f"run?run={address}")
        open_tab(tab, "Request")
        assert downloaded(tab, "Download the exact request") == body
    tab.page.get_by_text("Show all of it").click()
    tab.sees('"model": "scripted"', step(tab))


def test_evidence_leads_to_the_step_also_in_an_earlier_run(app, visit, run):
    sum = call("calculate", expression="2+2")
    later = record(app, "And?", sum, say("Still 248171."), conversation=run.conversation)
    tab = visit(app, f"run?run={later.id}")
    tab.page.get_by_role("link", name="found in calculate").click()
    tab.sees("expression: 847*293", step(tab))
    tab.sees("It is 248,171, or 5,432,100 a year: 847*293*2.")
    tab.sees("5,432,100 not found in the trace")
    expect(tab.page.locator("strong .sg-found")).to_have_text("248,171")


def test_evidence_reaches_the_start_of_a_long_conversation(app, visit, run):
    for _ in range(55):
        record(app, "Go on", say("Yes."), conversation=run.conversation)
    sum = call("calculate", expression="2+2")
    record(app, "And?", sum, say("248171, not 765,432."), conversation=run.conversation)
    tab = visit(app, f"?conversation={run.conversation}")
    tab.sees("Evidence: 1 found in the trace · 1 not found in the trace")
    tab = visit(app, f"run?run={run.id}")
    tab.sees("5,432,100 not found in the trace")


def test_sub_agents_are_nested_and_waiting_is_drawn(app, visit):
    write = call("write_file", "Writing.", path="a.txt", content="Hello")
    run = record(app, "Hand it on", call("delegate", task="Save it"), write)
    tab = visit(app, f"run?run={run.id}")
    expect(tab.page.locator(".sg-sub")).to_contain_text(["Thought", "write_file waiting"])
    expect(tab.page.locator(".sg-sub .sg-wait")).to_be_visible()
    tab.page.locator(".sg-sub").first.click()
    tab.sees("Sub-agent's step 1 of 1")
    app.endpoint.script(say("Saved."), say("All done."))
    tab.click("Approve")
    tab.sees("All done.")


def test_a_long_run_draws_only_the_steps_around_the_open_one(app, visit):
    [run] = app.store.runs(*fill(app.store, 1, steps=200))
    tab = visit(app, f"run?run={run.id}&step=118")
    tab.sees("Step 118 of 200")
    expect(rows(tab)).to_have_count(42)
    expect(tab.page.locator(".sg-fall [aria-current]").first).to_be_in_viewport()
    tab.page.get_by_text("80 later steps").click()
    tab.sees("Step 121 of 200")


def test_a_fork_with_an_edited_observation_is_marked_and_compared(app, visit, run):
    app.endpoint.script(say("It is 7."))
    tab = visit(app, f"run?run={run.id}&step=1")
    fork(
        tab,
        "Edit observation",
        {"Data": "7", "Message": "seven exactly", "Instructions": "Be brief."},
    )
    tab.sees("It is 7.", tab.chat)
    assert tab.conversation != run.conversation
    assert [seen["data"] for seen in app.endpoint.observations()] == ["7"]
    assert "Be brief." in app.endpoint.requests[-1]["messages"][0]["content"]

    tab.page.goto(f"{app.url}/run?run={app.store.runs(tab.conversation)[0].id}")
    tab.sees("wrote this observation", step(tab))
    tab.sees("found in calculate (edited)")
    tab.page.get_by_text("step 1 of its parent").click()
    tab.sees("248,171")
    tab.click("Compare")
    tab.click("Compare them")  # Its fork is offered first.
    tab.sees("First difference: step 1.")
    expect(tab.page.locator(".sg-first")).to_contain_text("Observation edited by")
    tab.page.goto(f"{app.url}/runs?q=seven+exactly")
    tab.sees("observation (edited), step 1")


def test_edited_arguments_are_checked_and_then_run(app, visit, run):
    app.endpoint.script(say("It is 42."))
    tab = visit(app, f"run?run={run.id}&step=2")
    fork(tab, "Edit arguments", {"Arguments": "6*7"})
    tab.sees("Write the arguments as JSON.")
    tab.page.get_by_role("textbox", name="Arguments").fill('{"expression": "6*7"}')
    tab.click("Fork and go on")
    tab.sees("It is 42.", tab.chat)
    assert [str(seen["data"]) for seen in app.endpoint.observations()] == ["248171", "42"]
    assert app.store.run(run.id).answer == run.answer


def test_a_fork_can_ask_another_model(own_app, visit):
    app = own_app()
    run = record(app, "Hello", say("Hi."))
    models = f'{{"models": [{{"name": "other", "base_url": "{app.endpoint.url}"}}]}}'
    (app.home / "settings.json").write_text(models)
    app.endpoint.script(say("Good day."))
    tab = visit(app, f"run?run={run.id}")
    tab.click("Fork")
    tab.page.get_by_role("combobox", name="Model").click()
    tab.page.get_by_role("option", name="other at").click()
    tab.click("Fork and go on")
    tab.sees("Good day.", tab.chat)
    assert app.endpoint.requests[-1]["model"] == "other"


def test_replay_asks_no_model(app, visit, run):
    tab = visit(app, f"run?run={run.id}")
    tab.click("Replay")
    tab.sees("No divergence")
    assert len(app.endpoint.requests) == 3


def test_what_is_not_there_gets_a_sentence(app, visit, run):
    tab = visit(app, f"run?run={run.id}&step=99")
    tab.sees("This run has no step 99.")
    tab.page.goto(f"{app.url}/run?run={run.id}&with=gone")
    tab.sees("There is no run gone.")
    app.store.delete(run.conversation, "ada")
    tab.page.reload()
    tab.sees("That run is not here.")


def test_the_chat_shows_evidence_and_edits_and_leads_to_the_run(app, visit, run):
    agent, edit = agent_of(app), {"observation": Observation(True, "123456")}
    app.endpoint.script(say("It is 123,456, not 765,432."))
    forked = agent.resume(agent.fork(run.id, call=run.steps[0].calls[0].id, **edit).id)
    tab = visit(app, f"?conversation={forked.conversation}")
    expect(tab.chat.locator(".sg-unfound")).to_have_text("765,432")
    tab.sees("wrote this observation", tab.trace)
    tab.click("Export")
    assert b"765,432" in downloaded(tab, "Conversation as JSON")
    tab.page.keyboard.press("Escape")
    tab.chat.locator(".sg-found").click()
    tab.sees("Step 1 of 2")
    tab.click("Open chat")
    tab.page.get_by_role("link", name="Details").click()
    tab.sees("Step 1 of 2")
    assert tab.query("run") == forked.id
