import json
import os
import signal
import subprocess
import sys
from itertools import count, product
from pathlib import Path

import pytest

from agent import StoreError
from agent.events import CallStarted
from storage import Store
from tests.conftest import eventually
from tests.support.endpoint import call, calls, say

LOOKS = [("look", {"n": n}) for n in range(3)]
STEPS = [
    calls(*LOOKS),
    calls(("pay", {"to": "first"})),
    calls(LOOKS[0], ("pay", {"to": "typo"}), ("pay", {"to": "nobody"}), ("look", {"n": 9})),
    calls(("pay", {"to": "second"}), ("pay", {"to": "third"})),
    calls(*LOOKS[1:], ("pay", {"to": "last"})),
    say("Paid."),
]
PAYMENTS = {
    "ask": ["first", "edited", "second", "third", "last"],
    "off": ["first", "typo", "nobody", "second", "third", "last"],
}


def lines(path):
    return path.read_text().split() if path.exists() else []


@pytest.fixture
def live_until(endpoint):
    if not hasattr(os, "fork"):
        pytest.skip("needs fork and SIGKILL")
    endpoint.otherwise = lambda r: STEPS[sum(m["role"] == "assistant" for m in r["messages"])]
    command = [sys.executable, "-m", "tests.support.crashing", endpoint.url]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=Path(__file__).parents[2], **pipes) as parent:

        def live_until(folder, database, point):
            print(json.dumps([str(folder), database, point]), file=parent.stdin, flush=True)
            return int(parent.stdout.readline())

        yield live_until


def die_and_recover(live_until, folder, database, point):
    """Gives how many calls were left in doubt, or nothing if the run ended before that point."""
    if (status := live_until(folder, database, point)) == 0:
        return None
    assert status == -signal.SIGKILL

    store = Store(database, home=folder)
    eventually(lambda: store.interrupted() == store.runs(status="running"))
    before = [e for row in store.conversations() for e in store.read(row.id)]
    assert len(before) >= int(["0", *lines(folder / "committed")][-1])
    calls = store.tool_calls()
    in_doubt = [c for c in calls if c.tool == "pay" and c.started_at and not c.outcome]

    assert live_until(folder, database, None) == 0
    assert lines(folder / "paid") == PAYMENTS[folder.name[:3]]
    assert len(lines(folder / "asked")) == len(in_doubt)
    assert store.read(store.conversations()[0].id)[: len(before)] == before
    assert all(row.outcome for row in store.tool_calls())
    store.database.close()
    return len(in_doubt)


def test_killed_at_every_point_nothing_is_lost_and_nothing_is_paid_twice(live_until, tmp_path):
    doubts = []
    for mode in PAYMENTS:
        for point in count():
            folder = tmp_path / f"{mode}-{point}"
            doubt = die_and_recover(live_until, folder, f"sqlite:///{folder}/runs.db", point)
            if doubt is None:
                break
            doubts.append(doubt)
    print(f"{len(doubts)} kills, {sum(doubts)} unknown outcomes")
    assert len(doubts) >= 200
    assert sum(doubts) >= 30


def test_the_same_holds_on_postgres(live_until, postgres_server, tmp_path):
    doubts = []
    for mode, point in product(PAYMENTS, range(2, 70, 11)):
        with postgres_server.database() as url:
            doubts.append(die_and_recover(live_until, tmp_path / f"{mode}-{point}", url, point))
    assert None not in doubts
    assert any(doubts)


def limit_pages(store, pages):
    with store.database.transaction(synced=False) as sql:
        sql.execute(f"PRAGMA max_page_count={pages}")


def test_when_the_disk_is_full_the_tool_does_not_run(
    make_agent, endpoint, store, sent, sqlite_only
):
    big = call("send", text="x" * 100_000)

    def fill_the_disk(request):
        limit_pages(store, 1)
        return big

    endpoint.script(fill_the_disk, big, say("Sent."))
    agent = make_agent(approval=False)
    with pytest.raises(StoreError, match="disk is full"):
        agent.run("Send")
    assert sent == []

    limit_pages(store, 1_000_000)
    [run] = store.interrupted()
    assert (agent.resume(run.id).answer, len(sent)) == ("Sent.", 1)


def test_a_run_is_interrupted_only_once_its_owner_has_gone(make_agent, endpoint, store, sent):
    endpoint.script(call("send", text="a"))
    stream = make_agent(approval=False).stream("Send")
    started = next(event for event in stream if isinstance(event, CallStarted))
    assert store.interrupted() == []
    stream.close()
    assert [run.id for run in store.interrupted()] == [started.run]
    [pending] = make_agent(policy={"send": "allow"}).resume(started.run).pending
    assert pending.unknown
    assert (pending.call, sent) == (started.call, [])
    assert pending.id != started.call
