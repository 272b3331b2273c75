"""The team's rules, tried where the change is made, with no page to hide it."""

# ruff: noqa: F811 (`home` is an imported fixture)
import io
import itertools
import threading

import pytest

from agent import StepglassError
from agent.errors import NotFound
from agent.traces.replay import replay
from tests.browser.team import ADA, BOB, CLIENT_SECRET, COOKIE_SECRET, ROOT
from tests.conftest import eventually
from tests.support.endpoint import Stream, call, calls, delta, say, words
from tests.ui.test_signin import a_server_of_its_own, home  # noqa: F401
from tests.ui.test_worker import settled
from ui.export import export, export_calls, import_export
from ui.home.settings import Rules
from ui.worker import Worker

WRITE = call("write_file", path="poem.txt", content="Roses")
ADD = call("calculate", expression="1+1")
DELEGATE = call("delegate", task="Write a poem")
WAYS = ["message", "resume", "regenerate", "reword", "fork"]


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
    eventually(lambda: ada.job(chat).reply.answer, 60)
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


def start(way, worker, run):
    """Each way in which a page sets the agent to work. Gives the conversation that it works in."""
    if way == "message":
        return ask(worker, chat=run.conversation)
    edit = {"call": run.steps[0].calls[0].id, "arguments": {"expression": "3"}}
    changes = {"regenerate": {}, "reword": {"message": "Again"}, "fork": edit}
    if way != "resume":
        run = worker.home.commands(with_tools=True).fork(run.id, **changes[way])
    worker.resume(run.conversation, run.id)
    return run.conversation


@pytest.fixture
def failed(team, endpoint):
    """A run of Ada's with approval off, which has made one call and can be resumed."""
    ada = team[0]
    ada.home.commands().set_approval(chat := ada.home.commands().new_conversation(), False)
    endpoint.script(ADD)
    (run,) = settled(ada, ask(ada, chat=chat))
    assert run.status == "failed"
    return run


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("replies", [[WRITE], [DELEGATE, WRITE]], ids=["itself", "sub-agent"])
def test_approval_is_required_whichever_way_a_run_goes_on(
    home, team, endpoint, failed, way, replies
):
    rule(home, require_approval=True)
    endpoint.script(*replies)
    run = settled(team[0], start(way, team[0], failed))[0]
    assert [call.name for call in run.pending] == ["write_file"]
    assert not list(home.workspaces.rglob("poem.txt"))


@pytest.mark.parametrize("way", WAYS)
def test_no_way_goes_on_past_the_days_tokens(home, team, endpoint, failed, way):
    ada, asked = team[0], len(endpoint.requests)
    rule(home, daily_tokens=home.store.tokens_today(ADA))
    chat = start(way, ada, failed)
    assert "today's 50 tokens" in eventually(lambda: ada.job(chat).error, 60)
    ada.retry(chat)
    assert "today's 50 tokens" in eventually(lambda: ada.job(chat).error, 60)
    assert len(endpoint.requests) == asked


@pytest.mark.parametrize("way", WAYS)
def test_no_way_goes_on_beside_too_many_runs(home, team, endpoint, failed, way):
    ada, go = team[0], threading.Event()
    rule(home, concurrent_runs=1)
    endpoint.script(Stream([*words("A long, long reply "), go, delta("stop")]), say("At last."))
    busy = ask(ada)
    eventually(lambda: ada.job(busy).reply.answer, 60)
    chat = start(way, ada, failed)
    assert "as many runs" in eventually(lambda: ada.job(chat).error, 60)
    go.set()
    settled(ada, busy)
    ada.retry(chat)
    assert settled(ada, chat)[0].answer == "At last."


def test_an_always_from_before_the_rule_ends_with_it(home, team, endpoint):
    ada = team[0]
    endpoint.script(WRITE, say("Saved."), call("write_file", path="more.txt", content="Violets"))
    (run,) = settled(ada, chat := ask(ada))
    ada.home.commands(with_tools=True).decide(run.id, run.pending[0].id, always=True)
    ada.resume(chat, run.id)
    settled(ada, chat)
    rule(home, require_approval=True)
    run = settled(ada, ask(ada, chat=chat))[0]
    assert run.pending[0].arguments["path"] == "more.txt"
    assert replay(home.store, run.id).divergences == []


def test_a_run_ends_at_what_is_left_of_the_day(home, team, endpoint):
    ada, bob, _ = team
    endpoint.otherwise = say("Hello.")
    settled(ada, ask(ada))
    rule(home, daily_tokens=home.store.tokens_today(ADA) + 1)
    endpoint.script(ADD)
    (run,) = settled(ada, chat := ask(ada))
    assert (run.status, len(run.steps)) == ("failed", 1)
    assert "today's 51 tokens" in run.reason
    assert replay(home.store, run.id).divergences == []
    assert settled(bob, ask(bob))[0].status == "answered"
    rule(home, daily_tokens=1000)
    ada.resume(chat, run.id)
    assert settled(ada, chat)[0].answer == "Hello."


def test_runs_and_sub_agents_share_the_days_tokens(home, team, endpoint):
    ada, numbers, together = team[0], itertools.count(), threading.Barrier(3)
    rule(home, daily_tokens=500)

    def delegate_together(request):
        together.wait(30)
        return calls(("delegate", {"task": "One"}), ("delegate", {"task": "Two"}))

    endpoint.script(*[delegate_together] * 3)
    endpoint.otherwise = lambda request: call("calculate", expression=f"{next(numbers)}+1")
    for chat in [ask(ada) for _ in range(3)]:
        assert "today's 500 tokens" in settled(ada, chat)[0].reason
    assert 500 <= home.store.tokens_today(ADA) < 500 + 6 * 50  # A step of each may be under way.


def test_a_wait_for_approval_costs_no_tokens(home, team, endpoint):
    ada = team[0]
    rule(home, daily_tokens=100)
    endpoint.script(WRITE, say("Saved."))
    (run,) = settled(ada, chat := ask(ada))
    ada.home.commands().decide(run.id, run.pending[0].id)
    ada.resume(chat, run.id)
    assert settled(ada, chat)[0].answer == "Saved."


def test_a_fork_cannot_be_deleted_either(home, team, failed):
    rule(home, forbid_deleting=True)
    fork = team[0].home.commands().fork(failed.id)
    with pytest.raises(StepglassError, match="forbidden deleting"):
        team[0].delete(fork.conversation)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{\n"rules": {"require_aproval": true}}', "require_aproval"),
        ('{\n"rules": {"daily_tokens": -1}}', "daily_tokens"),
        ('{\n"models": [}', "line 2"),
    ],
)
def test_faulty_settings_are_named_and_lift_no_rule(team, content, cause):
    team[0].home.settings.path.write_text(content)
    with pytest.raises(StepglassError, match=cause):
        team[0].home.agent()
