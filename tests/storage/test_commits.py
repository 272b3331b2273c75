import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from agent import StoreError
from agent.store import Conflict
from storage.commits import Commits
from tests.conftest import eventually


def note(name):
    def change(sql):
        if sql.execute("SELECT 1 FROM unindexed WHERE run = :run", {"run": name}).fetchone():
            raise Conflict
        sql.executemany("INSERT INTO unindexed VALUES (:run)", [{"run": name}])

    return change


def noted(store):
    return [name for (name,) in store.database.fetch("SELECT run FROM unindexed ORDER BY 1")]


@contextmanager
def held_up(commits):
    """A commit is under way until this ends."""
    release = threading.Event()
    with ThreadPoolExecutor(8) as pool:
        pool.submit(commits.make, lambda sql: release.wait(30), False)
        eventually(lambda: commits._busy)
        try:
            yield pool
        finally:
            release.set()


def together(store, *changes, synced=None):
    """What each of these raises when they queue up in this order."""
    commits, futures = Commits(store.database), []
    with held_up(commits) as pool:
        for change in changes:
            futures.append(pool.submit(commits.make, change, change is synced))
            eventually(lambda: len(commits._queue) == len(futures))
    return [future.exception() and type(future.exception()) for future in futures]


def test_a_shared_commit_is_synced_if_one_write_needs_that(store, monkeypatch):
    transaction, syncs, b = store.database.transaction, [], note("b")
    monkeypatch.setattr(store.database, "transaction", lambda s: syncs.append(s) or transaction(s))
    assert together(store, note("a"), b, note("a"), synced=b) == [None, None, Conflict]
    assert (noted(store), syncs) == (["a", "b"], [False, True])


def test_a_write_that_fails_half_way_fails_alone(store):
    def refused_by_the_database(sql):
        sql.executemany("INSERT INTO unindexed VALUES (:run)", [{"run": "x"}, {"run": "x"}])

    def faulty(sql):
        note("y")(sql)
        raise ValueError

    errors = together(store, note("a"), refused_by_the_database, note("b"), faulty, note("c"))
    assert (errors, noted(store)) == ([None, StoreError, None, ValueError, None], ["a", "b", "c"])


def test_a_commit_whose_answer_was_lost_is_no_conflict(store, monkeypatch):
    transaction, answers = store.database.transaction, iter([True, False])

    @contextmanager
    def unreliable(synced):
        with transaction(synced) as sql:
            yield sql
        if not next(answers, True):
            raise StoreError("The server closed the connection.")

    monkeypatch.setattr(store.database, "transaction", unreliable)
    assert (together(store, note("a"), note("b")), noted(store)) == ([StoreError] * 2, ["a", "b"])


def test_ctrl_c_withdraws_a_write_that_waits(store):
    commits, me = Commits(store.database), threading.get_ident()

    def interrupt():
        eventually(lambda: commits._queue)
        signal.pthread_kill(me, signal.SIGINT)

    with held_up(commits) as pool:
        pool.submit(interrupt)
        with pytest.raises(KeyboardInterrupt):
            commits.make(note("a"), False)
    commits.make(note("b"), False)
    assert noted(store) == ["b"]


def test_ctrl_c_in_a_shared_commit_tells_nobody_that_it_was_made(store):
    def interrupted(sql):
        raise KeyboardInterrupt

    assert set(together(store, note("a"), interrupted)) == {KeyboardInterrupt, StoreError}
    assert noted(store) == []
