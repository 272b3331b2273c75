"""Think, act, observe, until there is an answer or a person is needed.

The loop keeps no place of its own. Each turn looks at the record and does the next thing, so
resuming after an approval or a crash is this same loop, reading the same events.
"""

from collections.abc import Iterator
from contextlib import suppress

from msgspec.structs import replace

from agent.approval import Gate
from agent.context.observations import PAGER, page_size
from agent.context.request import Prompt, body
from agent.context.trimming import trim
from agent.events import CallStarted, Delta, Ended, Event, Noted, Paused, Replied
from agent.execution import execute
from agent.log import Log
from agent.masking import masked_live
from agent.models.failures import ModelError, back_off
from agent.review import is_reviewing, reviewed
from agent.setup import Setup
from agent.state import Run
from agent.tools.tool import Context, Tool
from agent.watch import Stopped, watching


class Loop:
    def __init__(self, setup: Setup, log: Log, run: str) -> None:
        self.setup = setup
        self.model = setup.model
        self.log = log
        self.id = run
        self.folder = setup.workspaces / log.state.id
        self.watch = watching(log.store, run)
        self.prompt = Prompt(setup, log, run)
        self.failures = 0  # since the last reply
        self.streamed: list[str] = []  # of an answer that is not recorded yet

    def __iter__(self) -> Iterator[Event | Delta]:
        with self.watch:
            yield from self.turns()

    def turns(self) -> Iterator[Event | Delta]:
        while self.run.status == "running":
            yield from self.log.news()
            try:
                if self.run.open_calls:
                    yield from self.act()
                elif ending := self.ending():
                    self.log.commit(ending)
                else:
                    yield from self.think()
            except ModelError as error:
                yield from self.recover(error)
            except Stopped:
                self.acknowledge_stop()

    def think(self) -> Iterator[Event | Delta]:
        self.prompt.update(self.tools())
        if self.prompt.overflows and not self.log.commit():
            return  # A summary takes a while, so what has happened is written first.
        if self.prompt.overflows and (trimmed := trim(self.prompt, self.watch)):
            self.log.add(trimmed)
        elif self.log.commit(*self.prompt.request(self.run)):
            yield from self.log.news()
            yield from self.listen()

    def listen(self) -> Iterator[Delta]:
        request, tools = body(self.prompt.thread).encode(), self.prompt.tools
        reply = self.model.ask(self.prompt.protocol, request, tools, self.watch, self.failures)
        for piece in masked_live(reply, self.log.mask):
            if not isinstance(piece, Delta):
                self.log.add(self.checked(piece))
                self.prompt.calibrate(piece.usage.input)
            elif piece.kind == "thought":
                yield piece
            elif not is_reviewing(self.run):  # A review may be a mere "OK".
                self.streamed.append(piece.text)
                yield piece
        self.failures, self.streamed = 0, []

    def checked(self, reply: Replied) -> Replied:
        """The reply as it is recorded: the protocol may send it back, and so may a review."""
        reply = self.prompt.protocol.vet(reply, self.prompt.thread, self.prompt.tools)
        reply = reviewed(reply, self.run, self.setup.reviews, self.setup.limits)
        return replace(reply, run=self.id)

    def act(self) -> Iterator[Event]:
        tools = self.usable()
        events = Gate(tools, self.setup.policy, self.run, self.context).next_events()
        if not self.log.commit(*events or [Paused(run=self.id)]):
            return
        if calls := [self.run.calls[e.call] for e in events if isinstance(e, CallStarted)]:
            yield from self.log.news()
            page = page_size(self.prompt.window, len(self.run.steps[-1].calls))
            for ended in execute(calls, tools, self.context, page, self.watch):
                if ended:
                    self.observe(ended, alone=len(calls) == 1)
                yield from self.log.news()  # also of sub-agents

    def observe(self, ended: Event, alone: bool) -> None:
        self.log.add(ended)
        if not alone:  # Otherwise it goes with the next commit, which follows at once.
            self.log.record()
            if self.run.status != "running":
                raise Stopped

    def ending(self) -> Ended | None:
        if self.run.steps and (answer := self.run.steps[-1].reply.answer):
            return Ended("answered", answer, run=self.id)
        if reason := self.setup.limits.reached(self.run, self.model):
            return Ended("limit", reason, run=self.id)
        return None

    def recover(self, error: ModelError) -> Iterator[Event]:
        """Mends the request, or waits and lets it be sent again, or gives up."""
        self.streamed = []
        if change := self.model.adapt(error, self.prompt.protocol) or self.prompt.adapt(error):
            self.log.add(Noted("adapted", change, run=self.id))
        elif (wait := back_off(error, self.failures)) is not None:
            self.failures += 1
            self.log.add(Noted("retry", f"{error} Trying again in {wait:.2g} s.", run=self.id))
            self.log.record()
            yield from self.log.news()
            with suppress(Stopped):  # The next commit finds out.
                self.watch.sleep(wait)
        else:
            failed = Ended("failed", str(error), run=self.id)
            self.log.change(lambda: [failed] if self.run.status == "running" else [])

    def acknowledge_stop(self) -> None:
        self.log.refresh()
        if text := "".join(self.streamed):
            note = Noted("stopped", "The reply was stopped part-way.", text, run=self.id)
            self.log.record(note)

    @property
    def run(self) -> Run:
        return self.log.state.run(self.id)

    @property
    def context(self) -> Context:
        return Context(self.log.state, self.folder, run=self.id, engine=self)

    def tools(self) -> dict[str, Tool]:
        """The tools that are of use right now."""
        return {
            tool.name: tool
            for tool in self.setup.tools
            if self.setup.policy.get(tool.name) != "deny"
            and tool.name not in self.model.hard_tools
            and (not tool.offered or tool.offered(self.context))
        }

    def usable(self) -> dict[str, Tool]:
        """Those, and the pager: the prompt offers it by itself, once something has been cut."""
        paging = any(call.name == PAGER for call in self.run.open_calls)
        return self.tools() | ({PAGER: self.prompt.pager} if paging else {})
