"""The rules that some provider enforces. Every request in every test is held to all of them."""

import json
import re

CHAT_FIELDS = {"model", "messages", "stream", "stream_options", "tools", "response_format"}
RESPONSES_FIELDS = {"model", "input", "stream", "tools", "store", "include"}
ASKED_FOR = {"temperature", "max_tokens", "reasoning_effort"}
MESSAGE_FIELDS = {"role", "content", "tool_calls", "tool_call_id"}
ECHOED = {"reasoning", "reasoning_content", "reasoning_details"}
MAY_FOLLOW = {
    None: {"system", "user"},
    "system": {"user"},
    "user": {"assistant"},
    "assistant": {"user", "tool"},
    "tool": {"tool", "assistant"},
}


def faults(request):
    responses = "input" in request
    found = [
        f"unknown field {name}"
        for name in request.keys() - (RESPONSES_FIELDS if responses else CHAT_FIELDS) - ASKED_FOR
    ]
    if request.get("tools") == []:
        found.append("an empty list of tools")
    for tool in request.get("tools", ()):
        function = tool if responses else tool["function"]
        if not is_name(function["name"]) or function["parameters"].get("type") != "object":
            found.append(f"a bad definition of {function['name']}")
    return found + list(item_faults(request["input"]) if responses else chat_faults(request))


def chat_faults(request):
    previous, unanswered, seen = None, [], set()
    for message in request["messages"]:
        role = message["role"]
        if role not in MAY_FOLLOW[previous]:
            yield f"{role} after {previous}"
        if message.keys() - MESSAGE_FIELDS - ECHOED:
            yield f"unknown fields in {message}"
        if role == "tool":
            if not unanswered or unanswered.pop(0) != message["tool_call_id"]:
                yield "a result without its call"
        elif unanswered:
            yield "a call without its result"
        if message.get("tool_calls") == [] or not (message["content"] or "tool_calls" in message):
            yield "an empty message"
        for call in message.get("tool_calls", ()):
            yield from call_faults(call["id"], call["function"], seen)
            unanswered.append(call["id"])
        previous = role
    if unanswered or previous not in ("user", "tool"):
        yield "nothing to reply to"


def item_faults(items):
    unanswered, seen = set(), set()
    for item, following in zip(items, [*items[1:], {}], strict=True):
        match item.get("type"):
            case None if item["role"] == "assistant":
                yield "a reply without its type"
            case "function_call":
                yield from call_faults(item["call_id"], item, seen)
                unanswered.add(item["call_id"])
            case "function_call_output" if item["call_id"] in unanswered:
                unanswered.remove(item["call_id"])
            case "function_call_output":
                yield "a result without its call"
            case "reasoning" if following.get("role", "assistant") != "assistant":
                yield "reasoning without the item that followed it"
    if unanswered:
        yield "a call without its result"


def call_faults(id, function, seen):
    if not id or len(id) > 40 or id in seen:
        yield f"a bad or repeated id {id!r}"
    seen.add(id)
    if not is_name(function["name"]) or not isinstance(json.loads(function["arguments"]), dict):
        yield f"a bad call {function}"


def is_name(name):
    return re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", name)
