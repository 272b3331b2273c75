"""Steps held to a llama.cpp grammar: a call as most models were trained on, or `answer: words`."""

import json
from typing import Any

from agent.events import Arguments, Delta
from agent.models.chat import ChatReader
from agent.models.guided import grammar
from agent.models.protocol import Reader, Tools
from agent.models.reading import Reading, read_text
from agent.models.schemas import plain
from agent.prompts.guided import ANSWER, DECLINE

CALL_OPENING = '{"'
LABELS = (f"{ANSWER}: ", f"{DECLINE}: ")


class Lines:
    def constraint(self, tools: Tools, endings: list[str]) -> dict[str, Any]:
        calls = [
            grammar.literal(f'{{"name": "{name}", "arguments": ')
            + grammar.members(plain(tool.parameters, tool.parameters))
            + ' "}"'
            for name, tool in tools.items()
        ]
        words = [rf'"{action}: " [^ \n] .*' for action in endings]
        return {"grammar": f"root ::= {grammar.either(calls + words)}{grammar.RULES}"}

    def write(self, action: str, content: Arguments | str) -> str:
        if isinstance(content, str):
            return f"{action}: {content}"
        return json.dumps({"name": action, "arguments": content}, ensure_ascii=False)

    def reader(self, tools: Tools) -> Reader:
        return LinesReader(tools, LiveWords().feed)


class LinesReader(ChatReader):
    def read(self, content: str) -> Reading:
        if content.startswith(LABELS) and (words := content.partition(" ")[2].strip()):
            return Reading(answer=words)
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
