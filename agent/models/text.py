"""The `text` protocol: Thought, Action, Action Input, Observation, Final Answer.

No stop word is sent. Some models refuse one, and in others it fires inside their reasoning. If
the model invents an observation it is ignored, and if it runs on and on we hang up.
"""

import json
from collections.abc import Sequence

from agent import prompts
from agent.events import Delta
from agent.models.chat import ChatReader
from agent.models.protocol import Message, Protocol, Reader, Tools, assistant, user
from agent.models.reading import Live, Reading, read_text
from agent.models.schemas import signature
from agent.state import Step

PATIENCE = 2000  # characters read after an invented observation
LONGEST_THOUGHT = 600  # characters replayed; beyond that it is a thinking block


class Text(Protocol):
    name = "text"

    def opening(self, tools: Tools, instructions: str) -> list[Message]:
        return self.system(prompts.text_system(map(signature, tools.values()), instructions))

    def step(self, step: Step, results: Sequence[str], ours: bool, ids: set[str]) -> list[Message]:
        actions = [
            f"Action: {call.name}\nAction Input: {json.dumps(call.arguments, ensure_ascii=False)}"
            for call in step.reply.calls
        ]
        return [
            assistant("\n".join([f"Thought: {short_thought(step)}", *actions])),
            user("\n".join(f"Observation: {result}" for result in results)),
        ]

    def answer(self, text: str, step: Step | None = None, ours: bool = False) -> list[Message]:
        return [assistant(f"Thought: {short_thought(step)}\nFinal Answer: {text}")]

    def reader(self, tools: Tools) -> Reader:
        return TextReader(tools)


class TextReader(ChatReader):
    def __init__(self, tools: Tools) -> None:
        super().__init__(tools, self._follow)
        self.live = Live(labels=True)
        self.invented = 0

    def read(self, content: str) -> Reading:
        return read_text(content, self.schemas, labels=True)

    def _follow(self, text: str) -> Sequence[Delta]:
        if not self.live.overrun:
            return self.live.feed(text)
        # Some templates open a thinking block unseen, so all this may yet prove to be a draft.
        self.invented += len(text)
        if self.invented - len(text) <= PATIENCE < self.invented:
            self.overrun = "</think" not in "".join(self.content)
        return ()


def short_thought(step: Step | None) -> str:
    thought = step.reply.thought if step else ""
    return thought if 0 < len(thought) <= LONGEST_THOUGHT else prompts.NO_THOUGHT
