"""What the quality benchmarks share: the cost of a case, and results that outlive a run."""

import json
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import httpx2
import psutil

from agent.models import local

Row = dict[str, Any]


def measure(cases: Iterable[tuple[str, Callable[[], Row]]], results: Path) -> list[Row]:
    """Runs the cases that `results` does not hold yet, and gives all of their rows."""
    lines = results.read_text("utf-8").splitlines() if results.exists() else []
    known = {row["id"]: row for row in map(json.loads, lines)}
    rows = []
    for id, case in cases:
        if id not in known:
            known[id] = {"id": id, **_timed(case)}
            with results.open("a", encoding="utf-8") as file:
                print(json.dumps(known[id]), file=file)
        rows.append(known[id])
    return rows


def report(name: str, rows: list[Row]) -> None:
    right = sum(row["right"] for row in rows)
    read, written, cpu, wall = (
        sum(row[key] for row in rows) for key in ("read", "written", "cpu", "seconds")
    )
    print(
        f"{name}: {right} of {len(rows)} right ({right / len(rows):.0%}); {read:,} tokens read, "
        f"{written:,} written; {cpu:.0f} CPU s, {wall:.0f} s; {cpu / max(1, right):.1f} CPU s "
        "per right answer"
    )


def complete(**body: object) -> Any:
    """One request straight to the built-in model's server."""
    server = local.serve()
    response = httpx2.post(
        f"{server.base_url}/chat/completions",
        headers={"Authorization": f"Bearer {server.api_key}"},
        json={"temperature": 0, **body},
        timeout=600,
        trust_env=False,
    )
    return response.raise_for_status().json()


def _timed(case: Callable[[], Row]) -> Row:
    """On a busy machine the server's CPU time is steadier than the clock."""
    server = psutil.Process(local.serve().process.pid)
    cpu, began = sum(server.cpu_times()[:2]), time.monotonic()
    row = case()
    return row | {"cpu": sum(server.cpu_times()[:2]) - cpu, "seconds": time.monotonic() - began}
