"""Many runs at once, on SQLite and on a PostgreSQL server of its own: `python -m benchmarks.load`.

A crowd is runs that each make a risky call, over replicas of which one is killed midway. Speed is
runs per second against LangGraph, which needs langchain, langchain-openai and both of its savers.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import uuid
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median

from agent import Agent, Model, Tool, tool
from agent.tools.tool import Context
from benchmarks.engine.contestants import add
from benchmarks.engine.endpoint import serving
from storage import Store
from storage.databases.database import is_postgres
from tests.support import postgres

PATIENCE = 300  # seconds, for any one process
RISKY_STEPS, TIMED_STEPS = 2, 5


def child(*arguments: object) -> "subprocess.Popen[str]":
    command = [sys.executable, "-m", "benchmarks.load", "--child", *map(str, arguments)]
    quiet = os.environ | {"LANGSMITH_TRACING": "false"}
    return subprocess.Popen(command, cwd=Path(__file__).parents[1], env=quiet, stdout=-1, text=True)


def note(path: Path, text: str) -> None:
    with path.open("a") as file:
        file.write(f"{text}\n")


def notes(path: Path) -> list[str]:
    return path.read_text().splitlines() if path.exists() else []


def made(folder: Path) -> Counter[str]:
    """How often each risky call has really run."""
    return Counter(call for path in folder.glob("calls-*") for call in notes(path))


def crowd(database: str, folder: Path, runs: int, replicas: int) -> dict[str, int]:
    """Counts what went wrong. Of several replicas, the first is killed and the last takes over."""
    with serving() as url, ExitStack() as stack:
        processes = []
        for number in range(replicas):
            process = child("replica", url, database, folder, runs // replicas, number)
            processes.append(stack.enter_context(process))
            stack.callback(process.kill)
        if replicas > 1:
            deadline = time.monotonic() + PATIENCE
            while len(notes(folder / "calls-0")) < runs // replicas and processes[0].poll() is None:
                assert time.monotonic() < deadline
                time.sleep(0.002)
            processes[0].kill()
            processes[0].wait()
        (folder / "take-over").touch()
        crashed = processes[-1].wait(PATIENCE) != 0
    store = Store(database, folder)
    calls = made(folder)
    lengths = {row.id: row.length for row in store.conversations()}
    committed = (line.split() for line in notes(folder / "committed"))
    return {
        "taken over": len(notes(folder / "taken")),
        "unanswered": sum(run.status != "answered" for run in store.runs()),
        "lost events": sum(lengths.get(id, 0) < int(length) for id, length in committed),
        "errors": len(notes(folder / "errors")) + crashed,
        "twice": sum(count > 1 for count in calls.values()),
        "problems": len(store.verify().problems),
    }


def replica(url: str, database: str, home: str, runs: str, number: str) -> None:
    folder = Path(home)

    class Noting(Store):
        def append(self, state, events):
            super().append(state, events)
            note(folder / "committed", f"{state.id} {state.length}")

    @tool
    def add(a: int, b: int, context: Context) -> int:
        """Add two integers, which here stands for something that must not happen twice."""
        note(folder / f"calls-{number}", f"{context.run} {a}")
        time.sleep(0.05)
        return a + b

    def finish(start: Callable) -> None:
        try:
            run = start()
            while run.status == "waiting":
                [call] = run.pending
                happened = bool(call.unknown) and f"{run.id} {call.arguments['a']}" in made(folder)
                agent.decide(run.id, call.id, happened=happened)
                run = agent.resume(run.id)
        except Exception as error:
            note(folder / "errors", repr(error))

    def take_over(run: str) -> None:
        note(folder / "taken", run)
        finish(partial(agent.resume, run))

    agent = Agent(Model("scripted", f"{url}/v1"), [add], Noting(database, folder))
    with ThreadPoolExecutor(int(runs)) as pool:
        list(pool.map(finish, [partial(agent.run, f"steps={RISKY_STEPS}")] * int(runs)))
        while not (folder / "take-over").exists() and folder.exists():
            time.sleep(0.01)
        list(pool.map(take_over, [r.id for r in agent.store.runs() if r.status != "answered"]))


def stepglass(url: str, database: str, home: str) -> Callable[[str], str]:
    tools: list[Tool] = [tool(add, risk="safe")]
    agent = Agent(Model("scripted", url), tools, Store(database, Path(home)))
    return lambda message: agent.run(message).answer


def langgraph(url: str, database: str, home: str) -> Callable[[str], str]:
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI

    if is_postgres(database):
        from langgraph.checkpoint.postgres import PostgresSaver
        from psycopg.rows import dict_row
        from psycopg_pool import ConnectionPool

        options = {"autocommit": True, "prepare_threshold": 0, "row_factory": dict_row}
        saver = PostgresSaver(ConnectionPool(database, max_size=9, kwargs=options, open=True))
    else:
        import sqlite3

        from langgraph.checkpoint.sqlite import SqliteSaver

        path = database.removeprefix("sqlite:///")
        saver = SqliteSaver(sqlite3.connect(path, check_same_thread=False))
    saver.setup()
    model = ChatOpenAI(model="scripted", base_url=url, api_key="none", streaming=True)
    graph = create_agent(model, [add], checkpointer=saver)

    def ask(message: str) -> str:
        config = {"configurable": {"thread_id": uuid.uuid4().hex}}
        return graph.invoke({"messages": [("user", message)]}, config)["messages"][-1].content

    return ask


def timed(engine: str, url: str, database: str, home: str, runs: str, at_once: str) -> None:
    ask = {"stepglass": stepglass, "langgraph": langgraph}[engine](f"{url}/v1", database, home)
    ask("steps=1")  # to warm up
    began = time.perf_counter()
    with ThreadPoolExecutor(int(at_once)) as pool:
        answers = list(pool.map(ask, [f"steps={TIMED_STEPS}"] * int(runs)))
    print(int(runs) / (time.perf_counter() - began))
    assert all(answer.startswith("word") for answer in answers)


def rate(engine: str, *arguments: object) -> float:
    with child("timed", engine, *arguments) as process:
        try:
            return float(process.communicate(timeout=PATIENCE)[0])
        finally:
            process.kill()


def measure(runs: int, rounds: int) -> None:
    with postgres.running(durable=True) as server, serving() as url, ExitStack() as stack:

        def fresh(kind: str) -> tuple[str, Path]:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            if kind == "SQLite":
                return f"sqlite:///{folder}/load.db", folder
            return stack.enter_context(server.database()), folder

        for kind, replicas in (("SQLite", 1), ("PostgreSQL", 2)):
            found = crowd(*fresh(kind), runs, replicas)
            print(f"{kind}, {runs} runs at once, replicas: {replicas}. {found}", flush=True)
            for at_once in (10, runs):
                rates = [
                    [
                        rate(name, url, *fresh(kind), runs, at_once)
                        for name in ("stepglass", "langgraph")
                    ]
                    for _ in range(rounds)
                ]
                ours, theirs = map(median, zip(*rates, strict=True))
                print(
                    f"{kind}, {at_once} at once: {ours:.1f} runs a second, "
                    f"LangGraph {theirs:.1f} ({ours / theirs:.1f}×)",
                    flush=True,
                )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--child", nargs="+", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.child:
        {"replica": replica, "timed": timed}[given.child[0]](*given.child[1:])
    else:
        measure(given.runs, given.rounds)
