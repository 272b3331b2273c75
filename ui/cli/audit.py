"""Commands that verify the record, take it away and bring it in."""

import json
import sys
from argparse import ArgumentParser, Namespace, _SubParsersAction
from dataclasses import asdict
from pathlib import Path

from agent import StepglassError
from ui.cli.opening import importing, open_home, whole_id
from ui.cli.terminal import out, piped, plain, say

FORMATS = ("json", "html", "csv")
WRONG_USAGE = 2  # exit status


def add_commands(commands: "_SubParsersAction[ArgumentParser]") -> None:
    parser = commands.add_parser("verify", help="check that the record was not altered")
    parser.set_defaults(command=verify)
    parser.add_argument("--checkpoint", metavar="C", help="one printed earlier, to find a rollback")
    parser.add_argument("--json", action="store_true", help="print JSON")

    parser = commands.add_parser("export", help="export a run, a conversation or the call log")
    parser.set_defaults(command=export)
    parser.add_argument(
        "id", metavar="ID", nargs="?", help="a run or conversation; without one, the whole call log"
    )
    parser.add_argument("--format", choices=FORMATS, help="as FILE ends, else json")
    parser.add_argument("--output", metavar="FILE", type=Path, help="instead of printing it")

    parser = commands.add_parser("import", help="add a JSON export, to be read but never run")
    parser.set_defaults(command=import_file)
    parser.add_argument("file", metavar="FILE", help="or - to read it from stdin")


def verify(arguments: Namespace) -> int:
    store = open_home().existing_store()
    report = store.verify(arguments.checkpoint)
    if arguments.json:
        out(json.dumps({"ok": report.ok} | asdict(report)))
    elif report.ok:
        out(f"The record in {store.database.path} is intact.")
        out(f"Conversations: {report.conversations:,}\nEvents: {report.events:,}")
        out(f"Checkpoint: {report.checkpoint}")
        say("Keep the checkpoint elsewhere. Later, `--checkpoint` with it reveals a rollback.")
    else:
        out(f"The record in {store.database.path} does not verify.")
        for problem in (*report.problems, *[f"And {report.more:,} more."] * bool(report.more)):
            out("  " + " ".join(str(problem).split()))
    return 0 if report.ok else 1


def export(arguments: Namespace) -> int:
    with importing():
        from ui.export import export, export_calls, save

    id, path = arguments.id, arguments.output
    ending = path.suffix[1:].lower() if path else ""
    format = arguments.format or (ending if ending in FORMATS else "json" if id else "csv")
    if not id and format != "csv":
        say(f"Name the run or conversation to export as {format}. `stepglass runs` lists them.")
        return WRONG_USAGE
    home = open_home()
    pieces = export(home, whole_id(home, id), format) if id else export_calls(home)
    if path:
        save(pieces, path)
        say(f"Wrote {path}.")
    elif sys.stdout.isatty():
        sys.stdout.writelines(plain(piece.decode()) for piece in pieces)
    else:
        sys.stdout.buffer.writelines(pieces)
    sys.stdout.flush()
    return 0


def import_file(arguments: Namespace) -> int:
    with importing():
        from storage.importing import LARGEST_FILE
        from ui.export import import_export

    try:
        if arguments.file == "-":
            data = piped(LARGEST_FILE + 1)
        else:
            with Path(arguments.file).open("rb") as file:
                data = file.read(LARGEST_FILE + 1)
    except OSError as error:
        raise StepglassError(f"{arguments.file} cannot be read: {error.strerror}.") from None
    home = open_home()
    conversation = import_export(home, data)
    out(f"Imported as conversation {conversation}.")
    for run in reversed(home.store.runs(conversation)):
        out(f"  stepglass show {run.id}")
    return 0
