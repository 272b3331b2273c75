"""Calling a tool as the engine would."""

from pathlib import Path

from agent.state import Conversation
from agent.tools.tool import Context


def context_of(*events, folder=Path("unused"), call="call1"):
    return Context(Conversation.of("c", events), folder, call)


def use(tool, context=None, /, **arguments):
    return tool.invoke(arguments, context or context_of())
