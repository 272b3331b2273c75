"""The text protocol: Thought, Action, Action Input, Observation and Final Answer.

Labels are read in order and an input is taken whole, so a label inside a value is never seen.
The first Observation or answer after an action ends the reply: no tool has run, so it is made up.
"""

import re
from typing import Any

from agent.events import ToolCall
from agent.models.reading.calls import (
    OPENING,
    Reading,
    Schemas,
    as_arguments,
    call_objects,
    refused,
    skip,
    tool_name,
    values_at,
)
from agent.models.reading.inputs import read_input
from agent.models.reading.syntax import (
    FINAL,
    FLAGS,
    INLINE,
    LABEL,
    LEAD,
    MID_LINE,
    NOTHING,
    TOOL,
    WORDS,
    label,
)
from agent.models.reading.values import Unreadable, end_of

FORMAT = 'Write "Action:" with a tool and "Action Input:" with a JSON object, or "Final Answer:".'
NO_STEP = f"Your reply has neither a tool call nor an answer. {FORMAT}"
INVENTED = f"No tool has run: never write an Observation yourself. {FORMAT}"
NO_ACTION = f"An Action Input needs an Action of its own before it. {FORMAT}"

_LABEL = re.compile(rf"(?:^{LEAD}|{MID_LINE}){LABEL}", FLAGS)
# After an action, a shorter word will do for its input, and a label may stand anywhere.
_INPUT_WORDS = f"{WORDS['input']}|input|arguments|args|parameters|输入|参数"
_INPUT = re.compile(rf"(?:^{LEAD}|{INLINE}){label(_INPUT_WORDS)}", FLAGS)
_AFTER_INPUT = re.compile(rf"{INLINE}{label(WORDS['observation'] + '|' + FINAL)}", FLAGS)
_CALLED = re.compile(rf"\s*+(?P<name>{TOOL})(?:(?=[(\[])|\s*+(?=\{{))")
_OBJECT = re.compile(r"\{|\[\s*+\{")
_REMARK = re.compile(r" (?:[(#–—-]|tool\b)|（")
_NOTHING = re.compile(rf"\W*+(?:{NOTHING}(?![a-z_])|\Z)", FLAGS)
_FINAL = re.compile(rf"\W*+(?:{FINAL}|finish)(?!\w)[:：]?", FLAGS)
_FENCE_LINE = re.compile(r"^[ \t]*+```[^`\n]*+$", re.M)

Step = tuple[list[ToolCall], str, int]  # an action's calls, or its answer, and where it ends


def next_label(text: str, position: int) -> re.Match[str] | None:
    for found in _LABEL.finditer(text, position):
        called = found["action"] and _CALLED.match(text, found.end())
        if found["inline"] is None or found["final"] or found["thought"] or called:
            return found
    return None


def read_steps(text: str, schemas: Schemas) -> Reading:
    thoughts: list[str] = []
    calls: list[ToolCall] = []
    answer, position, end = "", 0, len(text)
    while not answer:
        found = next_label(text, position)
        said = text[position : found.start() if found else None]
        if not calls or (found and found["action"]):
            thoughts.append(_FENCE_LINE.sub("", said).strip())
        if not found:
            break
        position = found.end()
        if found["action"]:
            more, answer, position = _action(text, position, schemas)
            if more:
                calls += more
                end = position
        elif found["input"]:
            return Reading(joined(thoughts), problem=NO_ACTION, text=text)
        elif found["observation"] and not calls:
            return Reading(joined(thoughts), problem=INVENTED, text=text[: found.start()].rstrip())
        elif not found["thought"]:
            answer = _answer(text, found)
            break
        if calls and _AFTER_INPUT.match(text, position + text.startswith(" ", position)):
            break
    if calls:
        return Reading(joined(thoughts), calls, text=text[:end].rstrip())
    return Reading(joined(thoughts), answer=answer, problem="" if answer else NO_STEP, text=text)


def read_objects(values: list[Any], schemas: Schemas) -> tuple[list[ToolCall], str]:
    """The JSON variant of the protocol, in which the answer poses as a tool."""
    calls: list[ToolCall] = []
    for name, value in call_objects(values):
        if _is_final(name, schemas):
            return calls, value.strip() if isinstance(value, str) else ""
        calls.append(_call(tool_name(name, schemas), value, schemas))
    return calls, ""


def joined(thoughts: list[str]) -> str:
    return "\n".join(filter(None, map(str.strip, thoughts)))


def _action(text: str, start: int, schemas: Schemas) -> Step:
    name, value = "", None
    try:
        if _OBJECT.match(text, opening := skip(OPENING, text, start)):
            values, end = values_at(text, opening)
            return *read_objects(values, schemas), end
        if called := _CALLED.match(text, start):  # Such as `tool(…)`, `tool[…]` or `tool {…}`.
            name, start = tool_name(called["name"], schemas), end_of(text, called.end())
            inside = text[called.end() : start]
            inside = inside if inside[0] == "{" else inside[1:-1]
            if _is_final(name, schemas):
                return [], inside.strip(), start
            value, _ = read_input(inside, 0, len(inside), schemas.get(name, {}))
        following = next_label(text, start)
        labelled = _INPUT.search(text, start, following.end() + 1 if following else len(text))
        stop = min((found.start() for found in (labelled, following) if found), default=len(text))
        head = _FENCE_LINE.sub("", text[start:stop]).strip()
        name = name or _name(head, schemas)
        if _is_final(name, schemas):
            rest = text[labelled.end() :] if labelled else _FINAL.sub("", text[start:], 1)
            return [], rest.strip(), len(text)
        if name not in schemas and _NOTHING.match(name):
            return [], "", labelled.end() if labelled else stop
        if labelled:
            stop = _input_stop(text, labelled.end())
            value, stop = read_input(text, labelled.end(), stop, schemas.get(name, {}))
        elif called:
            stop = start
        elif "\n" in head and not following:  # Perhaps an input whose label is lost or cut off.
            raise Unreadable('"Action Input:" is missing')
        return [_call(name, value, schemas)], "", stop
    except Unreadable as why:  # Where such an input ends is unknown, so nothing after it is read.
        return [refused(name or "unknown", why)], "", len(text)


def _name(head: str, schemas: Schemas) -> str:
    line = _REMARK.split(head.partition("\n")[0][:200])[0]
    return tool_name(line.strip(" \t\r,;，"), schemas)


def _call(name: str, value: object, schemas: Schemas) -> ToolCall:
    schema = schemas.get(name, {})
    if value is None and schema.get("required"):
        return refused(name, "they are missing")
    try:
        return ToolCall(name, as_arguments(value, schema))
    except Unreadable as why:
        return refused(name, why) if name in schemas else ToolCall(name, {})


def _is_final(name: str, schemas: Schemas) -> bool:
    return name not in schemas and bool(_FINAL.match(name))


def _input_stop(text: str, start: int) -> int:
    following = next_label(text, start)
    stop = following.start() if following else len(text)
    inline = _AFTER_INPUT.search(text, start, stop)
    return inline.start() if inline else stop


def _answer(text: str, found: re.Match[str]) -> str:
    """All that follows the label, less the end of any emphasis or fence opened before it."""
    answer, mark = text[found.end() :].strip(), found["mark"]
    fences = list(_FENCE_LINE.finditer(answer))
    if len(_FENCE_LINE.findall(text, 0, found.start())) % 2 and len(fences) % 2:
        answer = (answer[: fences[-1].start()].rstrip() + answer[fences[-1].end() :]).strip()
    if mark and found[0].count(mark) == 1:
        line, newline, rest = answer.partition("\n")
        answer = "".join(line.rsplit(mark, 1)) + newline + rest
    return answer.strip()
