"""What a small model cannot judge for itself: whether it is done, and whether it goes in circles.

All of it is worked out from the record, with no request of its own.
"""

import re
from typing import NamedTuple

from msgspec.structs import replace

from agent.events import Replied, ToolCall
from agent.models.guided import doubts, leads
from agent.models.guided.words import needs, seen, succeeded, verbs, words
from agent.models.protocol import Tools
from agent.prompts import REVIEW
from agent.prompts import guided as prompts
from agent.state import Call, Run, Step, Thread
from agent.tools.tool import Tool

FILE_NAME = re.compile(r"\w\.[a-z]{2,4}\b")


class Choices(NamedTuple):
    tools: Tools
    may_end: bool = True
    thinks: bool = False  # whether it begins with a thought


def cue(run: Run, step: Step, tools: Tools) -> str:
    """What to say after a step's results."""
    last = step.calls[-1]
    if _was_overruled(last):
        return prompts.EDITED if succeeded(last) else prompts.NOT_DONE
    calls = list(run.calls.values())[: list(run.calls).index(last.id) + 1]
    names = leads.leads(run.message, calls, tools)
    if names and (succeeded(last) or not _can_mend(last, run)):
        return prompts.go_on(names)
    if succeeded(last):
        return prompts.now_answer(run.message, doubts.swapped(run.message, calls))
    if values := leads.meant(last):
        return prompts.try_with(values)
    return prompts.ASK_ME if leads.was_made_up(last) else prompts.mend(names)


def choices(run: Run, tools: Tools) -> Choices:
    """What the next step may be. Words alone do not get a small model off a path."""
    latest = run.steps[-1].reply if run.steps else Replied()
    calls = list(run.calls.values())
    if latest.problem == prompts.UNASKED or (calls and _was_overruled(calls[-1])):
        return Choices({})
    if not calls:
        readers = leads.for_attachments(run.message, tools) if run.attachments else []
        return _one_of(leads.overlooked(latest.draft, tools) or readers, tools)
    if latest.problem.startswith(prompts.REPEATED):
        twice = len(run.steps) > 1 and run.steps[-2].reply.problem
        names = [] if twice else leads.leads(run.message, calls, tools)
        return _one_of(names, tools) if names else Choices({})
    if latest.draft and latest.problem != REVIEW:
        names = leads.halfway(run.message, latest.draft, calls, tools)
        return _one_of(names or leads.ready(calls, tools), tools)
    if latest.calls and not succeeded(last := calls[-1]):
        if not _can_mend(last, run) and (names := leads.leads(run.message, calls, tools)):
            return _one_of(names, tools)
        return Choices({}) if leads.was_made_up(last) else Choices(tools, thinks=True)
    return Choices(tools)


def restraint(run: Run, tools: Tools) -> float:
    """How much to lower the log odds that the next step is a call.

    A small model is too eager to call: the more so the fewer tools it has, and with a search, which
    fits any question. It errs the other way with sums, which it thinks it can do in its head, with
    files, which it thinks it cannot read, and in another script, which it half understands.
    """
    if run.steps or not tools:
        return 0
    takes = {name for tool in tools.values() for name in needs(tool)}
    if "expression" in takes and len(re.findall(r"\d[\d.,:]*", run.message)) > 1:
        return -1
    if FILE_NAME.search(run.message) or len(run.message.encode()) > 1.3 * len(run.message):
        return 0
    return round(0.7 + 1 / len(tools) + 0.5 * ("query" in takes), 2)


def vet(reply: Replied, thread: Thread, tools: Tools) -> Replied:
    """Sends back a call that is repeated or unasked for and, once in a run, a doubtful answer."""
    run = thread.runs[-1]
    for call in reply.calls:
        if objection := _objection(call, run, tools):
            return replace(reply, calls=[], problem=objection)
    if reply.calls:
        return replace(reply, calls=[doubts.grounded(call, thread, tools) for call in reply.calls])
    if not run.steps and (names := leads.overlooked(reply.answer, tools)):
        return replace(reply, answer="", draft=reply.answer, problem=prompts.go_on(names))
    is_first = not any(step.reply.draft for step in run.steps)
    may_go_on = reply.answer and is_first and run.calls and choices(run, tools).tools
    if may_go_on and (doubt := doubts.doubt(reply.answer, thread.runs, tools)):
        return replace(reply, answer="", draft=reply.answer, problem=doubt)
    return reply


def _objection(call: ToolCall, run: Run, tools: Tools) -> str:
    """A small model stutters: it says again its last call, or the last that changed something.

    Other circles are left to `agent.repeats`, as for any model.
    """
    calls = list(run.calls.values())
    changes = [c for c in calls if c.ended and c.ended.risk != "safe" and succeeded(c)]
    for last in calls[-1:] + changes[-1:]:
        if (last.name, last.proposed.arguments) == (call.name, call.arguments):
            return prompts.repeated(succeeded(last), seen(last), run.message)
    tool = tools.get(call.name)
    return prompts.UNASKED if tool and tool.risk != "safe" and _is_unasked(tool, run, tools) else ""


def _can_mend(failed: Call, run: Run) -> bool:
    """Whether the call may only need another spelling, so that the model should have its say."""
    return bool(leads.meant(failed)) or leads.has_code(failed, run.message)


def _is_unasked(tool: Tool, run: Run, tools: Tools) -> bool:
    """Steering is guesswork, so it must never be the only reason for a risky call."""
    calls = list(run.calls.values())
    was_named = bool(calls) and tool.name in leads.leads(run.message, calls, tools)
    was_steered = was_named or not choices(run, tools).may_end
    return was_steered and not words(run.message) & verbs(tool)


def _one_of(names: list[str], tools: Tools) -> Choices:
    """A call of one of those tools. With none named, anything goes."""
    return Choices({name: tools[name] for name in names}, False) if names else Choices(tools)


def _was_overruled(call: Call) -> bool:
    """Whether a person denied the call, or made it their own. The model is then only to report."""
    return bool(call.ended and call.ended.outcome == "denied") or (call.edited and succeeded(call))
