"""Calls in the markup that a model was trained on, which its server failed to take out.

Every dialect is an opening tag and then either call objects, or a name followed by a JSON object
or by tagged values.
"""

import re

from agent.events import ToolCall
from agent.models.reading.calls import (
    Reading,
    Schemas,
    advice,
    call_objects,
    only_value_at,
    read_call,
    skip,
    values_at,
)
from agent.models.reading.syntax import FLAGS, MARKUP, WORDS
from agent.models.reading.values import CUT_OFF, Unreadable

OPENER = re.compile(MARKUP, FLAGS)

_DSML = r"(?:[|｜]DSML[|｜])?"
_WRAPPER = rf"{_DSML}(?:\w{{1,12}}:)?(?:tool_calls?|function_calls?|tool_use)>"
_TOKENS = re.compile(
    rf"(?:\s++|<{_WRAPPER}|(?:function)?<[|｜][\w▁]++[|｜]>|\[CALL_ID\]\w*+"
    r"|\[(?:TOOL_CALLS|TOOL_REQUEST|ARGS)\]|```(?:json)?)*+",
    FLAGS,
)
_NAME = re.compile(
    rf"""<{_DSML}(?:function|invoke)(?:=| name=)["']?([^\s"'<>]++)["']?>|([\w.:-]++)"""
)
_VALUE = re.compile(
    rf"""\s*+(?:<{_DSML}parameter(?:=| name=)["']?([^\s"'<>]++)[^<>]*+>"""
    r"|<arg_key>([^<]*+)</arg_key>\s*+<arg_value>)"
    rf"(?:\r?\n)?+(.*?)(?:\r?\n)?</{_DSML}(?:parameter|arg_value)>",
    FLAGS,
)
_CALL_END = re.compile(rf"\s*+</{_DSML}(?:function|invoke|tool_call)>")
_ENDS = re.compile(
    rf"(?:\s*+(?:</(?:{_WRAPPER}|function>)|<[|｜][\w▁]*?end[|｜]>|```|\[END_TOOL_REQUEST\]))*+"
)
_NEXT = re.compile(
    rf"(?P<call>{MARKUP})|[<\[|｜](?:tool|function)[_▁](?:response|result|output)"
    rf"|^\W{{0,8}}(?:{WORDS['observation']})",
    FLAGS,
)


def read_markup(text: str, start: int, schemas: Schemas) -> Reading:
    """The calls from `start` up to any invented result. If one is unreadable, none runs."""
    thought, calls = text[:start], []
    try:
        while True:
            found, end = _calls_at(text, start, schemas)
            calls += found
            end = skip(_ENDS, text, end)
            following = _NEXT.search(text, end)
            if not following or not following["call"] or "`" in text[end : following.start()]:
                return Reading(thought, calls, text=text[:end])
            start = following.start()
    except Unreadable as why:
        return Reading(thought, problem=advice(why), text=text)


def _calls_at(text: str, start: int, schemas: Schemas) -> tuple[list[ToolCall], int]:
    start = skip(_TOKENS, text, start)
    if text.startswith(("{", "["), start):
        values, end = values_at(text, start)
        if calls := call_objects(values):
            return [read_call(name, raw, schemas) for name, raw in calls], end
    elif name := _NAME.match(text, start):
        start = skip(_TOKENS, text, name.end())
        arguments, end = (only_value_at if text.startswith("{", start) else _tagged)(text, start)
        return [read_call(name[1] or name[2], arguments, schemas)], end
    raise Unreadable("they must follow the tool's name, in the format that you were given")


def _tagged(text: str, position: int) -> tuple[dict[str, str], int]:
    arguments: dict[str, str] = {}
    while pair := _VALUE.match(text, position):
        key, value = (pair[1] or pair[2]).strip(), pair[3]
        if arguments.setdefault(key, value) != value or "<parameter=" in value:
            raise Unreadable(f"they do not give {key[:50]!r} one clear value")
        position = pair.end()
    if not (end := _CALL_END.match(text, position)):
        raise Unreadable(CUT_OFF)
    return arguments, end.end()
