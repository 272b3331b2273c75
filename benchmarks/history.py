"""Fills a store with a long, made-up history, as the engine would have recorded it."""

import json
import random
import time
from collections.abc import Iterator

from msgspec.structs import replace

from agent.events import (
    Asked,
    CallEnded,
    CallStarted,
    Decided,
    Ended,
    Event,
    Observation,
    Opened,
    Replied,
    Requested,
    Started,
    ToolCall,
    Usage,
    new_id,
)
from agent.state import Conversation
from storage import Store

COMMON, RARE, ABSENT, CHINESE = "forecast", "zeppelin", "quagmire", "北京"
RARE_RUNS = 5  # however many there are, have the rare and Chinese words, a denial and a failure
MODELS = ("gpt-4o-mini", "gpt-4.1")
ENDPOINT = "https://api.openai.com/v1"
TEXT = """the a of in for and with from sales report region quarter total average price order
customer invoice weather forecast city rain table column chart summary compare growth budget travel
flight hotel meeting schedule release version error log query result
上海 天气 销售 报告 南京 东北"""
WORDS = TEXT.split()


def fill(store: Store, conversations: int, turns: int = 1, steps: int = 2) -> list[str]:
    """Adds conversations of `turns` runs with `steps` steps each, over the last 30 days.

    Gives their ids, oldest first. The search index is left to catch up.
    """
    chance, total, ids = random.Random(0), conversations * turns, []
    start, gap = time.time() - 30 * 86400, 29 * 86400 / total
    rare = {total * n // RARE_RUNS for n in range(RARE_RUNS)}
    for first in range(0, total, turns):
        state = Conversation(new_id())
        events: list[Event] = [Opened("ada", at=start + first * gap)]
        state.apply(events[0])
        for number in range(first, first + turns):
            run, at = new_id(), start + number * gap
            for place, event in enumerate(_run(chance, state, steps, number in rare)):
                events.append(replace(event, run=run, at=at + place * min(0.4, gap / 1000)))
                state.apply(events[-1])
        store.append(state, events)
        ids.append(state.id)
    return ids


def _run(chance: random.Random, state: Conversation, steps: int, rare: bool) -> Iterator[Event]:
    def text(words: int) -> str:
        return " ".join([*chance.choices(WORDS, k=words), str(chance.randrange(10**6))])

    def request(role: str, content: str) -> Requested:
        head = json.dumps({"model": model, "messages": [{"role": "system", "content": "Help."}]})
        head = "" if head[:-2] == state.head else head[:-2]
        added = [json.dumps({"role": role, "content": content})]
        return Requested(model, ENDPOINT, "native", head, len(state.messages), added)

    model, usage = chance.choice(MODELS), Usage(chance.randrange(500, 2000), 60, cached=400)
    said = text(10) + f" {RARE} {CHINESE}" * rare
    yield Started(said, "ada")
    for step in range(steps - 1):
        yield request("user", said)
        denied = rare and not step
        call = ToolCall("write_file" if denied else "search_web", {"query": text(3)})
        yield Replied(text(8), [call], usage=usage)
        if denied:
            yield Asked(call.id, call.id)
            yield Decided(call.id, "denied", "ada")
            yield CallEnded(call.id, "denied", Observation(False, message=(said := "Denied.")))
        else:
            yield CallStarted(call.id, call.arguments, "safe", "safe")
            yield CallEnded(call.id, "succeeded", Observation(True, said := text(25)), seconds=0.4)
    yield request("user", said)
    if rare:
        yield Ended("failed", "The endpoint did not answer.")
    else:
        yield Replied(answer=(answer := text(15)), usage=usage)
        yield Ended("answered", answer)
