"""The next request: built from the record, kept within the model's window, and recorded exactly.

A request only ever grows at its end, until old turns are summarised. So provider caches hit, and
the record needs just the new messages.
"""

from collections.abc import Iterable
from typing import Any

import msgspec

from agent.context.history import History
from agent.context.observations import PAGER, page_size, pager
from agent.events import Equipped, Event, Noted, Requested
from agent.log import Log
from agent.masking import Masker
from agent.models.failures import ModelError
from agent.models.model import BYTES_PER_TOKEN, Model
from agent.models.protocol import Tools
from agent.setup import Setup
from agent.state import Conversation, Run, Step, Thread
from agent.tools.tool import Tool

FULL = 0.8  # of the window; the rest is for the reply
SMALLEST_WINDOW = 256  # tokens


class Prompt:
    def __init__(self, setup: Setup, log: Log, run: str) -> None:
        self.setup = setup
        self.model = model = setup.model
        self.log = log
        self.run = run
        self.protocol = model.protocol
        self.head = ""
        self.tools: Tools = {}  # as offered in the request
        self.bytes_per_token = BYTES_PER_TOKEN
        trimmed = self.thread.trimmed
        learned = trimmed.window if trimmed and trimmed.model == model.name else None
        self.window = min(filter(None, (model.context_window, learned)), default=None)
        self._history = self._new_history()
        self._history_shape: tuple[object, ...] = ()
        self._head_shape: tuple[object, ...] = ()
        self._overflowed = ""  # the body that the endpoint last found too long

    @property
    def thread(self) -> Thread:
        return self.log.state.thread(self.run)

    @property
    def tokens(self) -> int:
        return round((len(self.head) + self._history.size) / self.bytes_per_token)

    @property
    def overflows(self) -> bool:
        return bool(self.window and self.tokens > self.window * FULL)

    def update(self, usable: Tools) -> None:
        """Catches up with the record, starting afresh if anything that shapes it has changed."""
        thread = self.thread
        shape = (self.model.protocol, thread.trimmed, self.window)
        if shape != self._history_shape:
            self._history_shape, self.protocol = shape, self.model.protocol
            self._history = self._new_history()
        self._history.catch_up(thread, usable)
        self.tools = usable
        if self._history.has_cut or thread.trimmed:
            self.tools = {**usable, PAGER: self.pager}
        instructions = f"{self.setup.instructions}\n\n{self.log.state.instructions}".strip()
        constraint = self.protocol.constraint(thread.runs[-1], self.tools)
        head_shape = (self.protocol, constraint, instructions, *self.tools)
        if head_shape != self._head_shape:
            self._head_shape = head_shape
            self.head = head(self.model, self.tools, constraint, instructions, self.log.mask)

    @property
    def pager(self) -> Tool:
        return pager(page_size(self.window))

    def request(self, run: Run) -> list[Event]:
        """The record of the request, and of what shaped it."""
        thread, messages = self.thread, self._history.messages
        kept = min(len(messages), len(thread.messages))
        if messages[:kept] != thread.messages[:kept]:
            kept = next(n for n in range(kept) if messages[n] != thread.messages[n])
        request = Requested(
            self.model.name,
            self.model.base_url,
            self.protocol.name,
            "" if self.head == thread.head else self.head,
            kept,
            messages[kept:],
            self.model.prices,
            run=run.id,
        )
        events: list[Event] = []
        last = thread.runs[-2].request if len(thread.runs) > 1 else None
        if self.model.notice and not (run.request or (last and last.protocol == request.protocol)):
            events.append(Noted("adapted", self.model.notice, run=run.id))
        equipment = self.setup.equipment(self.tools, self.protocol, self.window)
        if equipment != thread.equipment:
            events.append(Equipped(equipment, run=run.id))
        return [*events, request]

    def calibrate(self, tokens: int) -> None:
        """Learns the size of a token from the endpoint's count for the last request."""
        ratio = (len(self.head) + self._history.size) / max(1, tokens)
        if 1 <= ratio <= 8:  # Anything else is not a count of this request.
            self.bytes_per_token = min(ratio, 4.5)

    def adapt(self, error: ModelError) -> str | None:
        """Learns the window from an overflow, unless shrinking the request has stopped helping."""
        if error.kind != "overflow" or body(self.thread) == self._overflowed:
            return None
        self._overflowed = body(self.thread)
        self.model.context_window = error.window or self.model.context_window
        self.window = max(SMALLEST_WINDOW, error.window or int(self.tokens * 0.9))
        # The request is over the window, whatever our estimate said.
        self.bytes_per_token *= min(1.0, self.tokens / (self.window * 1.1))
        return "The request overflowed the model's context window, so it is being shortened."

    def _new_history(self) -> History:
        return History(self.protocol, self._is_ours, self.window)

    def _is_ours(self, step: Step) -> bool:
        made_by = (step.request.model, step.request.endpoint, step.request.protocol)
        return made_by == (self.model.name, self.model.base_url, self.protocol.name)


def head(
    model: Model, tools: Tools, constraint: dict[str, Any], instructions: str, mask: Masker
) -> str:
    """The request's JSON up to the conversation's first message."""
    protocol = model.protocol
    opening = {protocol.list_field: protocol.opening(tools, instructions)}
    whole = msgspec.json.encode(mask(model.fields(protocol, tools) | constraint | opening))
    return whole.decode().removesuffix("]}")


def body(thread: Thread) -> str:
    """The latest request, exactly as it was sent."""
    return ",".join([thread.head, *thread.messages]) + "]}"


def request_of(events: Iterable[Event], request: Requested) -> str:
    """An earlier request, exactly as it was sent."""
    state = Conversation("")
    for event in events:
        state.apply(event)
        if event == request:
            break
    return body(state.thread(request.run))
