"""Prints the table of figures. The engines take turns, so that they share the machine's noise."""

import json
import sqlite3
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from statistics import median
from urllib.request import urlopen

from benchmarks.engine.contestants import CONTESTANTS
from benchmarks.engine.endpoint import serving

TOKENS = 10_000


class Contestant:
    def __init__(self, process: "subprocess.Popen[str]", database: Path) -> None:
        self.process, self.database = process, database

    def ask(self, message: str) -> dict[str, float]:
        print(message, file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def kilobytes(self) -> float:
        with closing(sqlite3.connect(self.database)) as database:
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        return self.database.stat().st_size / 1000


@contextmanager
def contestants(url: str) -> Iterator[list[Contestant]]:
    """Each in a fresh process, on a fresh database."""
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        everyone = []
        for name in sys.argv[1:] or CONTESTANTS:
            database = Path(folder, f"{name}.db")
            module = "benchmarks.engine.contestants"
            command = [sys.executable, "-m", module, name, f"{url}/v1", database]
            process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=-1, text=True)
            everyone.append(Contestant(stack.enter_context(process), database))
        yield everyone


def cpu(everyone: list[Contestant], message: str, rounds: int) -> list[float]:
    times = [[one.ask(message)["cpu"] for one in everyone] for _ in range(rounds)]
    return [median(column) for column in zip(*times, strict=True)]


def row(measure: str, figures: list[float], digits: int = 2) -> None:
    cells = [f"{figure:,.{digits}f}" for figure in figures]
    ratios = [f"{figure / figures[0]:.1f}×" for figure in figures[1:]]
    print("|", " | ".join([measure, *cells, *ratios]), "|", flush=True)


def connections(url: str, one: Contestant) -> int:
    urlopen(f"{url}/connections").close()
    one.ask("steps=50")
    with urlopen(f"{url}/connections") as response:
        return int(response.read())


def main() -> None:
    names = sys.argv[1:] or list(CONTESTANTS)
    print("|", " | ".join(["Measure", *names, *(f"{name} ÷ ours" for name in names[1:])]), "|")
    with serving() as url:
        with contestants(url) as everyone:
            cpu(everyone, "steps=5", 3)  # to warm up
            for steps, rounds in ((5, 41), (50, 9), (200, 5)):
                times = cpu(everyone, f"steps={steps}", rounds)
                row(f"CPU ms a step, {steps} steps", [1e3 * t / (steps + 1) for t in times])
            times = cpu(everyone, f"tokens={TOKENS}", 5)
            row("CPU µs a streamed token", [1e6 * t / TOKENS for t in times], 1)
            row("Connections in 50 steps", [connections(url, one) for one in everyone], 0)
            row("Seconds for eight calls of 1 s", [one.ask("naps=8")["wall"] for one in everyone])
        for steps in (20, 200):
            with contestants(url) as everyone:
                peaks = [one.ask(f"steps={steps}")["peak"] for one in everyone]
                row(f"Database kB, {steps} steps", [one.kilobytes() for one in everyone], 0)
        row("Peak memory MB, 200 steps", peaks, 0)


main()
