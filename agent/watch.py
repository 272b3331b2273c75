"""A run is stopped by recording that it ended. The watch carries that news to its owner."""

import math
import threading
import time
from collections.abc import Callable

from agent.errors import NotFound, StoreError
from agent.store import Store
from agent.threads import in_background

TICK = 0.1  # seconds
LOOKS_A_SECOND = 50  # of all the watches in a process together, however many runs it has

_watches: set["Watch"] = set()


class Stopped(Exception):
    """The run was stopped while its owner waited for a model or a tool."""


class Watch:
    """A thread that calls `interrupt` once the run is stopped or `deadline` has passed."""

    def __init__(self, is_stopped: Callable[[], bool]) -> None:
        self.stopped = False
        self.deadline = math.inf
        self.interrupt: Callable[[], None] | None = None
        self._is_stopped = is_stopped
        self._closed = threading.Event()

    def __enter__(self) -> "Watch":
        _watches.add(self)
        in_background(self._keep)
        return self

    def __exit__(self, *error: object) -> None:
        _watches.discard(self)
        self._closed.set()

    @property
    def closed(self) -> bool:
        return self._closed.is_set()

    def check(self, afresh: bool = False) -> None:
        if self.stopped or (afresh and self._is_stopped()):
            raise Stopped

    def sleep(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while (left := until - time.monotonic()) > 0:
            self.check()
            time.sleep(min(left, TICK))

    def _keep(self) -> None:
        while not self._closed.wait(max(TICK, len(_watches) / LOOKS_A_SECOND)):
            self.stopped = self.stopped or self._is_stopped()
            if (self.stopped or time.monotonic() > self.deadline) and (interrupt := self.interrupt):
                interrupt()


def watching(store: Store, run: str) -> Watch:
    def is_stopped() -> bool:
        try:
            return store.summary(run).status == "stopped"
        except NotFound:  # deleted
            return True
        except StoreError:  # The owner hears of that when it next writes.
            return False

    return Watch(is_stopped)
