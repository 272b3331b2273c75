"""The built-in model's first call on questions in the form of the Berkeley leaderboard's.

    python -m benchmarks.quality.bfcl QUESTIONS RESULTS [--card README.md]

Each line has `id`, `question`, `tools` and `accept`. With `--card`, the path of the model's card,
the prompt printed there is measured in place of Stepglass.
"""

import argparse
import json
import re
from functools import partial
from pathlib import Path
from typing import Any

from agent import Agent, Model, Tool
from agent.models.guided.leads import was_made_up
from benchmarks.quality.measure import Row, complete, measure, report

Call = dict[str, Any]


def with_stepglass(case: Row) -> Row:
    """The tools are risky, so the run ends at the first call that is put to the user."""
    tools = [Tool(**tool, function=print) for tool in case["tools"]]
    run = Agent(Model.local(), tools).run(case["question"])
    made = [call for call in run.calls.values() if not was_made_up(call)]
    calls = [{"name": call.name, "arguments": call.arguments} for call in made]
    usage = [step.reply.usage for step in run.steps]
    return {
        "right": is_right(calls, case["accept"]),
        "said": [step.reply.text or step.reply.answer for step in run.steps],
        "read": sum(each.input - each.cached for each in usage),
        "written": sum(each.output for each in usage),
    }


def with_card(prompt: str, case: Row) -> Row:
    tools = json.dumps([{"type": "function", "function": tool} for tool in case["tools"]])
    system = {"role": "system", "content": prompt.replace("{{ tools }}", tools)}
    reply = complete(
        messages=[system, {"role": "user", "content": case["question"]}], max_tokens=200
    )
    said = reply["choices"][0]["message"]["content"]
    try:
        calls = json.loads(re.findall("<tool_call>(.*?)</tool_call>", said, re.S)[0])
    except (IndexError, ValueError):
        calls = []
    return {
        "right": is_right(calls, case["accept"]),
        "said": [said],
        "read": reply["timings"]["prompt_n"],
        "written": reply["timings"]["predicted_n"],
    }


def is_right(calls: list[Call], accept: list[Call]) -> bool:
    if not (calls and accept):
        return not calls and not accept
    given = calls[0].get("arguments", {})
    return any(
        calls[0].get("name") == wanted["name"]
        and given.keys() <= wanted["arguments"].keys()
        and all(_is_one_of(given.get(k, ""), values) for k, values in wanted["arguments"].items())
        for wanted in accept
    )


def _is_one_of(value: object, values: list[object]) -> bool:
    return _bare(value) in map(_bare, values)


def _bare(value: object) -> object:
    if isinstance(value, list):
        return [_bare(item) for item in value]
    return re.sub(r"[ ,./\-_*^]", "", value).lower() if isinstance(value, str) else value


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("questions", type=Path)
    parser.add_argument("results", type=Path)
    parser.add_argument("--card", type=Path)
    options = parser.parse_args()
    ask = with_stepglass
    if options.card:
        card = options.card.read_text("utf-8")
        ask = partial(with_card, re.findall(r'Template\("""(.*?)"""\)', card, re.S)[0])
    cases = [json.loads(line) for line in options.questions.read_text("utf-8").splitlines()]
    rows = measure(((case["id"], partial(ask, case)) for case in cases), options.results)
    report("all", rows)
    for name, fits in (("a tool fits", True), ("no tool fits", False)):
        report(name, [r for r, c in zip(rows, cases, strict=True) if bool(c["accept"]) == fits])


if __name__ == "__main__":
    main()
