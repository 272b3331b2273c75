"""The `stepglass` command. Each command imports what it needs, so that `--help` is instant."""

import argparse
import io
import sys
from collections.abc import Sequence

from agent.errors import StepglassError
from ui.cli import admin, audit, evals, replay, runs
from ui.cli.opening import importing
from ui.cli.terminal import discard, say

COMMAND_GROUPS = [runs, replay, audit, admin, evals]


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        prog="stepglass",
        description="Serve the Stepglass app, or use its agent and its record from the terminal.",
        epilog="Exit status: 0 answered or passed, 3 waiting for approval, 2 wrong usage, 1 other.",
    )
    top.add_argument("--host", default="127.0.0.1", help="address to serve on (127.0.0.1)")
    top.add_argument("--port", type=int, default=8501, help="port to serve on (8501)")
    top.set_defaults(command=_serve)
    commands = top.add_subparsers(title="commands", metavar="COMMAND")
    for group in COMMAND_GROUPS:
        group.add_commands(commands)
    return top


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return int(arguments.command(arguments))
    except StepglassError as error:
        say(str(error))
    except BrokenPipeError:  # as in `stepglass runs | head`
        discard(sys.stdout)
    except OSError as error:  # such as a full disk under the output
        say(f"The command could not finish: {error}")
        discard(sys.stdout)
    except KeyboardInterrupt:
        say("Interrupted.")
    return 1


def _serve(arguments: argparse.Namespace) -> int:
    with importing():
        from ui.server import serve

    serve(arguments.host, arguments.port)
    return 0
