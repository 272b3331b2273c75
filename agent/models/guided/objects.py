"""Steps as JSON objects, for any server that takes `json_schema`. They have no thought."""

import json
import re
from contextlib import suppress
from typing import Any

from agent import prompts
from agent.events import Arguments, Delta
from agent.models.chat import ChatReader
from agent.models.protocol import Reader, Tools
from agent.models.reading import Reading, read_call, read_text
from agent.models.schemas import plain
from agent.tools.arguments import Schema


class Objects:
    def constraint(self, tools: Tools, endings: list[str], thinks: bool = False) -> dict[str, Any]:
        calls = [
            _step(name, arguments=_closed(plain(tool.parameters, tool.parameters)))
            for name, tool in tools.items()
        ]
        words = [_step(action, text={"type": "string"}) for action in endings]
        held = {"name": "step", "schema": {"anyOf": calls + words}}
        return {"response_format": {"type": "json_schema", "json_schema": held}}

    def write(self, action: str, content: Arguments | str, thought: str = "") -> str:
        key = "text" if isinstance(content, str) else "arguments"
        return json.dumps({"action": action, key: content}, ensure_ascii=False)

    def reader(self, tools: Tools) -> Reader:
        return ObjectsReader(tools, LiveText().feed)


class ObjectsReader(ChatReader):
    def read(self, content: str) -> Reading:
        match read_call("", content, {}).arguments:
            case {"action": str(name), "arguments": arguments}:
                return Reading(calls=[read_call(name, arguments, self.schemas)])
            case {"action": str(), "text": str(text)} if text.strip():
                return Reading(answer=text.strip())
        if content.lstrip().startswith("{"):
            return Reading(problem=prompts.NOT_A_STEP)
        return read_text(content, self.schemas, labels=True)  # The server ignored the schema.


class LiveText:
    """Streams the `text` string out of a step as it is written."""

    OPENING = re.compile(r'\s*\{\s*"action"\s*:\s*"\w+"\s*,\s*"text"\s*:\s*"')
    # A high surrogate waits for its other half.
    CHARACTERS = re.compile(
        r'(?:[^"\\]+|\\[^u]|\\u[dD][89abAB]\w\w\\u\w{4}|\\u(?![dD][89abAB])\w{4})*+'
    )
    LONGEST_WAIT = 200  # characters; beyond that, this is not a step we can follow

    def __init__(self) -> None:
        self.inside = False
        self.unread = ""

    def feed(self, piece: str) -> list[Delta]:
        if len(self.unread) > self.LONGEST_WAIT:
            return []
        self.unread += piece
        if not self.inside and (opening := self.OPENING.match(self.unread)):
            self.inside, self.unread = True, self.unread[opening.end() :]
        if self.inside and (found := self.CHARACTERS.match(self.unread)) and found[0]:
            self.unread = self.unread[found.end() :]
            with suppress(ValueError):
                return [Delta("answer", json.loads(f'"{found[0]}"', strict=False))]
        return []


def _step(action: str, **rest: Schema) -> Schema:
    properties = {"action": {"const": action}, **rest}
    return _closed({"properties": properties, "required": list(properties)})


def _closed(schema: Schema) -> Schema:
    return {"type": "object", "properties": {}, **schema, "additionalProperties": False}
