"""Reading requests, tools and calls as plain words. Only English words are compared."""

import re

from agent.context.observations import as_text
from agent.state import Call
from agent.tools.tool import Tool

LONGEST_READ = 5000  # characters of a text whose words are compared
COMMON_WORDS = """
    about and any are but can does find for from get give has have her his how into its know like
    look many may much need not now off one only our out please should show some tell than that the
    their them then there they this use user want was were what when where which who why will with
    would you your"""


def words(*texts: str) -> set[str]:
    """The stems of the words that tell something."""
    found = re.findall(r"[A-Z][a-z]{2,}|[a-z]{3,}", " ".join(text[:LONGEST_READ] for text in texts))
    telling = {word.lower() for word in found}.difference(COMMON_WORDS.split())
    return {re.sub(r"(?<=...)(ing|ed|es|s|e)$", "", word) for word in telling}


def verbs(tool: Tool) -> set[str]:
    """A tool's name and its description each begin, as a rule, with what it does."""
    return words(*(re.split(r"[\W_]", text)[0] for text in (tool.name, tool.description)))


def needs(tool: Tool) -> set[str]:
    return set(tool.parameters.get("required", ()))


def strings(call: Call) -> list[str]:
    return [value for value in call.arguments.values() if isinstance(value, str)]


def seen(call: Call) -> str:
    return as_text(call.ended.observation)[:LONGEST_READ] if call.ended else ""


def succeeded(call: Call) -> bool:
    return bool(call.ended and call.ended.observation.success)


def table(data: object) -> list[list[object]]:
    """The header and the rows, if a result is a table and nothing else."""
    match data:
        case {"columns": columns, "rows": list(rows), **rest} if not rest:
            return [columns, *rows] if all(type(row) is list for row in [columns, *rows]) else []
    return []
