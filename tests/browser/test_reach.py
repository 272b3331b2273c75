"""The app by keyboard alone, and on a phone."""

from playwright.sync_api import expect

from tests.browser.viewing import record, table_rows
from tests.support.endpoint import call, say

PHONE = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}


def reach(tab, target, key="Tab", most=40):
    """Presses a key until the target has the focus, and says how often."""
    target.wait_for(state="attached")
    for presses in range(most):
        if target.evaluate("element => element.contains(document.activeElement)"):
            return presses
        tab.page.keyboard.press(key)
    raise AssertionError(f"{key} does not lead to {target}")


def test_a_call_is_asked_for_denied_and_approved_by_keyboard(app, tab):
    writes = (call("write_file", path=name, content="你好") for name in ("a.txt", "b.txt"))
    app.endpoint.script(*writes, say("Saved."))
    keyboard = tab.page.keyboard
    expect(tab.box).to_be_focused()
    keyboard.insert_text("Save it")
    keyboard.press("Enter")
    expect(tab.page).to_have_title("Needs you: Save it · Stepglass")
    assert reach(tab, tab.button("Deny"), "Shift+Tab") <= 5
    keyboard.press("Enter")
    expect(tab.page.get_by_label("Reason")).to_be_focused()
    keyboard.insert_text("Another name")
    keyboard.press("Enter")
    tab.sees("Creates b.txt")
    expect(tab.box).to_be_focused()
    reach(tab, tab.button("Approve"), "Shift+Tab")
    keyboard.press("Enter")
    tab.sees("Saved.", tab.chat)
    expect(tab.box).to_be_focused()
    assert [file.name for file in app.files(tab.conversation).iterdir()] == ["b.txt"]


def test_a_run_and_its_steps_are_opened_by_keyboard(app, visit):
    older = record(app, "Older", call("calculate", expression="1+1"), say("Two."))
    record(app, "Newer", say("Done."))
    tab = visit(app, "runs")
    expect(table_rows(tab).first).to_be_attached()
    reach(tab, tab.page.get_by_test_id("stDataFrame").locator("canvas").first, most=120)
    tab.page.keyboard.press("ArrowDown")
    tab.page.keyboard.press("Enter")
    assert tab.query("run") == older.id
    answer = tab.page.locator(".sg-fall a").last
    reach(tab, answer, most=120)
    tab.page.keyboard.press("Enter")
    tab.sees("Step 2 of 2")
    expect(answer).to_be_focused()


def test_on_a_phone_the_sidebar_gives_way_and_the_trace_comes_into_view(app, visit):
    record(app, "For a phone", call("calculate", expression="1+1"), say("Two."))
    tab = visit(app, **PHONE)
    tab.page.get_by_test_id("stExpandSidebarButton").tap()
    tab.sidebar.get_by_role("link", name="For a phone").tap()
    expect(tab.sidebar).not_to_be_in_viewport()
    tab.page.get_by_role("link", name="Trace · 2 steps").tap()
    expect(tab.trace.get_by_text("expression: 1+1")).to_be_in_viewport()
    expect(tab.box).not_to_be_focused()  # It would bring up the keyboard.
