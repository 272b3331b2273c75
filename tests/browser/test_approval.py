from pathlib import Path

from playwright.sync_api import expect

from tests.conftest import eventually
from tests.support.endpoint import call, say


def write(content, path="poem.txt"):
    return call("write_file", path=path, content=content)


def written(tab, path="poem.txt"):
    return (tab.app.files(tab.conversation) / path).read_text()


def test_approve_download_overwrite_and_restore(app, tab, visit):
    app.endpoint.script(
        write("Roses\n"), say("Saved once."), write("Tulips\n"), say("Saved twice.")
    )
    tab.ask("Save a poem")
    tab.sees("Creates poem.txt")
    assert not app.files(tab.conversation).exists()
    other = visit(app, f"?conversation={tab.conversation}")
    other.sees("Creates poem.txt")
    tab.button("Approve").dblclick()
    other.sees("Saved once.")
    expect(other.button("Approve")).to_have_count(0)
    tab.sees("Approved by", tab.trace)
    with tab.page.expect_download() as download:
        tab.chat.get_by_role("button", name="poem.txt").click()
    assert Path(download.value.path()).read_text() == "Roses\n"

    tab.ask("Change it")
    tab.sees("-Roses +Tulips")
    tab.click("Approve")
    tab.sees("Saved twice.")
    assert written(tab) == "Tulips\n"
    tab.click("Restore")
    tab.sees("as it was before restore 1")
    assert (written(tab), len(app.endpoint.requests)) == ("Roses\n", 4)


def test_edit_runs_what_the_person_wrote(app, tab):
    app.endpoint.script(write("Roses\n"), say("Saved."))
    tab.ask("Save a poem")
    tab.click("Edit")
    tab.page.get_by_label("path", exact=True).fill("诗.txt")
    tab.page.get_by_label("content", exact=True).fill("Lilies\nand more")
    tab.click("Approve as edited")
    tab.sees("Answered")
    assert written(tab, "诗.txt") == "Lilies\nand more"
    tab.sees("As edited", tab.trace)


def test_deny_tells_the_model_why(app, tab):
    app.endpoint.script(write("Roses"), say("Understood."))
    tab.ask("Save a poem")
    tab.click("Deny")
    tab.page.get_by_label("Reason").fill("Not today")
    tab.click("Deny the call")
    tab.sees("Understood.")
    assert "Not today" in app.endpoint.observations()[0]["message"]
    assert not app.files(tab.conversation).exists()


def test_the_toggle_and_always(app, tab):
    toggle = tab.sidebar.get_by_text("Ask before risky calls")
    app.endpoint.script(write("one"), say("First done."))
    toggle.click()
    expect(tab.sidebar.get_by_label("Ask before risky calls").first).not_to_be_checked()
    tab.ask("Save one")
    tab.sees("First done.")
    tab.sees("turned approval off", tab.trace)

    app.endpoint.script(write("two"), write("three"), say("Second done."))
    toggle.click()
    eventually(lambda: app.store.conversation(tab.conversation).approval, 60)
    tab.ask("Save two more")
    tab.page.get_by_role("button", name="Always in this conversation (write_file)").click()
    tab.sees("Second done.")
    assert written(tab) == "three"


def test_a_sub_agent_is_drawn_in_its_call_and_asks_through_its_parent(app, tab):
    app.endpoint.script(call("delegate", task="Write it"), write("Roses"), say("I wrote it."))
    app.endpoint.script(say("It is written."))
    tab.ask("Have it written")
    tab.sees("A sub-agent asks.")
    tab.sees("write_file", tab.trace.locator('[class*="st-key-sub-agent-"]'))
    tab.click("Approve")
    tab.sees("It is written.")
    assert written(tab) == "Roses"
