"""Which tools a run may need next, going by the words of the request and the names in results."""

import re
from collections.abc import Mapping, Sequence

from agent.models.guided.words import needs, seen, strings, succeeded, verbs, words
from agent.models.protocol import Tools
from agent.prompts.guided import MADE_UP, REFUSAL
from agent.state import Call

MOST_LEADS = 2
THE_FILE = words("read the file")  # which is the attachment, where there is one
ID_NAME = re.compile(r"(?:^|_)(?:id|number|code)$|Id$")


def leads(request: str, calls: Sequence[Call], tools: Tools) -> list[str]:
    return (_onward if succeeded(calls[-1]) else _suppliers)(request, calls, tools)


def _onward(request: str, calls: Sequence[Call], tools: Tools) -> list[str]:
    """The tools that speak of a part of the request which no call has dealt with."""
    open_words = words(request)
    for call in calls:
        if succeeded(call) and (used := tools.get(call.name)):
            open_words -= words(call.name, used.description, str(call.arguments), seen(call))
            open_words -= THE_FILE if call.name in _readers(tools) else set()
    fed, tried = ready(calls, tools), {call.name for call in calls}
    ranks = {}
    for name, tool in _unused(calls, tools).items():
        shared = open_words & words(name, tool.description.partition(". ")[0])
        signs = (name in fed, name in tried, len(shared))
        # Words of a description mean little, unless something else points to the tool.
        is_pointed_to = (name in fed or name in tried) and sum(signs) > 1
        if needs(tool) and (is_pointed_to or shared & (words(name) | verbs(tool))):
            ranks[name] = signs
    return _best(ranks)


def _suppliers(request: str, calls: Sequence[Call], tools: Tools) -> list[str]:
    """The tools that may give the value for want of which the last call failed.

    A small model starts a chain with its last tool. So the chain is walked back from there.
    """
    failed, unused = calls[-1], _unused(calls, tools)
    if named := [name for name in unused if name in re.findall(r"[\w-]+", seen(failed))]:
        return named[:MOST_LEADS]
    if "attachment" in seen(failed) and failed.name not in _readers(tools):
        return _readers(unused)
    if failed.name not in tools:
        return []
    wanted, topic = needs(tools[failed.name]), words(tools[failed.name].description)
    takes_id = has_code(failed, request) or any(map(ID_NAME.search, wanted))
    ranks = {}
    for name, tool in unused.items():
        about = words(name, tool.description)
        gives, asked = bool(about & words(*wanted)), about & words(request)
        is_likely = gives and (asked or was_made_up(failed))
        # An id has to come from some tool, so a weaker sign will do.
        is_possible = takes_id and (gives or asked or about & topic)
        if needs(tool) and not needs(tool) & wanted and (is_likely or is_possible):
            ranks[name] = (gives, len(asked), len(about & topic))
    return _best(ranks)


def was_made_up(call: Call) -> bool:
    return call.proposed.problem.startswith(MADE_UP)


def has_code(call: Call, request: str) -> bool:
    """Whether it was given something like `B-71` from the request, which may only be misspelt."""
    return any(digits in request for digits in re.findall(r"\d+", " ".join(strings(call))))


def meant(call: Call) -> list[str]:
    """The choices in an error's list that are a part of the name tried, as tea is of mint tea."""
    tried = [words(value) for value in strings(call) if len(value.split()) <= 3]
    listed = re.findall(r"[:,] ([^:,.]+)", seen(call))
    return [one for one in listed if any(set() < words(one) < name for name in tried)]


def for_attachments(request: str, tools: Tools) -> list[str]:
    """The tools that read attachments, if there are any, and those that the request speaks of."""
    names, asked = _readers(tools), words(request) - THE_FILE
    return names and [n for n, t in tools.items() if n in names or asked & words(n, t.description)]


def ready(calls: Sequence[Call], tools: Tools) -> list[str]:
    """The unused tools that need a value which a result holds, under that very name."""
    keys = _fields(calls).keys()
    return [name for name, tool in _unused(calls, tools).items() if needs(tool) & keys]


def halfway(request: str, answer: str, calls: Sequence[Call], tools: Tools) -> list[str]:
    """The unused tools whose input the answer gives, though the request did not ask for it."""
    keys = {
        key
        for key, value in _fields(calls).items()
        if str(value) in answer and str(value) not in request and not words(key) & words(request)
    }
    return [name for name, tool in _unused(calls, tools).items() if needs(tool) & keys]


def overlooked(answer: str, tools: Tools) -> list[str]:
    """The tools that are about the very thing that a refusal says there is no tool for."""
    if not (refusal := REFUSAL.fullmatch(answer)) or not (thing := words(refusal[2])):
        return []
    about = {name: words(name, tool.description) for name, tool in tools.items()}
    verb = words(refusal[1])
    return _best({n: (bool(verb & verbs(t)),) for n, t in tools.items() if thing <= about[n]})


def _readers(tools: Tools) -> list[str]:
    return [name for name, tool in tools.items() if "attached" in tool.description]


def _best(ranks: Mapping[str, tuple[int, ...]]) -> list[str]:
    best = max(ranks.values(), default=None)
    return [name for name, rank in ranks.items() if rank == best][:MOST_LEADS]


def _unused(calls: Sequence[Call], tools: Tools) -> Tools:
    """A tool that failed gets another chance once some call has brought news."""
    news = max((n for n, call in enumerate(calls) if succeeded(call)), default=0)
    used = {call.name for n, call in enumerate(calls) if n >= news or succeeded(call)}
    return {name: tool for name, tool in tools.items() if name not in used}


def _fields(calls: Sequence[Call]) -> dict[str, object]:
    results = [call.ended.observation.data for call in calls if call.ended]
    return {key: value for data in results if isinstance(data, dict) for key, value in data.items()}
