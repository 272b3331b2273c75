import io
import threading

import pytest

from agent.errors import Busy
from tests.conftest import eventually
from tests.support.endpoint import Stream, calls, delta, say, words
from ui.home import Home
from ui.worker import Worker

KEY = "a-configured-key-0123456789"


@pytest.fixture
def worker(endpoint, monkeypatch):
    monkeypatch.setenv("STEPGLASS_MODEL", "scripted")
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    return Worker(Home())


@pytest.fixture
def chat(worker):
    return worker.home.commands().new_conversation()


def settled(worker, chat):
    eventually(lambda: not worker.job(chat), 60)
    return [worker.home.store.run(row.id) for row in worker.home.store.runs(chat)]


def test_a_message_sent_twice_runs_once_and_streams_masked(worker, chat, endpoint):
    go = threading.Event()
    endpoint.script(Stream([*words(f"It is {KEY} and more, "), go, delta("stop")]))
    worker.send(chat, "Hello")
    worker.send(chat, "Hello")
    eventually(lambda: "and more" in worker.job(chat).reply.answer, 60)
    assert worker.job(chat).reply.answer.startswith("It is [secret masked] and")
    with pytest.raises(Busy):
        worker.send(chat, "Something else")
    go.set()
    assert [run.status for run in settled(worker, chat)] == ["answered"]


def test_decisions_that_come_while_it_works_are_acted_on(worker, chat, endpoint):
    writes = [("write_file", {"path": f"{name}.txt", "content": name}) for name in "abc"]
    endpoint.script(calls(*writes), say("Done."))
    worker.send(chat, "Write three files")
    (run,) = settled(worker, chat)
    for pending in run.pending:
        worker.home.commands().decide(run.id, pending.id)
        worker.resume(chat, run.id)
        worker.resume(chat, run.id)
    assert settled(worker, chat)[0].answer == "Done."
    assert len(endpoint.requests) == 2


def test_a_model_that_cannot_start_keeps_the_message(worker, chat, endpoint, monkeypatch, tmp_path):
    monkeypatch.setenv("STEPGLASS_MODEL", f"local:{tmp_path / 'missing.gguf'}")
    worker.send(chat, "Keep me")
    assert "missing.gguf" in eventually(lambda: worker.job(chat).error, 60)
    monkeypatch.setenv("STEPGLASS_MODEL", "scripted")
    endpoint.script(say("Kept."))
    worker.retry(chat)
    assert [(run.message, run.answer) for run in settled(worker, chat)] == [("Keep me", "Kept.")]


def test_an_unreadable_file_holds_the_message_back(worker, chat, endpoint):
    worker.send(chat, "Sum it", [("empty.csv", io.BytesIO())])
    assert "empty.csv could not be read" in eventually(lambda: worker.job(chat).error, 60)
    assert (worker.job(chat).message, endpoint.requests) == ("Sum it", [])
    worker.dismiss(chat)
    assert worker.job(chat) is None
