import json
import os
import subprocess
import sys
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from agent import tool
from agent.tools.delegate import delegate
from agent.traces import telemetry
from tests.support.endpoint import call, calls, refuse, say

AGENT, CHAT = "invoke_agent", "chat scripted"


class Receiver(ThreadingHTTPServer):
    """An OTLP/HTTP receiver on loopback."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests, self.status, self.awake = [], 200, threading.Event()
        self.awake.set()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def spans(self):
        assert telemetry.flush(20)
        return [
            SimpleNamespace(
                raw=span,
                name=span.name,
                service=values(resource.resource)["service.name"],
                attributes=values(span),
            )
            for request in self.requests
            for resource in ExportTraceServiceRequest.FromString(request.body).resource_spans
            for scope in resource.scope_spans
            for span in scope.spans
        ]

    def tree(self, parent=b""):
        """Each span's name, followed by the list of its children if it has any."""
        own = [span.raw for span in self.spans() if span.raw.parent_span_id == parent]
        return [part for span in own for part in (span.name, self.tree(span.span_id)) if part]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.awake.wait(30)
        self.server.requests.append(
            SimpleNamespace(path=self.path, headers=self.headers, body=body)
        )
        self.send_response(self.server.status)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *arguments):
        pass


def values(owner):
    return {a.key: getattr(a.value, a.value.WhichOneof("value")) for a in owner.attributes}


@pytest.fixture(autouse=True)
def receiver(monkeypatch):
    for name in [name for name in os.environ if name.startswith("OTEL_")]:
        monkeypatch.delenv(name)
    server = Receiver()
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", server.url)
    yield server
    server.awake.set()
    telemetry.flush()
    server.shutdown()
    server.server_close()


def test_a_run_is_one_trace_with_the_recorded_times(agent, endpoint, receiver, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "x-team=blue%20one")
    endpoint.script(call("add", a=1, b=2), say("3"))
    run = agent.run("Add")

    assert receiver.tree() == [AGENT, [CHAT, "execute_tool add", CHAT]]
    root, chat, add, _ = spans = receiver.spans()
    assert len({(span.raw.trace_id, span.service) for span in spans}) == 1
    assert (root.raw.start_time_unix_nano, root.raw.end_time_unix_nano) == (
        (int(run.started.at * 1e9), int(run.ended.at * 1e9))
    )
    assert add.raw.start_time_unix_nano == int(run.steps[0].calls[0].started.at * 1e9)
    assert chat.attributes.items() >= {
        ("gen_ai.operation.name", "chat"),
        ("gen_ai.request.model", "scripted"),
        ("gen_ai.conversation.id", run.conversation),
        ("gen_ai.usage.input_tokens", 40),
        ("gen_ai.usage.output_tokens", 10),
        ("server.address", "127.0.0.1"),
    }
    [request] = receiver.requests
    assert (request.path, request.headers["x-team"]) == ("/v1/traces", "blue one")


@pytest.mark.parametrize("capture", ["", "false", "true", "SPAN_ONLY"])
def test_content_is_sent_only_on_demand(make_agent, endpoint, receiver, monkeypatch, capture):
    @tool(risk="safe")
    def fail(text: str):
        """Fail."""
        raise ValueError("private error")

    monkeypatch.setenv(telemetry.CAPTURE, capture)
    wanted = ("fail", {"text": "private argument"}), ("a private name", {})
    endpoint.script(calls(*wanted, thought="private thought"), refuse(404, "private refusal"))
    make_agent(fail).run("private question")

    spans = receiver.spans()
    assert [span.attributes.get("error.type") for span in spans] == (
        ["failed", None, "failed", "invalid", "failed"]
    )
    body = receiver.requests[0].body
    if capture in ("", "false"):
        assert b"private" not in body
    else:
        for word in (b"error", b"argument", b"thought", b"refusal"):
            assert b"private " + word in body
        assert json.loads(spans[0].attributes["gen_ai.input.messages"]) == [
            {"role": "user", "parts": [{"type": "text", "content": "private question"}]}
        ]


def test_a_run_that_pauses_is_sent_once_with_its_decision(agent, endpoint, receiver):
    endpoint.script(call("send", text="hi"), say("Sent."))
    run = agent.run("Send")
    agent.resume(run.id)
    assert receiver.spans() == []
    agent.decide(run.id, run.pending[0].id, arguments={"text": "hello"})
    agent.resume(run.id)
    agent.resume(run.id)

    assert receiver.tree() == [AGENT, [CHAT, "execute_tool send", CHAT]]
    assert receiver.spans()[2].attributes["stepglass.call.decision"] == "edited"


def test_a_continued_run_adds_only_what_is_new(make_agent, endpoint, receiver):
    endpoint.script(call("add", a=1, b=2), refuse(404, "Gone"), say("3"))
    agent = make_agent(max_steps=1)
    run = agent.run("Add")
    assert [run.status, agent.resume(run.id).status, agent.resume(run.id).status] == (
        ["limit", "failed", "answered"]
    )
    assert receiver.tree() == [AGENT, [CHAT, "execute_tool add"], AGENT, [CHAT], AGENT, [CHAT]]
    assert len({span.raw.trace_id for span in receiver.spans()}) == 1


def test_a_waiting_run_that_a_new_message_ends_is_sent(agent, endpoint, receiver):
    endpoint.script(call("send", text="hi"), say("Fine."))
    agent.run("Never mind", agent.run("Send").conversation)
    assert receiver.tree() == [AGENT, [CHAT, "execute_tool send"], AGENT, [CHAT]]


def test_a_run_with_no_owner_is_sent_once_by_whoever_stops_it(agent, endpoint, receiver):
    endpoint.script(call("send", text="hi"))
    waiting = agent.run("Send").id
    with closing(agent.stream("Cut short")) as stream:
        interrupted = next(event.run for event in stream if event.run)
    for run in (waiting, waiting, interrupted):
        agent.stop(run)
    assert receiver.tree() == [AGENT, [CHAT, "execute_tool send"], AGENT]


def test_a_sub_agent_nests_under_its_call(make_agent, endpoint, receiver):
    endpoint.script(call("delegate", task="Send"), call("send", text="hi"), say("Ok"), say("Done"))
    agent = make_agent(delegate)
    run = agent.run("Hand it on")
    agent.decide(run.id, run.pending[0].id)
    agent.resume(run.id)
    child = [AGENT, [CHAT, "execute_tool send", CHAT]]
    assert receiver.tree() == [AGENT, [CHAT, "execute_tool delegate", child, CHAT]]


def test_a_receiver_that_hangs_and_refuses_costs_the_run_nothing(agent, endpoint, receiver):
    receiver.awake.clear()
    receiver.status = 400
    endpoint.script(say("One"), say("Two"))
    assert [agent.run("Hi").answer, agent.run("Hi").answer, receiver.requests] == ["One", "Two", []]


def in_a_process(endpoint, before="", after=""):
    endpoint.script(say("Hello."))
    run = f"print(Agent(Model('scripted', {endpoint.url!r})).run('Hi').answer)"
    code = "\n".join(["import sys", before, "from agent import Agent, Model", run, after])
    options = {"capture_output": True, "text": True, "cwd": Path(__file__).parents[2]}
    done = subprocess.run([sys.executable, "-c", code], timeout=120, check=True, **options)
    assert done.stdout == "Hello.\n"
    return done.stderr


def test_a_process_sends_before_it_exits(endpoint, receiver, monkeypatch):
    monkeypatch.delenv("OTEL_EXPORTER_OTLP_ENDPOINT")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", f"{receiver.url}/own")
    monkeypatch.setenv("OTEL_SERVICE_NAME", "desk")
    assert in_a_process(endpoint) == ""
    assert receiver.tree() == [AGENT, [CHAT]]
    assert (receiver.requests[0].path, receiver.spans()[0].service) == ("/own", "desk")


def test_nothing_is_imported_unless_an_endpoint_is_set(endpoint, receiver, monkeypatch):
    monkeypatch.delenv("OTEL_EXPORTER_OTLP_ENDPOINT")
    check = (
        "sys.modules['agent.traces.telemetry'].flush(); assert 'opentelemetry' not in sys.modules"
    )
    assert (in_a_process(endpoint, after=check), receiver.requests) == ("", [])


def test_missing_packages_get_a_sentence(endpoint):
    said = in_a_process(endpoint, before="sys.modules['opentelemetry'] = None")
    assert "`otlp` extra" in said
    assert "Traceback" not in said
