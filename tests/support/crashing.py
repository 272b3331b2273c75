"""A run with parallel, approved, edited and denied calls, in a process that dies at a given point.

`python -m tests.support.crashing URL` forks a child for each line of input, which names a folder,
a database and a point, so that hundreds of deaths do not each pay for the imports.
"""

import json
import os
import signal
import sys
import threading
from contextlib import suppress
from itertools import count
from pathlib import Path

from agent import Agent, Model, tool
from storage import Store


def note(folder, name, text):
    with (folder / name).open("a") as file:
        file.write(f"{text}\n")


def work(folder, database, url, die_at):
    """Takes the folder's run as far as it goes, as a careful user would."""
    points, lock = count(), threading.Lock()

    def point():
        with lock:
            if next(points) == die_at:
                os.kill(os.getpid(), signal.SIGKILL)

    @tool(risk="safe")
    def look(n: int) -> int:
        point()
        return n

    @tool
    def pay(to: str) -> str:
        point()
        note(folder, "paid", to)
        point()
        return "paid"

    class Dying(Store):
        def append(self, state, events):
            point()
            super().append(state, events)
            note(folder, "committed", state.length)
            point()

        def _write(self, *arguments):
            super()._write(*arguments)
            point()  # inside the transaction

    def paid(to):
        return (folder / "paid").exists() and to in (folder / "paid").read_text().split()

    approval = folder.name.startswith("ask")
    store = Dying(database, home=folder)
    agent = Agent(Model("m", url), [look, pay], store, approval=approval)
    run = agent.resume(store.runs()[0].id) if store.runs() else agent.run("Pay everyone")
    while run.status == "waiting":
        pending = run.pending[0]
        to = pending.arguments["to"]
        if pending.unknown:
            note(folder, "asked", to)
            agent.decide(run.id, pending.id, happened=paid(to))
        else:
            edit = {"to": "edited"} if to == "typo" else None
            agent.decide(run.id, pending.id, approve=to != "nobody", arguments=edit)
        run = agent.resume(run.id)
    assert run.answer == "Paid."


if __name__ == "__main__":
    import agent.models.endpoint
    from agent.models.reading import Live

    Live(labels=False)
    Store("sqlite://")
    with suppress(ImportError):
        import storage.databases.postgres  # noqa: F401
    agent.models.endpoint.Client(sys.argv[1], "", from_environment=False)
    for line in sys.stdin:
        folder, database, die_at = json.loads(line)
        if not (child := os.fork()):
            work(Path(folder), database, sys.argv[1], die_at)
            os._exit(0)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
