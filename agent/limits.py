"""Limits end a run politely between steps. Continuing it starts each of them afresh."""

from dataclasses import dataclass

from agent.models.model import Model
from agent.repeats import is_hopeless
from agent.state import Run


@dataclass(frozen=True)
class Limits:
    steps: int
    tokens: int | None = None
    cost: float | None = None  # US dollars
    seconds: float | None = None

    def reached(self, run: Run, model: Model) -> str | None:
        """Which limit the run has reached, as a sentence for the user."""
        steps, tokens, seconds = run.continued_at
        if len(run.steps) - steps >= self.steps:
            return f"The agent reached its limit of {self.steps} steps without an answer."
        if self.tokens and run.tokens - tokens >= self.tokens:
            return f"The agent used its budget of {self.tokens:,} tokens without an answer."
        if self.seconds and run.seconds - seconds >= self.seconds:
            return f"The agent used its budget of {self.seconds:g} seconds without an answer."
        if self.cost and sum(model.cost(s.reply.usage) for s in run.steps[steps:]) >= self.cost:
            return f"The agent used its budget of ${self.cost:g} without an answer."
        if is_hopeless(run):
            return "The agent kept repeating the same call, so it was paused."
        return None
