"""Which tools a run may need next, going by the words of the request and the names in results."""

import re
from collections.abc import Sequence

from agent.context.observations import as_text
from agent.events import Arguments
from agent.models.protocol import Tools
from agent.prompts.guided import REFUSAL
from agent.state import Call
from agent.tools.tool import Tool

MOST_LEADS = 2
LONGEST_READ = 5000  # characters of a text whose words are compared
COMMON_WORDS = """
    about and any are but can does find for from get give has have her his how into its know like
    look many may much need not now off one only our out please should show some tell than that the
    their them then there they this use user want was were what when where which who why will with
    would you your"""


def leads(request: str, calls: Sequence[Call], tools: Tools) -> list[str]:
    """The tools that speak of a part of the request which no call has dealt with."""
    last, unused = calls[-1], _unused(calls, tools)
    if not succeeded(last):
        if named := [name for name in unused if name in re.findall(r"[\w-]+", seen(last))]:
            return named[:MOST_LEADS]
        # A tool that needs the same value cannot be the way to get it.
        unused = {n: tool for n, tool in unused.items() if not _needs(tool) & last.arguments.keys()}
    open_words = _words(request)
    for call in calls:
        if succeeded(call) and (used := tools.get(call.name)):
            open_words -= _words(call.name, used.description, str(call.arguments), seen(call))
    fed = ready(calls, tools)
    ranks = {}
    for name, tool in unused.items():
        # One word of a description means little, unless something else points to the tool.
        about = tool.description if name in fed or not succeeded(last) else _verbs(tool)
        if _needs(tool) and (shared := open_words & _words(name, about)):
            ranks[name] = (name in fed, len(shared))
    best = max(ranks.values(), default=None)
    return [name for name, rank in ranks.items() if rank == best][:MOST_LEADS]


def for_attachments(request: str, tools: Tools) -> list[str]:
    """The tools that read attachments, if there are any, and those that the request speaks of."""
    words = {name: _words(name, tool.description) for name, tool in tools.items()}
    readers = [name for name in tools if _words("attached") & words[name]]
    return readers and [name for name in tools if name in readers or _words(request) & words[name]]


def ready(calls: Sequence[Call], tools: Tools) -> list[str]:
    """The unused tools that need a value which a result holds, under that very name."""
    keys = _fields(calls).keys()
    return [name for name, tool in _unused(calls, tools).items() if _needs(tool) & keys]


def halfway(request: str, answer: str, calls: Sequence[Call], tools: Tools) -> list[str]:
    """The unused tools whose input the answer gives, though the request did not ask for it."""
    keys = {
        key
        for key, value in _fields(calls).items()
        if str(value) in answer and str(value) not in request and not _words(key) & _words(request)
    }
    return [name for name, tool in _unused(calls, tools).items() if _needs(tool) & keys]


def only_described(request: str, arguments: Arguments) -> str:
    """What was to be composed, such as "short thank-you note", if a text only rewords that."""
    if not (
        wanted := re.match(r"(?:\w+ ){1,4}an? ((?:(?!(?:to|in|into|on) )[\w-]+ ?){1,3})", request)
    ):
        return ""
    texts = [text for text in arguments.values() if isinstance(text, str)]
    lines = [text.partition("\n")[0].strip(" .") for text in texts]
    is_reworded = any(
        len(_words(line)) > 2 and _words(line) <= _words(wanted[1])
        for line in lines
        if " " in line and line.lower() not in request.lower()
    )
    return wanted[1].strip() if is_reworded else ""


def overlooked(answer: str, tools: Tools) -> list[str]:
    """The tools that are about the very thing that a refusal says there is no tool for."""
    refusal = REFUSAL.fullmatch(answer)
    thing = _words(refusal[1]) if refusal else set()
    names = [name for name, tool in tools.items() if thing <= _words(name, tool.description)]
    return names[:MOST_LEADS] if thing else []


def asks_for(request: str, tool: Tool) -> bool:
    return bool(_words(request) & _words(_verbs(tool)))


def succeeded(call: Call) -> bool:
    return bool(call.ended and call.ended.observation.success)


def _unused(calls: Sequence[Call], tools: Tools) -> Tools:
    """A tool that failed gets another chance once some call has brought news."""
    news = max((n for n, call in enumerate(calls) if succeeded(call)), default=0)
    used = {call.name for n, call in enumerate(calls) if n >= news or succeeded(call)}
    return {name: tool for name, tool in tools.items() if name not in used}


def _fields(calls: Sequence[Call]) -> dict[str, object]:
    results = [call.ended.observation.data for call in calls if call.ended]
    return {key: value for data in results if isinstance(data, dict) for key, value in data.items()}


def _verbs(tool: Tool) -> str:
    """A tool's name and its description each begin, as a rule, with what it does."""
    return " ".join(re.split(r"[\W_]", text)[0] for text in (tool.name, tool.description))


def _needs(tool: Tool) -> set[str]:
    return set(tool.parameters.get("required", ()))


def seen(call: Call) -> str:
    return as_text(call.ended.observation)[:LONGEST_READ] if call.ended else ""


def _words(*texts: str) -> set[str]:
    words = re.findall(r"[A-Z][a-z]{2,}|[a-z]{3,}", " ".join(text[:LONGEST_READ] for text in texts))
    telling = {word.lower() for word in words}.difference(COMMON_WORDS.split())
    return {re.sub(r"(?<=...)(ing|ed|es|s|e)$", "", word) for word in telling}
