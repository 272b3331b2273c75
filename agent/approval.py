"""The one gate. Every call, from every interface, runs only on a `CallStarted` made here."""

from collections.abc import Mapping
from functools import partial
from typing import Literal

from agent import prompts
from agent.events import (
    Arguments,
    Asked,
    CallEnded,
    CallStarted,
    Event,
    Observation,
    Outcome,
    new_id,
)
from agent.masking import carries_mask
from agent.repeats import is_stuck
from agent.state import Call, Run
from agent.tools.arguments import BadArguments
from agent.tools.tool import Context, Tool

Policy = Literal["allow", "ask", "ask another", "deny"]

INTERRUPTED = "Stepglass was interrupted while this call was running."


def scope_of(tool: Tool, arguments: Arguments) -> str:
    """What "Always in this conversation" would allow: the tool, or the tool on one host."""
    return f"{tool.name} on {tool.scope(arguments)}" if tool.scope else tool.name


def in_doubt(call: Call, why: str) -> Asked:
    """Puts a started call to a person under a new id, which no earlier decision names."""
    assert call.started
    not_by = call.asked.not_by if call.asked else ""
    return Asked(call.id, new_id(), why, not_by, run=call.started.run)


class Gate:
    def __init__(
        self, tools: Mapping[str, Tool], policy: Mapping[str, Policy], run: Run, context: Context
    ) -> None:
        self.tools = tools
        self.policy = policy
        self.run = run
        self.context = context

    def next_events(self) -> list[Event]:
        """What happens now to the step's open calls; nothing, if all is up to a person.

        Refusals and questions come at once. Calls start in the model's order: a row of safe ones
        together, any other alone.
        """
        rulings = [(call, self.rule(call)) for call in self.run.open_calls]
        events = [event for _, event in rulings if isinstance(event, Asked | CallEnded)]
        row = [(call, event) for call, event in rulings if not isinstance(event, CallEnded)]
        starting = []
        for place, (call, event) in enumerate(row):
            if isinstance(event, CallStarted) and (event.risk == "safe" or place == 0):
                starting.append(event)
            if not (call.child or (isinstance(event, CallStarted) and event.risk == "safe")):
                break
        return [*events, *starting]

    def rule(self, call: Call) -> Asked | CallStarted | CallEnded | None:
        if call.waiting or (call.child and call.child.blocked):
            return None
        if call.started and call.started.risk != "safe":
            return in_doubt(call, INTERRUPTED)
        try:
            if (refusal := self._refusal(call)) is None:
                return self._permission(call, self.tools[call.name])
            outcome, message = refusal
        except Exception as error:  # in the tool's own schema, validator, judge or scope
            outcome, message = "invalid", prompts.raised(error)
        observation = Observation(outcome == "succeeded", message=message)
        return CallEnded(call.id, outcome, observation, run=self.run.id)

    def _refusal(self, call: Call) -> tuple[Outcome, str] | None:
        if call.decided and call.decided.verdict == "happened":
            return "succeeded", prompts.HAPPENED
        if call.decided and call.decided.verdict == "denied":
            outcome: Outcome = "skipped" if call.earlier else "denied"
            return outcome, prompts.denied(call.decided.reason, unknown=bool(call.earlier))
        if self.policy.get(call.name) == "deny":
            return "denied", prompts.FORBIDDEN
        if call.proposed.problem:
            return "invalid", call.proposed.problem
        if not (tool := self.tools.get(call.name)):
            return "invalid", prompts.unknown_tool(call.name, self.tools)
        if carries_mask(call.arguments):
            return "invalid", prompts.MASKED
        try:
            tool.check(call.arguments)
        except BadArguments as error:
            return "invalid", prompts.bad_arguments(tool, error)
        if not call.asked and is_stuck(self.run, call):
            return "repeated", prompts.REPEATED
        return None

    def _permission(self, call: Call, tool: Tool) -> Asked | CallStarted:
        conversation, policy = self.context.conversation, self.policy.get(tool.name)
        risk = tool.judge(call.arguments, self.context) if tool.judge else tool.risk
        start = partial(CallStarted, call.id, call.arguments, risk, run=self.run.id)
        asker = self.run.started.by
        if policy == "ask another" and not (call.decided and call.decided.by != asker):
            return Asked(call.id, call.id, not_by=asker, run=self.run.id)
        if call.decided:
            return start("approved", by=call.decided.by)
        if risk == "safe" and policy != "ask":
            return start("safe")
        if policy == "allow":
            return start("policy")
        if by := conversation.always.get(scope_of(tool, call.arguments)):
            return start("always", by=by)
        if conversation.approval and not conversation.approval.on:
            return start("approval off", by=conversation.approval.by)
        return Asked(call.id, call.id, run=self.run.id)
