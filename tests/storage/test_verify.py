import hashlib
import hmac
import json
import shutil
import sqlite3
import threading
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest

from agent import StepglassError, StoreError
from agent.tools.delegate import delegate
from benchmarks.history import fill
from storage import Filter, Store
from storage.search import fulltext, passages
from storage.tables import Row
from tests.storage.test_search import ask
from tests.storage.test_store import on_disk, sql
from tests.support.endpoint import call, say
from ui.cli import main
from ui.home import Home

TABLES = [table for table in Row.metadata.sorted_tables if table.name != "memories"]


@pytest.fixture
def history(make_agent, endpoint, store):
    """Conversations: an edited call, a deleted one, a fork, a sub-agent, and one that waits."""
    agent, runs = make_agent(delegate), []
    for _ in range(2):
        endpoint.script(call("send", text="hi"), say("Sent."))
        runs.append(run := agent.run("Send 北京"))
        agent.decide(run.id, run.pending[0].id, arguments={"text": "hello"}, reason="Politer")
        agent.resume(run.id)
    endpoint.script(say("More."), say("Again."))
    runs.append(agent.resume(agent.fork(agent.run("More", runs[0].conversation).id).id))
    endpoint.script(call("delegate", task="Add"), call("add", a=1, b=2), say("3"), say("It is 3."))
    runs.append(agent.run("Delegate"))
    store.indexer.catch_up()
    store.delete(runs[1].conversation, by="ada")
    endpoint.script(call("send", text="later"))
    runs.append(run := agent.run("Wait"))
    store.indexer.catch_up()
    agent.decide(run.id, run.pending[0].id)  # The index is now behind on this run.
    assert store.verify().problems == []
    return [run.conversation for run in runs]


def keep(store, folder):
    """Gives a function that puts the database back as it is now."""
    if store.database.engine.name == "sqlite":
        copy(store.database.path, folder / "kept")
        return partial(copy, folder / "kept", store.database.path)
    names = [*Row.metadata.tables, fulltext.NAME]
    sql(store, ";".join(f"CREATE TABLE kept_{name} AS TABLE {name}" for name in names))
    back = (f"DELETE FROM {name}; INSERT INTO {name} TABLE kept_{name}" for name in names)
    return partial(sql, store, ";".join(back))


def copy(source, target):
    with closing(sqlite3.connect(source)) as old, closing(sqlite3.connect(target)) as new:
        old.backup(new)


@pytest.fixture
def tampered(store, history, tmp_path):
    """What verify says after some SQL, which is then undone."""
    undo = keep(store, tmp_path)

    def problems(*statements):
        try:
            for statement in statements:
                sql(store, statement)
            report = store.verify()
        finally:
            undo()
        assert (report.checkpoint is None) == bool(report.problems)
        return "\n".join(map(str, report.problems))

    assert problems() == problems() == ""
    return problems


def other_values(column, untyped):
    name, kind = f'"{column.name}"', column.type.python_type
    others = {bool: f"NOT {name}"} | dict.fromkeys((int, float), f"coalesce({name}, 0) + 1000")
    yield others.get(kind, f"coalesce({name}, '') || 0")
    if untyped and not (kind is int and column.primary_key):
        yield "x'ff00'"


def test_a_change_to_any_column_of_any_table_is_found(store, tampered):
    missed, is_sqlite = [], store.database.engine.name == "sqlite"
    for table in TABLES:
        key = ", ".join(table.primary_key.c.keys())
        rows = sql(store, f"SELECT {key} FROM {table.name} ORDER BY {key}")
        for row in {rows[0], rows[len(rows) // 2], rows[-1]}:
            changes = [f"DELETE FROM {table.name}"] + [
                f'UPDATE {table.name} SET "{column.name}" = {value}'
                for column in table.c
                for value in other_values(column, is_sqlite and row == rows[0])
            ]
            where = f"WHERE ({key}) = ({', '.join(map(repr, row))})"
            missed += [change for change in changes if not tampered(f"{change} {where}")]
    assert missed == []


def test_an_extra_row_in_any_table_is_found(tampered):
    for table in TABLES:
        fresh = {"events": ["position", "number"]}.get(table.name, [*table.primary_key.c.keys()])
        fresh += ["run"] * (table.name == "search_text")
        values = ", ".join("9999" if c.name in fresh else f'"{c.name}"' for c in table.c)
        assert tampered(f"INSERT INTO {table.name} SELECT {values} FROM {table.name} LIMIT 1")


def test_the_place_is_named(tampered, history):
    id = history[0]
    of = f"conversation = '{id}'"
    assert tampered(
        f"UPDATE events SET body = replace(body, 'Send', 'Burn') WHERE {of} AND number = 2"
    ) == (f"Conversation {id}: Event 2 was edited, moved or inserted.")
    assert f"{id}: Event 5 is missing." in tampered(f"DELETE FROM events WHERE {of} AND number = 5")
    assert f"{id}: Event 3 was edited, moved" in tampered(
        f"UPDATE events SET number = -number WHERE {of} AND number IN (3, 4)",
        "UPDATE events SET number = 7 + number WHERE number < 0",
    )
    assert "but ends at event 6" in tampered(f"DELETE FROM events WHERE {of} AND number > 6")
    assert "disagrees with the events in decided_by." in tampered(
        f"UPDATE tool_calls SET decided_by = 'eve' WHERE conversation = '{history[1]}'"
    )


def vanish(id):
    of_runs = f"run IN (SELECT id FROM runs WHERE conversation = '{id}')"
    return [
        *(f"DELETE FROM {t} WHERE {of_runs}" for t in ("usage", "search_text", "unindexed")),
        *(
            f"DELETE FROM {t} WHERE conversation = '{id}'"
            for t in ("events", "erased", "runs", "tool_calls")
        ),
        f"DELETE FROM conversations WHERE id = '{id}'",
    ]


def test_a_vanished_conversation_is_found_even_the_newest(tampered, history):
    assert f"before an event of conversation {history[1]}" in tampered(*vanish(history[3]))
    for id in history:
        assert "the store has had 5, but holds 4" in tampered(*vanish(id))
    assert "seal" in tampered(*vanish(history[-1]), "UPDATE store SET conversations = 4")


def test_the_index_is_checked_on_sqlite(store, tampered, sqlite_only):
    [(id,)] = sql(store, "SELECT id FROM search_text WHERE text LIKE '%北京%'")
    index, term = fulltext.NAME, passages.term("北京")
    for statement in [
        f"INSERT INTO {index} (rowid, terms) VALUES (5, '{term}')",
        f"INSERT INTO {index} ({index}, rowid, terms) VALUES ('delete', {id}, '{term}')",
        f"INSERT INTO {index} ({index}) VALUES ('delete-all')",
    ]:
        assert tampered(statement) == "The search index disagrees with search_text."
    for statement in [
        f"DELETE FROM {index}_data WHERE id > 10",
        f"UPDATE {index}_idx SET pgno = pgno + 100",
        f"DROP TABLE {index}",
    ]:
        assert tampered(statement), statement


def test_the_index_is_checked_on_postgres(tampered, postgres_only):
    for statement in [
        f"UPDATE {fulltext.NAME} SET terms = terms[2:]",
        f"UPDATE {fulltext.NAME} SET terms[1] = '0' || terms[1]",
        f"UPDATE {fulltext.NAME} SET rowid = -rowid",
        f"INSERT INTO {fulltext.NAME} VALUES (5, '{{7}}')",
        f"DELETE FROM {fulltext.NAME}",
    ]:
        assert tampered(statement) == "The search index disagrees with search_text."
    assert tampered(f"UPDATE {fulltext.NAME} SET terms[1] = 'word'")


@pytest.mark.parametrize("change", ["day_tokens = 0", "updated_at = '2001' || updated_at"])
def test_tokens_that_were_given_back_are_found_whatever_follows(agent, endpoint, store, change):
    endpoint.script(say("One."), say("Two."))
    id = agent.run("1").conversation
    sql(store, f"UPDATE conversations SET {change}")
    assert store.tokens_today("ada") == 0
    assert "token count was altered" in str(store.verify().problems)
    agent.run("2", id)
    assert not store.verify().ok
    store.delete(id, by="ada")
    assert not store.verify().ok


def test_writing_on_does_not_cover_up_a_cut(agent, endpoint, store):
    endpoint.script(say("One."), say("Two."), say("Three."))
    id = agent.run("1").conversation
    agent.run("2", id)
    sql(store, "DELETE FROM events WHERE number > 5")
    with pytest.raises(StoreError, match="damaged"):
        agent.run("3", id)
    sql(store, "UPDATE conversations SET length = 5")
    agent.run("3", id)
    assert "cut off" in str(store.verify().problems[0])


def test_deleting_does_not_vouch_for_an_edit(store, history):
    sql(store, f"UPDATE events SET body = 'x' WHERE conversation = '{history[0]}' AND number = 7")
    store.delete(history[0], by="eve")
    assert [problem.conversation for problem in store.verify().problems] == [history[0]]


def test_deletion_leaves_nothing_in_the_index(store, monkeypatch, sqlite_only):
    monkeypatch.setattr(fulltext, "PAGES", 2)
    fill(store, 300)
    ask(store, "A private question, 私密")
    [hit] = store.search(Filter("私密"))
    term = str(passages.term("私密")).encode()[-6:]  # The index shares the start of a term.
    pages = f"SELECT block FROM {fulltext.NAME}_data"
    [page] = [page for (page,) in sql(store, pages) if term in page]
    around = page[page.index(term) :][:12]
    store.delete(hit.run.conversation, by="ada")
    assert not any(text in on_disk(store) for text in (around, "私密".encode(), b"private"))
    assert not any(term in page for (page,) in sql(store, pages))
    assert store.verify().ok


def test_a_checkpoint_outlasts_activity_and_deletion(agent, endpoint, store, history):
    checkpoints = []
    for id in (history[0], *history[2:]):
        checkpoints.append(store.verify().checkpoint)
        agent.rename(id, "Renamed")
        store.delete(id, by="ada")
        assert all(store.verify(f" {checkpoint.upper()}\n").ok for checkpoint in checkpoints)
    with pytest.raises(StepglassError, match="not a checkpoint"):
        store.verify(checkpoints[0][:-1])


def test_a_checkpoint_reveals_a_rollback(agent, store, history, tmp_path):
    roll_back = keep(store, tmp_path)
    agent.rename(history[0], "First")
    checkpoint = store.verify().checkpoint
    roll_back()
    assert store.verify().ok
    assert "rolled back" in str(store.verify(checkpoint).problems[0])
    agent.rename(history[0], "Second")
    assert not store.verify(checkpoint).ok
    store.delete(history[0], by="eve")
    assert (store.verify().ok, store.verify(checkpoint).ok) == (True, False)


def test_one_conversation_rolled_back_leaves_a_gap(agent, store, history, tampered):
    [(seal, title, at)] = sql(
        store, f"SELECT seal, title, updated_at FROM conversations WHERE id = '{history[0]}'"
    )
    agent.rename(history[0], "Renamed")
    agent.rename(history[2], "Later")
    assert "are gone" in tampered(
        """DELETE FROM events WHERE body LIKE '%"title":"Renamed"%'""",
        f"""UPDATE conversations SET length = length - 1, seal = '{seal}', title = '{title}',
        updated_at = '{at}' WHERE id = '{history[0]}'""",
    )


@pytest.mark.parametrize(
    ("key", "sentence"), [(None, "is missing"), ("0" * 64, "is not the one"), ("\n", "is empty")]
)
def test_a_lost_key_is_named_and_never_replaced(
    make_agent, store, database_url, history, key, sentence
):
    path = store.database.key_file
    shutil.move(path, path.with_name("kept"))
    if key:
        path.write_text(key)
    reopened = Store(database_url, path.parent)
    [problem] = reopened.verify().problems
    assert sentence in problem.message
    assert len(reopened.search(Filter("北京"))) == 1
    with pytest.raises(StoreError, match=sentence):
        make_agent(store=reopened).run("Hi")
    assert path.exists() == bool(key)
    shutil.move(path.with_name("kept"), path)
    assert reopened.verify().ok


def test_it_passes_while_others_write_search_and_delete(store, database_url):
    def work():
        other = Store(database_url, store.database.key_file.parent)
        for _ in range(8):
            ids = fill(other, 5, turns=2)
            other.indexer.catch_up()
            other.delete(ids[0], by="ada")

    thread = threading.Thread(target=work)
    thread.start()
    while thread.is_alive():
        assert store.verify().problems == []
    assert store.verify().conversations == 40


def test_the_documented_sql_and_recipe(store, history):
    manual = (Path(__file__).parents[2] / "docs" / "audit.md").read_text(encoding="utf-8")
    queries = manual.split("```sql")[1].split("```")[0].split(";")[:-1]
    assert [len(sql(store, query)) for query in queries] == [3, 3, 0]
    key = store.database.key_file.read_bytes()
    shares = [hmac.digest(key, f"conversation\n{id}".encode(), "sha256") for id in history]
    seal = sum(map(int.from_bytes, shares)) % 2**256
    assert sql(store, "SELECT seal FROM store") == [(f"{seal:064x}",)]
    lasts = sql(
        store,
        """SELECT conversation, position, hash FROM events
        WHERE position IN (SELECT max(position) FROM events GROUP BY conversation) ORDER BY 1""",
    )
    lines = "".join(f"{id} {position} {hash[:16]}\n" for id, position, hash in lasts)
    digest = hashlib.sha256(lines.encode()).hexdigest()
    assert store.verify().checkpoint == f"{max(row[1] for row in lasts)}-{digest[:24]}"


def test_the_command(capsys):
    store = Home().store
    assert main(["verify"]) == 0
    fill(store, 2)
    assert main(["verify"]) == 0
    checkpoint = capsys.readouterr().out.split()[-1]
    assert main(["verify", "--checkpoint", checkpoint, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["checkpoint"] == checkpoint
    sql(store, "UPDATE runs SET status = 'answered'")
    assert main(["verify"]) == 1
    assert "disagrees with the events in status" in capsys.readouterr().out
