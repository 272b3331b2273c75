"""The `responses` protocol: OpenAI's Responses API, with nothing stored on its side."""

from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from agent import prompts
from agent.events import Delta, Replied, Usage
from agent.models.assembly import assemble, count
from agent.models.failures import failure_in_stream
from agent.models.protocol import Message, Protocol, Reader, Tools, assistant, wire_id
from agent.models.reading import Live, read_call, read_text
from agent.models.schemas import definition, wire_name
from agent.models.sse import Chunk
from agent.state import Step


class Responses(Protocol):
    name = "responses"
    path = "responses"
    list_field = "input"

    def fields(self, tools: Tools) -> dict[str, Any]:
        fields: dict[str, Any] = {"store": False}
        if "no_echo" not in self.quirks:
            fields["include"] = ["reasoning.encrypted_content"]
        if tools:  # Not strict, which would make every optional parameter a required one.
            fields["tools"] = [
                {"type": "function", **definition(tool, self.quirks), "strict": False}
                for tool in tools.values()
            ]
        return fields

    def opening(self, tools: Tools, instructions: str) -> list[Message]:
        return self.system(prompts.native_system(instructions))

    def step(self, step: Step, results: Sequence[str], ours: bool, ids: set[str]) -> list[Message]:
        calls, outputs = [], []
        for call, result in zip(step.reply.calls, results, strict=True):
            id = wire_id(call.id, call.provider_id if ours else "", ids)
            arguments = msgspec.json.encode(call.arguments).decode()
            function = {"call_id": id, "name": wire_name(call.name), "arguments": arguments}
            calls.append({"type": "function_call", **function})
            outputs.append({"type": "function_call_output", "call_id": id, "output": result})
        aside = [_said(step.reply.aside)] if step.reply.aside else []
        return [*self._reasoning(step, ours), *aside, *calls, *outputs]

    def answer(self, text: str, step: Step | None = None, ours: bool = False) -> list[Message]:
        return [*self._reasoning(step, ours), _said(text)]

    def reader(self, tools: Tools) -> Reader:
        return ResponsesReader(tools)

    def _reasoning(self, step: Step | None, ours: bool) -> list[Message]:
        if step and ours and "no_echo" not in self.quirks:
            return list(step.reply.echo.get("items", ()))
        return []


class ResponsesReader(Reader):
    """Deltas are only for show: the reply is read from the finished items."""

    def __init__(self, tools: Tools) -> None:
        self.schemas = {name: tool.parameters for name, tool in tools.items()}
        self.live = Live(labels=False)
        self.items: list[dict[str, Any]] = []
        self.response: dict[str, Any] = {}

    def feed(self, chunk: Chunk) -> Sequence[Delta]:
        match chunk.get("type") or chunk.get("object"):
            case "response.output_text.delta" | "response.refusal.delta":
                return self.live.feed(chunk["delta"])
            case "response.reasoning_summary_text.delta" | "response.reasoning_text.delta":
                return [Delta("thought", chunk["delta"])]
            case "response.output_item.done":
                self.items.append(chunk["item"])
            case "response.completed" | "response.incomplete" | "response":
                self.response, self.complete = chunk.get("response", chunk), True
            case "response.failed":
                raise failure_in_stream(chunk["response"].get("error"))
            case "error":
                raise failure_in_stream(chunk)
        return ()

    def reply(self) -> Replied:
        items = self.items or self.response.get("output") or []
        reasoning = [item for item in items if item["type"] == "reasoning"]
        content = "".join(_text(item, "content") for item in items if item["type"] == "message")
        reading = read_text(content, self.schemas, labels=False)
        calls = [
            replace(read_call(i["name"], i["arguments"], self.schemas), provider_id=i["call_id"])
            for i in items
            if i["type"] == "function_call"
        ]
        thoughts = [_text(item, "summary") or _text(item, "content") for item in reasoning]
        kept = [item for item in reasoning if item.get("encrypted_content")]
        echo, usage = {"items": kept} if kept else {}, _usage(self.response.get("usage"))
        incomplete = self.response.get("incomplete_details")
        finish = f"incomplete: {incomplete}" if incomplete else ""
        return assemble(content, reading, thoughts, calls, echo, usage, finish)


def _said(text: str) -> Message:
    return {"type": "message", **assistant(text)}  # llama.cpp needs the type.


def _text(item: dict[str, Any], field: str) -> str:
    return "".join(part.get("text") or part.get("refusal") or "" for part in item.get(field) or ())


def _usage(usage: Any) -> Usage:
    read, cached = (
        count(usage, "input_tokens"),
        count(usage, "input_tokens_details", "cached_tokens"),
    )
    return Usage(read, count(usage, "output_tokens"), min(read, cached))
