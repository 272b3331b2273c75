import os
import time

import pytest
from hypothesis import settings

from agent import Agent, Model, tool
from agent.replay import replay
from storage import Store
from tests.endpoint import Endpoint

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def no_settings_from_outside(monkeypatch, tmp_path):
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "OTEL_", "STEPGLASS_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("STEPGLASS_HOME", str(tmp_path / "home"))


@pytest.fixture
def endpoint():
    server = Endpoint()
    yield server
    server.close()
    assert server.faults == []


@pytest.fixture
def store(tmp_path):
    return Store(f"sqlite:///{tmp_path / 'runs.db'}")


@pytest.fixture
def sent():
    """What the risky `send` tool has really done."""
    return []


@pytest.fixture
def make_agent(endpoint, store, sent, tmp_path):
    """Makes agents on one endpoint and store, with a safe `add` and a risky `send`."""

    @tool(risk="safe")
    def add(a: int, b: int) -> int:
        """Add two integers."""
        return a + b

    @tool
    def send(text: str) -> str:
        """Send a message."""
        sent.append(text)
        return "sent"

    def make(*tools, model=None, **options):
        model = model or Model("scripted", base_url=endpoint.url)
        options = {"store": store, "workspaces": tmp_path / "workspaces", "user": "ada"} | options
        return Agent(model, [add, send, *tools], **options)

    yield make
    for run in store.runs():  # Whatever a test put the engine through, it must replay the same.
        assert replay(store, run.id).divergences == []


@pytest.fixture
def agent(make_agent):
    return make_agent()


@pytest.fixture
def no_waiting(monkeypatch):
    """Collects the back-off's waits, without sitting through them."""
    waits = []
    monkeypatch.setattr("agent.watch.Watch.sleep", lambda watch, seconds: waits.append(seconds))
    return waits


def eventually(condition, seconds=10):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return result
