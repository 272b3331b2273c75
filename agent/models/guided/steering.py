"""What a small model cannot judge for itself: whether it is done, and whether it goes in circles.

All of it is worked out from the record, with no request of its own.
"""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from agent.events import Replied, ToolCall
from agent.models.protocol import Tools
from agent.observations import as_text
from agent.prompts import guided as prompts
from agent.state import Call, Run, Step

MOST_LEADS = 2
LONGEST_READ = 5000  # characters of a text whose words are compared
COMMON_WORDS = """
    about and any are but can does find for from get give has have her his how into its know like
    look many may much need not now off one only our out please should show some tell than that the
    their them then there they this use user want was were what when where which who why will with
    would you your"""


def cue(run: Run, step: Step, tools: Tools) -> str:
    """What to say after a step's results."""
    last = step.calls[-1]
    if _was_refused(last):
        return prompts.NOT_DONE
    if last.edited and _succeeded(last):
        return prompts.EDITED
    leads = _leads(run, last, tools)
    if not _succeeded(last):
        return prompts.mend(leads)
    return prompts.go_on(leads) if leads else prompts.now_answer(run.message)


def choices(run: Run, tools: Tools) -> Tools:
    """The tools that the next step may call. Words alone do not get a small model off a call."""
    if not run.calls:
        return tools
    last = next(reversed(run.calls.values()))
    if _was_refused(last) or (last.edited and _succeeded(last)):
        return {}
    if run.steps[-1].reply.problem == prompts.REPEATED:
        again = sum(step.reply.problem == prompts.REPEATED for step in run.steps) > 1
        return {} if again else {name: tools[name] for name in _leads(run, last, tools)}
    return tools


def vet(reply: Replied, runs: Sequence[Run], tools: Tools) -> Replied:
    """Sends back a repeated call and, once in a run, an answer with values from nowhere."""
    run = runs[-1]
    if any(_repeats(call, run) for call in reply.calls):
        return replace(reply, calls=[], problem=prompts.REPEATED)
    may_go_on = run.calls and choices(run, tools) and not any(s.reply.draft for s in run.steps)
    if reply.answer and may_go_on:
        from agent.evidence import links, sources_of  # Other protocols never load it.

        found = links(reply.answer, sources_of(runs))
        if values := [link.text for link in found if not link.source]:
            return replace(
                reply, answer="", draft=reply.answer, problem=prompts.unsupported(values)
            )
    return reply


def _leads(run: Run, last: Call, tools: Tools) -> list[str]:
    """The tools that speak of a part of the request which no call, up to `last`, has dealt with."""
    open_words, used = _words(run.message), {last.name}
    for call in run.calls.values():
        if call.ended and _succeeded(call) and call.name in tools:
            used.add(call.name)
            about = (call.name, tools[call.name].description, str(call.arguments))
            open_words -= _words(*about, as_text(call.ended.observation))
        if call is last:
            break
    shared = {
        name: len(open_words & _words(name, tool.description))
        for name, tool in tools.items()
        if name not in used and tool.parameters.get("required")
    }
    most = max(shared.values(), default=0)
    return [name for name, count in shared.items() if count == most > 0][:MOST_LEADS]


def _words(*texts: str) -> set[str]:
    words = re.findall(r"[A-Z]?[a-z]{3,}", " ".join(text[:LONGEST_READ] for text in texts))
    telling = {word.lower() for word in words}.difference(COMMON_WORDS.split())
    return {re.sub(r"(?<=...)(ing|ed|es|s|e)$", "", word) for word in telling}


def _repeats(proposed: ToolCall, run: Run) -> bool:
    """Whether the run has made this very call, with nothing changed since."""
    for call in reversed(run.calls.values()):
        if (call.name, call.proposed.arguments) == (proposed.name, proposed.arguments):
            return True
        if call.ended and call.ended.risk != "safe" and _succeeded(call):
            return False
    return False


def _succeeded(call: Call) -> bool:
    return bool(call.ended and call.ended.observation.success)


def _was_refused(call: Call) -> bool:
    return bool(call.ended and call.ended.outcome == "denied")
