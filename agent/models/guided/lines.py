"""Steps held to a llama.cpp grammar: a call as most models were trained on, or `answer: words`.

A call's text follows it in a fenced block. Inside a JSON string, a small model only describes
what it was to write, or runs its lines together.
"""

import json
import re
from typing import Any

from msgspec.structs import replace

from agent.events import Arguments, Delta
from agent.models.chat import ChatReader
from agent.models.guided import grammar
from agent.models.protocol import Reader, Tools
from agent.models.reading import Reading, read_text
from agent.models.schemas import plain
from agent.prompts.guided import ANSWER, DECLINE
from agent.tools.arguments import Schema

CALL_OPENING = '{"'
LABELS = (f"{ANSWER}: ", f"{DECLINE}: ")
THOUGHT = "thought: "
TEXTS = ("content", "body", "text", "message")  # the parameters that get a block
BLOCK = re.compile(r"(\{.*?\})\nHere is the (\w+):\n```\w*\n(.*?)\n?```", re.S)


class Lines:
    def constraint(self, tools: Tools, endings: list[str], thinks: bool = False) -> dict[str, Any]:
        calls = [_call(name, plain(t.parameters, t.parameters)) for name, t in tools.items()]
        words = [rf'"{action}: " [^ \n] .*' for action in endings]
        thought = rf'"{THOUGHT}" [^\n]{{1,300}} "\n" ' if thinks else ""
        return {"grammar": f"root ::= {thought}{grammar.either(calls + words)}{grammar.RULES}"}

    def write(self, action: str, content: Arguments | str, thought: str = "") -> str:
        if thought:
            return f"{THOUGHT}{thought}\n{self.write(action, content)}"
        if isinstance(content, str):
            return f"{action}: {content}"
        key = next((key for key in TEXTS if isinstance(content.get(key), str)), "")
        others = {name: value for name, value in content.items() if name != key}
        call = json.dumps({"name": action, "arguments": others}, ensure_ascii=False)
        return f"{call}{_heading(key)}```\n{content[key]}\n```" if key else call

    def reader(self, tools: Tools) -> Reader:
        return LinesReader(tools, LiveWords().feed)


class LinesReader(ChatReader):
    def read(self, content: str) -> Reading:
        if content.startswith(THOUGHT):
            thought, _, rest = content.removeprefix(THOUGHT).partition("\n")
            return replace(self.read(rest), thought=thought)
        if content.startswith(LABELS) and (words := content.partition(" ")[2].strip()):
            return Reading(answer=words)
        if block := BLOCK.fullmatch(content):
            call, key, text = block.groups()
            reading = self.read(call)
            calls = [replace(c, arguments=c.arguments | {key: text}) for c in reading.calls]
            return replace(reading, calls=calls)
        return read_text(content, self.schemas, labels=True)


class LiveWords:
    """Streams what follows the label of a thought or an answer."""

    def __init__(self) -> None:
        self.start = ""  # the line up to its first space

    def feed(self, piece: str) -> list[Delta]:
        if not self.start.endswith(" "):
            first, space, piece = piece.partition(" ")
            self.start += first + space
        if piece and self.start == THOUGHT:
            thought, has_ended, rest = piece.partition("\n")
            self.start = "" if has_ended else THOUGHT
            return [Delta("thought", thought), *self.feed(rest)]
        return [Delta("answer", piece)] if piece and self.start in LABELS else []


def _call(name: str, schema: Schema) -> str:
    properties, required = dict(schema.get("properties", {})), schema.get("required", ())
    block = ""
    for key in TEXTS:
        if key in required and grammar.expression(properties.get(key, {})) == "string":
            del properties[key]
            block = f" {grammar.literal(_heading(key))} block"
            break
    opening = grammar.literal(f'{{"name": "{name}", "arguments": ')
    return f'{opening}{grammar.members(schema | {"properties": properties})} "}}"{block}'


def _heading(key: str) -> str:
    return f"\nHere is the {key}:\n"
