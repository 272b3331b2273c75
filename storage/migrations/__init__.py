"""Schema changes, one file each in `versions/`. Alembic loads only when there is one to make."""

from pathlib import Path

from sqlalchemy import Engine, inspect

from agent.errors import StoreError

LATEST = "0001"
VERSION_TABLE = "stepglass_version"


def migrate(engine: Engine) -> None:
    with engine.connect() as connection:
        if inspect(connection).has_table(VERSION_TABLE):
            version = connection.exec_driver_sql(f"SELECT * FROM {VERSION_TABLE}").scalar_one()
            if version == LATEST:
                return
            if version > LATEST:
                raise StoreError("A newer Stepglass wrote this database, so upgrade to open it.")

        from alembic import command
        from alembic.config import Config

        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
        connection.exec_driver_sql("BEGIN")  # The driver opens no transaction for DDL by itself.
        command.upgrade(config, "head")
        connection.commit()
