"""Making room in the window: old steps give way to a summary. A step stays or goes whole, so a
call is never parted from its result, and the question being worked on always stays.
"""

from collections.abc import Iterator
from contextlib import suppress

import msgspec

from agent import prompts
from agent.context.observations import as_text, for_model, page_size
from agent.context.request import FULL, Prompt
from agent.events import Trimmed, Usage
from agent.models.failures import ModelError
from agent.state import Thread
from agent.watch import Watch

# Shares of the room that the system prompt and tools leave.
KEPT = 0.4
SUMMARY = 0.2
OVERHEAD = 150  # bytes of JSON around a message or call

Place = tuple[int, int]  # a run, and a step in it


def trim(prompt: Prompt, watch: Watch) -> Trimmed | None:
    """None when there is nothing left to summarise."""
    assert prompt.window
    thread = prompt.thread
    window = int(prompt.window * FULL * prompt.bytes_per_token)
    room = max(0, window - len(prompt.head))
    turns = list(_turns(thread, prompt.window))
    keep, size = len(turns) - 1, len(turns[-1][1].encode())
    while keep > 0 and (size := size + len(turns[keep - 1][1].encode()) + OVERHEAD) < room * KEPT:
        keep -= 1
    earlier = [thread.trimmed.summary] if thread.trimmed else []
    if keep == 0 and len("".join(earlier).encode()) <= 2 * room * SUMMARY + OVERHEAD:
        return None
    old = earlier + [text for _, text in turns[:keep]]
    summary, usage, how = _summarise(prompt, old, window, int(room * SUMMARY), watch)
    what = {0: "the earlier summary", 1: "one earlier step"}.get(keep, f"{keep} earlier steps")
    message = f"To fit the context window, {what} gave way to {how}."
    runs, steps = turns[keep][0]
    run = prompt.run
    return Trimmed(runs, steps, summary, message, prompt.model.name, prompt.window, usage, run=run)


def _turns(thread: Thread, window: int) -> Iterator[tuple[Place, str]]:
    """Each step that the model still sees, as plain text. The first of a run has its question."""
    first, skipped = (thread.trimmed.runs, thread.trimmed.steps) if thread.trimmed else (0, 0)
    for number, run in enumerate(thread.runs[first:], first):
        files = [attachment.description for attachment in run.attachments]
        question = f"User: {prompts.question(run.message, files)}\n"
        if not run.steps:
            yield (number, 0), question
        for index, step in enumerate(run.steps[skipped:], skipped):
            lines = [
                f"{call.name}({msgspec.json.encode(call.arguments).decode()}), id {call.id}: "
                + as_text(for_model(call.ended, page_size(window, len(step.calls))))
                for call in step.calls
                if call.ended
            ]
            said = "\n".join(lines) or f"Assistant: {step.reply.answer}"
            yield (number, index), question + said if index == skipped else said
        skipped = 0


def _summarise(
    prompt: Prompt, texts: list[str], window: int, size: int, watch: Watch
) -> tuple[str, Usage, str]:
    with suppress(ModelError):
        request = prompts.summary_request(_excerpts(texts, window * 2 // 3), words=size // 10)
        reply = prompt.model.complete(request, watch)
        if reply.answer:
            return _clip(reply.answer, size), reply.usage, "the model's summary"
    return _excerpts(texts, size), Usage(), "excerpts, as the model wrote no summary"


def _excerpts(texts: list[str], size: int) -> str:
    """The texts within `size` bytes. Short ones stay whole, and long ones share what is left."""
    texts = texts[:1] + texts[1:][-max(1, size // 80) :]
    sizes = sorted(len(text.encode()) + 1 for text in texts)
    share = left = size
    for count, length in enumerate(sizes):
        share = left // (len(sizes) - count)
        if length > share:
            break
        left -= length
    return "\n".join(_clip(text, share) for text in texts)


def _clip(text: str, size: int) -> str:
    encoded = text.encode()
    return text if len(encoded) <= size else encoded[:size].decode(errors="ignore") + "…"
