"""Steps as `tool {"argument": 1}` or `answer: words`, held to a llama.cpp grammar."""

import json
import re
from typing import Any

from agent.events import Arguments, Delta
from agent.models.chat import ChatReader
from agent.models.guided import grammar
from agent.models.protocol import Reader, Tools
from agent.models.reading import Reading, read_call, read_text
from agent.models.schemas import plain
from agent.prompts.guided import ANSWER, DECLINE

LABELS = (f"{ANSWER}: ", f"{DECLINE}: ")
CALL = re.compile(r"([\w-]+) (\{.*)", re.S)


class Lines:
    def constraint(self, tools: Tools) -> dict[str, Any]:
        calls = [
            grammar.literal(f"{name} ") + grammar.members(plain(tool.parameters, tool.parameters))
            for name, tool in tools.items()
        ]
        words = grammar.either([grammar.literal(label) for label in LABELS]) + r" [^ \n] .*"
        return {"grammar": f"root ::= {grammar.either([*calls, words])}{grammar.RULES}"}

    def write(self, action: str, content: Arguments | str) -> str:
        if isinstance(content, str):
            return f"{action}: {content}"
        return f"{action} {json.dumps(content, ensure_ascii=False)}"

    def reader(self, tools: Tools) -> Reader:
        return LinesReader(tools, LiveWords().feed)


class LinesReader(ChatReader):
    def read(self, content: str) -> Reading:
        if content.startswith(LABELS) and (words := content.partition(" ")[2].strip()):
            return Reading(answer=words)
        if call := CALL.fullmatch(content):
            return Reading(calls=[read_call(call[1], call[2], self.schemas)])
        return read_text(content, self.schemas, labels=True)


class LiveWords:
    """Streams what follows an answer's label."""

    def __init__(self) -> None:
        self.start = ""  # the reply up to its first space

    def feed(self, piece: str) -> list[Delta]:
        if not self.start.endswith(" "):
            first, space, piece = piece.partition(" ")
            self.start += first + space
        return [Delta("answer", piece)] if piece and self.start in LABELS else []
