"""Reading an export into a new conversation, whole or not at all.

The file is not trusted. Whatever it says, every event is marked as copied and every call and run
is closed, so nothing in it can run, be approved or enter the tool-call log.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec.structs import replace

from agent.errors import StepglassError
from agent.events import (
    Attached,
    CallEnded,
    Deleted,
    Ended,
    Event,
    Imported,
    Observation,
    Opened,
    Replied,
    Requested,
    Started,
    new_id,
)
from agent.masking import Masker
from agent.state import Conversation
from storage.exporting import FORMAT, VERSION
from storage.rows import DAMAGE, decode
from storage.store import Store

LARGEST_FILE = 500 * 10**6  # bytes
DEEPEST_VALUE, DEEPEST_RUN = 200, 10
LATEST_TIME = 2**33  # in the year 2242
MOST_TOKENS = 10**9
OPEN = "It was still open when it was exported."


class _About(msgspec.Struct):
    format: Any = None
    version: int = 0


class _File(msgspec.Struct):
    conversation: str
    events: list[msgspec.Raw]


def import_json(store: Store, data: bytes, by: str, mask: Masker) -> str:
    """Gives the id of the new conversation."""
    file, copy = _open(data), _Copy(by)
    where = "it"
    try:
        for number, raw in enumerate(file.events, 1):
            where = f"its event {number}"
            copy.take(mask(_checked(decode(bytes(raw)))))
        where = "it"
        copy.close(mask.text(file.conversation))
        store.append(copy.state, copy.events)
    except DAMAGE as error:
        why = error if isinstance(error, ValueError) else "it does not follow from the ones before"
        raise _refusal(f"The export is damaged: {where} cannot be used ({why})") from None
    return copy.state.id


def _open(data: bytes) -> _File:
    if len(data) > LARGEST_FILE:
        raise _refusal(f"The file is over {LARGEST_FILE // 10**6} MB", "Export single runs.")
    try:
        text = data.decode(json.detect_encoding(data))
        about = msgspec.json.decode(text, type=_About)
        if about.format != FORMAT:
            raise _refusal("The file is not a Stepglass export", "Choose one in JSON format.")
        _require(about.version > 0, "it has no version")
        if about.version > VERSION:
            raise _refusal("A newer Stepglass wrote this export", "Upgrade to open it.")
        return msgspec.json.decode(text, type=_File)
    except (ValueError, RecursionError) as error:
        raise _refusal(f"The file is not a whole Stepglass export in JSON ({error})") from None


def _refusal(why: str, advice: str = "Export it again.") -> StepglassError:
    return StepglassError(f"{why[:300]}, so nothing was imported. {advice}")


class _Copy:
    def __init__(self, by: str) -> None:
        self.by = by
        self.state = Conversation(new_id())
        self.events: list[Event] = []
        self._ids = {"": ""}  # of each run, here
        self._add(Opened(by))

    def take(self, event: Event) -> None:
        if isinstance(event, Started):
            _require(event.run not in self._ids, "its run has no id of its own")
            self._ids[event.run] = new_id()
            event = replace(event, parent=self._ids[event.parent] if event.call else "")
        event = replace(event, run=self._ids[event.run], copied=True)
        if isinstance(event, Requested):
            before = len(self.state.thread(event.run).messages)
            _require(0 <= event.kept <= before, "the request that it builds on is missing")
        elif isinstance(event, Replied):
            ids, taken = {call.id for call in event.calls}, self.state.run(event.run).calls
            _require(sum(id not in taken for id in ids) == len(event.calls), "a call id repeats")
        if not isinstance(event, Opened):
            self._add(event)
        if isinstance(event, Started):
            _require(len(self.state.run(event.run).lineage) <= DEEPEST_RUN, "it is nested too deep")

    def close(self, source: str) -> None:
        _require(bool(self.state.runs), "it has no run")
        for event in list(self._closings(at=self.events[-1].at)):
            self._add(event)
        self._add(Imported(source, self.by))

    def _closings(self, at: float) -> Iterator[Event]:
        for run in reversed(self.state.all_runs.values()):  # sub-agents first
            for call in run.calls.values():
                if not call.ended:
                    yield CallEnded(
                        call.id,
                        "unknown" if call.started or call.earlier else "skipped",
                        Observation(False, message=OPEN),
                        run=run.id,
                        at=at,
                        copied=True,
                    )
            if not run.ended or run.status != run.ended.status:
                yield Ended("stopped", OPEN, run=run.id, at=at, copied=True)

    def _add(self, event: Event) -> None:
        self.state.apply(event)
        self.events.append(event)


def _checked(event: Event) -> Event:
    """Refuses what its type allows but no Stepglass writes, and a page could not show."""
    _require(not isinstance(event, Deleted), "it is a deletion")
    _require(0 <= event.at < LATEST_TIME, "its time is out of range")
    _require(not _deeper(msgspec.to_builtins(event), DEEPEST_VALUE), "it is nested too deep")
    if usage := getattr(event, "usage", None):
        counts = (usage.input, usage.output, usage.cached)
        _require(all(0 <= count < MOST_TOKENS for count in counts), "a count is out of range")
    if isinstance(event, Attached):
        _require(not re.search(r"[/\\]|^\.\.?$", event.name), "a file's name is a path")
    for call in event.calls if isinstance(event, Replied) else ():
        _require(bool(re.fullmatch(r"[\w-]{1,64}", call.id)), "a call's id is malformed")
    return event


def _deeper(value: Any, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    items = value.values() if isinstance(value, dict) else value
    return not levels or any(_deeper(item, levels - 1) for item in items)


def _require(condition: bool, otherwise: str) -> None:
    if not condition:
        raise ValueError(otherwise)
