"""What a small model cannot judge for itself: whether it is done, and whether it goes in circles.

All of it is worked out from the record, with no request of its own.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from agent.events import Replied, ToolCall
from agent.models.guided.leads import (
    asks_for,
    for_attachments,
    halfway,
    leads,
    only_described,
    overlooked,
    ready,
    seen,
    succeeded,
)
from agent.models.protocol import Tools
from agent.prompts import REVIEW
from agent.prompts import guided as prompts
from agent.state import Call, Run, Step
from agent.tools.tool import Tool

BARE_NUMBER = re.compile(r"(?<![\w.,:/-])\d{2,}(?!\w|[.,:/-]\d)")
LONGEST_ERROR = 300  # characters that are said again


class Choices(NamedTuple):
    tools: Tools
    may_end: bool = True


def cue(run: Run, step: Step, tools: Tools) -> str:
    """What to say after a step's results."""
    last = step.calls[-1]
    if _was_overruled(last):
        return prompts.EDITED if succeeded(last) else prompts.NOT_DONE
    calls = list(run.calls.values())
    names = leads(run.message, calls[: list(run.calls).index(last.id) + 1], tools)
    if not succeeded(last):
        return prompts.mend(names)
    return prompts.go_on(names) if names else prompts.now_answer(run.message)


def choices(run: Run, tools: Tools) -> Choices:
    """What the next step may be. Words alone do not get a small model off a path."""
    sent_back = run.steps[-1].reply if run.steps else Replied()
    if sent_back.problem.startswith((prompts.UNASKED, prompts.DESCRIBED)):
        return Choices({})
    if sent_back.problem == prompts.USE_IT:
        return _one_of([name for name in tools if asks_for(run.message, tools[name])], tools)
    if not run.calls and (names := overlooked(sent_back.draft, tools)):
        return _one_of(names, tools)
    if not (calls := list(run.calls.values())):
        return _one_of(for_attachments(run.message, tools) if run.attachments else [], tools)
    if _was_overruled(calls[-1]):
        return Choices({})
    if sent_back.problem.startswith(prompts.REPEATED):
        twice = len(run.steps) > 1 and run.steps[-2].reply.problem
        names = [] if twice else leads(run.message, calls, tools)
        return _one_of(names, tools) if names else Choices({})
    if sent_back.draft and sent_back.problem != REVIEW:
        names = halfway(run.message, sent_back.draft, calls, tools)
        return _one_of(names or ready(calls, tools), tools)
    return Choices(tools)


def restraint(run: Run, tools: Tools) -> float:
    """How much to lower the log odds that the next step is a call.

    A small model is too eager to call, the more so the fewer tools it has. In another script it
    errs the other way, and declines what it half understands.
    """
    is_latin = len(run.message.encode()) < 1.3 * len(run.message)
    return round(0.7 + 1 / len(tools), 2) if tools and is_latin and not run.steps else 0


def vet(reply: Replied, runs: Sequence[Run], tools: Tools) -> Replied:
    """Sends back a call that is repeated or unasked for and, once in a run, a doubtful answer."""
    run = runs[-1]
    for call in reply.calls:
        if objection := _objection(call, run, tools):
            return replace(reply, calls=[], problem=objection)
    if reply.answer and run.steps and run.steps[-1].reply.problem.startswith(prompts.DESCRIBED):
        return replace(reply, answer="", draft=reply.answer, problem=prompts.USE_IT)
    if not run.steps and (names := overlooked(reply.answer, tools)):
        return replace(reply, answer="", draft=reply.answer, problem=prompts.go_on(names))
    is_first = not any(step.reply.draft for step in run.steps)
    may_go_on = reply.answer and is_first and run.calls and choices(run, tools).tools
    if may_go_on and (doubt := _doubt(reply.answer, runs, tools)):
        return replace(reply, answer="", draft=reply.answer, problem=doubt)
    return reply


def _objection(call: ToolCall, run: Run, tools: Tools) -> str:
    if earlier := _same_call(call, run):
        return prompts.repeated("" if succeeded(earlier) else seen(earlier)[:LONGEST_ERROR])
    tool = tools.get(call.name)
    if not tool or tool.risk == "safe":
        return ""
    if _is_unasked(tool, run, tools):
        return prompts.UNASKED
    is_first = not any(step.reply.problem.startswith(prompts.DESCRIBED) for step in run.steps)
    wanted = only_described(run.message, call.arguments)
    return prompts.compose(wanted) if wanted and is_first else ""


def _doubt(answer: str, runs: Sequence[Run], tools: Tools) -> str:
    from agent.evidence import Source, links, sources_of  # Other protocols never load it.

    calls = list(runs[-1].calls.values())
    results = Source("\n".join(seen(call) for call in calls if succeeded(call)))
    found = links(answer, [*sources_of(runs), results])
    values = [link.text for link in found if not link.source]
    # Links pass over a bare number in silence, but here a false alarm costs only a step.
    for bare in BARE_NUMBER.finditer(answer):
        if bare[0] not in results.text and not any(x.start <= bare.start() < x.end for x in found):
            values.append(bare[0])
    if values:
        return prompts.unsupported(values)
    if names := halfway(runs[-1].message, answer, calls, tools):
        return prompts.halfway(names)
    return ""


def _is_unasked(tool: Tool, run: Run, tools: Tools) -> bool:
    """Steering is guesswork, so it must never be the only reason for a risky call."""
    calls = list(run.calls.values())
    was_named = bool(calls) and tool.name in leads(run.message, calls, tools)
    return (was_named or not choices(run, tools).may_end) and not asks_for(run.message, tool)


def _one_of(names: list[str], tools: Tools) -> Choices:
    """A call of one of those tools. With none named, anything goes."""
    return Choices({name: tools[name] for name in names}, False) if names else Choices(tools)


def _same_call(proposed: ToolCall, run: Run) -> Call | None:
    """This very call, if the run has made it and nothing has changed since."""
    for call in reversed(run.calls.values()):
        if (call.name, call.proposed.arguments) == (proposed.name, proposed.arguments):
            return call
        if call.ended and call.ended.risk != "safe" and succeeded(call):
            break
    return None


def _was_overruled(call: Call) -> bool:
    """Whether a person denied the call, or made it their own. The model is then only to report."""
    return bool(call.ended and call.ended.outcome == "denied") or (call.edited and succeeded(call))
