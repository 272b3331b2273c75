"""Results on disk: a file for each eval, which grows by a line a task.

A result names its run and holds none of its words, so those go when the conversation is deleted.
"""

import hashlib
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
from msgspec import Struct

from agent.errors import changing


class Subject(Struct, frozen=True):
    """What is measured. `setup` is a digest of everything else that shapes the agent's work."""

    file: str
    model: str
    setting: str
    setup: str


class Result(Struct, frozen=True):
    key: str  # a digest of the task and its files, so that an edited task runs again
    id: str
    faults: list[str]
    run: str
    steps: int
    tokens: int
    seconds: float


@dataclass
class Report:
    path: Path
    subject: Subject
    total: int  # how many tasks there are
    began: float = field(default_factory=time.time)
    results: dict[str, Result] = field(default_factory=dict)

    @property
    def right(self) -> int:
        return sum(not result.faults for result in self.results.values())

    @property
    def score(self) -> float:
        return self.right / max(1, len(self.results))

    @property
    def left(self) -> int:
        return self.total - len(self.results)

    def add(self, result: Result) -> None:
        self.results[result.key] = result
        if self.path.exists():
            self._write("ab", [result])
        else:
            self.save()

    def save(self) -> None:
        self._write("wb", [(self.subject, self.total, self.began), *self.results.values()])

    def delete(self) -> None:
        with changing(self.path):
            self.path.unlink(missing_ok=True)

    def _write(self, mode: str, lines: list[object]) -> None:
        with changing(self.path), self.path.open(mode) as file:
            file.write(msgspec.json.Encoder().encode_lines(lines))


def read_report(path: Path) -> Report | None:
    """What can be read of it. A crash may have cut a line short; that task then runs again."""
    try:
        first, *lines = path.read_bytes().splitlines()
        report = Report(path, *msgspec.json.decode(first, type=tuple[Subject, int, float]))
    except (OSError, ValueError):
        return None
    for line in lines:
        with suppress(ValueError):
            result = msgspec.json.decode(line, type=Result)
            report.results[result.key] = result
    return report


def reports(folder: Path) -> list[Report]:
    """Newest first."""
    found = filter(None, map(read_report, folder.glob("*.jsonl")))
    return sorted(found, key=lambda report: -report.began)


def digest(*parts: object) -> str:
    return hashlib.sha256(msgspec.json.encode(parts, order="deterministic")).hexdigest()[:16]
