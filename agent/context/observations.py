"""Observations as the model reads them. The record keeps each whole; a long one goes in pages."""

from functools import cache

import msgspec

from agent import prompts
from agent.events import CallEnded, Observation
from agent.tools.tool import Context, Tool, ToolError, tool

PAGER = "read_observation"
PAGE = 16_000  # characters, unless the model's window calls for less


def page_size(window: int | None, calls: int = 1) -> int:
    """How much of each result to show. A character can be a whole token, in digits or Chinese."""
    return min(PAGE, window // max(3, 2 * calls)) if window else PAGE


def as_text(observation: Observation) -> str:
    if (data := observation.data) is None and observation.message:
        return observation.message
    body = data if isinstance(data, str) else msgspec.json.encode(data).decode()
    return f"{observation.message}\n{body}" if observation.message else body


def for_model(ended: CallEnded, size: int) -> Observation:
    """Cut where the record says, or at `size` if the window has shrunk since."""
    return _page(ended, 0, min(ended.shown or size, size))


@cache
def pager(size: int) -> Tool:
    """The tool that reads on. It is offered once something has been cut."""

    def read_observation(id: str, start: int, context: Context) -> Observation:
        """Read more of a result that was cut short, from character `start` on."""
        for run in list(context.conversation.all_runs.values()):  # Sub-agents may add to them.
            if (call := run.calls.get(id)) and call.ended:
                return _page(call.ended, max(0, start), max(size - 300, size // 2))
        raise ToolError(f"No result has the id {id!r}. Use the id given where it was cut.")

    return tool(read_observation, risk="safe")


def _page(ended: CallEnded, start: int, size: int) -> Observation:
    text, end = as_text(ended.observation), start + size
    if start == 0 and end >= len(text):
        return ended.observation
    message = prompts.cut(ended.call, end, len(text)) if end < len(text) else prompts.END_OF_RESULT
    return Observation(ended.observation.success, text[start:end], message)
