"""Values that a small model invents or mixes up, in its calls and in its answers."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from agent.events import ToolCall
from agent.models.guided.leads import halfway
from agent.models.guided.words import needs, seen, strings, succeeded, table
from agent.models.protocol import Tools
from agent.prompts import guided as prompts
from agent.state import Call, Run, Thread

BARE_NUMBER = re.compile(r"(?<![\w.,:/-])\d{2,}(?!\w|[.,:/-]\d)")
NUMBER = re.compile(r"\d+(?:\.\d+)?")
# Beginnings of words. One that is taken for a number by mistake only lets a call through.
NUMBER_WORD = re.compile(
    r"[一二两三四五六七八九十百千万半]|\b(?:one|two|three|four|five|six|seven|eight|nine|ten|eleven"
    r"|twel|twen|thir|fort|fif|hundred|thousand|million|dozen|half|twice|second|noon)",
    re.I,
)


def grounded(call: ToolCall, thread: Thread, tools: Tools) -> ToolCall:
    """The call, refused if it needs more numbers than the conversation has.

    They are counted, since one may be converted, as 3 pm is to 15. A 0 or 1 often goes unsaid.
    """
    required = needs(tools[call.name]) if call.name in tools else set()
    numbers = {
        name: value
        for name, value in call.arguments.items()
        if name in required and type(value) in (int, float) and value not in (0, 1)
    }
    said = _said(thread) if numbers else ""
    if len(set(numbers.values())) <= len(NUMBER.findall(said) + NUMBER_WORD.findall(said)):
        return call
    names = [name for name, value in numbers.items() if str(value) not in said]
    return replace(call, problem=prompts.made_up(names)) if names else call


def swapped(request: str, calls: Sequence[Call]) -> list[str]:
    """The values that a corrected call took from the error, in place of those of the request."""
    last = calls[-1]
    errors = [seen(call) for call in calls[-2:-1] if call.name == last.name and not succeeded(call)]
    taken = [value for value in strings(last) if any(value in error for error in errors)]
    return [value for value in taken if value.lower() not in request.lower()]


def doubt(answer: str, runs: Sequence[Run], tools: Tools) -> str:
    """Why an answer that follows calls should go back, if it should."""
    calls = list(runs[-1].calls.values())
    if values := _unsupported(answer, runs):
        return prompts.unsupported(values)
    if _is_unsummed(answer, calls[-1]):
        return prompts.SUM_UP
    names = halfway(runs[-1].message, answer, calls, tools)
    return prompts.halfway(names) if names else ""


def _unsupported(answer: str, runs: Sequence[Run]) -> list[str]:
    from agent.evidence import Source, links, sources_of  # Other protocols never load it.

    results = Source("\n".join(seen(call) for call in runs[-1].calls.values() if succeeded(call)))
    found = links(answer, [*sources_of(runs), results])
    values = [link.text for link in found if not link.source]
    # Links pass over a bare number in silence, but here a false alarm costs only a step.
    for bare in BARE_NUMBER.finditer(answer):
        if bare[0] not in results.text and not any(x.start <= bare.start() < x.end for x in found):
            values.append(bare[0])
    return values


def _is_unsummed(answer: str, call: Call) -> bool:
    """Whether the answer has a number from just one of the rows that a query picked out."""
    sql, numbers = str(call.arguments.get("sql")).upper(), NUMBER.findall(answer)
    rows = table(call.ended and call.ended.observation.data)[1:]
    quoted = [row for row in rows if any(str(cell) in numbers for cell in row)]
    return "WHERE" in sql and " BY " not in sql and len(rows) > len(quoted) == 1


def _said(thread: Thread) -> str:
    texts = [thread.equipment.instructions if thread.equipment else ""]
    for run in thread.runs:
        texts += [run.message, run.answer or "", *map(seen, run.calls.values())]
    return "\n".join(texts)
