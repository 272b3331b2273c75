"""Each `Store` here has connections of its own, as a replica has."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

import pytest

from agent import StoreError
from agent.events import CallStarted
from benchmarks.load import crowd
from storage import Store
from tests.conftest import eventually
from tests.support.endpoint import SILENCE, Stream, call, say
from tests.support.postgres import PASSWORD


@pytest.fixture
def replica(make_agent, database_url, tmp_path):
    return lambda **options: make_agent(store=Store(database_url, tmp_path / "home"), **options)


def test_any_replica_approves_and_stops(agent, replica, endpoint, sent):
    endpoint.script(call("send", text="hi"), Stream([SILENCE]))
    run, other = agent.run("Send"), replica()
    other.decide(run.id, other.get(run.id).pending[0].id)
    with ThreadPoolExecutor() as pool:
        resumed = pool.submit(other.resume, run.id)
        eventually(lambda: len(endpoint.requests) == 2)
        assert agent.store.is_owned(run.id)
        agent.stop(run.id)
    assert (resumed.result().status, sent) == ("stopped", ["hi"])


def test_a_limit_holds_across_replicas(replica, endpoint):
    release, agents = threading.Event(), [replica() for _ in range(3)]
    endpoint.otherwise = Stream([release, *say("Done.").chunks])
    for agent in agents:
        agent.admission = partial(agent.store.admission, "ada", 2, None)
    with ThreadPoolExecutor(6) as pool:
        runs = [pool.submit(agent.run, "Hi") for agent in agents * 2]
        eventually(lambda: sum(run.done() for run in runs) == 4)
        release.set()
    assert sum(run.exception() is None for run in runs) == 2


def test_a_replica_is_killed_amid_a_crowd_of_runs(database_url, tmp_path):
    found = crowd(database_url, tmp_path, runs=12, replicas=2)
    assert found.pop("taken over") > 0
    assert found == {"unanswered": 0, "lost events": 0, "errors": 0, "twice": 0, "problems": 0}


def test_replicas_migrate_at_once(database_url):
    with ThreadPoolExecutor() as pool:
        assert [store.runs() for store in pool.map(Store, [database_url] * 4)] == [[]] * 4


def test_an_owner_that_lost_its_lock_starts_no_call(
    replica, store, endpoint, postgres_server, sent, postgres_only
):
    def restart(request):
        postgres_server.stop()
        postgres_server.start()
        return call("send", text="first")

    endpoint.script(restart, call("send", text="second"), say("Sent."))
    agent = replica(approval=False)
    with pytest.raises(StoreError, match="was lost"):
        agent.run("Send")
    [run] = store.interrupted()
    assert not any(isinstance(event, CallStarted) for event in store.read(run.conversation))
    assert (agent.resume(run.id).answer, sent) == ("Sent.", ["second"])


def test_an_owner_whose_last_writes_died_with_the_server_is_told(
    agent, store, endpoint, postgres_server, sent, postgres_only
):
    def crash(request):
        postgres_server.stop("immediate")
        postgres_server.start()
        return call("send", text="hi")

    id = agent.new_conversation()
    agent.set_approval(id, False)
    endpoint.script(crash)
    with pytest.raises(StoreError, match="was lost"):
        agent.run("Send", id)
    assert (sent, store.conversation(id).approval, store.verify().problems) == ([], False, [])


def test_one_thread_at_a_time_owns_a_run(database_url, tmp_path):
    stores, inside = [Store(database_url, tmp_path) for _ in range(2)], []

    def own(store):
        with store.own("run"):
            inside.append(store)
            assert all(other.is_owned("run") for other in stores)
            return len(inside), inside.pop()

    with ThreadPoolExecutor(4) as pool:
        assert {count for count, _ in pool.map(own, stores * 30)} == {1}
    assert not stores[0].is_owned("run")
    assert list(tmp_path.glob("*-locks/*")) == []


def test_a_forked_child_does_not_keep_its_dead_parents_run(store, database_url, sqlite_only):
    program = f"""if True:
        import os, sys
        from storage import Store
        with Store({database_url!r}).own("run"):
            if not os.fork():
                print(flush=True)
                sys.stdin.read()
            os._exit(0)"""
    with subprocess.Popen([sys.executable, "-c", program], stdin=-1, stdout=-1) as owner:
        assert (owner.stdout.readline(), owner.wait()) == (b"\n", 0)
        eventually(lambda: not store.is_owned("run"))


def test_many_runs_need_no_more_connections_than_one(store, postgres_only):
    count = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()"
    with ExitStack() as stack:
        for run in range(200):
            stack.enter_context(store.own(str(run)))
        assert store.is_owned("199")
        assert store.database.fetch(count) == [(2,)]
    assert not store.is_owned("199")


def test_replicas_with_different_keys_do_not_both_write(
    make_agent, database_url, tmp_path, postgres_only
):
    first, second = (Store(database_url, tmp_path / name) for name in "ab")
    assert first.chain.fingerprint != second.chain.fingerprint
    with pytest.raises(StoreError, match="another audit key"):
        make_agent(store=first).new_conversation()


def test_a_database_out_of_reach_gets_a_sentence(database_url, postgres_server, postgres_only):
    assert Store(database_url.replace("postgresql:", "postgres:")).runs() == []
    for old, new, sentence in [
        (PASSWORD, "hunter2", "password authentication failed"),
        (PASSWORD, "hunter2%", "Write the database's URL"),
        (PASSWORD, "x@hunter2", "Write the database's URL"),
        (PASSWORD, "1/hunter2", "Write the database's URL"),
        ("/test_", "/missing_", "does not exist"),
        (str(postgres_server.folder), f"{postgres_server.folder}/data", "server is running"),
    ]:
        with pytest.raises(StoreError, match=sentence) as raised:
            Store(database_url.replace(old, new))
        assert not any(text in str(raised.value) for text in ("hunter2", PASSWORD, "\n"))


def test_a_server_that_refuses_says_what_to_do(database_url, postgres_server, postgres_only):
    Store(f" {database_url}\n")
    postgres_server.sql(f"CREATE ROLE guest LOGIN PASSWORD '{PASSWORD}'")
    with pytest.raises(StoreError, match=r"\(permission denied.*owner of the database"):
        Store(database_url.replace("//stepglass:", "//guest:"))
    standby = Store(f"{database_url}&options=-cdefault_transaction_read_only%3Don")
    with pytest.raises(StoreError, match=r"\(cannot execute.*takes writes"):
        standby.memories.save("ada", "Lives in Bergen")


def test_a_missing_driver_is_named(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    monkeypatch.delitem(sys.modules, "storage.databases.postgres", raising=False)
    with pytest.raises(StoreError, match=r"psycopg\[binary\]"):
        Store(f"postgresql:///none?host={tmp_path}")
