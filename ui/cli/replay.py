"""`stepglass replay`."""

import json
from argparse import ArgumentParser, Namespace, _SubParsersAction
from dataclasses import asdict

from ui.cli.opening import find_run, open_home
from ui.cli.terminal import out


def add_commands(commands: "_SubParsersAction[ArgumentParser]") -> None:
    help = "re-drive the engine from a run's record, with no model or tool"
    parser = commands.add_parser("replay", help=help, description=help)
    parser.add_argument("run", metavar="RUN")
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.set_defaults(command=replay_run)


def replay_run(arguments: Namespace) -> int:
    from agent.traces.replay import replay

    home = open_home()
    result = replay(home.store, find_run(home, arguments.run))
    if arguments.json:
        out(json.dumps(asdict(result)))
    else:
        for found in result.divergences:
            out(f"Step {found.step} of run {found.run} diverges.")
            out(f"  Recorded: {found.recorded}\n  Replayed: {found.replayed}")
        matching = result.checked - len(result.divergences)
        out(f"{matching} of the engine's {result.checked} choices match the record.")
    return 1 if result.divergences else 0
