"""What a stream held, as one step. Every protocol's reply ends up here."""

import json
import re
from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from agent import prompts
from agent.events import Replied, ToolCall, Usage
from agent.models.reading import Reading

# Finish reasons, under their many names.
OUT_OF_ROOM = re.compile(r"length|max.*tokens|exceeded|limit|incomplete", re.I)
FILTERED = re.compile(r"filter|sensitive|safety|recitation|prohibited", re.I)


def assemble(
    content: str,
    reading: Reading,
    thinking: Iterable[str],
    calls: list[ToolCall],
    echo: dict[str, Any],
    usage: Usage,
    finish: str,
) -> Replied:
    """`reading` is what `content` says. Beside the endpoint's own `calls`, that is an aside."""
    aside = reading.answer if calls else ""
    thought = "\n\n".join(filter(None, (*thinking, reading.thought, aside)))
    calls = calls or reading.calls
    answer, problem = ("", "") if calls else (reading.answer, reading.problem)
    if cut := _why_cut(finish):  # Nothing in such a reply is final: more might have followed.
        calls = [
            replace(call, arguments={}, problem=cut, raw=call.raw or json.dumps(call.arguments))
            for call in calls
        ]
        answer, problem = "", "" if calls else cut
    text = "" if content == answer else content
    return Replied(thought, calls, answer, problem, text, aside, echo, usage)


def count(usage: Any, *path: str) -> int:
    """A count of tokens that makes no sense is no count, and no reason to lose the reply."""
    for key in path:
        usage = usage.get(key) if isinstance(usage, dict) else None
    return int(usage) if isinstance(usage, int | float) and 0 < usage < 1e9 else 0


def _why_cut(finish: str) -> str:
    if FILTERED.search(finish):
        return prompts.FILTERED
    return prompts.CUT_OFF if OUT_OF_ROOM.search(finish) else ""
