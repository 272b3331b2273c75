"""One call: its name, its arguments, and the JSON objects that hold both."""

import re
from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from agent.events import Arguments, ToolCall
from agent.models.reading.values import GAP, Unreadable, checked, strict, value_at
from agent.surrogates import mended

Schemas = Mapping[str, dict[str, Any]]

NAME_KEYS = ("name", "tool", "tool_name", "action", "function")
ARGUMENT_KEYS = ("arguments", "parameters", "args", "input", "action_input", "tool_input")
OTHER_KEYS = ("id", "type", "index", "thought")

# What may stand before and after a JSON value without being a part of it.
OPENING = re.compile(r"\s*+(?:`++(?:\w++(?=[\s{\[]))?|\*\*)?\s*+")
CLOSING = re.compile(rf"{GAP}`*+{GAP}", re.S)

_ANOTHER = re.compile(r"[\s,;]*+(?:```\s*+```\w*+\s*+)?(?=\{)")
_LEFT_OVER = re.compile(r"""\s*+[}\]]|\s*+,\s*+["'\w]++\s*+:|[ \t]*+["':]|[^\n{]*?["']\}""")
_WRAPPERS = re.compile(r"^(?:functions?|tools?|default_api)[./:]|(?::\d+|\(\)|<\|.*)$")


class Reading(Struct, frozen=True):
    """A reply has exactly one of `calls`, `answer` and `problem`, a sentence for the model."""

    thought: str = ""
    calls: list[ToolCall] = []
    answer: str = ""
    problem: str = ""
    text: str = ""  # the reply without its thinking and without what follows its calls


def read_call(name: str, raw: object, schemas: Schemas) -> ToolCall:
    """A native call, whose arguments are text or already decoded."""
    name = tool_name(name, schemas)
    try:
        value = _decoded(raw) if isinstance(raw, str) else checked(raw)
        if isinstance(value, str):  # Encoded twice.
            value = _decoded(value)
        if value is None or value == []:
            return ToolCall(name, {})
        if not isinstance(value, dict):
            raise Unreadable("they are not a JSON object")
        return ToolCall(name, value)
    except Unreadable as why:
        return refused(name, why)


def refused(name: str, why: object) -> ToolCall:
    return ToolCall(name, {}, problem=advice(why))


def advice(why: object) -> str:
    return (
        f"The call's arguments could not be read: {why}. "
        "Call the tool again with its arguments as one complete JSON object."
    )


def tool_name(name: str, schemas: Schemas) -> str:
    """The tool that `name` wraps in quotes, markdown or a namespace; otherwise `name` itself."""
    if name in schemas:
        return name
    bare = _WRAPPERS.sub("", name[:200].replace("\\_", "_").strip(" \t\r\n`*\"'[]<>【】「」“”.。,"))
    return bare if bare in schemas else mended(name)


def values_at(text: str, start: int) -> tuple[list[Any], int]:
    """The value at `start`, any objects that follow it directly, and where they end."""
    value, end = value_at(text, start)
    values = [value]
    while another := _ANOTHER.match(text, end):
        value, end = value_at(text, another.end())
        values.append(value)
    if _LEFT_OVER.match(text, end):
        raise Unreadable("they go on after their closing quote or bracket")
    return values, end


def only_value_at(text: str, start: int) -> tuple[Any, int]:
    """The value at `start`, which may be repeated but not contradicted."""
    values, end = values_at(text, start)
    if len(set(map(repr, values))) > 1:
        raise Unreadable("they are several different objects in a row")
    return values[0], end


def call_objects(value: object) -> list[tuple[str, Any]]:
    """The names and arguments in objects like {"name": …, "arguments": …}; none in other data."""
    if isinstance(value, list):
        found = [call_objects(item) for item in value]
        return [call for calls in found for call in calls] if all(found) else []
    if not isinstance(value, dict):
        return []
    for key in ("tool_calls", "tool_call", "function_call", "function"):
        if isinstance(value.get(key), dict | list):
            return call_objects(value[key])
    names = [value[key] for key in NAME_KEYS if key in value]
    arguments = [value[key] for key in ARGUMENT_KEYS if key in value]
    strangers = value.keys() - {*NAME_KEYS, *ARGUMENT_KEYS, *OTHER_KEYS}
    if len(names) != 1 or not isinstance(names[0], str) or len(arguments) > 1 or strangers:
        return []
    return [(names[0], arguments[0] if arguments else None)]


def as_arguments(value: object, schema: Mapping[str, Any]) -> Arguments:
    """An object is the arguments; any other value is that of the tool's one parameter."""
    if isinstance(value, str) and value.lstrip().startswith("{"):  # Encoded twice.
        value = _decoded(value)
    if isinstance(value, dict):
        return value
    if value is None or (value in ("", []) and not schema.get("required")):
        return {}
    names = schema.get("required") or schema.get("properties") or ()
    if len(names) != 1:
        raise Unreadable("they do not name their parameters")
    return dict.fromkeys(names, value)


def skip(pattern: re.Pattern[str], text: str, start: int) -> int:
    match = pattern.match(text, start)
    return match.end() if match else start


def _decoded(text: str) -> Any:
    try:
        return strict(text)
    except ValueError:
        if text.strip() in ("", "None"):
            return None
    start = skip(OPENING, text, 0)
    if not text.startswith(("{", '"', "'"), start):
        raise Unreadable("they are not a JSON object")
    value, end = only_value_at(text, start)
    if skip(CLOSING, text, end) < len(text):
        raise Unreadable("other text follows them")
    return value
