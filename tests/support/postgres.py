"""A PostgreSQL server of our own in a temporary folder, which listens only on a socket there."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from agent.events import new_id

PASSWORD = "only-for-tests"


def programs():
    """The folder that holds the server's programs, if they are installed."""
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")), shutil.which("initdb")]
    return next((Path(path).parent for path in found if path), None)


class Server:
    def __init__(self, folder, durable):
        self.folder = folder
        self.user = "nobody" if os.geteuid() == 0 else None  # It refuses to run as root.
        (folder / "password").write_text(PASSWORD)
        if self.user:
            shutil.chown(folder, self.user)
        self.run(
            *("initdb", "--username=stepglass", "--pwfile=password", "--auth=scram-sha-256"),
            *("--encoding=UTF8", "--no-sync", "--locale=C"),
            *("--locale-provider=icu", "--icu-locale=en-US"),  # It sorts unlike SQLite.
        )
        with (folder / "data" / "postgresql.conf").open("a") as settings:
            settings.write(f"listen_addresses = ''\nunix_socket_directories = '{folder}'\n")
            settings.write(f"port = 5432\nfsync = {'on' if durable else 'off'}\n")

    def run(self, program, *arguments):
        command = [programs() / program, "--pgdata=data", *arguments]
        subprocess.run(command, cwd=self.folder, user=self.user, check=True, stdout=-3, timeout=120)

    def start(self):
        self.run("pg_ctl", "--log=log", "start")

    def stop(self, mode="fast"):
        """`immediate` is a crash: commits that were not synced can be lost."""
        self.run("pg_ctl", f"--mode={mode}", "stop")

    def url(self, name):
        return f"postgresql://stepglass:{PASSWORD}@/{name}?host={self.folder}&port=5432"

    def sql(self, statement):
        import psycopg

        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else []

    @contextmanager
    def database(self):
        """The URL of an empty one."""
        name = f"test_{new_id()}"
        self.sql(f"CREATE DATABASE {name} STRATEGY FILE_COPY")
        try:
            yield self.url(name)
        finally:
            self.sql(f"DROP DATABASE {name} WITH (FORCE)")


@contextmanager
def running(durable=False):
    with tempfile.TemporaryDirectory(prefix="stepglass-") as folder:
        server = Server(Path(folder), durable)
        server.start()
        try:
            yield server
        finally:
            server.stop()
