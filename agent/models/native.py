"""The `native` protocol: the endpoint's own tool calls."""

import re
from collections.abc import Sequence
from typing import Any

import msgspec

from agent import prompts
from agent.models.chat import ChatReader
from agent.models.protocol import Message, Protocol, Reader, Tools, assistant, wire_id
from agent.models.reading import Live, Reading, read_text
from agent.models.schemas import definition, wire_name
from agent.state import Step

# What Gemini's docs say to send for a call that another model made.
NO_SIGNATURE = {
    "extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}
}


# A model whose tools were dropped may answer in the text protocol, unasked.
IN_LABELS = re.compile(r"\s*(?:Thought:.*\n)?Final Answer:", re.S)


class Native(Protocol):
    name = "native"

    def fields(self, tools: Tools) -> dict[str, Any]:
        offered = [
            {"type": "function", "function": definition(tool, self.quirks)}
            for tool in tools.values()
        ]
        return super().fields(tools) | ({"tools": offered} if offered else {})

    def opening(self, tools: Tools, instructions: str) -> list[Message]:
        return self.system(prompts.native_system(instructions))

    def step(self, step: Step, results: Sequence[str], ours: bool, ids: set[str]) -> list[Message]:
        calls, answers = [], []
        unsigned = NO_SIGNATURE if "needs_signature" in self.quirks else {}
        for call, result in zip(step.reply.calls, results, strict=True):
            id = wire_id(call.id, call.provider_id if ours else "", ids)
            arguments = msgspec.json.encode(call.arguments).decode()
            function = {"name": wire_name(call.name), "arguments": arguments}
            echo = self._echo(call.echo, ours) or unsigned
            calls.append({"id": id, "type": "function", "function": function, **echo})
            answers.append({"role": "tool", "tool_call_id": id, "content": result})
        content = step.reply.aside or ("" if "no_null_content" in self.quirks else None)
        return [assistant(content) | {"tool_calls": calls} | self._reasoning(step, ours), *answers]

    def answer(self, text: str, step: Step | None = None, ours: bool = False) -> list[Message]:
        return [assistant(text) | self._reasoning(step, ours)]

    def reader(self, tools: Tools) -> Reader:
        return NativeReader(tools, Live(labels=False).feed)

    def _reasoning(self, step: Step | None, ours: bool) -> dict[str, Any]:
        blank = {"reasoning_content": " "} if "needs_reasoning" in self.quirks else {}
        return blank | (self._echo(step.reply.echo, ours) if step else {})

    def _echo(self, echo: dict[str, Any], ours: bool) -> dict[str, Any]:
        return echo if ours and "no_echo" not in self.quirks else {}


class NativeReader(ChatReader):
    def read(self, content: str) -> Reading:
        return read_text(content, self.schemas, labels=bool(IN_LABELS.match(content)))
