"""How the rules that administrators set for a team bind its commands and its runs."""

from collections.abc import Callable
from typing import Any

from agent import Agent, Model, StepglassError
from agent.commands import Commands
from agent.events import ApprovalSet, Event
from agent.limits import Limits
from agent.models.failures import ModelError
from agent.state import Conversation, Run


class CommandsUnderApproval(Commands):
    """For a team that requires approval: each risky call takes a decision of its own."""

    def set_approval(self, conversation: str, on: bool) -> None:
        if not on:
            raise StepglassError("An administrator requires approval, so it stays on.")
        super().set_approval(conversation, on)

    def decide(self, *arguments: Any, always: bool = False, **named: Any) -> None:
        if always:
            raise StepglassError("An administrator requires approval of each call.")
        super().decide(*arguments, **named)


class AgentUnderApproval(CommandsUnderApproval, Agent):
    def _toggle(self, conversation: Conversation, on: bool | None) -> list[Event]:
        """Whenever a run starts or resumes. It also withdraws an "Always" from before the rule."""
        is_lax = conversation.always or not conversation.approval_on
        return [ApprovalSet(True, self.user)] if is_lax else []


def within_allowance(limits: Limits, check: Callable[[], None]) -> Limits:
    """Has `check` refuse a step, so that runs and sub-agents all draw on one day's tokens.

    The run then fails, as it does when a provider's quota runs out, and can be retried. It does
    not end at a limit, since a replay works limits out from that one run's record.
    """

    class Checked(Limits):
        def reached(self, run: Run, model: Model) -> str | None:
            try:
                check()
            except StepglassError as refusal:
                raise ModelError(str(refusal), "fatal") from None
            return super().reached(run, model)

    return Checked(**vars(limits))
