"""The team's rules, tried where the change is made, with no page to hide it."""

import io
import threading

import pytest
from starlette.responses import Response
from starlette.testclient import TestClient

from agent import StepglassError
from agent.errors import NotFound
from tests.browser.team import ADA, BOB, CLIENT_SECRET, COOKIE_SECRET, ROOT, set_up
from tests.conftest import eventually
from tests.support.endpoint import Stream, call, delta, say, words
from tests.test_docs import blocks
from tests.ui.test_worker import settled
from ui import server, session, signin
from ui.export import export, export_calls, import_export
from ui.guard import Guard
from ui.home import Home
from ui.settings import Rules
from ui.worker import Worker

URL = "https://stepglass.example.com"
WRITE = call("write_file", path="poem.txt", content="Roses")


@pytest.fixture(autouse=True)
def a_server_of_its_own():
    yield
    session.shared.cache_clear()
    session.sign_in.cache_clear()


@pytest.fixture
def home(endpoint, monkeypatch):
    monkeypatch.setenv("STEPGLASS_MODEL", "scripted")
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
    set_up(Home().folder, URL)
    return Home()


@pytest.fixture
def team(home):
    """Ada's, Bob's and the administrator's workers."""
    worker = Worker(home)
    return [worker.seen_from(home.seen_by(name, name == ROOT)) for name in (ADA, BOB, ROOT)]


def rule(home, **rules):
    with home.settings.change() as settings:
        settings.rules = Rules(**rules)


def ask(worker, message="Hello", chat=None):
    chat = chat or worker.home.commands().new_conversation()
    worker.send(chat, message)
    return chat


@pytest.mark.parametrize(
    ("email", "verified", "name"),
    [
        ("Ada@Example.COM", True, ADA),
        (ROOT, "true", ROOT),
        ("kim@other.example", True, "kim@other.example"),
        ("\u212aim@other.example", True, None),
        (ADA, False, None),
        (ADA, "false", None),
        (ADA, None, None),
        ("", True, None),
        ("@example.com", True, None),
        ("eve@notexample.com", True, None),
        ("eve@sub.example.com", True, None),
        ("eve@example.com@elsewhere.example", True, None),
    ],
)
def test_who_is_admitted(home, email, verified, name):
    set_up(home.folder, URL, members=["@Example.com", "kim@other.example"])
    claims = {"email": email, "email_verified": verified}
    if name:
        assert home.sign_in().admit(claims) == name
    else:
        with pytest.raises(StepglassError):
            home.sign_in().admit(claims)


def test_the_environment_comes_before_the_file(home, monkeypatch):
    monkeypatch.setenv("STEPGLASS_ADMINS", f"{ADA}, {BOB}")
    monkeypatch.setenv("STEPGLASS_PUBLIC_URL", "https://Agent.example.com:443/")
    assert (home.sign_in().admins, home.sign_in().origin) == (
        (ADA, BOB),
        "https://agent.example.com",
    )
    (home.folder / signin.FILE).unlink()
    with pytest.raises(StepglassError, match="oidc_issuer"):
        home.sign_in()


@pytest.mark.parametrize(
    ("key", "value"),
    [("public_url", f"{URL}/app"), ("cookie_secret", "short"), ("members", "example.com")],
)
def test_a_faulty_setup_starts_nothing(home, monkeypatch, key, value):
    monkeypatch.setenv(f"STEPGLASS_{key.upper()}", value)
    with pytest.raises(SystemExit, match=f"{key}|{value}"):
        server.set_up()


@pytest.mark.parametrize("address", [None, "0.0.0.0", "::"])
def test_another_address_needs_sign_in(monkeypatch, address):
    """`set_up` binds nothing, whatever it decides."""
    monkeypatch.setattr(server.config, "get_option", lambda name: address)
    monkeypatch.setattr(server.config, "set_option", lambda name, value: None)
    with pytest.raises(SystemExit, match="Sign-in is not set up"):
        server.set_up()
    set_up(Home().folder, URL)
    session.sign_in.cache_clear()
    assert server.set_up()["secrets"]["auth"]["redirect_uri"] == f"{URL}/oauth2callback"


def test_behind_a_proxy_only_the_public_address_counts(home):
    page = Response(headers={"set-cookie": "a=b"})
    client = TestClient(Guard(page, home.sign_in()), URL)  # It opens no socket.
    assert client.get("/", headers={"Origin": URL}).headers["set-cookie"] == "a=b; Secure"
    for foreign in ({"Host": "localhost:8501"}, {"Origin": URL.replace("https", "http")}):
        assert client.get("/", headers=foreign).status_code == 403


def test_the_sign_in_secrets_are_masked(team, endpoint):
    endpoint.script(say("Noted."))
    (run,) = settled(team[0], ask(team[0], f"{CLIENT_SECRET} and {COOKIE_SECRET}"))
    assert run.message == "[secret masked] and [secret masked]"


def test_a_second_user_gets_nowhere_with_the_firsts_ids(team, endpoint):
    ada, bob, _ = team
    endpoint.script(WRITE)
    (run,) = settled(ada, chat := ask(ada))
    commands = bob.home.commands(with_tools=True)
    for attempt in (
        lambda: bob.send(chat, "", [("a.csv", io.BytesIO(b"a\n1\n"))]),
        lambda: bob.resume(chat, run.id),
        lambda: bob.retry(chat),
        lambda: bob.delete(chat),
        lambda: bob.home.workspace(chat),
        lambda: commands.decide(run.id, run.pending[0].id),
        lambda: commands.fork(run.id),
        lambda: commands.rename(chat, "Mine"),
        *(lambda f=f: list(export(bob.home, run.id, f)) for f in ("json", "html", "csv")),
    ):
        with pytest.raises(NotFound):
            attempt()
    assert b"Roses" not in b"".join(export_calls(bob.home))
    copy = import_export(bob.home, b"".join(export(ada.home, chat, "json")))
    assert [row.id for row in bob.home.store.conversations()] == [copy]
    assert [row.id for row in ada.home.store.conversations()] == [chat]


def test_live_text_and_places_to_run_are_each_persons_own(home, team, endpoint):
    ada, bob, root = team
    rule(home, concurrent_runs=1)
    go = threading.Event()
    endpoint.script(Stream([*words("A long, long reply "), go, delta("stop")]), say("Hello, Bob."))
    chat = ask(ada)
    eventually(lambda: ada.job(chat).text("answer"), 60)
    assert (bob.job(chat), root.job(chat)) == (None, ada.job(chat))
    bob.stop(chat)
    second = ask(ada, "And this")
    eventually(lambda: ada.job(second).error, 60)
    assert (ada.job(second).message, ada.home.store.runs(second)) == ("And this", [])
    assert settled(bob, ask(bob))[0].answer == "Hello, Bob."
    go.set()
    assert settled(ada, chat)[0].status == "answered"


def test_an_administrator_decides_and_the_run_goes_on_as_its_owner(home, team, endpoint):
    ada, _, root = team
    with home.settings.change() as settings:
        settings.policy["built-in/write_file"] = "ask another"
    endpoint.script(WRITE, say("Saved."))
    (run,) = settled(ada, chat := ask(ada))
    with pytest.raises(StepglassError, match="Someone other"):
        ada.home.commands().decide(run.id, run.pending[0].id)
    for attempt in (
        lambda: root.send(chat, "Hello"),
        lambda: root.delete(chat),
        lambda: root.home.workspace(chat, to_change=True),
    ):
        with pytest.raises(StepglassError, match="owner"):
            attempt()
    root.home.commands().decide(run.id, run.pending[0].id)
    root.resume(chat, run.id)
    assert settled(ada, chat)[0].answer == "Saved."
    by = {type(event).__name__: getattr(event, "by", "") for event in home.store.read(chat)}
    assert (by["Decided"], by["Resumed"]) == (ROOT, ADA)


def test_an_administrators_fork_is_their_own_and_needs_a_second_person(home, team, endpoint):
    ada, _, root = team
    with home.settings.change() as settings:
        settings.policy["built-in/write_file"] = "ask another"
    endpoint.script(WRITE, WRITE)
    (run,) = settled(ada, chat := ask(ada))
    fork = root.home.commands().fork(run.id)
    root.resume(fork.conversation, fork.id)
    assert settled(root, fork.conversation)[0].pending[0].not_by == ROOT
    assert [row.id for row in ada.home.store.conversations()] == [chat]


def test_the_manuals_example_lacks_only_a_cookie_secret(home, monkeypatch):
    (home.folder / signin.FILE).write_text(blocks("deployment.md", "toml")[0], "utf-8")
    with pytest.raises(StepglassError, match="cookie_secret needs"):
        home.sign_in()
    monkeypatch.setenv("STEPGLASS_COOKIE_SECRET", COOKIE_SECRET)
    assert home.sign_in().origin == URL


def test_a_member_changes_no_setting(team):
    ada = team[0]
    for attempt in (lambda: rule(ada.home), ada.pause, ada.home.store.verify):
        with pytest.raises(StepglassError, match="Only an administrator"):
            attempt()


def test_required_approval_and_forbidden_deletion(home, team, endpoint):
    ada = team[0]
    chat = ada.home.commands().new_conversation()
    ada.home.commands().set_approval(chat, False)
    rule(home, require_approval=True, forbid_deleting=True)
    endpoint.script(WRITE)
    (run,) = settled(ada, ask(ada, chat=chat))
    commands = ada.home.commands(with_tools=True)
    for attempt in (
        lambda: commands.set_approval(chat, False),
        lambda: commands.decide(run.id, run.pending[0].id, always=True),
        lambda: ada.delete(chat),
        lambda: home.delete(chat),
    ):
        with pytest.raises(StepglassError, match="An administrator"):
            attempt()
    assert home.store.summary(run.id).status == "waiting"


def test_a_run_pauses_at_what_is_left_of_the_day(home, team, endpoint):
    ada, bob, _ = team
    endpoint.otherwise = say("Hello.")
    settled(ada, ask(ada))
    rule(home, daily_tokens=home.store.tokens_today(ADA) + 1)
    endpoint.script(call("calculate", expression="1+1"))
    (run,) = settled(ada, chat := ask(ada))
    assert (run.status, len(run.steps)) == ("limit", 1)
    ada.resume(chat, run.id)
    assert "tokens" in eventually(lambda: ada.job(chat).error, 60)
    assert settled(bob, ask(bob))[0].status == "answered"
