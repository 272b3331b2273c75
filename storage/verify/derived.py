"""Comparing every other table with what the events come to."""

from collections import defaultdict
from collections.abc import Sequence

from agent.events import Deleted, Event
from agent.state import Conversation
from storage.databases.database import Sql
from storage.rows import Values, all_call_rows, conversation_row, decode, is_listed, run_row
from storage.search import fulltext, passages
from storage.search.indexing import LEEWAY, Entry
from storage.tables import Row
from storage.verify.links import Outline
from storage.verify.report import Report

# The column that each table's rows are looked up by.
KEYS = {"runs": "id", "tool_calls": "id", "search_text": "run", "usage": "run", "unindexed": "run"}
COLUMNS = {name: table.c.keys() for name, table in Row.metadata.tables.items()}
EVENTS = "SELECT number, body FROM events WHERE run = :run AND conversation = :id"


class Derived:
    def __init__(self, sql: Sql, report: Report) -> None:
        self.sql = sql
        self.report = report
        self.conversation = ""
        # On disk, so that memory stays flat. It holds nothing but ids.
        sql.execute("CREATE TEMPORARY TABLE seen (name TEXT, id TEXT, PRIMARY KEY (name, id))")

    def check(self, outline: Outline) -> None:
        state, last = outline.state, outline.last
        assert last
        self.conversation = state.id
        row = conversation_row(state, last) | outline.sealed
        self._expect("conversations", state.id, [row])
        for call in last.calls if isinstance(last, Deleted) else ():
            self._expect("tool_calls", call["id"], [call])
        families = defaultdict(list)
        for run, root in outline.roots.items():
            families[root].append(run)
        for root, runs in families.items():
            found = (self.sql.execute(EVENTS, {"run": run, "id": state.id}) for run in runs)
            events = {number: decode(body) for rows in found for number, body in rows}
            self._check_run(state, root, dict(sorted(events.items())))

    def excuse(self, conversation: str) -> None:
        """Its events are damaged, so its other rows are not reported on top of that."""
        self._see("damaged", conversation)

    def check_the_rest(self) -> None:
        """Rows that no event accounts for, and the index."""
        damaged = "conversation IN (SELECT id FROM seen WHERE name = 'damaged')"
        for table, key in KEYS.items():
            excused = damaged if key == "id" else f"run IN (SELECT id FROM runs WHERE {damaged})"
            for (id,) in self.sql.execute(
                f"""SELECT {key} FROM {table} AS t WHERE NOT {excused} AND NOT EXISTS
                (SELECT 1 FROM seen WHERE name = '{table}' AND seen.id = t.{key})"""
            ):
                self.report.add(f"No event accounts for the row of {table} with {key} {id}.")
        checksum = fulltext.Checksum()
        for id, labels, text in self.sql.stream("SELECT id, labels, text FROM search_text"):
            checksum.expect(id, passages.terms(str(labels), str(text)))
        if not checksum.matches(self.sql):
            self.report.add("The search index disagrees with search_text.")

    def _check_run(self, outline: Conversation, root: str, events: dict[int, Event]) -> None:
        state = Conversation.of(outline.id, events.values())
        state.origin = outline.origin
        for run in state.all_runs.values():
            self._expect("runs", run.id, [run_row(state, run)])
        for row in all_call_rows(state):
            self._expect("tool_calls", row["id"], [row])
        if is_listed(state, state.run(root)):
            self._check_entry(state, root, events)

    def _check_entry(self, state: Conversation, root: str, events: dict[int, Event]) -> None:
        """It may lag behind the events, as long as it says how far and is queued to catch up."""
        query = "SELECT id, through FROM search_text WHERE run = :run"
        id, through = self.sql.execute(query, {"run": root}).fetchone() or (0, None)
        if behind := through != max(events):
            queued = self.sql.execute("SELECT 1 FROM unindexed WHERE run = :run", {"run": root})
            if not queued.fetchone():
                message = f"Run {root} is not, or not wholly, in search_text, nor queued for it."
                self.report.add(message, state.id)
            self._see("unindexed", root)
        if through in events:
            covered = [event for number, event in events.items() if number <= through]
            run = (Conversation.of(state.id, covered) if behind else state).run(root)
            entry = Entry.of(run, covered, through)
            id = id if 0 <= id - entry.start < LEEWAY else entry.start
            self._expect("search_text", root, [entry.row | {"id": id}])
            self._expect("usage", root, entry.usage)

    def _expect(self, table: str, id: str, expected: Sequence[Values]) -> None:
        self._see(table, id)
        key = KEYS.get(table, "id")
        columns = COLUMNS[table]
        query = f"SELECT {', '.join(columns)} FROM {table} WHERE {key} = :id"
        rows = self.sql.execute(query, {"id": id})
        found = [dict(zip(columns, row, strict=True)) for row in rows]
        if len(found) != len(expected):
            what = "missing" if len(found) < len(expected) else "extra"
            self.report.add(f"A row of {table} with {key} {id} is {what}.", self.conversation)
        elif wrong := [row for row in found if row not in expected]:
            right = next(row for row in expected if row not in found)
            names = ", ".join(name for name, value in wrong[0].items() if value != right.get(name))
            message = f"The row of {table} with {key} {id} disagrees with the events in {names}."
            self.report.add(message, self.conversation)

    def _see(self, name: str, id: str) -> None:
        statement = "INSERT INTO seen VALUES (:name, :id) ON CONFLICT DO NOTHING"
        self.sql.executemany(statement, [{"name": name, "id": id}])
