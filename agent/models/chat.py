"""Assembling a chat-completions stream. The protocols differ only in how they read the result."""

import re
from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

from agent.events import Delta, Replied, Usage
from agent.models.assembly import assemble, count
from agent.models.failures import ModelError, failure_in_stream
from agent.models.fragments import Fragments
from agent.models.protocol import Reader, Tools
from agent.models.reading import Reading
from agent.models.sse import DONE, Chunk

REASONING_FIELDS = ("reasoning_content", "reasoning")
BROKE_OFF = re.compile(r"error|insufficient|abort|cancel|malformed", re.I)  # a finish reason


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
        if delta.keys() <= {"role", "tool_calls"}:
            return ()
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
        echo: dict[str, Any] = {"reasoning_details": self.details} if self.details else {}
        if self.reasoning_field:
            echo[self.reasoning_field] = thinking
        reading, calls = self.read(content), self.fragments.calls()
        return assemble(content, reading, [thinking.strip()], calls, echo, self.usage, self.finish)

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


def _text(content: Any, kind: str = "text") -> str:
    """Content is a string or a list of typed parts, which may nest."""
    if isinstance(content, list):
        parts = (part for part in content if isinstance(part, dict) and part.get("type") == kind)
        return "".join(_text(part.get(kind)) for part in parts)
    return content if isinstance(content, str) and kind == "text" else ""


def _usage(usage: Any) -> Usage:
    read, written = count(usage, "prompt_tokens"), count(usage, "completion_tokens")
    # Some leave the reasoning out of the completion, but not out of the total.
    written = max(written, count(usage, "total_tokens") - read)
    cached = count(usage, "prompt_tokens_details", "cached_tokens")
    return Usage(read, written, min(read, cached or count(usage, "prompt_cache_hit_tokens")))
