"""What a person is doing outlasts redraws, Back and a slip of the finger."""

import threading

from playwright.sync_api import expect

from tests.browser.viewing import record
from tests.support.endpoint import SILENCE, Stream, call, calls, delta, say
from ui.home.settings import SettingsFile


def test_a_double_click_approves_one_call(app, tab):
    writes = [("write_file", {"path": name, "content": "x"}) for name in ("a.txt", "b.txt")]
    app.endpoint.script(calls(*writes))
    tab.ask("Save both")
    tab.button("Approve").first.click()
    expect(tab.button("Approve")).to_have_count(1)
    tab.button("Approve").hover()
    tab.page.mouse.down(click_count=2)
    tab.page.mouse.up(click_count=2)
    tab.click("Stop")
    tab.sees("Stopped")
    run = app.store.run(app.store.runs(tab.conversation)[0].id)
    assert [bool(call.decided) for call in run.calls.values()] == [True, False]


def test_a_dialog_keeps_its_typing_while_a_run_goes_on(app, tab):
    go = threading.Event()
    app.endpoint.script(Stream([go, *call("calculate", expression="1+1").chunks]), say("Two."))
    tab.ask("Add")
    tab.sees("Thinking", tab.trace)
    tab.sidebar.get_by_role("button", name="Rename").click()
    (name := tab.page.get_by_label("Name", exact=True)).fill("A ")
    go.set()
    tab.page.keyboard.type("new name", delay=200)
    expect(name).to_have_value("A new name")
    tab.page.keyboard.press("Escape")
    tab.sees("Answered")


def test_back_closes_a_dialog_and_keeps_a_draft(app, visit):
    first, _ = (record(app, message, say("Yes.")) for message in ("Chat one", "Chat two"))
    tab = visit(app, f"?conversation={first.conversation}")
    tab.sidebar.get_by_role("link", name="Chat two").click()
    tab.sees("Chat two", tab.chat)
    tab.sidebar.get_by_role("button", name="scripted").click()
    tab.sees("This conversation")
    tab.page.go_back()
    expect(tab.page.get_by_role("dialog")).to_have_count(0)

    tab.box.fill("Half a thought")
    tab.page.get_by_role("link", name="Details").click()
    tab.sees("Step 1 of 1")
    tab.page.go_back()
    expect(tab.box).to_have_value("Half a thought")
    app.endpoint.script(say("Go on."))
    tab.box.press("Enter")
    tab.sees("Go on.", tab.chat)


def test_a_sent_message_comes_into_view(app, visit):
    run = record(app, "At the top", say("A line.\n\n" * 80))
    tab = visit(app, f"?conversation={run.conversation}")
    expect(tab.chat.locator(".sg-footer")).to_be_in_viewport()
    tab.chat.hover()
    tab.page.mouse.wheel(0, -10_000)
    expect(tab.chat.get_by_text("At the top")).to_be_in_viewport()
    app.endpoint.script(say("At the bottom"))
    tab.ask("More")
    expect(tab.chat.get_by_text("At the bottom")).to_be_in_viewport()


def test_a_long_trace_is_followed(own_app, visit):
    app = own_app()
    with SettingsFile(app.home / "settings.json").change() as settings:
        settings.max_steps = 100
    steps = [Stream([0.25, *call("calculate", expression=f"{n}+1").chunks]) for n in range(32)]
    app.endpoint.script(*steps, Stream([delta(reasoning_content="Nearly there. "), SILENCE]))
    tab = visit(app)
    tab.ask("Count")
    expect(tab.trace.get_by_text("Nearly there.")).to_be_in_viewport()
    tab.trace.evaluate(  # It shrinks and grows again within a frame.
        "pane => { const last = pane.lastChild; last.remove(); pane.scrollTop; pane.append(last) }"
    )
    expect(tab.trace.get_by_text("Nearly there.")).to_be_in_viewport()


def test_a_reader_who_scrolls_up_is_left_there(app, visit):
    other = record(app, "Another chat", say("A line.\n\n" * 80 + "Its end"))
    lines = [part for n in range(100) for part in (0.03, delta(content=f"Line {n}.\n\n"))]
    app.endpoint.script(Stream([*lines, SILENCE]))
    tab = visit(app)
    tab.ask("At the top")
    tab.sees("Line 30.", tab.chat)
    tab.chat.hover()
    tab.page.mouse.wheel(0, -10_000)
    tab.sees("Line 99.", tab.chat)
    expect(tab.chat.get_by_text("At the top")).to_be_in_viewport()
    tab.click("Stop")
    tab.sidebar.locator(f'a[href*="{other.conversation}"]').click()
    expect(tab.chat.get_by_text("Its end")).to_be_in_viewport()
