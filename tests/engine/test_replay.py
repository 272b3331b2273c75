"""Every run that the other tests make is replayed too: see the `make_agent` fixture."""

import pytest

from agent import Agent, Model, tool
from agent.traces.replay import replay
from tests.support.endpoint import say
from ui.cli import main


@pytest.fixture
def run(endpoint, store, sent):
    @tool
    def send(text: str) -> None:
        sent.append(text)

    endpoint.script(say("Action: send\nAction Input: hi"), say("Final Answer: Sent."))
    agent = Agent(Model("m", endpoint.url, protocol="text"), [send], store)
    run = agent.run("Send hi")
    agent.decide(run.id, run.pending[0].id)
    return agent.resume(run.id)


def test_a_replay_calls_nothing_and_writes_nothing(run, store, endpoint, sent, monkeypatch, capsys):
    before = store.read(run.conversation)
    monkeypatch.setenv("STEPGLASS_DATABASE_URL", f"sqlite:///{store.database.path}")
    assert main(["replay", run.id]) == 0
    assert capsys.readouterr().out == "7 of the engine's 7 choices match the record.\n"
    assert (len(endpoint.requests), sent, store.read(run.conversation)) == (2, ["hi"], before)


def test_a_changed_prompt_is_reported(run, store, monkeypatch):
    monkeypatch.setattr("agent.prompts.CONDUCT", "You are a pirate.")
    first, second = replay(store, run.id).divergences
    assert (first.step, second.step) == (1, 2)
    assert "You are a careful" in first.recorded
    assert "You are a pirate." in first.replayed


def test_a_call_that_ran_without_its_approval_is_reported(run, store):
    with store.database.transaction(synced=False) as sql:
        sql.execute("DELETE FROM events WHERE kind = 'Decided'")
    [found] = replay(store, run.id).divergences
    assert (found.recorded[:23], found.replayed) == ("run the call (approved)", "nothing")
