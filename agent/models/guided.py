"""The `guided` protocol: each step is JSON that the server holds to a schema.

A small model then cannot name a tool that does not exist, miss an argument or invent a result.
"""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Literal

from agent import prompts
from agent.events import Delta
from agent.models.chat import ChatReader
from agent.models.protocol import Message, Protocol, Reader, Tools, assistant, user
from agent.models.reading import Reading, read_call, read_text
from agent.models.schemas import plain, signature
from agent.models.text import short_thought
from agent.state import Step
from agent.tools.arguments import Schema

ANSWER = "answer"  # the action that ends a run


class Guided(Protocol):
    name = "guided"

    def fields(self, tools: Tools) -> dict[str, Any]:
        steps = [
            _step(name, arguments=_closed(plain(tool.parameters, tool.parameters)))
            for name, tool in tools.items()
        ]
        schema = {"anyOf": [*steps, _step(ANSWER, text={"type": "string"})]}
        held = {"type": "json_schema", "json_schema": {"name": "step", "schema": schema}}
        return super().fields(tools) | {"response_format": held}

    def opening(self, tools: Tools, instructions: str) -> list[Message]:
        return self.system(prompts.guided_system(map(signature, tools.values()), instructions))

    def step(self, step: Step, results: Sequence[str], ours: bool, ids: set[str]) -> list[Message]:
        messages = []
        for call, result in zip(step.reply.calls, results, strict=True):
            messages += [_said(step, call.name, arguments=call.arguments)]
            messages += [user(prompts.guided_result(call.name, result))]
        return messages

    def answer(self, text: str, step: Step | None = None, ours: bool = False) -> list[Message]:
        return [_said(step, ANSWER, text=text)]

    def reader(self, tools: Tools) -> Reader:
        return GuidedReader(tools, LiveFields().feed)


class GuidedReader(ChatReader):
    def read(self, content: str) -> Reading:
        match read_call("", content, {}).arguments:
            case {"thought": str(thought), "action": str(name), "arguments": arguments}:
                return Reading(thought, calls=[read_call(name, arguments, self.schemas)])
            case {"thought": str(thought), "text": str(text)} if text.strip():
                return Reading(thought, answer=text.strip())
        if content.lstrip().startswith("{"):
            return Reading(problem=prompts.NOT_A_STEP)
        return read_text(content, self.schemas, labels=True)  # The server ignored the schema.


class LiveFields:
    """Streams the `thought` and `text` strings out of a step as it is written."""

    OPENING = re.compile(
        r'\s*\{\s*"(thought)"\s*:\s*"|"\s*,\s*"action"\s*:\s*"answer"\s*,\s*"text"\s*:\s*"'
    )
    # A high surrogate waits for its other half.
    CHARACTERS = re.compile(
        r'(?:[^"\\]+|\\[^u]|\\u[dD][89abAB]\w\w\\u\w{4}|\\u(?![dD][89abAB])\w{4})*+'
    )
    LONGEST_WAIT = 200  # characters; beyond that, this is not a step we can follow

    def __init__(self) -> None:
        self.kind: Literal["thought", "answer"] | None = None
        self.unread = ""

    def feed(self, piece: str) -> list[Delta]:
        if len(self.unread) > self.LONGEST_WAIT:
            return []
        self.unread += piece
        deltas = []
        while self.kind or self._open():
            found = self.CHARACTERS.match(self.unread)
            assert self.kind and found
            self.unread = self.unread[found.end() :]
            with suppress(ValueError):
                if text := json.loads(f'"{found[0]}"', strict=False):
                    deltas.append(Delta(self.kind, text))
            if not self.unread.startswith('"'):
                break
            self.kind = None
        return deltas

    def _open(self) -> bool:
        if found := self.OPENING.match(self.unread):
            self.kind = "thought" if found[1] else "answer"
            self.unread = self.unread[found.end() :]
        return bool(found)


def _step(action: str, **rest: Schema) -> Schema:
    properties = {"thought": {"type": "string"}, "action": {"const": action}, **rest}
    return _closed({"properties": properties, "required": list(properties)})


def _closed(schema: Schema) -> Schema:
    return {"type": "object", "properties": {}, **schema, "additionalProperties": False}


def _said(step: Step | None, action: str, **rest: object) -> Message:
    said = {"thought": short_thought(step), "action": action, **rest}
    return assistant(json.dumps(said, ensure_ascii=False))
