import os
import signal
import time
from importlib.util import find_spec

import pytest
from hypothesis import settings

from agent import Agent, Model, tool
from agent.traces.replay import replay
from storage import Store
from tests.support import postgres
from tests.support.endpoint import Endpoint

ON_BOTH = {
    *("access", "approval", "backup", "commits", "crashes"),
    *("replicas", "search", "store", "verify"),
}

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# A background job ignores Ctrl-C, and so would the programs that the tests send it to.
signal.signal(signal.SIGINT, signal.default_int_handler)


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


def pytest_generate_tests(metafunc):
    """In these modules a test runs on both databases, unless it asks for one by its fixture."""
    module, fixtures = metafunc.module.__name__.rpartition(".test_")[2], metafunc.fixturenames
    if "database_url" in fixtures and module in ON_BOTH and "sqlite_only" not in fixtures:
        kinds = ["postgres"] if "postgres_only" in fixtures else ["sqlite", "postgres"]
        metafunc.parametrize("database_url", kinds, indirect=True)


@pytest.fixture
def sqlite_only():
    pass


@pytest.fixture
def postgres_only():
    pass


@pytest.fixture(scope="session")
def postgres_server():
    if not (postgres.programs() and find_spec("psycopg")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs PostgreSQL and psycopg")
    with postgres.running() as server:
        yield server


@pytest.fixture
def database_url(request, tmp_path):
    if getattr(request, "param", "sqlite") == "sqlite":
        yield f"sqlite:///{tmp_path / 'runs.db'}"
    else:
        with request.getfixturevalue("postgres_server").database() as url:
            yield url


@pytest.fixture
def store(database_url, tmp_path):
    return Store(database_url, home=tmp_path / "home")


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
