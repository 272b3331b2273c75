"""Results on disk: a file for each task file, model and setting, which grows by a line a task."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
from msgspec import Struct

from agent.errors import StepglassError


class Subject(Struct, frozen=True):
    """What is measured. `setup` is a digest of everything else that shapes the agent's work."""

    file: str
    model: str
    setting: str
    setup: str


class Result(Struct, frozen=True):
    key: str  # a digest of the task and its files, so that an edited task runs again
    id: str
    question: str
    answer: str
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
    results: dict[str, Result] = field(default_factory=dict)

    @property
    def right(self) -> int:
        return sum(not result.faults for result in self.results.values())

    @property
    def score(self) -> float:
        return self.right / max(1, len(self.results))

    def add(self, result: Result) -> None:
        self.results[result.key] = result
        self._write("ab", [result])

    def save(self) -> None:
        self._write("wb", [(self.subject, self.total), *self.results.values()])

    def _write(self, mode: str, lines: list[object]) -> None:
        try:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with self.path.open(mode) as file:
                file.write(msgspec.json.Encoder().encode_lines(lines))
        except OSError as error:
            raise StepglassError(f"Could not save {self.path} ({error.strerror}).") from None


def read_report(path: Path) -> Report | None:
    """What can be read of it. A crash may have cut a line short; that task then runs again."""
    try:
        first, *lines = path.read_bytes().splitlines()
        report = Report(path, *msgspec.json.decode(first, type=tuple[Subject, int]))
    except (OSError, ValueError):
        return None
    for line in lines:
        with suppress(ValueError):
            result = msgspec.json.decode(line, type=Result)
            report.results[result.key] = result
    return report


def reports(folder: Path) -> Iterator[Report]:
    """Newest first."""
    paths = sorted(folder.glob("*.jsonl"), key=lambda path: -path.stat().st_mtime)
    return filter(None, map(read_report, paths))


def digest(*parts: object) -> str:
    return hashlib.sha256(msgspec.json.encode(parts, order="deterministic")).hexdigest()[:16]
