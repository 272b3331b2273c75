import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from agent import NotFound, StepglassError
from agent.events import CallStarted, Renamed
from agent.masking import Masker
from agent.state import Conversation
from storage import Filter, Forbidden, Store
from storage.exporting import Subject, export_json
from tests.conftest import eventually
from tests.support.endpoint import Stream, call, say

NOBODYS = "0123456789ab"


@pytest.fixture
def as_user(make_agent, store):
    def make(user, admin=False, limits=(None, None), **options):
        view = store.seen_by(user, admin)
        admission = partial(view.admission, user, *limits)
        return make_agent(store=view, user=user, admission=admission, **options)

    return make


@pytest.fixture
def waiting(as_user, endpoint):
    """A run of Ada's that waits for a decision."""
    endpoint.script(call("send", text="private"))
    return as_user("ada").run("private question")


def result_of(use, *ids):
    try:
        return repr(use(*ids))
    except StepglassError as error:
        return f"{type(error)} {error}".replace(ids[0], "ID").replace(ids[1], "ID")


def test_every_method_treats_what_is_anothers_as_what_does_not_exist(store, waiting, tmp_path):
    def rename(view, conversation):
        state = Conversation.of(conversation, [*store.read(waiting.conversation), Renamed("x")])
        state.owner = "bob"
        view.append(state, [Renamed("x")])

    def own(view, run):
        with view.own(run):
            return "owned"

    uses = {
        "append": lambda view, c, r: rename(view, c),
        "conversation": lambda view, c, r: view.conversation(c),
        "conversations": lambda view, c, r: (view.conversations(), view.conversations("private")),
        "delete": lambda view, c, r: view.delete(c, "bob"),
        "interrupted": lambda view, c, r: view.interrupted(),
        "is_owned": lambda view, c, r: view.is_owned(r),
        "memories": lambda view, c, r: view.memories.of("ada"),
        "models": lambda view, c, r: view.models(),
        "overview": lambda view, c, r: view.overview(),
        "own": lambda view, c, r: own(view, r),
        "read": lambda view, c, r: view.read(c),
        "run": lambda view, c, r: view.run(r),
        "runs": lambda view, c, r: (view.runs(), view.runs(c), view.runs(status="waiting")),
        "search": lambda view, c, r: (view.search(), view.search(Filter("private"))),
        "snapshot": lambda view, c, r: view.snapshot(c),
        "stream_tool_calls": lambda view, c, r: list(view.stream_tool_calls(within=r)),
        "summary": lambda view, c, r: view.summary(r),
        "tool_calls": lambda view, c, r: (view.tool_calls(), view.tool_calls(Filter("private"))),
        "tools": lambda view, c, r: view.tools(),
        "admission": lambda view, c, r: view.admission("ada", 1, 1),
        "tokens_today": lambda view, c, r: view.tokens_today("ada"),
        "verify": lambda view, c, r: view.verify(),
    }
    store.memories.save("ada", "private")
    bob, empty = store.seen_by("bob"), Store(tmp_path / "empty.db").seen_by("bob")
    with store.own(waiting.id):
        for name in (name for name in dir(store) if not name.startswith("_")):
            if name in uses:
                found = result_of(partial(uses[name], bob), waiting.conversation, waiting.id)
                assert found == result_of(partial(uses[name], empty), NOBODYS, NOBODYS), name
            else:
                with pytest.raises((Forbidden, AttributeError)):
                    getattr(bob, name)
    assert store.verify().ok


def test_a_method_that_is_added_later_is_refused(store, monkeypatch):
    monkeypatch.setattr(Store, "everything", lambda store: store.runs(), raising=False)
    with pytest.raises(Forbidden):
        store.seen_by("root", admin=True).everything()


@pytest.mark.parametrize(("user", "admin"), [("ada", False), ("root", True)])
def test_the_owner_and_an_administrator_read_it_all(store, waiting, user, admin):
    view = store.seen_by(user, admin)
    for name in ("runs", "conversations", "tool_calls", "overview", "models", "tools", "search"):
        assert getattr(view, name)() == getattr(store, name)() != []
    assert view.search(Filter("private"))[0].snippet == "private question"
    assert b"private" in b"".join(export_json(view, Subject.of(view, waiting.id), Masker([])))


def test_a_member_cannot_export_anothers(store, waiting):
    bob = store.seen_by("bob")
    with pytest.raises(NotFound):
        Subject.of(bob, waiting.id)
    with pytest.raises(NotFound):
        list(export_json(bob, Subject(waiting.conversation), Masker([])))


def test_an_administrator_only_decides_and_stops(as_user, store, waiting, endpoint, sent):
    root, id = as_user("root", admin=True), waiting.conversation
    root.decide(waiting.id, waiting.pending[0].id)
    for refused in (
        partial(root.resume, waiting.id),
        partial(root.run, "Hello", id),
        partial(root.rename, id, "Mine"),
        partial(root.set_approval, id, False),
        partial(root.store.delete, id, "root"),
    ):
        with pytest.raises(Forbidden):
            refused()
    assert sent == []
    endpoint.script(call("send", text="more"))
    assert (as_user("ada").resume(waiting.id).status, sent) == ("waiting", ["private"])
    assert root.stop(waiting.id).status == "stopped"
    assert store.tool_calls()[-1].decided_by == "root"
    assert root.store.verify().ok


def test_memories_are_their_owners_alone(store):
    store.seen_by("ada").memories.save("ada", "private")
    [row], root = store.memories.of("ada"), store.seen_by("root", admin=True).memories
    assert root.of("ada") == []
    for owner in ("ada", "root"):
        with pytest.raises(NotFound):
            root.save(owner, "changed", row.id)
    root.forget("root", row.id)
    assert store.memories.of("ada") == [row]


def test_of_many_runs_at_once_only_the_allowed_number_start(as_user, endpoint, waiting):
    release = threading.Event()
    endpoint.otherwise = Stream([release, *say("Done.").chunks])
    with ThreadPoolExecutor(9) as pool:
        runs = [pool.submit(as_user("ada", limits=(2, None)).run, "Hi") for _ in range(8)]
        eventually(lambda: sum(run.done() for run in runs) == 6)
        other = pool.submit(as_user("bob", limits=(1, None)).run, "Hi")
        eventually(lambda: len(endpoint.requests) == 4)
        release.set()
    assert sum("as many runs" in str(run.exception()) for run in runs) == 6
    assert other.result().answer == "Done."


def test_a_dead_run_counts_neither_against_others_nor_against_itself(as_user, endpoint):
    endpoint.script(call("add", a=1, b=2), say("Other."), say("3"))
    ada = as_user("ada", limits=(1, None))
    stream = ada.stream("Add")
    run = next(event.run for event in stream if isinstance(event, CallStarted))
    with pytest.raises(StepglassError, match="as many runs"):
        ada.run("Hi")
    stream.close()
    assert (ada.run("Hi").answer, ada.resume(run).answer) == ("Other.", "3")


def test_tokens_come_back_at_midnight_and_not_by_deleting(as_user, store, endpoint, monkeypatch):
    endpoint.otherwise = say("Hello.")
    ada = as_user("ada", limits=(None, 100))
    first = ada.run("Hi")
    ada.fork(ada.run("Again", first.conversation).id)
    store.delete(first.conversation, "ada")
    assert (store.tokens_today("ada"), store.tokens_today("bob")) == (100, 0)
    with pytest.raises(StepglassError, match="today's 100 tokens"):
        ada.run("More")
    tomorrow = time.time() + 86400
    monkeypatch.setattr(time, "time", lambda: tomorrow)
    assert store.tokens_today("ada") == 0
    monkeypatch.undo()
    for row in store.conversations():
        store.delete(row.id, "ada")
