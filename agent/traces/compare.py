"""Two runs side by side, aligned by step.

Only what was said and done can differ. Ids, times, tokens and the model's name are left out, since
they would part any two runs at once.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest

from agent.state import Call, Run, Step

Facts = dict[str, str]


@dataclass(frozen=True)
class Part:
    """One fact as each run has it. None where a run has no such thing."""

    name: str
    left: str | None
    right: str | None

    @property
    def differs(self) -> bool:
        return self.left != self.right


@dataclass(frozen=True)
class Row:
    title: str
    step: int | None  # from 0; none for the question and the ending
    parts: list[Part]

    @property
    def differs(self) -> bool:
        return any(part.differs for part in self.parts)


@dataclass(frozen=True)
class Comparison:
    rows: list[Row]

    @property
    def first_difference(self) -> Row | None:
        return next((row for row in self.rows if row.differs), None)


def compare(left: Run, right: Run) -> Comparison:
    rows = [_row("Question", None, {"Message": left.message}, {"Message": right.message})]
    for index, steps in enumerate(zip_longest(left.steps, right.steps)):
        rows.append(_row(f"Step {index + 1}", index, *map(_facts, steps)))
    return Comparison([*rows, _row("Ending", None, _ending(left), _ending(right))])


def _row(title: str, step: int | None, left: Facts, right: Facts) -> Row:
    parts = [Part(name, left.get(name), right.get(name)) for name in left | right]
    return Row(title, step, [part for part in parts if part.left or part.right])


def _facts(step: Step | None) -> Facts:
    if not step:
        return {}
    reply = step.reply
    facts = {"Thought": "\n".join(filter(None, dict.fromkeys([reply.thought, reply.aside])))}
    for number, call in enumerate(step.calls, 1):
        suffix = f" {number}" if number > 1 else ""
        facts |= {name + suffix: value for name, value in _call(call)}
    facts["Draft" if reply.draft else "Unreadable reply"] = reply.problem and (
        reply.draft or reply.text or reply.problem
    )
    facts["Answer"] = reply.answer
    return {name: value for name, value in facts.items() if value}


def _call(call: Call) -> Iterator[tuple[str, str]]:
    arguments = call.proposed.raw if call.proposed.problem else _json(call.arguments)
    yield "Call", f"{call.name} {arguments}"
    if call.ended:
        seen, outcome = call.ended.observation, call.ended.outcome
        data = seen.data if isinstance(seen.data, str | None) else _json(seen.data)
        lines = [f"[{outcome}]" * (outcome != "succeeded"), data, seen.message]
        yield "Observation", "\n".join(filter(None, lines)) or "(empty)"
        yield "Observation edited by", call.ended.edited_by


def _ending(run: Run) -> Facts:
    return {"Status": run.status} | ({"Reason": run.reason} if run.reason else {})


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, sort_keys=True)
