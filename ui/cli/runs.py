"""Commands that start, decide on and show runs."""

import json
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace, _SubParsersAction
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agent import Agent, NotFound, Run, StepglassError
from agent.agent import Stream
from agent.state import Pending
from ui.cli.opening import find_conversation, find_run, importing, open_home
from ui.cli.terminal import Progress, as_json, one_line, out, piped, say, trace_lines

if TYPE_CHECKING:
    from ui.home import Home

WAITING = 3  # exit status


def add_commands(commands: "_SubParsersAction[ArgumentParser]") -> None:
    def add(name: str, command: Callable[[Namespace], int], help: str) -> ArgumentParser:
        parser = commands.add_parser(name, help=help, description=help)
        parser.set_defaults(command=command)
        parser.add_argument("--json", action="store_true", help="print JSON")
        if command not in (ask, runs):
            parser.add_argument("run", metavar="RUN", help="its id, or the start of it")
        if command is decide:
            parser.add_argument("call", metavar="CALL", nargs="?", help="needed if several wait")
            parser.add_argument(
                "--reason", default="", help="recorded; a denial's goes to the model"
            )
        return parser

    parser = add("ask", ask, "ask the agent something")
    parser.add_argument("text", metavar="TEXT", help="the message, or - to read it from stdin")
    parser.add_argument("--conversation", metavar="ID", help="go on with this conversation")
    parser.add_argument("--attach", metavar="FILE", type=Path, action="append", default=[])

    parser = add("approve", decide, "approve a waiting call, then resume")
    parser.set_defaults(approve=True)
    parser.add_argument("--arguments", metavar="JSON", type=_edit, help="run these instead")
    parser.add_argument("--always", action="store_true", help="for the rest of the conversation")
    parser.add_argument("--happened", action="store_true", help="an unknown outcome did happen")

    parser = add("deny", decide, "deny a waiting call, then resume")
    parser.set_defaults(approve=False, arguments=None, always=False, happened=False)

    add("resume", resume, "go on after a limit, a failure or a crash")
    add("stop", stop, "stop a run, wherever it is running")
    add("show", show, "print a run's trace")
    parser = add("runs", runs, "list runs, newest first")
    parser.add_argument("--limit", type=int, default=50, help="how many (50)")


def ask(arguments: Namespace) -> int:
    text, home, conversation = _message(arguments.text), open_home(), arguments.conversation
    if conversation is not None:
        conversation = find_conversation(home, conversation)
    agent = _agent(home, conversation)
    if arguments.attach:
        conversation, attached = agent.attach(arguments.attach, conversation)
        for attachment in attached:
            for remark in (*attachment.notes, *attachment.doubts):
                say(f"{attachment.name}: {remark}")
    return _follow(agent, agent.stream(text, conversation), arguments)


def decide(arguments: Namespace) -> int:
    home = open_home()
    run = home.store.run(find_run(home, arguments.run))
    home.commands(with_tools=arguments.approve).decide(
        run.id,
        _meant(run, arguments.call).id,
        arguments.approve,
        arguments.arguments,
        arguments.reason,
        always=arguments.always,
        happened=arguments.happened,
    )
    try:
        return _resume(home, run.id, arguments)
    except StepglassError as error:
        say(f"{error}\nThe decision is recorded. Go on: stepglass resume {run.id}")
        return 1


def resume(arguments: Namespace) -> int:
    home = open_home()
    return _resume(home, find_run(home, arguments.run), arguments)


def stop(arguments: Namespace) -> int:
    home = open_home()
    run = home.commands().stop(find_run(home, arguments.run))
    ended = "is stopped" if run.status == "stopped" else f"had ended already ({run.status})"
    out(_summary(run) if arguments.json else f"Run {run.id} {ended}.")
    return 0


def show(arguments: Namespace) -> int:
    home = open_home()
    run = home.store.run(find_run(home, arguments.run))
    if arguments.json:
        out(_summary(run))
        return 0
    interrupted = run.status == "running" and run.id in _interrupted(home)
    out("\n".join(trace_lines(run, "interrupted" if interrupted else run.status)))
    if interrupted:
        say(f"Go on: stepglass resume {run.id}")
    return 0


def runs(arguments: Namespace) -> int:
    home = open_home()
    rows = home.store.runs(limit=min(max(arguments.limit, 0), sys.maxsize))
    if arguments.json:
        out(json.dumps([row.model_dump() for row in rows], sort_keys=True))
        return 0
    interrupted = _interrupted(home)
    out(f"{'RUN':18}{'CONVERSATION':18}{'STARTED (UTC)':18}{'STATUS':13}MESSAGE")
    for row in rows:
        when = row.started_at[:16].replace("T", " ")
        status = "interrupted" if row.id in interrupted else row.status
        out(f"{row.id:18}{row.conversation:18}{when:18}{status:13}{one_line(row.message, 60)}")
    return 0


def _message(text: str) -> str:
    """Piped text is UTF-8. So is an argument that the terminal's own encoding cannot read."""
    try:
        data = piped() if text == "-" else text.encode(errors="surrogateescape")
        return data.decode("utf-8-sig")
    except UnicodeError:
        raise StepglassError(
            "The message is not UTF-8 text. Convert it, or give it as a file with --attach."
        ) from None


def _edit(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError as error:
        raise ArgumentTypeError(f"not JSON ({error})") from None


def _agent(home: "Home", conversation: str | None) -> Agent:
    with importing():
        import agent.models.endpoint  # noqa: F401
        import ui.home.toolbox  # noqa: F401

    return home.agent(conversation)


def _interrupted(home: "Home") -> set[str]:
    return {row.id for row in home.store.interrupted()}


def _meant(run: Run, call: str | None) -> Pending:
    """The question that a decision answers. A bare `approve RUN` never means an unknown outcome."""
    match [pending for pending in run.pending if call in (None, pending.id)]:
        case [pending] if call or not pending.unknown:
            return pending
    if run.pending:
        what = f"Call {call} is not waiting. These are:" if call else "Name the call that you mean."
        raise StepglassError("\n".join([what, *_questions(run)]))
    if run.status == "waiting":
        raise NotFound(f"Each call has its decision. Go on: stepglass resume {run.id}")
    raise NotFound(f"No call of run {run.id} is waiting; its status is {run.status}.")


def _resume(home: "Home", run: str, arguments: Namespace) -> int:
    summary = home.store.summary(run)
    agent = _agent(home, summary.conversation)
    if home.store.is_owned(summary.root):
        say("Waiting for the process that is running it.")
    return _follow(agent, agent.stream_resume(run), arguments, summary.root)


def _follow(agent: Agent, stream: Stream, arguments: Namespace, id: str = "") -> int:
    progress = Progress(id, quiet=arguments.json)
    try:
        for piece in stream:
            progress.tell(piece)
    except KeyboardInterrupt:
        if not progress.begun:  # So a run that another process drives goes on.
            raise
        agent.stop(progress.run)
    progress.end_line()
    run = agent.get(progress.run)
    if arguments.json:
        out(_summary(run))
    elif run.answer and run.answer.strip() != progress.written:
        out(run.answer)
    elif run.pending:
        out("\n".join(_questions(run)))
    if run.reason:
        say(run.reason + ("" if run.status == "stopped" else f"\nGo on: stepglass resume {run.id}"))
    if not arguments.json:
        say(f"(run {run.id}, conversation {run.conversation})")
    return {"answered": 0, "waiting": WAITING}.get(run.status, 1)


def _questions(run: Run) -> Iterator[str]:
    for pending in run.pending:
        call, which = f"{pending.name} {as_json(pending.arguments)}", f"{run.id} {pending.id}"
        if pending.unknown:
            yield f"Did this take effect? {call}\n  {one_line(pending.unknown)}"
            yield f"  It happened:   stepglass approve {which} --happened"
            yield f"  Run it again:  stepglass approve {which}"
            yield f"  Skip it:       stepglass deny {which}"
        else:
            yield f"Allow this? {call}\n  stepglass approve {which}\n  stepglass deny {which}"
        if pending.not_by:
            yield f"  Someone other than {pending.not_by} must approve it."


def _summary(run: Run) -> str:
    pending = [
        {"id": p.id, "name": p.name, "arguments": p.arguments, "unknown": p.unknown or None}
        for p in run.pending
    ]
    ids = {"id": run.id, "conversation": run.conversation}
    result = {"status": run.status, "answer": run.answer, "pending": pending, "reason": run.reason}
    return json.dumps(ids | result)
