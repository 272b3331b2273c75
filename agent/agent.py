"""The agent: a person's commands, plus a model to drive runs with."""

import json
import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from pathlib import Path
from typing import get_args

from agent.approval import Policy
from agent.commands import Commands
from agent.context.observations import PAGER
from agent.context.request import body
from agent.errors import Busy, NotFound, StepglassError, require
from agent.events import Delta, Ended, Event, Resumed, Started, Usage, new_id
from agent.limits import Limits
from agent.log import Log
from agent.loop import Loop
from agent.models.model import Model
from agent.setup import Setup
from agent.state import Run
from agent.store import Store
from agent.tools.tool import Tool
from agent.traces.telemetry import exporting

Stream = Generator[Event | Delta, None, None]

_drivers: dict[str, int] = {}  # the thread that owns each run in this process


class Agent(Commands):
    """`approval` turns a conversation's toggle on or off; left out, the toggle stays as it is.

    `policy` sets tools to "allow", "ask", "ask another" (than the person who asked) or "deny".
    `secrets` are masked wherever they turn up, as the model's key is. `user` is the name that
    decisions are recorded under. A run starts or resumes inside `admission`, which may refuse it.
    `review` is how many times in a run the model may check a draft answer; `True` is once.
    """

    def __init__(
        self,
        model: Model,
        tools: Iterable[Tool] = (),
        store: Store | None = None,
        max_steps: int = 10,
        approval: bool | None = None,
        *,
        policy: Mapping[str, Policy] | None = None,
        instructions: str = "",
        max_tokens: int | None = None,
        max_cost: float | None = None,
        max_seconds: float | None = None,
        workspaces: Path | str = "workspaces",
        secrets: Iterable[str] = (),
        user: str | None = None,
        review: int = 0,
        admission: Callable[[], AbstractContextManager[object]] = nullcontext,
    ) -> None:
        require(Model, model=model)
        require(int, max_steps=max_steps)
        require(bool, approval=True if approval is None else approval)
        keys = [model.api_key, os.environ.get("OPENAI_API_KEY", "")]
        keys += [secrets] if isinstance(secrets, str) else filter(None, secrets)
        super().__init__(tools, store, workspaces=workspaces, secrets=keys, user=user)
        policy = {} if policy is None else policy
        if wrong := set(policy.values()) - set(get_args(Policy)):
            raise ValueError(f"A policy is one of {get_args(Policy)}, not {wrong.pop()!r}.")
        if max_cost:
            model.cost(Usage())  # A budget that could never run out is refused here.
        limits = Limits(max_steps, max_tokens, max_cost, max_seconds)
        self.model = model
        self.approval = approval
        self.admission = admission
        self.setup = Setup(
            model,
            list(self.tools.values()),
            policy,
            limits,
            instructions or "",
            self.workspaces,
            review,
        )

    def warm_up(self) -> None:
        """Has the built-in model read the part that every request begins with."""
        if self.model.reads_slowly:
            log, run = self._log(None), new_id()
            log.add(Started("Hello", self.user, run=run))  # It is never committed.
            loop = Loop(self.setup, log, run)
            loop.prompt.update(loop.tools())
            log.add(*loop.prompt.request(loop.run))
            request = json.dumps(json.loads(body(log.state)) | {"max_tokens": 1}).encode()
            deque(self.model.ask(loop.prompt.protocol, request, {}, loop.watch), maxlen=0)

    def run(self, message: str, conversation: str | None = None) -> Run:
        """Works on a message until the run ends or needs a decision."""
        log, run = self._log(conversation), new_id()
        deque(self._run(log, run, message), maxlen=0)
        return log.state.run(run)

    def stream(self, message: str, conversation: str | None = None) -> Stream:
        """The same run, as its events and text deltas. Each event is recorded before it comes.

        The events of its sub-agents come too, each under its own `run`. Their deltas do not.
        """
        log, run = self._log(conversation), new_id()
        return _about({run}, self._run(log, run, message))

    def resume(self, run: str) -> Run:
        """Goes on after a decision, a crash, a limit or a failure.

        If someone else is driving the run, this waits for them and returns what they came to.
        """
        log = self._log_of(run)
        deque(self._resume(log, run), maxlen=0)
        return log.state.run(run)

    def stream_resume(self, run: str) -> Stream:
        log = self._log_of(run)
        root = log.state.run(run).lineage[-1]
        family = {other.id for other in log.state.all_runs.values() if other.lineage[-1] is root}
        return _about(family, self._resume(log, run))

    def _run(self, log: Log, run: str, message: str) -> Stream:
        self.model.load()
        with self._owning(run), exporting(log, run):
            with self.admission():
                self._start(log, run, message, self.approval)
            yield from Loop(self.setup, log, run)
        yield from log.news()  # only now, so that whoever hears the last event can resume

    def _resume(self, log: Log, run: str) -> Stream:
        root = log.state.run(run).lineage[-1]  # It drives its sub-agents.
        run, seen = root.id, root.ended
        self.model.load()
        with self._owning(run):
            log.refresh()
            with self.admission():
                log.change(lambda: self._resuming(log, log.state.run(run), seen))
            with exporting(log, run):
                yield from Loop(self.setup, log, run)
        yield from log.news()

    @contextmanager
    def _owning(self, run: str) -> Iterator[None]:
        if _drivers.get(run) == threading.get_ident():  # It would wait for itself.
            raise Busy("This run's stream is still open here. Read it to its end, or close it.")
        with self.store.own(run):
            _drivers[run] = threading.get_ident()
            try:
                yield
            finally:
                _drivers.pop(run, None)

    def _resuming(self, log: Log, run: Run, seen: Ended | None) -> list[Event]:
        if run.status in ("answered", "stopped") or run.blocked or run.ended not in (None, seen):
            return []
        if run is not log.state.runs[-1] or run.started.copied:
            raise StepglassError("The conversation has moved on. Send a new message instead.")
        for name in _approved(run):
            if name not in (*self.tools, PAGER) and self.setup.policy.get(name) != "deny":
                raise NotFound(
                    f"A call of {name} is approved, but that tool is not available here. "
                    "Resume the run where it is, or stop the run."
                )
        return [*self._toggle(log.state, self.approval), Resumed(self.user, run=run.id)]


def _approved(run: Run) -> Iterator[str]:
    """The tools of the calls that are approved and have yet to start, in sub-agents too."""
    for call in run.open_calls:
        if call.child:
            yield from _approved(call.child)
        elif call.decided and call.decided.verdict == "approved" and not call.started:
            yield call.name


def _about(runs: set[str], stream: Stream) -> Stream:
    """Leaves out the events of other runs, such as the end of one that a new message stopped."""
    with closing(stream):
        for piece in stream:
            if isinstance(piece, Started) and piece.call and piece.parent in runs:
                runs.add(piece.run)
            if isinstance(piece, Delta) or not piece.run or piece.run in runs:
                yield piece
