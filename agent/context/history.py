"""A conversation as messages. Whatever happened, they are valid: each call has its result, and the
user never speaks twice in a row or straight after a result.
"""

from collections.abc import Callable

import msgspec
from msgspec.structs import replace

from agent import prompts
from agent.context.observations import for_model, page_size
from agent.models.protocol import Message, Protocol, Tools, assistant, user
from agent.state import Run, Step, Thread

LONGEST_BAD_REPLY = 1000  # characters replayed of a reply that could not be read


class History:
    """Follows a growing conversation, and encodes each message once."""

    def __init__(
        self, protocol: Protocol, is_ours: Callable[[Step], bool], window: int | None
    ) -> None:
        self.protocol = protocol
        self.is_ours = is_ours
        self.window = window
        self.messages: list[str] = []
        self.size = 0  # bytes
        self.has_cut = False  # whether any result is shown in part
        self._place: tuple[int, int] | None = None  # the next run and step to encode
        self._ids: set[str] = set()

    def catch_up(self, thread: Thread, tools: Tools) -> None:
        runs, trimmed = thread.runs, thread.trimmed
        if self._place is None:
            self._place = (trimmed.runs, trimmed.steps) if trimmed else (0, 0)
            self._add([_question(runs[self._place[0]], trimmed.summary if trimmed else "")])
        first, done = self._place
        for number in range(first, len(runs)):
            run = runs[number]
            for step in run.steps[done:]:
                messages = self._step(step)
                if step.calls and (cue := self.protocol.cue(run, step, tools)):
                    messages[-1]["content"] += f"\n{cue}"
                self._add(messages)
            self._place, done = (number, len(run.steps)), 0
            if run is not runs[-1]:
                if not (run.steps and run.steps[-1].reply.answer):
                    self._add(self.protocol.answer(prompts.UNFINISHED))
                self._add([_question(runs[number + 1])])

    def _step(self, step: Step) -> list[Message]:
        reply = step.reply
        if reply.answer:
            return self.protocol.answer(reply.answer, step, self.is_ours(step))
        if reply.draft:
            draft = self.protocol.answer(reply.draft, step, self.is_ours(step))
            return [*draft, user(reply.problem)]
        if reply.problem:
            said = reply.text[:LONGEST_BAD_REPLY].strip() or prompts.NOTHING_SAID
            [stand_in] = self.protocol.answer("")
            return [stand_in | assistant(said), user(reply.problem)]
        whole = [call.ended for call in step.calls if call.ended]
        shown = [for_model(ended, page_size(self.window, len(whole))) for ended in whole]
        self.has_cut |= any(a is not b.observation for a, b in zip(shown, whole, strict=True))
        results = [msgspec.json.encode(observation).decode() for observation in shown]
        if self.window:
            step = _shortened(step, self.window // len(step.calls))
        return self.protocol.step(step, results, self.is_ours(step), self._ids)

    def _add(self, messages: list[Message]) -> None:
        for message in messages:
            encoded = msgspec.json.encode(message)
            self.messages.append(encoded.decode())
            self.size += len(encoded)


def _shortened(step: Step, size: int) -> Step:
    """Long arguments are cut as long results are: the latest step can never be summarised away."""

    def short(value: object) -> object:
        text = value if isinstance(value, str) else msgspec.json.encode(value).decode()
        return value if len(text) <= size else text[: size // 2] + prompts.ARGUMENT_CUT

    calls = [
        replace(call, arguments={name: short(value) for name, value in call.arguments.items()})
        for call in step.reply.calls
    ]
    return Step(step.request, replace(step.reply, calls=calls), step.calls, step.notes)


def _question(run: Run, summary: str = "") -> Message:
    return user(prompts.question(run.message, [a.description for a in run.attachments], summary))
