"""Reflection: before an answer counts, the model checks it against the observations.

The answer is recorded as a draft and sent back. The next step is the review, which keeps the
draft, corrects it or goes on working.
"""

from msgspec.structs import replace

from agent import prompts
from agent.events import Replied
from agent.limits import Limits
from agent.state import Run


def is_reviewing(run: Run) -> bool:
    """Whether the run's next step is a review."""
    return bool(run.steps) and run.steps[-1].reply.problem == prompts.REVIEW


def reviewed(reply: Replied, run: Run, reviews: int, limits: Limits) -> Replied:
    """The run's next reply as it is recorded, if the run may have that many reviews."""
    if is_reviewing(run):
        if reply.answer.strip(" \n*`\"'.!。").upper() == prompts.KEEP_DRAFT:
            reply = replace(reply, answer=run.steps[-1].reply.draft, text="")
        return replace(reply, review=True)
    has_room = len(run.steps) - run.continued_at[0] + 1 < limits.steps
    is_due = reply.answer and run.calls and reviews > sum(s.reply.review for s in run.steps)
    if is_due and has_room:
        return replace(reply, answer="", draft=reply.answer, problem=prompts.REVIEW)
    return reply
