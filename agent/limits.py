"""Limits end a run politely between steps. Continuing it starts each of them afresh."""

from dataclasses import dataclass

from agent.models.model import Model
from agent.repeats import going_nowhere
from agent.state import Run

WITH_SUB_AGENTS = 5  # times the step limit


@dataclass(frozen=True)
class Limits:
    steps: int
    tokens: int | None = None
    cost: float | None = None  # US dollars
    seconds: float | None = None

    def reached(self, run: Run, model: Model) -> str | None:
        """Which limit the run has reached, as a sentence for the user."""
        if len(run.steps) - run.continued_at[0] >= self.steps:
            return f"The agent reached its limit of {self.steps} steps without an answer."
        root = run.lineage[-1]  # Sub-agents draw on its budgets.
        _, since, seconds = root.continued_at
        if len(root.spent) - since >= (shared := WITH_SUB_AGENTS * self.steps):
            return f"The agent and its sub-agents reached their limit of {shared} steps."
        if self.tokens and sum(usage.total for usage in root.spent[since:]) >= self.tokens:
            return f"The agent used its budget of {self.tokens:,} tokens without an answer."
        if self.seconds and root.seconds - seconds >= self.seconds:
            return f"The agent used its budget of {self.seconds:g} seconds without an answer."
        if self.cost and sum(map(model.cost, root.spent[since:])) >= self.cost:
            return f"The agent used its budget of ${self.cost:g} without an answer."
        return going_nowhere(run)
