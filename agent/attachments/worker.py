"""Runs a function in another process, which is killed when it takes too much time or memory.

A process is used again for later calls, so only the first pays for the imports. It ends when its
input closes, which also happens when its parent is killed.
"""

import atexit
import importlib
import os
import pickle
import queue
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from agent.attachments.formats import MB
from agent.errors import StepglassError

_IDLE_BYTES = 500 * MB  # a process that holds more than this after a call is not kept
_START = "from agent.attachments.worker import serve; serve()"


class Overrun(StepglassError):
    """The process was stopped, or died. The message reads on from "It"."""


@dataclass(frozen=True)
class Limits:
    seconds: float
    memory: int


class _Worker:
    def __init__(self) -> None:
        import psutil

        path = os.pathsep.join(map(os.path.abspath, sys.path))
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _START],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            # numpy's threads for matrices are of no use here, and slow to start.
            env={**os.environ, "PYTHONPATH": path, "OPENBLAS_NUM_THREADS": "1"},
        )
        self._gauge = psutil.Process(self._process.pid)
        self._overrun = "stopped the process that worked on it"

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def _family(self) -> list[Any]:
        # In a virtual environment on Windows, the interpreter is the child of a launcher.
        return [self._gauge, *(self._gauge.children() if os.name == "nt" else ())]

    def memory(self) -> int:
        import psutil

        with suppress(psutil.Error):
            return sum(process.memory_info().rss for process in self._family())
        return 0

    def ask(self, request: object, limits: Limits) -> Any:
        assert self._process.stdin and self._process.stdout
        done = threading.Event()
        watch = threading.Thread(target=self._watch, args=(limits, done), daemon=True)
        watch.start()
        try:
            pickle.dump(request, self._process.stdin)
            self._process.stdin.flush()
            return pickle.load(self._process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            raise Overrun(self._overrun) from None
        finally:
            done.set()
            watch.join()

    def _watch(self, limits: Limits, done: threading.Event) -> None:
        deadline = time.monotonic() + limits.seconds
        while not done.wait(0.02):
            if time.monotonic() > deadline:
                self._overrun = f"took more than the limit of {limits.seconds:g} seconds"
            elif self.memory() > limits.memory:
                self._overrun = f"needed more than the limit of {limits.memory // MB} MB of memory"
            else:
                continue
            self._process.kill()
            self._process.wait()
            return

    def stop(self) -> None:
        with suppress(OSError), self._process:  # Leaving the block closes the pipes and waits.
            self._process.kill()


_idle: queue.LifoQueue[_Worker] = queue.LifoQueue(maxsize=2)
_at_once = threading.BoundedSemaphore(4)


def call(function: str, *arguments: object, limits: Limits) -> Any:
    """Calls "module.name" of this package, which the caller so need not import."""
    with _at_once:
        worker = _take()
        try:
            result = worker.ask((function, arguments), limits)
        except BaseException:
            worker.stop()
            raise
        _release(worker)
    if isinstance(result, Exception):
        raise result
    return result


def _take() -> _Worker:
    with suppress(queue.Empty):
        while not (worker := _idle.get_nowait()).alive:
            worker.stop()
        return worker
    return _Worker()


def _release(worker: _Worker) -> None:
    with suppress(queue.Full):
        if worker.memory() < _IDLE_BYTES:
            _idle.put_nowait(worker)
            return
    worker.stop()


@atexit.register
def stop_idle() -> None:
    with suppress(queue.Empty):
        while True:
            _idle.get_nowait().stop()


class _WithoutPandas:
    """Arrow imports pandas if it can, only to know its types. That doubles the time to start."""

    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name, name=name)


def serve() -> None:
    """The other process's whole life."""
    os.umask(0o077)
    sys.meta_path.insert(0, _WithoutPandas())
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever a library prints must not be taken for a reply.
    requests: queue.SimpleQueue[tuple[str, tuple[object, ...]]] = queue.SimpleQueue()

    def listen() -> None:
        try:
            while True:
                requests.put(pickle.load(sys.stdin.buffer))
        finally:
            os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    while True:
        replies.write(pickle.dumps(_answer(*requests.get())))
        replies.flush()


def _answer(function: str, arguments: tuple[object, ...]) -> object:
    module, name = function.split(".")
    try:
        return getattr(importlib.import_module(f"{__package__}.{module}"), name)(*arguments)
    except StepglassError as error:
        return error.with_traceback(None)
    except Exception as error:
        return StepglassError(f"{type(error).__name__}: {str(error)[:500]}")
