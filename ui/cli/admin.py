"""Commands that back an installation up, and move it to PostgreSQL."""

from argparse import ArgumentParser, Namespace, _SubParsersAction
from pathlib import Path
from typing import TYPE_CHECKING

from ui.cli.opening import open_home
from ui.cli.terminal import out, say

if TYPE_CHECKING:
    from storage.verify import Report


def add_commands(commands: "_SubParsersAction[ArgumentParser]") -> None:
    parser = commands.add_parser("backup", help="back everything up, also while the app runs")
    parser.set_defaults(command=backup)
    parser.add_argument("target", metavar="TARGET", type=Path, help="a new or empty folder")

    parser = commands.add_parser("copy", help="copy the SQLite database into PostgreSQL")
    parser.set_defaults(command=copy)
    parser.add_argument("url", metavar="URL", help="an empty database: postgresql://user@host/name")


def backup(arguments: Namespace) -> int:
    from ui.home.backup import back_up

    report = back_up(open_home(), arguments.target)
    return _tell(
        report, f"The backup in {arguments.target}", "To open it, set STEPGLASS_HOME to it."
    )


def copy(arguments: Namespace) -> int:
    from ui.home.backup import move_to_postgres

    report = move_to_postgres(open_home(), arguments.url)
    return _tell(report, "The copy", "To use it, set STEPGLASS_DATABASE_URL to its URL.")


def _tell(report: "Report", subject: str, advice: str) -> int:
    if not report.ok:
        out(f"{subject} was made, but does not verify. Run `stepglass verify` on the original.")
        for problem in report.problems:
            out("  " + " ".join(str(problem).split()))
        return 1
    out(f"{subject} verifies.")
    out(f"Conversations: {report.conversations:,}\nEvents: {report.events:,}")
    out(f"Checkpoint: {report.checkpoint}")
    say(advice)
    return 0
