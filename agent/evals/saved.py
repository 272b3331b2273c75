"""The tasks that a person saved from runs: a task file, and a folder of attachments for each.

The file is theirs to edit too, so a change here leaves the rest of it as it was typed.
"""

import shutil
from collections.abc import Mapping
from pathlib import Path

import msgspec
from msgspec.structs import replace

from agent.errors import changing
from agent.evals.tasks import Task, each_task, text_of


class SavedTasks:
    def __init__(self, folder: Path) -> None:
        self.path = folder / "saved.jsonl"

    def all(self) -> list[Task]:
        return [task for task, _ in each_task(self.path)] if self.path.exists() else []

    def save(self, task: Task, files: Mapping[str, Path]) -> None:
        """Replaces a task with the same id. The files are copied, under the names given."""
        with changing(self.path):
            for name, file in files.items():
                with changing(copy := self.path.parent / task.id / name):
                    shutil.copy(file, copy)
            task = replace(task, attachments=[f"{task.id}/{name}" for name in files])
            rest = self._without([old for old in self.all() if old.id == task.id])
            self._write(f"{rest.rstrip()}\n{msgspec.json.encode(task).decode()}\n".lstrip())

    def delete(self, task: Task) -> None:
        """With its copies of files, unless another task uses them."""
        with changing(self.path):
            self._write(self._without([task]))
            used = {Path(file).parent for other in self.all() for file in other.attachments}
            for folder in {Path(file).parent for file in task.attachments} - used:
                if folder.name == task.id and folder.parent == self.path.parent.resolve():
                    shutil.rmtree(folder, ignore_errors=True)

    def _without(self, tasks: list[Task]) -> str:
        if not self.path.exists():
            return ""
        text = text_of(self.path)
        for task, place in reversed(list(each_task(self.path))):
            if task in tasks:
                text = text[: place.start] + text[place.stop :].removeprefix("\n")
        return text

    def _write(self, text: str) -> None:
        draft = self.path.with_suffix(".draft")
        draft.write_text(text, "utf-8")
        draft.replace(self.path)
