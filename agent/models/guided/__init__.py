"""The `guided` protocol, for small models: the server holds each step to a form.

The model then cannot name a tool that does not exist, miss an argument or invent a result.
Examples show it the way (`agent.prompts.guided`), and `steering` keeps it there.
"""

import json
from collections.abc import Sequence
from typing import Any

from agent.events import Replied
from agent.models.guided import steering
from agent.models.guided.lines import CALL_OPENING, Lines
from agent.models.guided.objects import Objects
from agent.models.guided.words import needs, table
from agent.models.protocol import Message, Protocol, Reader, Tools, assistant, user
from agent.models.schemas import signature
from agent.prompts import guided as prompts
from agent.state import Run, Step, Thread

GRAMMARS = "takes_grammars"  # a quirk: the server takes GBNF, which allows shorter steps than JSON


class Guided(Protocol):
    name = "guided"

    @property
    def form(self) -> Lines | Objects:
        return Lines() if GRAMMARS in self.quirks else Objects()

    def opening(self, tools: Tools, instructions: str) -> list[Message]:
        ours = prompts.introduction(map(signature, tools.values()), instructions)
        messages = self.system(prompts.SYSTEM)
        more = prompts.TABLE_EXAMPLES if any("sql" in needs(t) for t in tools.values()) else []
        for said, action, content, thought in [*prompts.EXAMPLES, *more, ours]:
            messages += [user(said), assistant(self.form.write(action, content, thought))]
        return messages

    def step(self, step: Step, results: Sequence[str], ours: bool, ids: set[str]) -> list[Message]:
        messages = []
        for call, result in zip(step.reply.calls, results, strict=True):
            said = self.form.write(call.name, call.arguments, step.reply.thought if ours else "")
            messages += [assistant(said), _result(result)]
        return messages

    def answer(self, text: str, step: Step | None = None, ours: bool = False) -> list[Message]:
        as_written = step.reply.text if step and ours else ""
        return [assistant(as_written or self.form.write(prompts.ANSWER, text))]

    def reader(self, tools: Tools) -> Reader:
        return self.form.reader(tools)

    def cue(self, run: Run, step: Step, tools: Tools) -> str:
        return steering.cue(run, step, tools)

    def constraint(self, run: Run, tools: Tools) -> dict[str, Any]:
        callable_, may_end, thinks = steering.choices(run, tools)
        # Once a tool has been tried, "I have no tool for that" would not be true.
        endings = [prompts.ANSWER] if run.calls else [prompts.ANSWER, prompts.DECLINE]
        held = self.form.constraint(callable_, endings if may_end else [], thinks)
        if GRAMMARS in self.quirks and (restraint := steering.restraint(run, tools)):
            held["logit_bias"] = [[CALL_OPENING, -restraint]]  # Only llama.cpp takes it as text.
        return held

    def vet(self, reply: Replied, thread: Thread, tools: Tools) -> Replied:
        return steering.vet(reply, thread, tools)


def _result(encoded: str) -> Message:
    """Without the envelope, which a small model would copy into its answer."""
    observation = json.loads(encoded)
    parts = filter(None, (_text(observation["data"]), observation["message"]))
    return user(prompts.result(observation["success"], "\n".join(parts) or "(nothing)"))


def _text(data: object) -> str:
    if len(rows := table(data)) > 1:  # In rows of JSON, it loses its place.
        return "".join(f"\n{' | '.join(map(str, row))}" for row in rows)
    return (data or "") if isinstance(data, str | None) else json.dumps(data, ensure_ascii=False)
