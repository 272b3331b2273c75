"""What follows "Action Input": JSON, `name=value` pairs, or a bare value for one parameter."""

import re
from collections.abc import Mapping
from typing import Any

from agent.models.reading.calls import OPENING, only_value_at, skip
from agent.models.reading.syntax import FENCE, FLAGS, NOTHING
from agent.models.reading.values import CUT_OFF, Unreadable, value_at

_CODE = re.compile(
    rf"\s*+(?:{FENCE}(?P<block>.*?)\r?\n[ \t]*+(?P=fence)|`(?P<span>[^`\n]++)`)", FLAGS
)
_CLOSER = re.compile(r"\s*+```(?!\w)|`++|\*\*")
_EMPTY = re.compile(rf"\(?(?:{NOTHING}(?: needed| required)?|-)?\)?[.。]?", FLAGS)
_NAMED = re.compile(r"""[-*<( ]*+(\w++)\s*+(?:(=["'])|[=:：>](?!=))""")
# The fence around a whole reply, and the start of a stop word that a server left behind.
_TAIL = re.compile(r"(?:\n[ \t]*+(?:```|\**+O(?:b(?:s[ervation]{0,8})?)?|观察?)\s*+){1,2}\Z")


def read_input(text: str, start: int, stop: int, schema: Mapping[str, Any]) -> tuple[Any, int]:
    """The value at `start` and its end. Only quotes or a fence carry it past `stop`."""
    opening = skip(OPENING, text, start)
    code = _CODE.match(text, start)
    if opening < stop and text[opening] in "{[\"'":
        value, end = only_value_at(text, opening)
        rest = text[end : max(end, stop)].partition("\n")[0].strip(" \t\r`*.。")
        if not isinstance(value, dict) and rest and not rest.startswith(("#", "//")):
            raise Unreadable("they go on after their closing quote or bracket")
        return value, skip(_CLOSER, text, end)
    if code and code.start("fence" if code["fence"] else "span") < stop:
        return _bare(code["span"] or code["block"], schema, fenced=True), code.end()
    line = _TAIL.sub("", text[start:stop]).rstrip()
    return _bare(line.strip(), schema, fenced=False), start + len(line)


def _bare(value: str, schema: Mapping[str, Any], fenced: bool) -> Any:
    if _EMPTY.fullmatch(value):
        return None
    named = _NAMED.match(value)
    if named and (named[1] in schema.get("properties", ()) or (named[2] and not fenced)):
        return _pairs(value)
    if not fenced:
        if value[0] in "`~*“" or value.count('"') % 2 or value.count("(") != value.count(")"):
            raise Unreadable(CUT_OFF)
        if "\n" in value or "{" in value:  # Where the value ends and chatter begins is a guess.
            raise Unreadable("they are not a JSON object")
    return value


def _pairs(text: str) -> Any:
    wrapped = f"{{{text}\n}}"
    value, end = value_at(wrapped, 0)
    if end < len(wrapped):
        raise Unreadable("they are not a JSON object")
    return value
