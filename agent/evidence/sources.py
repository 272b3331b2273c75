"""What an answer may draw on: what people and tools said, and never what the model said itself."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from agent.context.observations import PAGER
from agent.evidence.tokens import TOKEN
from agent.state import Call, Run


@dataclass(frozen=True, slots=True)
class Source:
    text: str
    run: str = ""
    call: str = ""  # empty for a user's message or an attachment
    label: str = ""  # "your message", a file's name or a tool's name
    counts: tuple[int, ...] = ()  # the lengths of its lists, which "the 14 rows" may refer to


def sources_of(runs: Sequence[Run]) -> list[Source]:
    """The sources in runs that are given oldest first, nearest to the last answer first."""
    return list(each_source(runs))


def each_source(runs: Sequence[Run]) -> Iterator[Source]:
    calls = [list(_calls(run)) for run in runs]
    written = {  # each value that the model gave as an argument, and when it first did
        str(value).strip(): call.at
        for own in reversed(calls)
        for _, call in own
        for value in call.proposed.arguments.values()
    }
    for run, own in zip(reversed(runs), reversed(calls), strict=True):
        for owner, call in own:
            yield from _of_call(call, owner.id, written)
        if not run.above:  # A sub-agent's task is a model's words.
            yield Source(run.message, run.id, label="your message")
        for attached in run.attachments:
            yield Source(attached.description, run.id, label=attached.name)


def _calls(run: Run) -> Iterator[tuple[Run, Call]]:
    """Latest first. A sub-agent's answer is a model's words, so its calls stand in for it."""
    for call in reversed(run.calls.values()):
        yield from _calls(call.child) if call.child else [(run, call)]


def _of_call(call: Call, run: str, written: dict[str, float]) -> Iterator[Source]:
    if call.edited:  # First, because the observation repeats the edit.
        yield Source(_without_echo(_text(call.arguments), call), run, call.id, "your edit")
    # The pager only repeats a result, and other outcomes are the engine's words, not a tool's.
    if call.ended and call.ended.outcome in ("succeeded", "failed") and call.name != PAGER:
        observation = call.ended.observation
        data, message = _text(observation.data), observation.message
        if written.get(data.strip(), math.inf) <= call.at:
            data = ""  # as from calculate("42"), or a file written and read back
        if not observation.success:
            data = _without_echo(data, call)
        text = f"{data}\n{_without_echo(message, call)}".strip()
        label = f"{call.name} (edited)" if call.ended.edited_by else call.name
        yield Source(text, run, call.id, label, _counts(observation.data))
    if call.decided and call.decided.reason:
        yield Source(call.decided.reason, run, call.id, "your decision")


def _text(data: Any) -> str:
    """JSON with a space after each comma, so that [120, 340] cannot be read as 120,340."""
    if data is None or isinstance(data, str):
        return data or ""
    text = json.dumps(data, ensure_ascii=False).replace("\\\\", "\0")
    for escape, character in (("\\n", "\n"), ("\\r", "\r"), ("\\t", "\t"), ('\\"', '"')):
        text = text.replace(escape, character)
    return text.replace("\0", "\\")


def _without_echo(text: str, call: Call) -> str:
    if not text:
        return text
    own = {token[0] for token in TOKEN.finditer(_text(call.proposed.arguments))}
    return TOKEN.sub(lambda token: "…" if token[0] in own else token[0], text)


def _counts(data: Any) -> tuple[int, ...]:
    parts = data.values() if isinstance(data, dict) else [data]
    return tuple(len(part) for part in parts if isinstance(part, list))
