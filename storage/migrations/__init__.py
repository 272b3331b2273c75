"""Schema changes, one file each in `versions/`. Alembic loads only when there is one to make."""

from pathlib import Path

from sqlalchemy import Connection, Engine, inspect

from agent.errors import StoreError
from storage.tables import Row

FIRST, LATEST = "0001", "0001"
VERSION_TABLE = "stepglass_version"


def migrate(engine: Engine) -> None:
    with engine.connect() as connection:
        tables, version = inspect(connection).get_table_names(), ""
        if VERSION_TABLE in tables:
            query = f"SELECT coalesce(max(version_num), '') FROM {VERSION_TABLE}"
            version = str(connection.exec_driver_sql(query).scalar_one())
        if version == LATEST:
            return
        if version > LATEST:
            raise StoreError("A newer Stepglass wrote this database, so upgrade to open it.")
        if version < FIRST and Row.metadata.tables.keys() & tables:
            raise StoreError(
                "This database has tables that no known Stepglass made. "
                "Name an empty one, or restore a backup."
            )
        _upgrade(connection)


def _upgrade(connection: Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    connection.exec_driver_sql("BEGIN")  # The driver opens no transaction for DDL by itself.
    command.upgrade(config, "head")
    connection.commit()
