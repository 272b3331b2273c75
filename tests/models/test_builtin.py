"""The engine against the real llama.cpp server, with a model that is often wrong."""

import threading

import pytest

from agent import Delta, Model
from agent.models import local
from tests.models.conftest import SMALL

pytestmark = pytest.mark.usefixtures("path")


def served(**options):
    """The same server, as a user would give any llama.cpp: by its URL."""
    server = local.serve(SMALL)
    model = Model(server.name, server.base_url, server.api_key, temperature=0, **options)
    model.options["max_tokens"] = 200
    return model


def is_valid(step):
    return bool(step.reply.answer or step.calls) and not any(
        call.ended and call.ended.outcome == "invalid" for call in step.calls
    )


def test_from_download_to_a_valid_step(make_agent):
    run = make_agent(model=Model.local(SMALL), max_steps=1).run("What is 847 + 293?")
    [step] = run.steps
    assert is_valid(step)
    assert (step.request.endpoint, step.reply.usage.estimated) == ("built-in", False)
    assert "drops tools" in step.notes[0].message


def test_auto_notices_that_the_server_drops_tools(make_agent):
    [step] = make_agent(model=served(), max_steps=1).run("What is 847 + 293?").steps
    assert (step.request.protocol, is_valid(step)) == ("guided", True)


@pytest.mark.parametrize("protocol", ["native", "text", "responses"])
def test_the_server_accepts_each_protocol_over_two_turns(make_agent, protocol):
    agent = make_agent(model=served(protocol=protocol), max_steps=1)
    run = agent.run("Say hello.", agent.run("What is 2 + 3?").conversation)
    assert (len(run.steps), run.steps[0].notes) == (1, [])
    assert run.steps[0].reply.usage.cached > 0


def test_its_overflow_error_is_understood(make_agent):
    model = served(protocol="native")
    run = make_agent(model=model).run("1234567890" * 1000)
    assert run.reason.endswith("so shorten the message.")
    assert model.context_window == local.serve(SMALL).context_window


def test_stop_frees_the_server(make_agent, store):
    agent = make_agent(model=served(protocol="native"))
    agent.model.options |= {"max_tokens": 5000, "ignore_eos": True}
    stream = agent.stream("Count upwards.")
    next(piece for piece in stream if isinstance(piece, Delta))
    agent.stop(store.runs()[0].id)
    rest = threading.Thread(target=list, args=[stream])
    rest.start()
    rest.join(15)
    assert not rest.is_alive()
    served().check()
