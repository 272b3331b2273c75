"""How well values are linked to their sources, and how fast: `python -m benchmarks.evidence`.

An example is a block of lines in `evidence_examples/`, in which `\\n` is a line break:

    U the user's message
    R a tool's result, as JSON or text
    X a failed call's arguments as JSON, then its error
    A the answer, labelled

«24%|0.237» is found where the source says 0.237, «372» where it says the same, and «41|» nowhere.
Whatever has no label makes no claim. A link is right if it overlaps a label and its excerpt holds
what the label names. A "not found" mark is right if it overlaps a label that says nowhere.
"""

import json
import random
import re
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from agent import events
from agent.evidence import Link, Source, evidence, links
from agent.state import Run

EXAMPLES = Path(__file__).with_name("evidence_examples")
LABEL = re.compile(r"«([^|»]*)(?:\|([^»]*))?»")


class Label(NamedTuple):
    start: int
    end: int
    source: str  # empty for nowhere

    def agrees(self, link: Link) -> bool:
        if link.start >= self.end or link.end <= self.start:
            return False
        return self.source in link.excerpt if self.source else link.source is None


def examples(name: str) -> Iterator[tuple[Run, list[Label]]]:
    for block in (EXAMPLES / f"{name}.txt").read_text("utf-8").strip().split("\n\n")[1:]:
        *lines, last = block.split("\n")
        answer, labels = unlabelled(last[2:].replace("\\n", "\n"))
        message = " ".join(line[2:] for line in lines if line[0] == "U")
        yield run_of(message, [result(line) for line in lines if line[0] != "U"], answer), labels


def unlabelled(labelled: str) -> tuple[str, list[Label]]:
    labels = []
    while label := LABEL.search(labelled):
        (start, end), (text, source) = label.span(), label.groups()
        labels.append(Label(start, start + len(text), text if source is None else source))
        labelled = labelled[:start] + text + labelled[end:]
    return labelled, labels


def result(line: str) -> tuple[dict[str, Any], events.Observation]:
    if line[0] == "X":
        arguments, end = json.JSONDecoder().raw_decode(line, 2)
        return arguments, events.Observation(False, message=line[end:])
    with suppress(ValueError):
        return {}, events.Observation(True, json.loads(line[2:]))
    return {}, events.Observation(True, line[2:].replace("\\n", "\n"))


def run_of(
    message: str, results: list[tuple[dict[str, Any], events.Observation]], answer: str
) -> Run:
    run = Run("run", "conversation", events.Started(message, "user"))
    for arguments, observation in results:
        call = events.ToolCall("tool", arguments)
        run.apply(events.Requested("model", "", "native", "", 0, []))
        run.apply(events.Replied(calls=[call]))
        outcome: events.Outcome = "succeeded" if observation.success else "failed"
        run.apply(events.CallEnded(call.id, outcome, observation))
    run.apply(events.Ended("answered", answer))
    return run


def score(name: str) -> tuple[Counter[str], list[str]]:
    """The tallies of a set, and each disagreement in words."""
    tally: Counter[str] = Counter()
    faults = []
    for run, labels in examples(name):
        found, answer = evidence(run), run.answer or ""
        tally["examples"] += 1
        for link in found:
            kind, right = "links" if link.source else "marks", any(x.agrees(link) for x in labels)
            tally.update({f"{kind} made": 1, f"{kind} right": right})
            if not right:
                faults.append(f"wrong among {kind}: {link.text!r} in {answer[:90]!r}")
        for label in labels:
            kind, met = "links" if label.source else "marks", any(map(label.agrees, found))
            tally.update({f"{kind} due": 1, f"{kind} met": met})
            if not met:
                faults.append(f"missed among {kind}: {answer[label.start : label.end]!r}")
    return tally, faults


def share(part: int, whole: int) -> str:
    return f"{part / whole:.1%} ({part}/{whole})"


def speeds() -> None:
    chance = random.Random(0)
    lines = {
        "JSON rows": lambda n: f'[{n}, "North", "2026-03-05", {chance.uniform(0, 1e5):.2f}], ',
        "CSV": lambda n: f"{n},North,{chance.randint(1, 99)},{chance.uniform(0, 1e5):.2f}\n",
        "prose": lambda n: f"The harbour handled {n:,} ships that year, more than any other port. ",
    }
    print("\nSeconds of processor time, best of 3; some values are absent, so all is read")
    for name, line in lines.items():
        text = "".join(map(line, range(2_000_000)))
        for size, values in ((5, 200), (5, 2000), (50, 200)):
            answer = " ".join(f"It was {chance.uniform(1, 1e6):,.2f}." for _ in range(values))
            source, times = Source(text[: size * 1_000_000]), []
            for _ in range(3):
                start = time.process_time()
                links(answer, [source])
                times.append(time.process_time() - start)
            print(f"  {name}, {len(source.text) / 1e6:.0f} MB, {values} values: {min(times):.2f}")


def main() -> None:
    for file in sorted(EXAMPLES.glob("*.txt")):
        tally, faults = score(file.stem)
        print(f"{file.stem}: {tally['examples']} examples")
        for kind in ("links", "marks"):
            precision = share(tally[f"{kind} right"], tally[f"{kind} made"])
            recall = share(tally[f"{kind} met"], tally[f"{kind} due"])
            print(f"  {kind}: precision {precision}, recall {recall}")
        print(*(f"    {fault}" for fault in faults), sep="\n")
    speeds()


if __name__ == "__main__":
    main()
