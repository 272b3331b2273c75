"""Running calls that the gate let through. Whatever a tool does, the result is an event.

Each call gets a thread, because Python cannot interrupt a function: after a timeout or a stop the
thread is left to finish by itself, and nobody waits for it.
"""

import json
import math
import queue
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import msgspec

from agent import prompts
from agent.approval import in_doubt
from agent.context.observations import as_text
from agent.errors import StepglassError
from agent.events import Asked, CallEnded, Observation
from agent.state import Call
from agent.threads import in_background
from agent.tools.tool import Context, Tool, Unfinished
from agent.watch import TICK, Watch

LARGEST_RESULT = 50_000_000  # bytes of JSON

Result = Observation | TimeoutError | ConnectionError | Unfinished


def execute(
    calls: Sequence[Call], tools: Mapping[str, Tool], context: Context, page: int, watch: Watch
) -> Iterator[CallEnded | Asked | None]:
    """Runs the calls side by side. Gives each one's end as it comes, and None while it waits."""
    results: queue.SimpleQueue[tuple[str, Result]] = queue.SimpleQueue()
    running = {call.id: call for call in calls}

    def work(call: Call) -> None:
        results.put((call.id, _invoke(tools[call.name], call, replace(context, call=call.id))))

    if any(call.started and call.started.risk != "safe" for call in calls):
        watch.check(afresh=True)
    began = time.monotonic()
    for call in calls:
        in_background(partial(work, call))
    while running:
        try:
            id, result = results.get(timeout=TICK / 2)
        except queue.Empty:
            watch.check()
            timeout, id = min(
                (tools[call.name].timeout or math.inf, call.id) for call in running.values()
            )
            if time.monotonic() - began < timeout:
                yield None
                continue
            result = TimeoutError(f"It timed out after {timeout:g} s.")
        if (ended := running.pop(id, None)) and not isinstance(result, Unfinished):
            yield _ending(ended, result, time.monotonic() - began, page)


def _invoke(tool: Tool, call: Call, context: Context) -> Result:
    try:
        # A copy, so that a tool which changes its arguments cannot change the record.
        value = tool.invoke(msgspec.to_builtins(call.arguments), context)
    except StepglassError as error:
        return Observation(False, message=str(error))
    except ConnectionRefusedError as error:  # Nothing was sent, so the outcome is known.
        return Observation(False, message=prompts.raised(error))
    except (TimeoutError, ConnectionError, Unfinished) as error:
        return error
    except BaseException as error:  # even `sys.exit`, which must not end the run
        return Observation(False, message=prompts.raised(error))
    observation = value if isinstance(value, Observation) else Observation(True, value)
    success = bool(observation.success)
    try:
        return Observation(success, as_json(observation.data), str(observation.message or ""))
    except Exception as error:
        return Observation(success, message=prompts.unrecordable(error))


def as_json(value: Any) -> Any:
    """The value as it will read back from the record."""
    from pydantic_core import to_jsonable_python

    plain = to_jsonable_python(value, bytes_mode="base64", fallback=_plain)
    encoded = json.dumps(plain, ensure_ascii=False).encode(errors="replace")
    if len(encoded) > LARGEST_RESULT:
        raise ValueError(f"it is larger than {LARGEST_RESULT // 1_000_000} MB")
    return json.loads(encoded, parse_constant=str)  # JSON has no NaN


def _plain(value: Any) -> Any:
    if hasattr(value, "to_dict"):  # pandas
        return value.to_dict()
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _ending(call: Call, result: Result, seconds: float, page: int) -> CallEnded | Asked:
    started = call.started
    assert started
    if not isinstance(result, Observation):
        why = str(result) or "It gave no result."
        if started.risk != "safe":
            return in_doubt(call, why)
        result = Observation(False, message=f"{why} {prompts.TRY_OTHERWISE}")
    if call.edited:
        message = f"{prompts.edited(call.arguments, page // 2)} {result.message}".strip()
        result = Observation(result.success, result.data, message)
    return CallEnded(
        call.id,
        "succeeded" if result.success else "failed",
        result,
        risk=started.risk,
        seconds=round(seconds, 6),
        shown=page if len(as_text(result)) > page else None,
        run=started.run,
    )
