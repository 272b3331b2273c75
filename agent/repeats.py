"""Noticing a model that goes round in circles."""

from agent.state import Call, Run

LOOK_BACK = 12  # steps
GIVE_UP_AFTER = 3  # steps in a row that held nothing but refused repeats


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


def is_hopeless(run: Run) -> bool:
    steps = run.steps[max(run.continued_at[0], len(run.steps) - GIVE_UP_AFTER) :]
    return len(steps) == GIVE_UP_AFTER and all(
        step.calls and all(call.ended and call.ended.outcome == "repeated" for call in step.calls)
        for step in steps
    )
