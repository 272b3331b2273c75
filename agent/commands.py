"""What a person can do to a conversation. None of it needs a model, and any process may do it."""

import getpass
import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agent import prompts
from agent.approval import scope_of
from agent.errors import Busy, NotFound, StepglassError, require
from agent.events import (
    ApprovalSet,
    Arguments,
    Attached,
    CallEnded,
    Configured,
    Decided,
    Ended,
    Event,
    Forked,
    Imported,
    Observation,
    Renamed,
    Started,
    Verdict,
)
from agent.execution import as_json
from agent.log import Log
from agent.masking import Masker, carries_mask
from agent.state import TITLE_LENGTH, Conversation, Pending, Run
from agent.store import MemoryStore, Store
from agent.tools.tool import Context, Preview, Tool
from agent.traces.forks import Fork
from agent.traces.telemetry import exporting_unowned

if TYPE_CHECKING:
    from agent.attachments import Attachment

LONGEST_MESSAGE = 1_000_000  # characters


class Commands:
    def __init__(
        self,
        tools: Iterable[Tool] = (),
        store: Store | None = None,
        *,
        workspaces: Path | str = "workspaces",
        secrets: Iterable[str] = (),
        user: str | None = None,
    ) -> None:
        self.tools: dict[str, Tool] = {}
        for tool in tools:
            if not isinstance(tool, Tool):
                raise TypeError(f"{tool!r} is not a tool. Decorate the function with @tool.")
            if self.tools.setdefault(tool.name, tool) is not tool:
                raise ValueError(f"Two tools are named {tool.name}. Rename one of them.")
        if isinstance(store, str | Path):
            raise TypeError("Give the store as `storage.Store(url)`.")
        self.store = store or MemoryStore()
        self.workspaces = Path(workspaces).absolute()
        self.mask = Masker(secrets)
        self.user = user or login_name()

    def new_conversation(self) -> str:
        log = self._log(None)
        log.commit()
        return log.state.id

    def conversation(self, id: str) -> Conversation:
        return self._log(id).state

    def get(self, run: str) -> Run:
        return self._log_of(run).state.run(run)

    def rename(self, conversation: str, title: str) -> None:
        if not (title := " ".join(self.mask.text(title).split())[:TITLE_LENGTH]):
            raise StepglassError("Type a name for the conversation.")
        self._log(conversation).record(Renamed(title))

    def set_approval(self, conversation: str, on: bool) -> None:
        """Turning approval off releases no call that already waits, and leaves deny in force.

        Turning it on withdraws every "Always".
        """
        require(bool, on=on)
        log = self._log(conversation)
        log.change(lambda: self._toggle(log.state, on))

    def configure(self, conversation: str, model: str, instructions: str) -> None:
        self._log(conversation).record(Configured(model, instructions.strip(), self.user))

    def attach(
        self, files: Iterable[Path | str] | Path, conversation: str | None = None
    ) -> tuple[str, list["Attachment"]]:
        """Reads files into a conversation, or a new one. Gives its id, and how each was read."""
        from agent.attachments import attach

        log = self._log(conversation)
        folder = self.workspaces / log.state.id
        self.workspaces.mkdir(mode=0o700, parents=True, exist_ok=True)
        attached = []
        for path in map(Path, [files] if isinstance(files, str | Path) else files):
            attached.append(attachment := attach(folder, path.name, path))
            log.record(Attached(attachment.name, attachment.description, self.user))
        return log.state.id, attached

    def announce(self, conversation: str, name: str, description: str) -> None:
        """Records an attachment, so that the model hears of it with the next message."""
        self._log(conversation).record(Attached(name, description, self.user))

    def decide(
        self,
        run: str,
        call: str,
        approve: bool = True,
        arguments: Arguments | None = None,
        reason: str = "",
        *,
        always: bool = False,
        happened: bool = False,
    ) -> None:
        """Decides on one pending call, once. `resume` then acts on it.

        For an unknown outcome, approving runs the call again, denying skips it, and `happened`
        says that it did take effect.
        """
        require(bool, approve=approve, always=always, happened=happened)  # "no" must not approve.
        require(str, call=call)
        log = self._log_of(run)

        def decision() -> list[Event]:
            pending = _pending(log.state.run(run), call)
            verdict: Verdict = "happened" if happened else "approved" if approve else "denied"
            if happened and not pending.unknown:
                raise StepglassError("That call has not run yet. Approve it or deny it.")
            if verdict == "approved" and pending.not_by == self.user:
                raise StepglassError("Someone other than the person who asked must approve this.")
            edit, scope = None, ""
            if verdict == "approved" and arguments not in (None, pending.arguments):
                edit = self._checked(pending.name, arguments)
            if verdict == "approved" and always:
                scope = scope_of(self._tool(pending.name), edit or pending.arguments)
            return [
                Decided(
                    pending.call, verdict, self.user, edit, reason or "", scope, run=pending.run
                )
            ]

        log.change(decision)

    def preview(self, conversation: str, name: str, arguments: Arguments) -> Preview | None:
        """What a call would do, if its tool can say more than its arguments do."""
        tool = self.tools.get(name)
        if not (tool and tool.preview):
            return None
        context = Context(Conversation(conversation), self.workspaces / conversation)
        return self.mask(tool.preview(tool.check(arguments), context))

    def stop(self, run: str) -> Run:
        """Ends the run now, wherever it is running. A finished run stays as it is."""
        log = self._log_of(run)
        with exporting_unowned(log):
            log.change(lambda: self._stopping(log.state.run(run).lineage[-1], "Stopped."))
        return log.state.run(run)

    def fork(
        self,
        run: str,
        step: int = 0,
        *,
        message: str | None = None,
        call: str | None = None,
        arguments: Arguments | None = None,
        observation: Observation | None = None,
        model: str | None = None,
        instructions: str | None = None,
    ) -> Run:
        """A new conversation that goes another way from `step` (counted from 0). Resume its run.

        Give a new `message`; or a `call` of that step with new `arguments` or a new `observation`;
        or neither, to ask the model again.
        """
        from agent.traces.rewind import copy_files

        require(str, run=run)
        conversation = self.store.summary(run).conversation
        events = self.store.read(conversation)
        source = Conversation.of(conversation, events)
        _check_writable(source, "unchanged" if message is None else message)
        fork = Fork(source, source.run(run), self.user, step, message, call, arguments, observation)
        if call and arguments is not None:
            fork.arguments = self._checked(fork.run.calls[call].name, arguments)
        cut, log = fork.cut(events), self._log(None)
        log.add(Forked(conversation, run, step, fork.change, self.user), *fork.copies(events[:cut]))
        model = source.model if model is None else model
        instructions = source.instructions if instructions is None else instructions
        log.add(Configured(model, instructions, self.user), Renamed(f"Fork: {log.state.title}"))
        until = events[cut].at if cut < len(events) else math.inf
        folders = self.workspaces / conversation, self.workspaces / log.state.id
        try:
            copy_files(*folders, until, fork.undone_calls(), log.state.attachments)
        except OSError as error:
            raise StepglassError(f"The files could not be copied for the fork: {error}") from None
        log.commit()
        return log.state.runs[-1]

    def _start(self, log: Log, run: str, message: str, approval: bool | None) -> None:
        def events() -> Iterator[Event]:
            for last in log.state.runs[-1:]:
                if last.status == "running" and self.store.is_owned(last.id):
                    raise Busy("The agent is still working on the last message. Wait, or stop it.")
                yield from self._stopping(last, "Stopped, because a new message came.")
            yield from self._toggle(log.state, approval)
            yield Started(
                message, self.user, attachments=[*log.state.unannounced.values()], run=run
            )

        _check_writable(log.state, message)
        with exporting_unowned(log):
            log.change(events)

    def _stopping(self, run: Run, why: str) -> Iterator[Event]:
        """Gives each open call a result, so that the history stays valid."""
        if run.ended:
            return
        for call in run.open_calls:
            if call.child:
                yield from self._stopping(call.child, why)
            if (call.started and call.started.risk != "safe") or call.earlier:
                unknown = Observation(False, message=prompts.STOPPED_MIDWAY)
                yield CallEnded(call.id, "unknown", unknown, "risky", run=run.id)
            else:
                skipped = Observation(False, message=prompts.STOPPED)
                yield CallEnded(call.id, "skipped", skipped, run=run.id)
        yield Ended("stopped", why, self.user, run=run.id)

    def _toggle(self, conversation: Conversation, on: bool | None) -> list[Event]:
        return [] if on in (None, conversation.approval_on) else [ApprovalSet(bool(on), self.user)]

    def _checked(self, name: str, arguments: Any) -> Arguments:
        if not isinstance(arguments, dict):
            raise StepglassError('Give the arguments as an object, such as {"name": "value"}.')
        self._tool(name).check(arguments)
        plain: Arguments = as_json(arguments)
        if carries_mask(self.mask(plain)):
            raise StepglassError("The arguments hold a secret, which is never recorded. Remove it.")
        return plain

    def _tool(self, name: str) -> Tool:
        if name not in self.tools:
            raise NotFound(
                f"The tool {name} is not available here. Deny the call, or add the tool."
            )
        return self.tools[name]

    def _log(self, conversation: str | None) -> Log:
        if conversation is None:
            return Log.new(self.store, self.mask, self.user)
        require(str, conversation=conversation)
        return Log.load(self.store, self.mask, conversation)

    def _log_of(self, run: str) -> Log:
        require(str, run=run)
        return self._log(self.store.summary(run).conversation)


def _check_writable(conversation: Conversation, message: str) -> None:
    if isinstance(conversation.origin, Imported):
        raise StepglassError("An imported conversation can only be read. Start a new one.")
    require(str, message=message)
    if not message.strip():
        raise StepglassError("The message is empty. Type a question for the agent.")
    if len(message) > LONGEST_MESSAGE:
        raise StepglassError(
            f"The message is over {LONGEST_MESSAGE:,} characters. Attach it as a file instead."
        )


def _pending(run: Run, id: str) -> Pending:
    for pending in run.pending:
        if pending.id == id:
            return pending
    raise NotFound(f"Call {id} is not waiting for a decision; someone may have decided already.")


def login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "user"
