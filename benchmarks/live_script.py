"""The model that `live` scripts. It keeps a real model's pace, and notes when each thing leaves."""

import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from tests.support.endpoint import USAGE, Endpoint, Stream, call, delta

FIRST_TOKEN = 0.3  # seconds
PACE = 1 / 40
THOUGHT = 30  # tokens before each call
QUICK_ANSWER = 50  # tokens
WORD = " lorem"  # a token of the answer; nothing else on a page has it


class Stamp(threading.Event):
    """The endpoint waits for an event before it sends the next chunk. This one notes the time."""

    def __init__(self, times: list[float]) -> None:
        super().__init__()
        self.times = times

    def wait(self, timeout: float | None = None) -> bool:
        self.times.append(time.time())
        return True


@dataclass
class Script:
    """One run: some steps that call `calculate`, then an answer. It begins once `go` is set."""

    calls: int
    tokens: int
    delay: float = 0.0  # after `go`, so that runs do not keep in step with each other
    go: threading.Event = field(default_factory=threading.Event)
    asked: list[float] = field(default_factory=list)  # when each request came
    replied: list[float] = field(default_factory=list)  # when each reply was complete
    sent: list[float] = field(default_factory=list)  # when each token of the answer left

    def reply(self) -> Stream:
        self.asked.append(time.time())
        step = len(self.asked)
        start = [self.go, self.delay] if step == 1 else []
        body = self._call(step) if step <= self.calls else self._answer()
        return Stream([*start, FIRST_TOKEN, *body, Stamp(self.replied), USAGE])

    def _call(self, step: int) -> Iterator[object]:
        yield from [delta(content=" hmm"), PACE] * THOUGHT
        yield from call("calculate", expression=f"{step} + 1").chunks[:-1]

    def _answer(self) -> Iterator[object]:
        yield from [Stamp(self.sent), delta(content=WORD), PACE] * self.tokens
        yield delta("stop")


def play(endpoint: Endpoint, scripts: dict[str, Script]) -> None:
    """Answers each message by the script of that name."""

    def reply(request: dict[str, Any]) -> Stream:
        said = [message["content"] for message in request["messages"] if message["role"] == "user"]
        return next(script for name, script in scripts.items() if name in said[-1]).reply()

    endpoint.otherwise = reply


def hurry(endpoint: Endpoint) -> None:
    """Answers every message with one call and an answer, at once."""

    def reply(request: dict[str, Any]) -> Stream:
        endpoint.requests.clear()  # Thousands of them would fill this process.
        if request["messages"][-1]["role"] == "user":
            return call("calculate", thought="Let me work it out.", expression="847 * 293")
        return Stream([*[delta(content=WORD)] * QUICK_ANSWER, delta("stop"), USAGE])

    endpoint.otherwise = reply
