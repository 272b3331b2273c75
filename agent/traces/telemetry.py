"""Runs as OpenTelemetry traces with the GenAI span names, sent over OTLP/HTTP if that is set up.

Spans are made from the record once a run has ended, so a pause sends nothing and a resume sends
nothing twice. A thread does all the work, imports included: a run neither waits nor fails for it.
"""

import atexit
import hashlib
import json
import logging
import os
import queue
import re
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import cache
from typing import Any
from urllib.parse import urlsplit

from agent.events import Requested
from agent.log import Log
from agent.state import Call, Run, Step

ENDPOINTS = ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT")
CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
LONGEST_CONTENT = 32_000  # characters of one text
BATCH = 64  # spans in one request
BACKLOG = 1000  # runs that may wait for a slow receiver
LAST_WAIT = 5.0  # seconds that a process which is ending waits for the receiver

_log = logging.getLogger(__name__)
_runs: queue.Queue[Run] = queue.Queue(BACKLOG)
_starting = threading.Lock()


@dataclass
class Span:
    """`content` and `why` hold what people, models and tools said. They are sent only on demand."""

    operation: str
    subject: str
    start: float
    end: float
    attributes: dict[str, Any]
    content: dict[str, Any] = field(default_factory=dict)
    error: str = ""
    why: str = ""
    children: list["Span"] = field(default_factory=list)


@contextmanager
def exporting(log: Log, run: str) -> Iterator[None]:
    """Exports a run if it ends in this block."""
    earlier = log.state.all_runs.get(run)
    seen = earlier.ended if earlier else None
    try:
        yield
    finally:
        if (later := log.state.all_runs.get(run)) and later.ended != seen:
            export(later)


def exporting_unowned(log: Log) -> AbstractContextManager[None]:
    """For whoever may stop the latest run, in case it has no owner to export it."""
    for run in log.state.runs[-1:]:
        if run.status == "waiting" or not (run.ended or log.store.is_owned(run.id)):
            return exporting(log, run.id)
    return nullcontext()


def export(run: Run) -> None:
    """Queues the trace of an ended run. Of one that was continued, only the part since then."""
    if not run.ended or not any(map(os.environ.get, ENDPOINTS)) or _is("OTEL_SDK_DISABLED", "true"):
        return
    try:
        with _starting:
            _start()
        _runs.put_nowait(run)
    except (queue.Full, RuntimeError):  # The latter if the process is ending.
        _warn("Some traces are not sent, because the OTLP receiver does not keep up.")


def flush(seconds: float = LAST_WAIT) -> bool:
    """Waits until all that is queued has been tried, and says whether it has."""
    with _runs.all_tasks_done:
        return _runs.all_tasks_done.wait_for(lambda: not _runs.unfinished_tasks, seconds)


def trace(run: Run) -> Span:
    assert run.ended
    steps_before, _, seconds_before = run.continued_at
    children = []
    for step in run.steps[steps_before if seconds_before else 0 :]:
        children += [] if step.reply.copied else [_chat(step)]
        children += [_tool(call, run.ended.at) for call in step.calls if not call.copied]
    status, said = run.ended.status, run.ended.message
    last = run.steps[-1].request if run.steps else None
    # A request with no reply from before the run was continued has been sent already.
    since = run.ended.at - (run.seconds - seconds_before) - 1e-3 if seconds_before else 0
    if (request := run.request) and request is not last and request.at >= since:
        times = request.at, run.ended.at
        children.append(Span("chat", request.model, *times, _model(request), {}, status, said))
    start = min((child.start for child in children), default=run.ended.at)
    span = Span(
        "invoke_agent",
        "",
        start if seconds_before else run.started.at,
        run.ended.at,
        {"stepglass.run.id": run.id, "stepglass.run.status": status},
        {"gen_ai.input.messages": _messages("user", [_part("text", run.message)])},
        children=children,
    )
    if run.answer:
        answer = [_part("text", run.answer)]
        span.content["gen_ai.output.messages"] = _messages("assistant", answer, "stop")
    elif status != "stopped":
        span.error, span.why = status, said
    return span


def _model(request: Requested) -> dict[str, Any]:
    return {
        "gen_ai.provider.name": "openai",  # the API that is spoken, whoever serves it
        "gen_ai.request.model": request.model,
        "server.address": urlsplit(request.endpoint).hostname,
    }


def _chat(step: Step) -> Span:
    reply, usage = step.reply, step.reply.usage
    attributes = _model(step.request) | {
        "gen_ai.usage.input_tokens": usage.input,
        "gen_ai.usage.output_tokens": usage.output,
        "gen_ai.usage.cache_read.input_tokens": usage.cached,
        "stepglass.usage.estimated": usage.estimated,
        "stepglass.retries": sum(getattr(note, "topic", "") == "retry" for note in step.notes),
    }
    texts = (("reasoning", reply.thought), ("text", reply.answer or reply.aside))
    parts = [_part(kind, text) for kind, text in texts if text]
    parts += (
        {"type": "tool_call", "id": call.provider_id or None, "name": call.name}
        for call in reply.calls
    )
    output = _messages("assistant", parts, "tool_call" if reply.calls else "stop")
    span = Span("chat", step.request.model, step.request.at, reply.at, attributes)
    span.content["gen_ai.output.messages"] = output
    span.error, span.why = "sent_back" if reply.problem and not reply.draft else "", reply.problem
    return span


def _tool(call: Call, run_end: float) -> Span:
    # A name that the model made up could be any text.
    name = call.name if re.fullmatch(r"[\w.-]{1,64}", call.name, re.ASCII) else "unknown"
    ended, decided = call.ended, call.decided
    outcome, end = (ended.outcome, ended.at) if ended else ("unknown", run_end)
    attributes = {
        "gen_ai.tool.name": name,
        "gen_ai.tool.type": "function",
        "gen_ai.tool.call.id": call.proposed.provider_id or None,
        "stepglass.call.id": call.id,
        "stepglass.call.outcome": outcome,
        "stepglass.call.basis": call.started.basis if call.started else None,
        "stepglass.call.decision": decided and ("edited" if call.edited else decided.verdict),
        "stepglass.call.waited": decided.at - call.asked.at if decided and call.asked else None,
    }
    span = Span("execute_tool", name, call.started.at if call.started else end, end, attributes)
    span.content["gen_ai.tool.call.arguments"] = _json(call.arguments)
    span.content["stepglass.call.decided_by"] = decided.by if decided else None
    if ended and outcome == "succeeded":
        span.content["gen_ai.tool.call.result"] = _json(ended.observation.data)
    elif outcome in ("failed", "invalid", "unknown"):
        span.error, span.why = outcome, ended.observation.message if ended else ""
    if call.child and call.child.ended:
        span.children = [trace(call.child)]
        span.start = min(span.start, call.child.started.at)  # It starts anew after each pause.
    return span


def _part(kind: str, text: str) -> dict[str, Any]:
    return {"type": kind, "content": text[:LONGEST_CONTENT]}


def _messages(role: str, parts: list[dict[str, Any]], finish: str = "") -> str:
    message = {"role": role, "parts": parts} | ({"finish_reason": finish} if finish else {})
    return json.dumps([message], ensure_ascii=False)


def _json(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= LONGEST_CONTENT else json.dumps(text[:LONGEST_CONTENT] + "…")


def _send(run: Run) -> None:
    from opentelemetry import trace as api
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import OTELResourceDetector, Resource
    from opentelemetry.sdk.trace import ReadableSpan
    from opentelemetry.sdk.util.instrumentation import InstrumentationScope

    # `Resource.create` starts threads, which a process that is ending may not do.
    resource = Resource({"service.name": "stepglass"}).merge(OTELResourceDetector().detect())
    capture = _is(CAPTURE, "true", "span_only", "span_and_event")
    # The same run always has the same trace, in whichever process it is continued.
    trace_id = int.from_bytes(hashlib.sha256(run.id.encode()).digest()[:16])

    def encoded(span: Span, parent: api.SpanContext | None) -> Iterator[ReadableSpan]:
        sampled = api.TraceFlags(api.TraceFlags.SAMPLED)
        context = api.SpanContext(trace_id, int.from_bytes(os.urandom(8)), False, sampled)
        attributes = span.attributes | (span.content if capture else {})
        attributes["gen_ai.operation.name"] = span.operation
        attributes["gen_ai.conversation.id"] = run.conversation
        attributes["error.type"] = span.error or None
        why = span.why[:LONGEST_CONTENT] if capture else None
        yield ReadableSpan(
            f"{span.operation} {span.subject}".strip(),
            context,
            parent,
            resource,
            {name: value for name, value in attributes.items() if value is not None},
            kind=api.SpanKind.CLIENT if span.operation == "chat" else api.SpanKind.INTERNAL,
            status=api.Status(api.StatusCode.ERROR, why) if span.error else api.Status(),
            start_time=int(span.start * 1e9),
            end_time=int(max(span.start, span.end) * 1e9),
            instrumentation_scope=InstrumentationScope("stepglass"),
        )
        for child in span.children:
            yield from encoded(child, context)

    spans, exporter = list(encoded(trace(run), None)), OTLPSpanExporter()
    for at in range(0, len(spans), BATCH):
        exporter.export(spans[at : at + BATCH])  # It retries, and logs a failure.
    exporter.shutdown()  # type: ignore[no-untyped-call]


@cache
def _start() -> None:
    threading.Thread(target=_work, name="telemetry", daemon=True).start()
    atexit.register(flush)


def _work() -> None:
    while run := _runs.get():
        try:
            if _is("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc"):
                _warn("Traces are sent over OTLP/HTTP, not gRPC. Use the receiver's HTTP port.")
            _send(run)
        except ImportError:
            _warn(
                "An OTLP endpoint is set, but no traces are sent: OpenTelemetry is not installed. "
                "Install Stepglass with its `otlp` extra: pip install '.[otlp]'"
            )
        except Exception as error:
            _warn(f"A trace was not sent ({type(error).__name__}). Check the OTEL_ settings.")
        finally:
            _runs.task_done()


@cache
def _warn(sentence: str) -> None:
    """Once in a process."""
    _log.warning(sentence)


def _is(variable: str, *values: str) -> bool:
    return os.environ.get(variable, "").strip().lower() in values
