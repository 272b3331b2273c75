"""A protocol is one way to put a conversation to a model, and to read its reply."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from agent.events import Delta, Replied
from agent.models.sse import Chunk
from agent.state import Run, Step, Thread
from agent.tools.tool import Tool

Message = dict[str, Any]
Tools = Mapping[str, Tool]


class Reader(ABC):
    """Assembles one streamed reply."""

    complete = False  # an end mark has come
    overrun = False  # the model runs on, inventing observations, so read no further

    @abstractmethod
    def feed(self, chunk: Chunk) -> Sequence[Delta]: ...

    @abstractmethod
    def reply(self) -> Replied: ...


class Protocol(ABC):
    name: ClassVar[str]
    path: ClassVar[str] = "chat/completions"
    list_field: ClassVar[str] = "messages"

    def __init__(self, quirks: frozenset[str] = frozenset()) -> None:
        self.quirks = quirks

    def fields(self, tools: Tools) -> dict[str, Any]:
        """The request's fields, apart from the model and the messages."""
        return {} if "no_usage" in self.quirks else {"stream_options": {"include_usage": True}}

    @abstractmethod
    def opening(self, tools: Tools, instructions: str) -> list[Message]:
        """The messages before the conversation. They stay the same, so that caches hit."""

    @abstractmethod
    def step(self, step: Step, results: Sequence[str], ours: bool, ids: set[str]) -> list[Message]:
        """A step with calls, and their results.

        `ours` says whether this endpoint made the step, and `ids` holds the call ids used so far.
        """

    @abstractmethod
    def reader(self, tools: Tools) -> Reader: ...

    def answer(self, text: str, step: Step | None = None, ours: bool = False) -> list[Message]:
        """An answer, or, with no step, a remark that stands in for one."""
        return [assistant(text)]

    def cue(self, run: Run, step: Step, tools: Tools) -> str:
        """Advice to add to a step's results."""
        return ""

    def constraint(self, run: Run, tools: Tools) -> dict[str, Any]:
        """Further fields, which hold the run's next step to a form."""
        return {}

    def vet(self, reply: Replied, thread: Thread, tools: Tools) -> Replied:
        """The reply, or the same with a `problem` that sends it back."""
        return reply

    def system(self, text: str) -> list[Message]:
        if "no_system" in self.quirks:
            return [user(text), *self.answer("Understood.")]
        return [{"role": "system", "content": text}]


def user(text: str) -> Message:
    return {"role": "user", "content": text}


def assistant(text: str | None) -> Message:
    return {"role": "assistant", "content": text}


def wire_id(own_id: str, provider_id: str, used: set[str]) -> str:
    """The provider's id if it gave a fresh one, else nine characters, as the strictest require."""
    id = provider_id if provider_id and provider_id not in used else own_id[:9]
    used.add(id)
    return id
