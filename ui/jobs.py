"""What a thread of the worker is doing, as far as the store cannot tell.

That is text as it streams, and a message that is not recorded yet.
"""

import logging
import threading
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from typing import BinaryIO

from agent import Agent, StepglassError
from agent.agent import Stream
from agent.events import Delta, Event, Noted, Replied, Requested, Started
from agent.models import local

Upload = tuple[str, BinaryIO]


class Cancelled(Exception):
    """Unwinds a job that was stopped before it had a run to stop."""


@dataclass
class Reply:
    """One step's text so far. The engine has masked it."""

    thought: str = ""
    answer: str = ""

    def add(self, piece: Delta) -> None:
        if piece.kind == "thought":
            self.thought += piece.text
        else:
            self.answer += piece.text


@dataclass(eq=False)
class Job:
    message: str = ""  # until it is recorded
    uploads: list[Upload] = field(default_factory=list)  # until they are read
    run: str = ""
    owner: str = ""
    doing: str = ""  # what holds it up before the run starts
    fraction: float | None = None
    error: str = ""
    events: int = 0  # how many it has seen recorded
    again: bool = False  # a decision came while it worked
    over: bool = False
    watchers: set[Callable[[], None]] = field(default_factory=set)  # told of each change
    reply: Reply = field(default_factory=Reply)

    @property
    def working(self) -> bool:
        return not (self.over or self.error)

    @property
    def stage(self) -> object:
        """Changes whenever a page that shows the job has to be drawn anew."""
        return id(self), self.events, self.working, self.error, bool(self.doing)

    def report(self, progress: local.Progress | str) -> None:
        """Says what it is doing, and finds out whether it should."""
        if self.error:
            raise Cancelled
        self.doing = str(progress)
        self.fraction = None if isinstance(progress, str) else progress.fraction or None
        self.announce()

    def announce(self) -> None:
        for watcher in list(self.watchers):
            watcher()

    def follow(self, stream: Stream, agent: Agent) -> None:
        self.report("")
        with closing(stream):
            for piece in stream:
                if isinstance(piece, Delta):
                    self.reply.add(piece)
                else:
                    self._note(piece, agent)
                self.announce()

    def _note(self, event: Event, agent: Agent) -> None:
        if isinstance(event, Started) and not self.run:
            self.run, self.message = event.run, ""
            if self.error:  # stopped just as it began
                agent.stop(self.run)
                self.error = ""
        if isinstance(event, Requested | Noted) or (isinstance(event, Replied) and event.calls):
            self.reply = Reply()
        self.events += 1


def spawn(job: Job, work: Callable[[Job], None]) -> None:
    def guarded() -> None:
        try:
            work(job)
        except Cancelled:
            pass
        except Exception as error:
            if not isinstance(error, StepglassError):
                logging.getLogger(__name__).exception("A job failed.")
            job.error = sentence(error)
        finally:
            job.over = True
            job.announce()

    threading.Thread(target=guarded, name="stepglass-job", daemon=True).start()


def sentence(error: Exception) -> str:
    if isinstance(error, StepglassError):
        return str(error)
    return f"Stepglass met a fault of its own ({type(error).__name__}). Its terminal says more."
