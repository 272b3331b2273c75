"""The built-in model on a task file, in Stepglass or in smolagents' ToolCallingAgent.

python -m benchmarks.quality.tasks TASKS RESULTS [--smolagents] [--review] [--only REGEX]
"""

import argparse
import os
import re
import tempfile
from functools import partial
from pathlib import Path

from agent import Agent, Model
from agent.evals import Task, attempt, read_tasks
from agent.evals.runner import result_of
from benchmarks.quality.measure import Row, measure, report
from benchmarks.quality.offline import offline
from ui.home import Home


def with_stepglass(review: bool, task: Task) -> Row:
    home = Home()
    tools = offline(home.toolbox.switched_on()[0])
    runs = attempt(Agent(Model.local(), tools, workspaces=home.workspaces, review=review), task)
    result = result_of("", task, runs)
    replies = [step.reply for run in runs for step in run.steps]
    return {
        "right": not result.faults,
        "faults": result.faults,
        "said": [reply.text or reply.answer for reply in replies],
        "read": sum(reply.usage.input - reply.usage.cached for reply in replies),
        "written": sum(reply.usage.output for reply in replies),
        "usage": [(reply.usage.input, reply.usage.cached, reply.usage.output) for reply in replies],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=Path)
    parser.add_argument("results", type=Path)
    parser.add_argument("--smolagents", action="store_true")
    parser.add_argument("--review", action="store_true")
    parser.add_argument("--only", default=".*", help="the ids of the tasks to run")
    options = parser.parse_args()
    run = partial(with_stepglass, options.review)
    if options.smolagents:
        from benchmarks.quality.peer import with_smolagents

        run = partial(with_smolagents)
    tasks = [task for task in read_tasks(options.tasks) if re.fullmatch(options.only, task.id)]
    with tempfile.TemporaryDirectory() as home:
        os.environ["STEPGLASS_HOME"] = home
        rows = measure(((task.id, partial(run, task)) for task in tasks), options.results)
    report("all", rows)
    for kind in sorted({task.kind for task in tasks}):
        report(kind, [row for row, task in zip(rows, tasks, strict=True) if task.kind == kind])


if __name__ == "__main__":
    main()
