"""Background work on reused threads, as starting one costs a tenth of a step.

Unlike an executor's, these threads have no upper number, so a hung tool holds up nobody, and the
process does not wait for them when it exits.
"""

import contextvars
import os
import threading
from collections.abc import Callable
from functools import partial
from queue import SimpleQueue

MOST_IDLE = 16

Inbox = SimpleQueue[Callable[[], object]]
_idle: list[Inbox] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)  # Threads do not survive a fork.


def in_background(work: Callable[[], object]) -> None:
    try:
        inbox = _idle.pop()
    except IndexError:
        inbox = Inbox()
        threading.Thread(target=_serve, args=(inbox,), name="stepglass", daemon=True).start()
    inbox.put(partial(contextvars.copy_context().run, work))


def _serve(inbox: Inbox) -> None:
    while True:
        inbox.get()()
        if len(_idle) >= MOST_IDLE:
            return
        _idle.append(inbox)
