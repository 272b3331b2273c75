"""The command that measures the agent on a file of tasks."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace, _SubParsersAction
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from agent.errors import NotFound
from ui.cli.opening import open_home
from ui.cli.terminal import as_json, one_line, out, say

if TYPE_CHECKING:
    from agent.evals import Result
    from ui.home import Home


def add_commands(commands: "_SubParsersAction[ArgumentParser]") -> None:
    help = "score the agent on a file of tasks"
    parser = commands.add_parser("eval", help=help, description=help)
    parser.set_defaults(command=evaluate_file)
    parser.add_argument("file", metavar="FILE", type=Path, help="JSON Lines, a task to a line")
    parser.add_argument(
        "--min-score", metavar="SCORE", type=share, default=0.0, help="fail below it: 0.8 or 80%%"
    )
    parser.add_argument("--restart", action="store_true", help="drop an unfinished eval's results")
    parser.add_argument("--json", action="store_true", help="print JSON")


def share(text: str) -> float:
    with suppress(ValueError):
        value = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
        if 0 <= value <= 1:
            return value
    raise ArgumentTypeError("give a share from 0 to 1, such as 0.8, or a percentage, as 80%")


def evaluate_file(arguments: Namespace) -> int:
    from agent.evals import evaluate, open_report, read_tasks

    tasks, home = read_tasks(arguments.file), open_home()
    agent = home.agent()
    report = open_report(agent, arguments.file, tasks, home.evals, resume=not arguments.restart)
    if report.results:
        say(f"Going on after {len(report.results)} of {len(tasks)} tasks.")
    for number, result in enumerate(evaluate(agent, tasks, report), len(report.results) + 1):
        run = home.store.run(result.run)
        verdict = "failed" if run.status == "failed" else "wrong" if result.faults else "right"
        say(f"{number}/{len(tasks)} {verdict} {one_line(f'{result.id}: {run.message}', 80)}")
        if result.faults:
            say(f"  {one_line(' '.join(result.faults))} See: stepglass show {result.run}")
    score = report.right / len(tasks)
    if arguments.json:
        results = [_described(home, result) for result in report.results.values()]
        out(as_json({"score": score, "right": report.right, "of": len(tasks), "results": results}))
    else:
        out(f"{report.right} of {len(tasks)} right ({score:.0%}) with {report.subject.model}.")
    if report.left:
        say(
            f"The model failed on {report.left} of them. Run the same command again to retry those."
        )
    if below := round(score, 9) < round(arguments.min_score, 9):
        say(f"That is below the minimum of {arguments.min_score * 100:g}%.")
    return int(below or report.left > 0)


def _described(home: "Home", result: "Result") -> dict[str, object]:
    fields = {name: getattr(result, name) for name in result.__struct_fields__ if name != "key"}
    with suppress(NotFound):  # Its conversation may have been deleted since the eval began.
        run = home.store.run(result.run)
        fields |= {"question": run.message, "answer": run.answer or ""}
    return fields
