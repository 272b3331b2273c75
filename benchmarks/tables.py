"""Attaching and aggregating a table, beside pandas only reading it: `python -m benchmarks.tables`.

Times are medians of runs that take turns, with libraries already imported on both sides. "First"
also starts the worker and imports its libraries; it takes far longer where Python has not cached
their bytecode. Memory is how far the worker grows while it reads. pandas reads the workbook with
its default engine, openpyxl.
"""

import shutil
import statistics
import tempfile
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from agent.attachments import attach, worker
from agent.state import Conversation
from agent.tools.data import query_data
from agent.tools.tool import Context

QUERY = "SELECT region, sum(amount) FROM sales GROUP BY 1"
JOBS: list[tuple[str, int, Callable[[Path], object], float, int]] = [
    # file, rows, pandas' reader, the goal as a multiple of its time, runs
    ("sales.xlsx", 100_000, partial(pd.read_excel, engine="openpyxl"), 0.5, 3),
    ("sales.csv", 1_000_000, pd.read_csv, 2.0, 7),
]


def sales(rows: int) -> pd.DataFrame:
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "id": np.arange(rows),
            "day": (np.datetime64("2026-01-01") + random.integers(0, 365, rows)).tolist(),
            "region": random.choice(["North", "South", "East", "West"], rows),
            "product": random.choice([f"Item {number}" for number in range(500)], rows),
            "units": random.integers(1, 50, rows),
            "amount": random.integers(100, 1_000_000, rows) / 100,
        }
    )


def seconds(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def growth(job: Callable[[], object]) -> float:
    """In MB, sampled every 2 ms."""
    workers = psutil.Process().children(recursive=True)
    thread = threading.Thread(target=job)
    start = peak = sum(process.memory_info().rss for process in workers)
    thread.start()
    while thread.is_alive():
        peak = max(peak, sum(process.memory_info().rss for process in workers))
        time.sleep(0.002)
    return (peak - start) / 2**20


def measure(file: Path, rows: int, read: Callable[[Path], object], runs: int) -> dict[str, float]:
    frame = sales(rows)
    if file.suffix == ".csv":
        frame.to_csv(file, index=False)
    else:
        frame.to_excel(file, index=False, engine="xlsxwriter")
    context = Context(Conversation("benchmark"), file.parent / "conversation")

    def query() -> float:
        result = query_data.invoke({"sql": QUERY}, context)
        return float(sum(amount for _, amount in result.data["rows"]))

    def ours() -> None:
        attach(context.folder, file.name, file)
        if abs(query() - frame["amount"].sum()) > 0.005:
            raise SystemExit(f"The sum of {file.name} is wrong.")

    worker.stop_idle()
    first = seconds(ours)
    read(file)
    pairs = []
    for _ in range(runs):
        shutil.rmtree(context.folder)  # Removing the last run's copy is no part of attaching.
        pairs.append((seconds(ours), seconds(lambda: read(file))))
    mine, theirs = (statistics.median(side) for side in zip(*pairs, strict=True))
    later = statistics.median(seconds(query) for _ in range(9))
    worker.stop_idle()
    tiny = file.with_name("tiny.csv")
    tiny.write_text("a,b\n1,2\n")
    attach(file.parent / "warm-up", tiny.name, tiny)
    return {"ours": mine, "pandas": theirs, "first": first, "later": later, "memory": growth(ours)}


def main() -> None:
    print("| File | Rows | Attach + sum | pandas | Ratio | Goal | First | Later query | Memory |")
    print("|---|" + "--:|" * 8)
    for name, size, read, goal, runs in JOBS:
        for rows in (size // 10, size):
            with tempfile.TemporaryDirectory() as folder:
                got = measure(Path(folder, name), rows, read, runs)
            ratio = got["ours"] / got["pandas"]
            verdict = f"{goal:g}, {'met' if ratio <= goal else 'missed'}" if rows == size else ""
            print(
                f"| {name} | {rows:,} | {got['ours']:.3f} s | {got['pandas']:.3f} s | {ratio:.2f} "
                f"| {verdict} | {got['first']:.2f} s | {got['later'] * 1000:.0f} ms "
                f"| {got['memory']:.0f} MB |",
                flush=True,
            )


if __name__ == "__main__":
    main()
