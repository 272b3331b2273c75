"""Copying the record from one database into another, as it was at one moment."""

from sqlalchemy import Boolean, Table, insert

from agent.errors import StoreError
from storage.databases.database import Database, Sql, compiled
from storage.search import fulltext, passages
from storage.tables import Row


def copy(source: Database, target: Database) -> None:
    """Whole or not at all. Rows stay as they are, so the same key and checkpoints still hold."""
    tables = Row.metadata.sorted_tables
    with source.snapshot() as old, target.transaction(synced=True) as new:
        new.execute("DELETE FROM store")  # Merely verifying an empty store gives it this row.
        if any(new.execute(f"SELECT 1 FROM {table.name} LIMIT 1").fetchone() for table in tables):
            raise StoreError(f"The database {target.path} is in use already. Name an empty one.")
        for table in tables:
            _copy_table(old, new, table)
        for id, labels, text in old.stream("SELECT id, labels, text FROM search_text"):
            fulltext.add(new, id, passages.terms(labels, text))


def _copy_table(old: Sql, new: Sql, table: Table) -> None:
    names = table.c.keys()
    flags = [column.name for column in table.c if isinstance(column.type, Boolean)]
    found = old.stream(f"SELECT {', '.join(names)} FROM {table.name}")
    rows = (dict(zip(names, row, strict=True)) for row in found)
    typed = (row | {name: bool(row[name]) for name in flags} for row in rows)  # SQLite has 0 and 1.
    new.executemany(compiled(insert(table)), typed)
