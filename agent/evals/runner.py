"""Running tasks. Each is a conversation of its own, recorded like any other.

A risky call runs only if its task allows the tool. Standing permissions do not count, since
nobody is watching.
"""

import copy
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import msgspec

from agent.agent import Agent
from agent.errors import StepglassError
from agent.evals.results import Report, Result, Subject, digest, reports
from agent.evals.scoring import faults
from agent.evals.tasks import Task
from agent.events import new_id
from agent.state import Run
from agent.tools.plugins import load_plugin
from agent.tools.tool import Tool

NOT_ALLOWED = "The task does not allow this tool."
MOST_FAILURES = 3  # runs in a row that the model's endpoint fails, before we give up


def open_report(
    agent: Agent, file: Path, tasks: Sequence[Task], folder: Path, resume: bool = True
) -> Report:
    """The report of this agent on these tasks, with what an unfinished one already holds."""
    setup, model = agent.setup, agent.model
    setting = f"{model.protocol.name} protocol, review {'on' if setup.reviews else 'off'}"
    tools = [(tool.name, tool.description, tool.parameters) for tool in setup.tools]
    rest = (model.base_url, model.options, setup.instructions, vars(setup.limits), setup.reviews)
    subject = Subject(
        str(file.resolve()), model.name, setting, digest(tools, dict(setup.policy), rest)
    )
    last = next((report for report in reports(folder) if report.subject == subject), None)
    if not (last and last.left):
        return Report(folder / f"{new_id()}.jsonl", subject, len(tasks))
    keys = set(_keys(tasks) if resume else ())
    kept = {key: result for key, result in last.results.items() if key in keys}
    return replace(last, total=len(tasks), results=kept)


def evaluate(agent: Agent, tasks: Sequence[Task], report: Report) -> Iterator[Result]:
    """Runs the tasks that the report lacks. One whose run fails is left for the next time."""
    for task in tasks:
        _check_names(task, _tools(agent, task))
    if report.path.exists():  # It may end in a torn line, or hold results that no longer count.
        report.save()
    failures = 0
    for key, task in zip(_keys(tasks), tasks, strict=True):
        if key in report.results:
            continue
        runs = attempt(agent, task)
        failures = failures + 1 if runs[-1].status == "failed" else 0
        if failures == min(MOST_FAILURES, len(tasks)):
            raise StepglassError(f"{runs[-1].reason} Run the same command again to go on.")
        result = result_of(key, task, runs)
        if not failures:
            report.add(result)
        yield result


def attempt(agent: Agent, task: Task) -> list[Run]:
    """A run for each of the task's messages."""
    agent = _for_task(agent, task)
    conversation, _ = agent.attach(task.attachments, agent.new_conversation())
    runs = []
    for message in (*task.earlier, task.question):
        run = agent.run(message, conversation)
        while run.status == "waiting":
            for call in run.pending:
                allowed = call.name in task.allow and not (call.unknown or call.not_by)
                agent.decide(run.id, call.id, allowed, reason="" if allowed else NOT_ALLOWED)
            run = agent.resume(run.id)
        runs.append(run)
        if run.status == "failed":
            break
    return runs


def result_of(key: str, task: Task, runs: Sequence[Run]) -> Result:
    run = runs[-1]
    return Result(
        key,
        task.id,
        faults(task, run.answer, set(tools_called(run))) if run.answer else [run.reason or ""],
        run.id,
        sum(len(each.steps) for each in runs),
        sum(each.tokens for each in runs),
        round(sum(each.seconds for each in runs), 3),
    )


def tools_called(run: Run) -> Iterator[str]:
    for call in run.calls.values():
        yield call.name
        yield from tools_called(call.child) if call.child else ()


def _for_task(agent: Agent, task: Task) -> Agent:
    own = copy.copy(agent)
    own.tools, own.approval = _tools(agent, task), True
    policy = {name: rule for name, rule in agent.setup.policy.items() if rule != "allow"}
    own.setup = replace(agent.setup, tools=list(own.tools.values()), policy=policy)
    return own


def _tools(agent: Agent, task: Task) -> dict[str, Tool]:
    if not task.tool_file:
        return agent.tools
    if (source := load_plugin(Path(task.tool_file))).error:
        raise StepglassError(f"{task.tool_file}: {source.error}")
    return {tool.name: tool for tool in source.tools}


def _check_names(task: Task, tools: dict[str, Tool]) -> None:
    for name in (*(task.tools or ()), *task.allow):
        if name not in tools:
            raise StepglassError(
                f"The task at {task.id} names the tool {name!r}, which the agent does not have. "
                f"It has: {', '.join(tools) or 'none'}."
            )


def _keys(tasks: Sequence[Task]) -> Iterator[str]:
    seen: Counter[str] = Counter()
    for task in tasks:
        files = map(Path, filter(None, (*task.attachments, task.tool_file)))
        saved = [file.stat().st_mtime_ns for file in files]
        key = digest(msgspec.structs.replace(task, id=""), saved)
        seen[key] += 1  # A task may be listed twice.
        yield f"{key}-{seen[key]}"
