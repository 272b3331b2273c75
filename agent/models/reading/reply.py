"""A whole reply: set its thinking aside, then find out which form the rest is in."""

import re

from msgspec.structs import replace

from agent.models.reading.calls import (
    CLOSING,
    NAME_KEYS,
    OPENING,
    Reading,
    Schemas,
    advice,
    skip,
    tool_name,
    values_at,
)
from agent.models.reading.markup import OPENER, read_markup
from agent.models.reading.quoting import split_thinking, unquoted
from agent.models.reading.steps import joined, next_label, read_objects, read_steps
from agent.models.reading.syntax import ACTION, FLAGS, TOOL
from agent.models.reading.values import Unreadable
from agent.surrogates import mended

EMPTY = "Your reply was empty, or ended while you were thinking. Call a tool or give your answer."

_ACTION = re.compile(ACTION, FLAGS)
_FIRST_WORD = re.compile(rf"\s*+({TOOL})")
_NAMED = re.compile(rf"""\b(?:{"|".join(NAME_KEYS)})["']?\s*+:\s*+["']([^"']++)["']""")
_MARGIN = re.compile(r"(?:[ \t]*+\r?\n)*+([ \t>]*+)")


def read_text(text: str, schemas: Schemas, labels: bool) -> Reading:
    """`labels` is true for the text protocol, and false for the content of a native reply."""
    thoughts, text = split_thinking(mended(text))
    if text.strip():
        reading = _call_objects(text, schemas, labels) or _prose(text, schemas, labels)
    else:
        reading = Reading(problem=EMPTY)
    return replace(reading, thought=joined([*thoughts, reading.thought]))


def _call_objects(text: str, schemas: Schemas, labels: bool) -> Reading | None:
    """A reply that is nothing but JSON. Unless it names our tools, it is data and so an answer."""
    start = skip(OPENING, text, 0)
    if not text.startswith(("{", "["), start):
        return None
    try:
        values, end = values_at(text, start)
    except Unreadable as why:
        named = _NAMED.search(text) if text[start:].lstrip("[ \r\n").startswith("{") else None
        if named and tool_name(named[1], schemas) in schemas:
            return Reading(problem=advice(why), text=text)
        return None
    if text[skip(CLOSING, text, end) :].strip("`"):
        return None
    calls, answer = read_objects(values, schemas)
    if any(call.name in schemas for call in calls):
        return Reading(calls=calls, text=text)
    return Reading(answer=answer, text=text) if answer and labels else None


def _prose(text: str, schemas: Schemas, labels: bool) -> Reading:
    said = unquoted(text)
    markup = OPENER.search(said)
    if markup and not _ACTION.search(said, 0, markup.start()):
        reading = read_markup(text, markup.start(), schemas)
        return replace(reading, thought=read_steps(reading.thought, {}).thought)
    if (_follows_protocol if labels else _leaks_action)(text, said, schemas):
        steps = read_steps(_without_margin(text), schemas)
        if steps.calls or (labels and not markup):
            return steps
    if markup:
        return read_markup(text, markup.start(), schemas)
    return Reading(answer=text.strip() if labels else text, text=text)


def _follows_protocol(text: str, said: str, schemas: Schemas) -> bool:
    """Whether the labels are meant, rather than lines or examples in a plain answer."""
    position = 0
    while found := next_label(text, position):
        if not position and not text[: found.start()].strip():
            return True
        if not _is_ordinary(text, found, schemas):
            example = text.count("```", 0, found.start()) % 2 and not next_label(said, 0)
            return not example or "\0" in (said.lstrip()[0], said.rstrip()[-1])
        position = found.end()
    return False


def _is_ordinary(text: str, found: re.Match[str], schemas: Schemas) -> bool:
    """After prose, "Answer:", "Action: ring the bank" and "## Thoughts" are no labels."""
    if found["action"]:
        return not _names_tool(text, found, schemas)
    heading = found[0].endswith("\n") and (found["thought"] or found["observation"])
    return bool(found["answer"] or heading)


def _leaks_action(text: str, said: str, schemas: Schemas) -> bool:
    """Whether an action outside code names one of our tools and has an input."""
    position = 0
    while found := next_label(said, position):
        if found["action"] and _ACTION.search(text, found.start(), found.end() + 200):
            return _names_tool(text, found, schemas)
        position = found.end()
    return False


def _names_tool(text: str, action: re.Match[str], schemas: Schemas) -> bool:
    word = _FIRST_WORD.match(text, action.end())
    return tool_name(word[1], schemas) in schemas if word else True


def _without_margin(text: str) -> str:
    """Takes off an indent or quote mark that every line has."""
    margin = next(_MARGIN.finditer(text))[1]
    lines = text.split("\n")
    if all(line.startswith(margin) or line.strip() in ("", margin.strip()) for line in lines):
        return "\n".join(line[len(margin) :] for line in lines)
    return text
