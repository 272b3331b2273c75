import hmac
import os
import sqlite3
import stat
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from agent import NotFound, StoreError
from storage import Filter, Store, migrations
from storage.search import fulltext
from storage.tables import Row
from tests.support.endpoint import call, say


def sql(store, statement):
    if store.database.engine.name == "postgresql":
        with store.database.transaction(synced=False) as session:
            return session.execute(statement).fetchall()
    with closing(sqlite3.connect(store.database.path)) as connection, connection:
        return connection.execute(statement).fetchall()


def on_disk(store):
    if store.database.engine.name == "postgresql":  # Its files are the server's business.
        return repr([sql(store, f"SELECT * FROM {name}") for name in Row.metadata.tables]).encode()
    return b"".join(p.read_bytes() for p in store.database.path.parent.iterdir() if p.is_file())


def test_an_auditor_can_read_the_calls_with_plain_sql(agent, endpoint, store, sqlite_only):
    endpoint.script(call("send", text="hi"), say("Sent."))
    run = agent.run("Send")
    agent.decide(run.id, run.pending[0].id, arguments={"text": "hello"}, reason="Politer")
    agent.resume(run.id)
    assert sql(
        store,
        """SELECT tool, proposed_arguments, json_extract(executed_arguments, '$.text'), decision,
        decided_by, reason, julianday('now') - julianday(decided_at) < 1, outcome, seconds >= 0
        FROM tool_calls""",
    ) == [("send", '{"text":"hi"}', "hello", "edited", "ada", "Politer", 1, "succeeded", 1)]


def test_the_migrations_make_the_declared_tables(store):
    with store.database.engine.connect() as connection:
        options = {
            "version_table": migrations.VERSION_TABLE,
            "compare_type": store.database.engine.name == "sqlite",  # The other adds a collation.
            "include_name": lambda name, *_: not (name or "").startswith(fulltext.NAME),
        }
        context = MigrationContext.configure(connection, opts=options)
        assert compare_metadata(context, Row.metadata) == []
    assert ScriptDirectory(migrations.__path__[0]).get_current_head() == migrations.LATEST


@pytest.mark.parametrize(
    ("change", "sentence"),
    [
        ("UPDATE stepglass_version SET version_num = '9999'", "newer Stepglass"),
        ("UPDATE stepglass_version SET version_num = '0000'", "no known Stepglass"),
        ("DELETE FROM stepglass_version", "no known Stepglass"),
        ("DROP TABLE stepglass_version", "no known Stepglass"),
    ],
)
def test_a_database_of_another_version_is_left_alone(store, database_url, change, sentence):
    sql(store, change)
    with pytest.raises(StoreError, match=sentence):
        Store(database_url)


def test_files_are_for_their_owner_alone(agent, endpoint, tmp_path, sqlite_only):
    endpoint.script(say("Hello."))
    agent.run("Hi")
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in tmp_path.rglob("runs.db*")}
    assert len(modes) == 5
    assert all(mode in (0o600, 0o700) for mode in modes.values()), modes


@pytest.mark.parametrize(
    ("url", "advice"),
    [
        ("sqlite:///{}/file/runs.db", "writable"),
        ("sqlite:///{}/file", "check its path"),
        ("runs.db", "three slashes"),
        ("sqlite://runs.db", "three slashes"),
        ("sqlite://data/runs.db", "three slashes"),
        ("sqlite://C:/runs.db", "three slashes"),
        ("sqlite:///", "three slashes"),
    ],
)
def test_a_database_that_cannot_be_used_gets_a_sentence(tmp_path, url, advice):
    (tmp_path / "file").write_text("not a database, and not a folder")
    with pytest.raises(StoreError, match=advice):
        Store(url.format(tmp_path))
    assert (tmp_path / "file").read_text() == "not a database, and not a folder"


def test_a_full_disk_starts_no_call_and_loses_nothing(agent, endpoint, store, sent, sqlite_only):
    def room(pages):
        with store.database.transaction(synced=False) as session:
            session.execute(f"PRAGMA max_page_count = {pages}")

    endpoint.script(call("send", text="long " * 5000), say("Sent."))
    run = agent.run("Send")
    agent.decide(run.id, run.pending[0].id)
    room(1)
    with pytest.raises(StoreError, match="disk is full"):
        agent.resume(run.id)
    assert sent == []
    room(10**6)
    assert (agent.resume(run.id).answer, len(sent), store.verify().ok) == ("Sent.", 1, True)


def test_an_empty_key_file_seals_nothing(agent, store):
    store.database.key_file.parent.mkdir(exist_ok=True)
    store.database.key_file.touch()
    with pytest.raises(StoreError, match="is empty"):
        agent.new_conversation()


def test_the_chain_follows_the_documented_recipe(agent, endpoint, store):
    endpoint.script(call("add", a=1, b=2), say("3"))
    run = agent.run("Add")
    key, previous = store.database.key_file.read_bytes(), ""
    for position, number, body, hash in sql(
        store, "SELECT position, number, body, hash FROM events ORDER BY number"
    ):
        message = f"event\n{run.conversation}\n{number}\n{position}\n{previous}\n{body}"
        previous = hmac.new(key, message.encode(), "sha256").hexdigest()
        assert hash == previous
    assert number == 10


def test_deleting_removes_the_content_and_keeps_the_calls(agent, endpoint, store):
    endpoint.script(call("send", text="private words"), say("private answer"))
    run = agent.run("private question")
    agent.decide(run.id, run.pending[0].id, reason="private reason")
    agent.resume(run.id)
    store.delete(run.conversation, by="ada")

    assert b"private" not in on_disk(store)
    assert (store.conversations(), store.runs()) == ([], [])
    [row] = store.tool_calls()
    assert (row.tool, row.decision, row.decided_by, row.outcome) == (
        ("send", "approved", "ada", "succeeded")
    )
    with pytest.raises(NotFound):
        agent.run("Still there?", run.conversation)


def test_any_text_comes_back_as_it_was(agent, endpoint, store):
    text = "a\0b \ufdd0\ufdd1 \\' $1 '; %s %(id)s :id \\ 北京 🙂"
    endpoint.script(call(os.urandom(3000).hex()), call("send", text=text), say(text))
    run = agent.run(text)
    agent.decide(run.id, run.pending[0].id, reason=text)
    agent.resume(run.id)
    store.memories.save(text, text)
    row = store.summary(run.id)
    assert {row.message, row.result, store.tool_calls()[0].reason} == {text}
    assert store.memories.of(text)[0].text == text
    assert len(store.search(Filter(text))) == len(store.conversations("'; %S")) == 1
    with pytest.raises(NotFound):
        store.read(text)
    assert store.verify().problems == []


def test_names_sort_alike_on_both_databases(agent, endpoint, store):
    endpoint.script(*(call(name) for name in ("b", "_c", "Z")), say("Done."))
    agent.run("Call")
    assert store.tools() == store.seen_by("ada").tools() == ["Z", "_c", "b"]


def test_the_key_can_come_from_the_environment(agent, store, database_url, monkeypatch):
    monkeypatch.setenv("STEPGLASS_AUDIT_KEY", "k" * 32)
    agent.new_conversation()
    assert Store(database_url).verify().ok
    assert not store.database.key_file.exists()
    for key, sentence in [("j" * 32, "not the one"), ("short", "at least 32")]:
        monkeypatch.setenv("STEPGLASS_AUDIT_KEY", key)
        assert sentence in store.verify().problems[0].message


def test_the_database_grows_with_the_steps_not_with_their_square(make_agent, endpoint, store):
    sizes = []
    for steps in (10, 100):
        endpoint.script(*[call("add", a=n, b=1) for n in range(steps)], say("Done."))
        run = make_agent(max_steps=200).run("Count")
        sizes += sql(store, f"SELECT sum(length(body)) FROM events WHERE run = '{run.id}'")[0]
    assert sizes[1] < 10 * sizes[0]
