"""`run_python`: the model's code runs in a sandbox process that can only read the workspace."""

import json
import math
import time
from collections.abc import Callable
from contextlib import closing
from decimal import Decimal
from pathlib import Path
from typing import Any

from agent.events import Observation
from agent.tools.tool import Context, ToolError, tool

SECONDS = 20.0
MEMORY = 512 * 2**20
RECURSION = 1000
FILE_OPERATIONS = 100_000
CHARACTERS = 200_000  # of printed output, and again of the value
NESTING = 50

TOO_SLOW = "The code ran past its time limit. Make it do less."


@tool(risk="safe", timeout=3 * SECONDS)
def run_python(code: str, context: Context) -> Observation:
    """Run Python and get what it prints and the value of its last expression.
    It has no network, numpy, pandas or yield, and only basic modules (math, re, json, csv).
    It can read workspace files but not write them, and keeps nothing between calls."""
    from pydantic_monty import MontyCrashedError, MontyError, MontyRuntimeError, MontySyntaxError

    printed = _Printed()
    try:
        value = _Copier().copy(_run(code, context.workspace, printed.add))
    except (MontyRuntimeError, MontySyntaxError) as error:
        return printed.observe(failure=_ends(error.display()))
    except MontyCrashedError as error:
        return printed.observe(failure=TOO_SLOW if error.timed_out else f"{error}. Do less.")
    except (MontyError, ToolError) as error:
        return printed.observe(failure=str(error))
    return printed.observe(value)


def _run(code: str, workspace: Path, on_print: Callable[[str, str], None]) -> object:
    from pydantic_monty import Monty, MontyComplete, MountDir, ResourceLimits

    limits = ResourceLimits(
        max_feed_duration_secs=SECONDS,
        max_total_sleep_secs=SECONDS,
        max_memory=MEMORY,
        max_recursion_depth=RECURSION,
        max_suspensions=FILE_OPERATIONS,
    )
    workspace.mkdir(parents=True, exist_ok=True)
    deadline = time.monotonic() + SECONDS
    with (
        closing(
            MountDir(host_path=workspace, virtual_path="/workspace", mode="read-only")
        ) as mount,
        Monty(request_timeout=2 * SECONDS) as pool,
        pool.checkout(limits=limits, os_policy={"sleep_system_max": SECONDS}) as session,
    ):
        # The sandbox's own clock stops while a file is read for it, so we keep one too.
        state = session.feed_start(code, mount=mount, print_callback=on_print)
        while not isinstance(state, MontyComplete):
            if time.monotonic() > deadline:
                raise ToolError(TOO_SLOW)
            state = state.resume_auto()
        return state.output


def _ends(traceback: str, kept: int = 1000) -> str:
    """Cuts the middle out of a long traceback, such as that of endless recursion."""
    if len(traceback) <= 2 * kept:
        return traceback
    return f"{traceback[:kept]}\n…\n{traceback[-kept:]}"


class _Printed:
    """Keeps the start of what is printed, and counts the rest."""

    def __init__(self) -> None:
        self._parts: list[str] = []
        self._length = 0

    def add(self, stream: str, text: str) -> None:
        if self._length < CHARACTERS:
            self._parts.append(text[: CHARACTERS - self._length])
        self._length += len(text)

    def observe(self, value: Any = None, failure: str = "") -> Observation:
        data = {} if value is None else {"value": value}
        notes = [failure] if failure else []
        if self._length:
            data["output"] = "".join(self._parts)
        if self._length > CHARACTERS:
            notes.append(f"Only {CHARACTERS:,} of {self._length:,} printed characters were kept.")
        if not data and not failure:
            notes.append("The code printed nothing and ended in no value. Print what you need.")
        return Observation(not failure, data or None, "\n".join(notes))


class _Copier:
    """Copies a value into what JSON holds exactly, using text for the rest.

    It counts as it goes, because a value with shared parts is small in the sandbox and can be
    endless when written out.
    """

    def __init__(self) -> None:
        self._room = CHARACTERS

    def copy(self, value: object, depth: int = 0) -> Any:
        self._spend(1, depth)
        match value:
            case None | bool():
                return value
            case int():
                self._spend(int(value.bit_length() * math.log10(2)))
                # By way of Decimal, since `str` refuses integers of over 4,300 digits.
                return value if value.bit_length() < 64 else str(Decimal(value))
            case float() if math.isfinite(value):
                return value
            case list() | tuple() | set() | frozenset():
                return [self.copy(item, depth + 1) for item in value]
            case dict():
                pairs = self.copy(list(value.items()), depth - 1)
                named = {k if isinstance(k, str) else json.dumps(k): v for k, v in pairs}
                return named if len(named) == len(pairs) else pairs  # 1 and "1" are two keys
            case object(attributes=dict() as attributes):  # an instance of the code's own class
                return self.copy(attributes, depth)
        text = str(value)
        self._spend(len(text))
        return text

    def _spend(self, characters: int, depth: int = 0) -> None:
        self._room -= characters
        if self._room < 0 or depth > NESTING:
            raise ToolError("The last value is too large to return. End with a part or a summary.")
