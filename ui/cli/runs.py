"""Commands that start, decide on and show runs."""

import json
import sys
from argparse import ArgumentParser, Namespace, _SubParsersAction
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from agent import Agent, Delta, NotFound, Run, StepglassError
from agent.events import Event
from agent.state import Pending
from ui.cli.terminal import as_json, live_lines, one_line, out, say, trace_lines

if TYPE_CHECKING:
    from ui.home import Home

WAITING = 3  # exit status


def add_commands(commands: "_SubParsersAction[ArgumentParser]") -> None:
    def add(name: str, command: Callable[[Namespace], int], help: str) -> ArgumentParser:
        parser = commands.add_parser(name, help=help, description=help)
        parser.set_defaults(command=command)
        parser.add_argument("--json", action="store_true", help="print JSON")
        if command not in (ask, runs):
            parser.add_argument("run", metavar="RUN")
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
    parser.add_argument("--arguments", metavar="JSON", type=json.loads, help="run these instead")
    parser.add_argument("--always", action="store_true", help="for the rest of the conversation")
    parser.add_argument("--happened", action="store_true", help="an unknown outcome did happen")

    parser = add("deny", decide, "deny a waiting call, then resume")
    parser.set_defaults(approve=False, arguments=None, always=False, happened=False)

    add("resume", resume, "go on after a limit, a failure or a crash")
    add("stop", stop, "stop a run, wherever it is running")
    add("show", show, "print a run's trace")
    parser = add("runs", runs, "list runs, newest first")
    parser.add_argument("--limit", type=int, default=50, help="how many (50)")


def open_home() -> "Home":
    from ui.home import Home

    return Home()


def ask(arguments: Namespace) -> int:
    home, conversation = open_home(), arguments.conversation
    text = (
        sys.stdin.buffer.read().decode("utf-8-sig", "replace")
        if arguments.text == "-"
        else arguments.text
    )
    agent = home.agent(conversation)
    if arguments.attach:
        conversation, attached = agent.attach(arguments.attach, conversation)
        for attachment in attached:
            for remark in (*attachment.notes, *attachment.doubts):
                say(f"{attachment.name}: {remark}")
    return _follow(agent, agent.stream(text, conversation), arguments)


def decide(arguments: Namespace) -> int:
    home = open_home()
    run = home.store.run(arguments.run)
    call = arguments.call or _only_approval(run).id
    home.commands(with_tools=arguments.approve).decide(
        *(run.id, call, arguments.approve, arguments.arguments, arguments.reason),
        always=arguments.always,
        happened=arguments.happened,
    )
    return resume(arguments)


def resume(arguments: Namespace) -> int:
    home = open_home()
    agent = home.agent(home.store.summary(arguments.run).conversation)
    return _follow(agent, agent.stream_resume(arguments.run), arguments, arguments.run)


def stop(arguments: Namespace) -> int:
    run = open_home().commands().stop(arguments.run)
    out(_summary(run) if arguments.json else f"Run {run.id}: {run.status}.")
    return 0


def show(arguments: Namespace) -> int:
    run = open_home().store.run(arguments.run)
    out(_summary(run) if arguments.json else "\n".join(trace_lines(run)))
    return 0


def runs(arguments: Namespace) -> int:
    store = open_home().store
    rows = store.runs(limit=min(max(arguments.limit, 0), sys.maxsize))
    if arguments.json:
        out(json.dumps([row.model_dump() for row in rows]))
        return 0
    interrupted = {row.id for row in store.interrupted()}
    out(f"{'RUN':14}{'CONVERSATION':14}{'STARTED (UTC)':18}{'STATUS':13}MESSAGE")
    for row in rows:
        when = row.started_at[:16].replace("T", " ")
        status = "interrupted" if row.id in interrupted else row.status
        out(f"{row.id:14}{row.conversation:14}{when:18}{status:13}{one_line(row.message, 60)}")
    return 0


def _only_approval(run: Run) -> Pending:
    """The call that a bare `approve RUN` means. It never means an unknown outcome."""
    match run.pending:
        case []:
            raise NotFound(f"No call of run {run.id} is waiting; its status is {run.status}.")
        case [pending] if not pending.unknown:
            return pending
    raise StepglassError("\n".join(["Name the call that you mean.", *_questions(run)]))


def _follow(
    agent: Agent, stream: Iterator[Event | Delta], arguments: Namespace, id: str = ""
) -> int:
    try:
        for event in stream:
            if not isinstance(event, Delta):
                id = id or event.run
                for line in () if arguments.json else live_lines(event):
                    say(line)
    except KeyboardInterrupt:
        if not id:
            raise
        agent.stop(id)
    run = agent.get(id).lineage[-1]
    if arguments.json:
        out(_summary(run))
    elif run.answer:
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
            yield f"Did this take effect? {call}\n  {pending.unknown}"
            yield f"  It happened:   stepglass approve {which} --happened"
            yield f"  Run it again:  stepglass approve {which}"
            yield f"  Skip it:       stepglass deny {which}"
        else:
            yield f"Allow this? {call}\n  stepglass approve {which}\n  stepglass deny {which}"


def _summary(run: Run) -> str:
    pending = [
        {"id": p.id, "name": p.name, "arguments": p.arguments, "unknown": p.unknown or None}
        for p in run.pending
    ]
    ids = {"id": run.id, "conversation": run.conversation}
    result = {"status": run.status, "answer": run.answer, "pending": pending, "reason": run.reason}
    return json.dumps(ids | result)
