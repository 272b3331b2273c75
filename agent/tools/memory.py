"""Memory across conversations. Remembering is risky, because a web page could plant a memory."""

import re
from collections.abc import Sequence
from typing import Protocol

from agent.events import Arguments, Observation
from agent.tools.tool import Context, Preview, Tool, ToolError, tool

LONGEST_MEMORY = 2000  # characters
MOST_RECALLED = 20


class Memory(Protocol):
    @property
    def text(self) -> str: ...


class Memories(Protocol):
    def of(self, owner: str) -> Sequence[Memory]:
        """Newest first."""

    def save(self, owner: str, text: str) -> None: ...


def memory_tools(memories: Memories) -> list[Tool]:
    def known(context: Context) -> list[str]:
        return [memory.text for memory in memories.of(context.conversation.owner)]

    @tool(preview=_preview)
    def remember(fact: str, context: Context) -> str:
        """Keep a fact for later conversations, when the user asks you to."""
        if not 0 < len(fact := fact.strip()) <= LONGEST_MEMORY:
            raise ToolError(f"Give one fact, of at most {LONGEST_MEMORY} characters.")
        if fact not in known(context):
            memories.save(context.conversation.owner, fact)
        return "Remembered."

    @tool(risk="safe", offered=lambda context: bool(known(context)))
    def recall(query: str, context: Context) -> Observation:
        """Look up what the user asked you to remember in earlier conversations."""
        # The best matches come first, but others follow: "diet" should find "is vegetarian".
        wanted, facts = _terms(query), known(context)
        best = sorted(facts, key=lambda fact: -len(wanted & _terms(fact)))[:MOST_RECALLED]
        more = (
            f"The closest {len(best)} of {len(facts)} memories." if len(facts) > len(best) else ""
        )
        return Observation(True, best, more)

    return [remember, recall]


def _preview(arguments: Arguments, context: Context) -> Preview:
    return Preview("Remembers this in every later conversation", arguments["fact"])


def _terms(text: str) -> set[str]:
    """The stems of words, and single Chinese characters, as Chinese has no spaces."""
    return {
        word[:5] for word in re.findall(r"[\u4e00-\u9fff]|[^\W\u4e00-\u9fff]+", text.casefold())
    }
