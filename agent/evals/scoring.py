"""Whether an answer is right. No model judges: it is a matter of words, numbers and tool names."""

import re
import unicodedata
from collections.abc import Collection

from agent.evals.tasks import Task

PROTOCOL_TEXT = re.compile(
    r"^\W*(?:Thought|Action|Action Input|Observation|Final Answer|answer|decline)\s*:"
    r"|</?(?:tool_call|tool_response|think)\b|<\|\w+\|>|\[TOOL_CALLS\]"
    r"""|["'](?:action|arguments|tool_calls)["']\s*:|\{"success":|^[a-z_]+ \{\"""",
    re.M,
)
NUMBER = re.compile(r"(?<![\d.])(?<!\d,)(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?(?!\.?\d)")


def faults(task: Task, answer: str, called: Collection[str]) -> list[str]:
    """What is wrong with an answer that was reached by calling those tools."""
    found = ["The answer has protocol text in it."] if PROTOCOL_TEXT.search(answer) else []
    said = _plain(answer)
    for wanted in task.answer:
        options = [wanted] if isinstance(wanted, str) else wanted
        if not any(_says(said, _plain(option)) for option in options):
            found.append(f"The answer does not say {' or '.join(map(repr, options))}.")
    found += [f"{name} was not called." for name in task.tools or () if name not in called]
    if task.tools == [] and called:
        found.append(f"No tool was expected, but {', '.join(sorted(called))} was called.")
    return found


def _says(said: str, wanted: str) -> bool:
    """As a whole word or number: 17 is not in 170, 1.7, -17 or 17.5, nor "no" in "know"."""
    before = after = ""
    if wanted[0].isdigit():
        before = r"(?<!\d)(?<!\d\.)(?<!^-)(?<![\s(=]-)"
    elif re.match("[a-z]", wanted):
        before = "(?<![a-z])"
    if wanted[-1].isdigit():
        after = r"(?!\.?\d)"
    elif re.match("[a-z]", wanted[-1]):
        after = "(?![a-z])"
    return bool(re.search(before + re.escape(wanted) + after, said))


def _plain(text: str) -> str:
    text = unicodedata.normalize("NFKC", text.replace("，", " ")).casefold()
    text = text.replace("’", "'").replace("−", "-").replace("**", "")
    return NUMBER.sub(_bare_number, " ".join(text.split())) or " "


def _bare_number(found: re.Match[str]) -> str:
    number = found[0].replace(",", "")
    return number.rstrip("0").rstrip(".") if "." in number else number
