"""Task files: one JSON object for each task, as a rule one to a line."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from agent.errors import StepglassError

LARGEST_FILE = 50_000_000  # bytes
LISTS = ("answer", "tools", "allow", "earlier", "attachments")
# Blank lines, comments, code fences, and what is left of a JSON array between its items.
BETWEEN = re.compile(r"(?:[\s,\[\]\ufeff\x1a]++|(?:#|//|```).*+)*+")
EXAMPLE = '{"question": "What is 6 * 7?", "answer": "42", "tools": ["calculate"]}'


class Task(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    question: str
    answer: list[str | list[str]] = []  # what it must say; of an inner list, any one will do
    tools: list[str] | None = None  # those that must be called; if empty, none may be
    allow: list[str] = []  # the risky tools that may run
    earlier: list[str] = []  # messages sent first, in the same conversation
    attachments: list[str] = []  # this and the next are relative to the task file
    tool_file: str = ""  # a Python file whose tools replace the agent's
    id: str = ""
    kind: str = ""


def read_tasks(path: Path) -> list[Task]:
    """All of a file's tasks, or an error that names the first line at fault."""
    if not (tasks := [task for task, _ in each_task(path)]):
        raise StepglassError(f"{path} has no tasks. Write one to a line, such as {EXAMPLE}")
    return tasks


def each_task(path: Path) -> Iterator[tuple[Task, slice]]:
    """With its place in `text_of(path)`."""
    for line, place, fields in _objects(path):
        try:
            yield _task(fields, line, path.parent), place
        except (ValueError, OSError) as error:
            raise StepglassError(f"{path}, line {line}: {error}") from None


def _objects(path: Path) -> Iterator[tuple[int, slice, Any]]:
    # Numbers stay as they were typed: an expected answer is text.
    decoder = json.JSONDecoder(parse_float=str, parse_int=str, strict=False)
    text, line, start, end = text_of(path), 1, 0, 0
    while (gap := BETWEEN.match(text, end)) and gap.end() < len(text):
        line, start = line + text.count("\n", start, gap.end()), gap.end()
        try:
            fields, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            why = getattr(error, "msg", "it is nested too deeply")
            raise StepglassError(
                f"{path}, line {line}: this is not JSON ({why}). Use straight double quotes and "
                f"no comma before a closing bracket, as in {EXAMPLE}"
            ) from None
        yield line, slice(start, end), fields


def text_of(path: Path) -> str:
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise StepglassError(f"{path} is over {LARGEST_FILE // 10**6} MB. Split it up.")
        data = path.read_bytes()
        return re.sub("\r\n?", "\n", data.decode(json.detect_encoding(data)))
    except OSError as error:
        raise StepglassError(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeError:
        raise StepglassError(f"{path} is in an unknown encoding. Save it as UTF-8.") from None


def _task(fields: Any, line: int, folder: Path) -> Task:
    if not isinstance(fields, dict):
        raise ValueError(f"a task is an object, such as {EXAMPLE}")
    fields = {key.strip().lower(): value for key, value in fields.items() if value is not None}
    fields |= {key: [fields[key]] for key in LISTS if isinstance(fields.get(key), str)}
    try:
        task = msgspec.convert(fields, Task)
        msgspec.json.encode(task)  # JSON can spell half a character, which nothing can store.
    except (msgspec.ValidationError, UnicodeError) as error:
        raise ValueError(f"{error}. A task has: {', '.join(Task.__struct_fields__)}.") from None
    if not all(message.strip() for message in (task.question, *task.earlier)):
        raise ValueError("a question is empty.")
    wanted = [[each] if isinstance(each, str) else each for each in task.answer]
    if not all(options and all(map(str.strip, options)) for options in wanted):
        raise ValueError("an expected answer is empty. Fill it in, or leave it out.")
    return replace(
        task,
        id=task.id or f"line {line}",
        attachments=[_file(folder, name) for name in task.attachments],
        tool_file=task.tool_file and _file(folder, task.tool_file),
    )


def _file(folder: Path, name: str) -> str:
    if not (path := folder / name.replace("\\", "/")).is_file():
        raise ValueError(f"there is no file {path}. Paths start from the task file's folder.")
    return str(path.resolve())
