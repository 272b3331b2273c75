"""Search, verify and export at one size and at ten times it: `python -m benchmarks.record`.

List times are medians of calls that take turns between the two stores, with the index caught up.
Each other job runs once in a new process; its memory is how far that process grows during the job.
"""

import argparse
import multiprocessing
import os
import statistics
import sys
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from datetime import date, timedelta
from pathlib import Path

import psutil

from benchmarks.history import ABSENT, CHINESE, COMMON, MODELS, RARE, fill
from storage import Filter, Store
from ui.export import export, export_calls
from ui.home import Home

LISTS = {
    "first page": Filter(),
    "common word": Filter(COMMON),
    "rare word": Filter(RARE),
    "absent word": Filter(ABSENT),
    "two Chinese characters, rare": Filter(CHINESE),
    "two Chinese characters, common": Filter("天气"),
    "status failed": Filter(status="failed"),
    "rare tool": Filter(tool="write_file"),
    "decision denied": Filter(decision="denied"),
    "model": Filter(model=MODELS[0]),
    "common word, rare tool": Filter(COMMON, tool="write_file"),
    "common word, weeks ago": Filter(COMMON, until=date.today() - timedelta(days=20)),
}
JOBS: dict[str, Callable[[Home, str], object]] = {
    "verify": lambda home, id: home.store.verify().ok or sys.exit("It does not verify."),
    "export as JSON": lambda home, id: _drain(export(home, id, "json")),
    "export as HTML": lambda home, id: _drain(export(home, id, "html")),
    "export the call log": lambda home, id: _drain(export_calls(home)),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10_000, help="in the smaller store (10,000)")
    runs = parser.parse_args().runs
    with tempfile.TemporaryDirectory() as folder:
        homes = [Path(folder, "small"), Path(folder, "large")]
        stores = [Store(home / "stepglass.db") for home in homes]
        print(f"{'':32}{runs:>18,}{10 * runs:>18,}   ratio")
        # A tenth of the runs are one conversation, which is the one that is exported.
        sizes = zip(stores, (runs // 10, runs), strict=True)
        longest = [fill(store, 1, turns)[0] for store, turns in sizes]
        for store, size in zip(stores, (runs, 10 * runs), strict=True):
            fill(store, size * 9 // 100, turns=10)
        _row("index from nothing", [_seconds(store.indexer.catch_up) for store in stores])
        for name, filter in LISTS.items():
            turns = [[_seconds(store.search, filter) for store in stores] for _ in range(21)]
            _row(name, [statistics.median(times) for times in zip(*turns, strict=True)])
        _row("overview", [_seconds(store.overview) for store in stores])
        spawn = multiprocessing.get_context("spawn")
        with ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as pool:
            for name in JOBS:
                _row(name, *zip(*pool.map(_measure, [name] * 2, homes, longest), strict=True))
        _row("delete a conversation", [_seconds(s.delete, fill(s, 1)[0], "ada") for s in stores])


def _measure(name: str, folder: Path, id: str) -> tuple[float, int]:
    os.environ["STEPGLASS_HOME"] = str(folder)
    os.environ.pop("STEPGLASS_DATABASE_URL", None)
    home, process, done = Home(), psutil.Process(), threading.Event()
    next(export(home, id, "html"))  # Opens the store and imports what the jobs need.
    before = peak = process.memory_info().rss

    def watch() -> None:
        nonlocal peak
        while not done.wait(0.01):
            peak = max(peak, process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    seconds = _seconds(JOBS[name], home, id)
    done.set()
    return seconds, peak - before


def _seconds(job: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    job(*arguments)
    return time.perf_counter() - start


def _drain(pieces: Iterator[bytes]) -> None:
    deque(pieces, maxlen=0)


def _row(name: str, seconds: Sequence[float], memory: Sequence[int] = ()) -> None:
    times = "".join(f"{1000 * value:15,.1f} ms" for value in seconds)
    grown = " and ".join(f"{value / 10**6:.1f} MB" for value in memory)
    print(f"{name:32}{times}{seconds[1] / seconds[0]:7.1f}x   {grown}", flush=True)


if __name__ == "__main__":
    main()
