import json
from pathlib import Path
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from tests.browser.conftest import COMMANDS, PATIENCE, App
from tests.browser.team import ADA, BOB, ROOT, at_the_provider, provider, set_up, sign_in
from tests.browser.test_server import WEBSOCKET, get
from tests.browser.viewing import downloaded, open_tab, table_rows
from tests.conftest import eventually
from tests.support.endpoint import call, say
from ui.home.settings import SettingsFile


class TeamApp(App):
    def __init__(self, folder, issuer, browser, **options):
        self.issuer, self.browser, self._cookies = issuer, browser, {}
        super().__init__(folder, **options)

    def start(self):
        self.reset()
        super().start()

    def reset(self, **lists):
        set_up(self.home, self.url, self.issuer, **lists)
        self.settle()

    def settle(self, **settings):
        (self.home / "settings.json").write_text(json.dumps(settings))

    def cookies(self, who):
        if who not in self._cookies:
            with self.browser.new_context() as context:
                context.set_default_timeout(PATIENCE * 1000)
                self._cookies[who] = sign_in(context, self, who)
        return self._cookies[who]


@pytest.fixture(scope="module")
def issuer():
    with provider() as url:
        yield url


@pytest.fixture(scope="module")
def shared_app(tmp_path_factory, issuer, browser):
    app = TeamApp(tmp_path_factory.mktemp("team"), issuer, browser)
    yield app
    app.close()


@pytest.fixture
def tab_of(app, visit):
    yield lambda who, path="": visit(app, path, storage_state=app.cookies(who))
    app.reset()


def ask_to_write(tab, message, content="Roses"):
    tab.app.endpoint.script(call("write_file", path="poem.txt", content=content), say("Saved."))
    tab.ask(message)
    tab.sees("Creates poem.txt")


def lacks(tab, *words):
    for word in words:
        expect(tab.page.locator("body")).not_to_contain_text(word)


@pytest.fixture
def adas(app, tab_of):
    """A conversation of Ada's with a file and an attachment, a memory, and her open tab."""
    tab = tab_of(ADA)
    upload = {"name": "zebras.csv", "mimeType": "text/csv", "buffer": b"a,b\n1,2\n"}
    tab.page.locator("input[type=file]").set_input_files(upload)
    tab.sees("zebras.csv")
    ask_to_write(tab, "Zebra plans", "Zebra stripes")
    tab.click("Approve")
    tab.sees(f"Approved by {ADA}", tab.trace)
    tab.sees("Saved.")
    app.store.memories.save(ADA, "Zebra keeper")
    chat = tab.conversation
    return SimpleNamespace(tab=tab, chat=chat, run=app.store.runs(chat)[0].id)


@pytest.mark.parametrize("command", COMMANDS)
def test_sign_in_is_asked_for_under_the_public_name_only(tmp_path, issuer, browser, visit, command):
    app = TeamApp(tmp_path, issuer, browser, command=command)
    try:
        nobody = visit(app, "models")
        nobody.sees("Sign in to Stepglass")
        lacks(nobody, "From a provider", "Page not found")
        for foreign in ({"Host": f"localhost:{app.port}"}, {"Origin": "http://site.test"}):
            assert get(app, **foreign).status == 403
            assert get(app, "/_stcore/stream", **foreign, **WEBSOCKET).status == 403
        upload = nobody.page.request.put(f"{app.url}/_stcore/upload_file/a/b")
        assert (upload.status, upload.text()) == (403, "Sign in first.")
        tab = visit(app, storage_state=app.cookies(ADA))
        tab.sees("What shall we work on?")
        (app.home / "sign-in.toml").unlink()
        tab.sees("must be started again")
    finally:
        app.close()


def test_only_a_verified_address_on_the_list_enters_and_stays(app, tab_of):
    tab_of("stranger").sees("eve@elsewhere.example is not on the list")
    tab = tab_of("unverified")
    tab.sees(f"has not verified {ROOT}")
    tab = tab_of(BOB, "memory")
    tab.sees("Nothing is remembered yet")
    app.reset(members=[ADA])
    tab.page.get_by_role("link", name="Chat").click()
    tab.sees(f"{BOB} is not on the list")


def test_a_second_user_finds_nothing_on_any_page(app, tab_of, adas):
    bob = tab_of(BOB, f"?conversation={adas.chat}&run={adas.run}")
    bob.sees("That conversation is not here")
    app.endpoint.script(say("Hello, Bob."))
    bob.ask("Hello")
    bob.sees("Hello, Bob.")
    chat = bob.conversation
    own = app.store.runs(chat)[0].id
    pages = {
        f"?conversation={chat}&run={adas.run}": "Hello, Bob.",
        f"run?run={adas.run}": "That run is not here",
        f"run?run={own}&with={adas.run}": "There is no run",
        "runs": "1 to 1.",
        "runs?q=stripes": "No runs match",
        "runs?view=Tool+calls": "No tool has been called yet",
        "runs?view=Inbox": "Nothing waits for you",
        "runs?view=Overview": "Days are in UTC",
        "runs?view=Import": "Import a run",
        "memory": "Nothing is remembered yet",
        "account": "You are a member",
        **dict.fromkeys(["models", "tools", "evals", "team"], "Page not found"),
    }
    for path, words in pages.items():
        bob.page.goto(f"{app.url}/{path}")
        bob.sees(words)
        bob.sees("Hello", bob.sidebar)  # It is drawn last.
        lacks(bob, "Zebra", "zebras", "write_file", ADA, "Verify the record", "Save as task")


def test_a_download_link_works_for_its_owner_alone(app, tab_of, visit, adas):
    tab = adas.tab
    others = [tab_of(BOB, "account"), tab_of(ROOT, "account"), visit(app)]

    def check(button, holds):
        with tab.page.expect_download() as started:
            button.click()
        link = started.value.url
        assert holds in Path(started.value.path()).read_bytes()
        assert [other.page.request.get(link).status for other in others] == [404] * 3
        assert tab.page.request.get(link).headers["cache-control"] == "no-store"
        assert holds in tab.page.request.get(link).body()
        return link

    check(tab.chat.get_by_role("button", name="poem.txt"), b"Zebra stripes")
    tab.page.goto(f"{app.url}/run?run={adas.run}")
    open_tab(tab, "Request")
    check(tab.button("Download the exact request"), b"Zebra plans")
    tab.click("Export")
    for label in ("Run as HTML", "Run as JSON", "Conversation as HTML", "Conversation as JSON"):
        check(tab.button(label), b"Zebra plans")
    tab.page.goto(f"{app.url}/runs?view=Tool+calls")
    link = check(tab.button("Download CSV"), b"Zebra stripes")
    app.reset(members=[BOB])
    assert tab.page.request.get(link).status == 404


def test_an_administrator_reads_but_does_not_write(app, tab_of, adas):
    root = tab_of(ROOT, f"?conversation={adas.chat}")
    root.sees("Zebra plans", root.chat)
    expect(root.page.get_by_placeholder("Only its owner can write")).to_be_disabled()
    root.sees("Your chats will be here", root.sidebar)
    assert downloaded(root, "poem.txt") == b"Zebra stripes"
    root.page.goto(f"{app.url}/runs")
    expect(table_rows(root).first).to_contain_text(ADA)
    open_tab(root, "Audit")
    root.click("Verify")
    root.sees("The record is intact")


def test_a_second_person_approves_from_the_inbox(app, tab_of):
    root = tab_of(ROOT, "tools")
    row = root.page.locator('[class*="st-key-tool-"]').filter(has_text="write_file")
    row.get_by_text("Ask another").click()
    expect(row.get_by_role("radio", name="Ask another")).to_be_checked()
    bob = tab_of(BOB)
    ask_to_write(bob, "A poem")
    bob.sees("This call needs a second person's approval")
    expect(bob.button("Approve")).to_have_count(0)
    root.page.goto(f"{app.url}/runs?view=Inbox")
    root.sees(f"{BOB} asked for this")
    root.click("Approve")
    bob.sees("Saved.")
    bob.sees(f"Approved by {ROOT}", bob.trace)


def test_rules_are_set_by_an_administrator_only(app, tab_of):
    app.settle(rules={"concurrent_runs": 5})
    root, settings = tab_of(ROOT, "team"), SettingsFile(app.home / "settings.json")
    root.page.get_by_text("Require approval of risky calls").click()
    root.page.get_by_text("Forbid deleting conversations").click()
    root.page.get_by_label("Tokens a day, for each person").fill("1")
    root.click("Save the rules")
    root.sees("Saved.")
    for runs in (3, None):
        root.page.get_by_label("Runs at a time, for each person").fill(str(runs or ""))
        root.click("Save the rules")
        eventually(lambda runs=runs: settings.read().rules.concurrent_runs == runs, PATIENCE)
    tab = tab_of(ROOT)
    expect(tab.page.get_by_label("Ask before risky calls").first).to_be_disabled()
    app.endpoint.script(say("Once."))
    tab.ask("First")
    tab.sees("Once.")
    tab.ask("Second")
    tab.sees("Edit the message")
    expect(tab.sidebar.get_by_role("button", name="Rename")).to_have_count(1)
    expect(tab.sidebar.get_by_role("button", name="Delete")).to_have_count(0)
    app.reset(admins=[ADA], members=[ROOT])
    root.click("Save the rules")
    root.sees("What shall we work on?")
    assert app.home.joinpath("settings.json").read_text() == "{}"


def test_a_shared_link_opens_its_run_after_signing_in(app, browser, adas):
    link = f"run?run={adas.run}"
    with browser.new_context() as context:
        context.set_default_timeout(PATIENCE * 1000)
        page = at_the_provider(context, app, link)
        page.get_by_role("button", name="Deny").click()
        expect(page.get_by_text("The last sign-in did not finish")).to_be_visible()
        assert page.url == f"{app.url}/{link}"
        sign_in(context, app, ROOT, link)
        expect(context.pages[-1].locator(".sg-title").first).to_contain_text("Zebra plans")


def test_signing_out_ends_the_visit(app, browser):
    with browser.new_context() as context:
        sign_in(context, app, ADA)
        (page,) = context.pages
        page.goto(f"{app.url}/account")
        page.get_by_role("button", name="Sign out").click()
        page.wait_for_url("**/end_session*")
        page.goto(app.url)
        expect(page.get_by_text("Sign in to Stepglass")).to_be_visible()
        expect(page.get_by_text("did not finish")).to_have_count(0)
