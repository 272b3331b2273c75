"""Noticing a model that goes round in circles."""

from agent import prompts
from agent.state import Call, Run

LOOK_BACK = 12  # steps
GIVE_UP_AFTER = 3  # steps in a row that failed in the same way


def is_stuck(run: Run, call: Call) -> bool:
    """Whether this very call has twice had the same result, with nothing changed since."""
    results = []
    for step in reversed(run.steps[-LOOK_BACK - 1 : -1]):
        for earlier in reversed(step.calls):
            assert earlier.ended
            if earlier.proposed.arguments == call.arguments and earlier.name == call.name:
                if earlier.ended.outcome == "repeated":
                    return True
                results.append(earlier.ended.observation)
                if len(results) == 2:
                    return results[0] == results[1]
            elif earlier.ended.risk != "safe":
                return False
    return False


def going_nowhere(run: Run) -> str | None:
    """Why more steps would not help, as a sentence for the user."""
    steps = run.steps[max(run.continued_at[0], len(run.steps) - GIVE_UP_AFTER) :]
    if len(steps) < GIVE_UP_AFTER:
        return None
    if all({c.ended and c.ended.outcome for c in step.calls} == {"repeated"} for step in steps):
        return "The agent kept repeating the same call, so it was paused."
    if all(step.reply.problem == prompts.CUT_OFF for step in steps):
        return "The model's answer keeps running out of room. What it wrote is in the trace."
    if all(s.reply.problem and not (s.reply.text or s.reply.thought) for s in steps):
        return "The model keeps sending empty replies. If its context window is small, set that."
    return None
