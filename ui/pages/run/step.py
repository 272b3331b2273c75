"""One step in full: what came of it, the exact request, and the reply as it was received."""

import msgspec
import streamlit as st

from agent.context.request import request_of
from agent.events import Requested
from agent.models import prices
from agent.state import Call, Run, Step
from ui import session, text
from ui.widgets import approval, links, trace, values


def details(run: Run, index: int, decidable: bool) -> None:
    step = run.steps[index] if index < len(run.steps) else None
    request, key = step.request if step else run.request, f"{run.id}-{index}"
    work, asked, replied = st.tabs(["Work", "Request", "Reply"], key="side", on_change="rerun")
    if work.open:
        with work:
            for number, note in enumerate(step.notes if step else run.notes):
                trace.note_body(note, f"{key}-note-{number}")
            _work(run, step, key, decidable) if step else _no_reply(run)
    if asked.open:
        with asked, st.container(key="request-side"):
            _request(run, index, request) if request else text.caption("No request was made.")
    if replied.open:
        with replied:
            _reply(run, step, key) if step else text.caption("No whole reply was received.")


def _no_reply(run: Run) -> None:
    if run.reason:
        text.notice(run.reason, "problem" if run.status == "failed" else "info")
    else:
        text.caption("The model has not replied yet.")


def _work(run: Run, step: Step, key: str, decidable: bool) -> None:
    reply, cost = step.reply, f"cost {text.dollars(prices.step_cost(step))}"
    facts = [step.request.model, text.duration(step.seconds), trace.tokens(reply.usage), cost]
    text.caption(" · ".join(facts))
    trace.words(reply, key)
    if reply.answer:
        text.answer(reply.answer)
    pending = {question.call: question for question in run.pending} if decidable else {}
    for call in step.calls:
        if call.id in pending:
            approval.card(run.lineage[-1], pending[call.id])
        else:
            _call(run, call)


def _call(run: Run, call: Call) -> None:
    with st.container(border=True, gap="xsmall", key=f"call-{call.id}"):
        st.markdown(trace.call_label(call))
        trace.call_body(run, call, call.id, None)
        if call.child:
            steps = f"Open the sub-agent's {text.count(len(call.child.steps), 'step')}"
            st.html(links.link(links.to_run(call.child.id, 0), steps))


def _request(run: Run, index: int, request: Requested) -> None:
    store = session.home().store

    def whole() -> bytes:
        return request_of(store.read(run.conversation), request).encode()

    text.caption(f"{request.model} at {request.endpoint} · {request.protocol} protocol")
    with st.container(horizontal=True, vertical_alignment="center"):
        name = f"request-{run.id}-{index + 1}.json"
        values.download("Download the exact request", whole, name, "request")
        everything = st.toggle("Show all of it", key="whole-request")
    if everything:
        return values.clipped(_pretty(whole().decode()), "request", "json")
    text.caption(
        f"The instructions, the tools and {text.count(request.kept, 'earlier message')}, then:"
        if request.kept
        else "The instructions and the tools, then:"
    )
    return values.clipped("\n".join(map(_pretty, request.added)), "request", "json")


def _reply(run: Run, step: Step, key: str) -> None:
    reply = step.reply
    if reply.copied and not run.started.copied:
        text.notice("Copied from the parent run, with any arguments that the fork edited.")
    parts = {"Reasoning": "" if reply.thought in reply.text else reply.thought}
    parts["Content"] = reply.text or reply.answer or reply.draft or reply.aside
    for number, call in enumerate(reply.calls, 1):
        arguments = call.raw or msgspec.json.encode(call.arguments).decode()
        parts[f"Call {number}: {call.name} {call.provider_id}"] = arguments
        parts[f"Returned with call {number}"] = values.as_text(call.echo or "")
    parts["Returned with the next request"] = values.as_text(reply.echo or "")
    for number, (name, content) in enumerate(parts.items()):
        if content:
            text.caption(name)
            values.clipped(content, f"{key}-reply-{number}")


def _pretty(json: str) -> str:
    try:
        return msgspec.json.format(json)
    except (ValueError, RecursionError):  # An imported record can hold anything.
        return json
