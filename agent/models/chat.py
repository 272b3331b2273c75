"""Assembling a chat-completions stream. The protocols differ only in how they read the result."""

import json
import re
from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

from msgspec.structs import replace

from agent import prompts
from agent.events import Delta, Replied, Usage
from agent.models.failures import ModelError, failure_in_stream
from agent.models.fragments import Fragments
from agent.models.protocol import Reader, Tools
from agent.models.reading import Reading
from agent.models.sse import DONE, Chunk

REASONING_FIELDS = ("reasoning_content", "reasoning")
# Finish reasons, under their many names.
BROKE_OFF = re.compile(r"error|insufficient|abort|cancel|malformed", re.I)
OUT_OF_ROOM = re.compile(r"length|max.*tokens|exceeded|limit", re.I)
FILTERED = re.compile(r"filter|sensitive|safety|recitation|prohibited", re.I)


class ChatReader(Reader):
    def __init__(self, tools: Tools, preview: Callable[[str], Sequence[Delta]]) -> None:
        self.schemas = {name: tool.parameters for name, tool in tools.items()}
        self.preview = preview
        self.content: list[str] = []
        self.thinking: list[str] = []
        self.reasoning_field = ""
        self.details: list[dict[str, Any]] = []
        self.fragments = Fragments(self.schemas)
        self.finish = ""
        self.usage = Usage()

    @abstractmethod
    def read(self, content: str) -> Reading: ...

    def feed(self, chunk: Chunk) -> Sequence[Delta]:
        if usage := chunk.get("usage"):
            self.usage = _usage(usage)
        if not (choices := chunk.get("choices")):
            self.complete = self.complete or chunk is DONE
            return ()
        if error := choices[0].get("error"):
            raise failure_in_stream(error)
        if finish := choices[0].get("finish_reason"):
            self.finish, self.complete = finish, True
        delta = choices[0].get("delta") or choices[0].get("message") or {}
        content = delta.get("content")
        if len(delta) == 1 and type(content) is str:  # nearly every chunk
            return self._say(content)
        for fragment in delta.get("tool_calls") or ():
            self.fragments.add(fragment)
        for detail in delta.get("reasoning_details") or ():
            self._detail(detail)
        name = next((name for name in REASONING_FIELDS if delta.get(name)), "")
        self.reasoning_field = name or self.reasoning_field
        thought = _text(delta.get(name)) + _text(content, "thinking")
        self.thinking.append(thought)
        said = self._say(_text(content, "text") + _text(delta.get("refusal")))
        return [Delta("thought", thought), *said] if thought else said

    def reply(self) -> Replied:
        if BROKE_OFF.search(self.finish):
            raise ModelError(f"The endpoint broke off the reply ({self.finish}).", "passing")
        content, thinking = "".join(self.content), "".join(self.thinking)
        reading = self.read(content)
        calls = self.fragments.calls()
        echo: dict[str, Any] = {"reasoning_details": self.details} if self.details else {}
        if self.reasoning_field:
            echo[self.reasoning_field] = thinking
        aside = reading.answer if calls else ""
        thought = "\n\n".join(filter(None, (thinking.strip(), reading.thought, aside)))
        reply = Replied(thought, calls or reading.calls, aside=aside, echo=echo, usage=self.usage)
        if not reply.calls:
            reply = replace(reply, answer=reading.answer, problem=reading.problem)
        if OUT_OF_ROOM.search(self.finish) or FILTERED.search(self.finish):
            reply = cut_off(reply, self.finish)
        return replace(reply, text="" if content == reply.answer else content)

    def _say(self, text: str) -> Sequence[Delta]:
        self.content.append(text)
        return self.preview(text) if text else ()

    def _detail(self, detail: dict[str, Any]) -> None:
        """Fragments of one reasoning block are merged, as their signature covers the whole."""
        last = self.details[-1] if self.details else {}
        same = all(last.get(key) == detail.get(key) for key in ("type", "index"))
        if not (last and same) or "data" in last or last.get("signature"):
            self.details.append(dict(detail))
            return
        for key, value in detail.items():
            if value:
                last[key] = (last.get(key) or "") + value if key in ("text", "summary") else value


def cut_off(reply: Replied, why: str) -> Replied:
    """Nothing in a reply that ran out of room is taken as final: more might have followed."""
    problem = prompts.FILTERED if FILTERED.search(why) else prompts.CUT_OFF
    calls = [
        replace(call, arguments={}, problem=problem, raw=call.raw or json.dumps(call.arguments))
        for call in reply.calls
    ]
    return replace(reply, calls=calls, answer="", problem="" if calls else problem)


def _text(content: Any, kind: str = "text") -> str:
    """Content is a string or a list of typed parts, which may nest."""
    if isinstance(content, list):
        parts = (part for part in content if isinstance(part, dict) and part.get("type") == kind)
        return "".join(_text(part.get(kind)) for part in parts)
    return content if isinstance(content, str) and kind == "text" else ""


def _usage(usage: Any) -> Usage:
    read, written = _count(usage, "prompt_tokens"), _count(usage, "completion_tokens")
    # Some leave the reasoning out of the completion, but not out of the total.
    written = max(written, _count(usage, "total_tokens") - read)
    cached = _count(usage, "prompt_tokens_details", "cached_tokens")
    return Usage(read, written, min(read, cached or _count(usage, "prompt_cache_hit_tokens")))


def _count(value: Any, *path: str) -> int:
    """A count that makes no sense is no count, and no reason to lose the reply."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return int(value) if isinstance(value, int | float) and 0 < value < 1e9 else 0
