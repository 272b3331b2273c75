"""Runs live here, in threads, so that no click, reload or closed tab can end or repeat one.

A job is dropped when it ends, unless it failed and the user has yet to deal with that.
"""

import copy
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from agent import StepglassError
from agent.attachments import attach
from agent.errors import Busy
from agent.models import local
from ui.home import Home
from ui.home.settings import ModelChoice
from ui.jobs import Job, Upload, spawn


@dataclass
class _Preparation:
    job: Job = field(default_factory=lambda: Job(over=True))
    model: ModelChoice | None = None


class Worker:
    """One job at a time for each conversation, and one that gets the default model ready."""

    def __init__(self, home: Home) -> None:
        self.home = home
        self._preparation = _Preparation()
        self._jobs: dict[str, Job] = {}
        self._lock = threading.RLock()

    def seen_from(self, home: Home) -> "Worker":
        """The same worker, with one person's rights."""
        view = copy.copy(self)
        view.home = home
        return view

    @property
    def preparing(self) -> Job:
        return self._preparation.job

    def job(self, conversation: str | None) -> Job | None:
        job = self._jobs.get(conversation or "")
        return job if job and (self.home.admin or job.owner == self.home.user) else None

    def send(self, conversation: str, message: str, uploads: Sequence[Upload] = ()) -> None:
        self.home.require_owner(conversation)
        with self._lock:
            if (other := self.job(conversation)) and other.working:
                if message and message == other.message and not uploads:
                    return
                raise Busy("The agent is still working on the last message. Wait, or stop it.")
            self._begin(conversation, Job(message, list(uploads)))

    def resume(self, conversation: str, run: str) -> None:
        """Another person's run is resumed only to act on a decision, and then as its owner."""
        may = self.home.owns(conversation) or self.home.store.summary(run).status == "waiting"
        with self._lock:
            if (other := self.job(conversation)) and other.working:
                other.again = True
            elif may:
                self._begin(conversation, Job(run=run))

    def retry(self, conversation: str) -> None:
        """Starts a failed job anew."""
        self.home.require_owner(conversation)
        with self._lock:
            if (failed := self.job(conversation)) and failed.error:
                self._begin(conversation, Job(failed.message, list(failed.uploads), failed.run))

    def dismiss(self, conversation: str) -> None:
        """Forgets a failed job."""
        with self._lock:
            if (failed := self.job(conversation)) and failed.error:
                del self._jobs[conversation]

    def stop(self, conversation: str) -> None:
        if (job := self.job(conversation)) and job.working and (job.doing or not job.run):
            job.error = "Stopped before the message was sent."
            if job.run:  # It was waiting for its model. The record will say that it was stopped.
                self.dismiss(conversation)
        for run in self.home.store.runs(conversation, limit=1):
            self.home.commands().stop(run.id)

    def delete(self, conversation: str) -> None:
        self.home.require_deletable(conversation)
        self.stop(conversation)
        self.home.delete(conversation)
        self._jobs.pop(conversation, None)

    def prepare(self, again: bool = False) -> None:
        """Downloads, starts and warms up the default model, once for each model."""
        choice = self.home.choice()
        with self._lock:
            if choice == self._preparation.model and not (again and self.preparing.error):
                return
            self.preparing.error = "Another model was chosen."
            self._preparation.model, self._preparation.job = choice, Job()
            spawn(self.preparing, self._prepare)

    def pause(self) -> None:
        self.home.require_admin()
        self.preparing.error = "Paused. The download will go on from where it stopped."

    def close(self) -> None:
        """Runs that are under way are left as they are, to be resumed after the next start."""
        local.stop_all()
        if toolbox := vars(self.home).get("toolbox"):
            toolbox.servers.close()

    def _prepare(self, job: Job) -> None:
        agent = self.home.agent(progress=job.report)
        job.over = True  # A question need not wait for the rest.
        job.announce()
        with suppress(StepglassError):  # If this matters, the first question will say so.
            agent.warm_up()

    def _begin(self, conversation: str, job: Job) -> None:
        owners = self.seen_from(self.home.of_owner(conversation))
        job.owner = owners.home.user
        self._jobs[conversation] = job
        spawn(job, lambda job: owners._work(conversation, job))

    def _work(self, conversation: str, job: Job) -> None:
        self._attach(conversation, job)
        if job.run or job.message:
            job.report("Getting ready")
            agent = self.home.agent(conversation, job.report)
            if job.run:
                job.follow(agent.stream_resume(job.run), agent)
            else:
                job.follow(agent.stream(job.message, conversation), agent)
        while not self._finish(conversation, job):
            if self.home.store.summary(job.run).status == "waiting":
                job.follow(agent.stream_resume(job.run), agent)

    def _attach(self, conversation: str, job: Job) -> None:
        while job.uploads:
            name, content = job.uploads[0]
            job.report(f"Reading {name}")
            attachment = attach(self.home.workspace(conversation), name, content)
            self.home.commands().announce(conversation, attachment.name, attachment.description)
            del job.uploads[0]
            job.events += 1

    def _finish(self, conversation: str, job: Job) -> bool:
        with self._lock:
            if job.again and job.run:
                job.again = False
                return False
            if self.job(conversation) is job:
                del self._jobs[conversation]
            return True
