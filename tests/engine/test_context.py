import json
import re

import pytest

from agent import Model, tool
from agent.events import Trimmed
from tests.support.endpoint import Refusal, Stream, call, calls, delta, refuse, say, words

BOOK = "".join(f"line {n}\n" for n in range(500_000))


@tool(risk="safe")
def read(size: int) -> str:
    """Read the start of the book."""
    return BOOK[:size]


class Windowed:
    """A model with a window, which follows `plan` and writes summaries on request."""

    def __init__(self, window, plan, overflow=None, summary="The user's code word is kiwi."):
        self.window, self.plan, self.overflow, self.summary = window, list(plan), overflow, summary
        self.overflows = 0

    def __call__(self, request):
        tokens = len(json.dumps(request, ensure_ascii=False).encode()) // 3
        if tokens > self.window:
            self.overflows += 1
            return self.overflow or refuse(400, "Too long.", code="context_length_exceeded")
        reply = self.plan.pop(0) if "tools" in request else say(self.summary)
        usage = {"usage": {"prompt_tokens": tokens, "completion_tokens": 5}}
        return Stream([*reply.chunks[:-1], usage])


def trims(store, run):
    return [event for event in store.read(run.conversation) if isinstance(event, Trimmed)]


def test_a_long_observation_is_kept_whole_and_sent_in_pages(make_agent, endpoint, store):
    def read_on(request):
        advice = json.loads(request["messages"][-1]["content"])["message"]
        id, start = re.search(r'id "(\w+)" and start (\d+)', advice).groups()
        return call("read_observation", id=id, start=int(start))

    endpoint.script(call("read", size=5_000_000), read_on, read_on, say("Read."))
    run = make_agent(read).run("Read")
    ended = store.run(run.id).steps[0].calls[0].ended
    assert (ended.observation.data, ended.shown) == (BOOK[:5_000_000], 16_000)
    pages = "".join(observation["data"] for observation in endpoint.observations())
    assert len(pages) > 45_000
    assert BOOK.startswith(pages)
    assert "read_observation" not in str(endpoint.requests[0])


def test_a_known_window_is_never_exceeded(make_agent, endpoint, store):
    steps = [call("read", size=900 + n) for n in range(30)]
    endpoint.otherwise = model = Windowed(3000, [say("Noted."), *steps, say("kiwi")])
    agent = make_agent(read, model=Model("m", endpoint.url, context_window=3000), max_steps=40)
    first = agent.run("The code word is kiwi.")
    run = agent.run("Read on, then say the code word.", first.conversation)
    assert (run.answer, model.overflows) == ("kiwi", 0)
    assert 3 <= len(trims(store, run)) <= 10
    question = endpoint.requests[-1]["messages"][1]["content"]
    assert question.endswith("code word is kiwi.\n\nRead on, then say the code word.")


@pytest.mark.parametrize(
    "overflow",
    [
        None,
        refuse(400, "This model's maximum context length is 3,000 tokens."),
        refuse(400, "prompt is too long: 3400 tokens > 3000 maximum"),
        refuse(500, "the request exceeds the available context size", n_ctx=3000),
        refuse(400, "Prompt 超长", code="1261"),
        Refusal(400, [{"error": {"message": "The input token count exceeds the maximum."}}]),
    ],
)
def test_an_unknown_window_is_learned_from_an_overflow(make_agent, endpoint, store, overflow):
    endpoint.otherwise = model = Windowed(3000, [say("好" * 300)] * 30, overflow)
    conversation = None
    for turn in range(30):
        run = make_agent(read).run(f"Turn {turn}", conversation)
        conversation = run.conversation
        assert run.status == "answered"
        assert bool(trims(store, run)) == bool(model.overflows)
    assert model.overflows == 1


def test_one_step_whose_results_overflow_is_cut_further(make_agent, endpoint):
    step = calls(*[("read", {"size": 15_000 + n}) for n in range(4)])
    endpoint.otherwise = Windowed(2500, [step, say("Read.")])
    run = make_agent(read).run("Read")
    assert run.answer == "Read."
    assert all("read_observation" in o["message"] for o in endpoint.observations())
    assert "read_observation" in str(endpoint.requests[-1]["tools"])


def test_excerpts_stand_in_when_the_model_writes_no_summary(make_agent, endpoint, store):
    steps = [call("read", size=900 + n) for n in range(8)]
    endpoint.otherwise = Windowed(3000, [say("Noted."), *steps, say("Done.")], summary="")
    agent = make_agent(read, model=Model("m", endpoint.url, context_window=3000))
    run = agent.run("Read", agent.run("The code word is kiwi.").conversation)
    assert run.answer == "Done."
    assert "The code word is kiwi." in trims(store, run)[-1].summary


def test_a_message_that_can_never_fit_fails_plainly_and_does_not_block_the_next(agent, endpoint):
    endpoint.otherwise = Windowed(2000, [say("Hello.")])
    run = agent.run("word " * 20_000)
    assert run.reason.endswith("so shorten the message.")
    assert len(endpoint.requests) <= 3
    assert agent.run("Hi", run.conversation).answer == "Hello."


def test_tokens_are_estimated_where_the_endpoint_counts_none(agent, endpoint):
    endpoint.script(Stream([*words("Hello."), delta("stop")]))
    usage = agent.run("Hi").steps[0].reply.usage
    assert usage.estimated
    assert 100 < usage.input < 400


def test_long_arguments_are_cut_in_the_history_alone(make_agent, endpoint, sent):
    endpoint.otherwise = Windowed(4096, [call("send", text="x" * 16_000), say("Sent.")])
    agent = make_agent(model=Model("m", endpoint.url, context_window=4096), approval=False)
    assert (agent.run("Send").answer, sent) == ("Sent.", ["x" * 16_000])


def test_a_result_is_recorded_before_a_summary_is_awaited(make_agent, endpoint, store):
    model = Windowed(3000, [*(call("send", text=str(n) * 900) for n in range(9)), say("Sent.")])
    outcomes = []

    def reply(request):
        if "tools" not in request:
            outcomes.extend(row.outcome for row in store.tool_calls())
        return model(request)

    endpoint.otherwise = reply
    make_agent(model=Model("m", endpoint.url, context_window=3000), approval=False).run("Send")
    assert set(outcomes) == {"succeeded"}
