"""What a tool is: a function, the schema of its arguments, and how much harm it can do."""

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, Unpack, overload

from agent.errors import StepglassError
from agent.events import Arguments, Risk
from agent.state import Conversation
from agent.tools.arguments import Schema, Signature, schema_checker

if TYPE_CHECKING:
    from agent.loop import Loop


class ToolError(StepglassError):
    """Raised by a tool to fail with this message, which should tell the model what to do next."""


class Unfinished(Exception):
    """Raised by a safe tool whose call stays open, to be made again when the run goes on."""


@dataclass(frozen=True)
class Context:
    """Where a call happens. A tool gets it by declaring a parameter of this type."""

    conversation: Conversation
    folder: Path  # the conversation's own folder; it may not exist yet
    call: str = ""
    run: str = ""
    engine: "Loop | None" = None  # for tools that are a part of it

    @property
    def workspace(self) -> Path:
        """The files that the model may read and write, and the user may download."""
        return self.folder / "files"


@dataclass(frozen=True)
class Preview:
    """What a call would do, for the person who decides on it."""

    summary: str
    body: str = ""
    language: str = "text"


class Options(TypedDict, total=False):
    name: str
    description: str
    risk: Risk
    timeout: float
    offered: Callable[[Context], bool]
    judge: Callable[[Arguments, Context], Risk]
    scope: Callable[[Arguments], str]
    preview: Callable[[Arguments, Context], Preview]


@dataclass(frozen=True)
class Tool:
    """A function that the model may call with arguments that fit `parameters`.

    It returns data that JSON can hold, or an `Observation`.
    """

    name: str
    description: str
    parameters: Schema
    function: Callable[..., Any]
    risk: Risk = "risky"
    timeout: float = 60.0
    offered: Callable[[Context], bool] | None = None  # whether it is of any use right now
    judge: Callable[[Arguments, Context], Risk] | None = None  # one call's risk, if they differ
    scope: Callable[[Arguments], str] | None = None  # narrows "Always", to one host for instance
    preview: Callable[[Arguments, Context], Preview] | None = None
    signature: Signature | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", self.name):
            raise ValueError(f"Name the tool {self.name!r} with 1 to 64 letters, digits, _ or -.")
        if self.risk not in ("safe", "risky"):
            raise ValueError(f"The risk of {self.name} must be 'safe' or 'risky'.")
        if not isinstance(self.timeout, int | float | None):
            raise ValueError(f"The timeout of {self.name} must be a number of seconds.")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)

    @cached_property
    def check(self) -> Callable[[Arguments], Arguments]:
        """Turns a call's arguments into the function's, or raises `BadArguments`."""
        return self.signature.check if self.signature else schema_checker(self.parameters)

    def invoke(self, arguments: Arguments, context: Context) -> Any:
        """Checks the arguments and runs the function, with no gate, record or timeout."""
        values = self.check(arguments)
        if self.signature and self.signature.context:
            values[self.signature.context] = context
        result = self.function(**values)
        if inspect.iscoroutine(result):
            import asyncio

            return asyncio.run(result)
        return result


@overload
def tool(function: Callable[..., Any], /, **options: Unpack[Options]) -> Tool: ...
@overload
def tool(**options: Unpack[Options]) -> Callable[[Callable[..., Any]], Tool]: ...
def tool(
    function: Callable[..., Any] | None = None, /, **options: Unpack[Options]
) -> Tool | Callable[[Callable[..., Any]], Tool]:
    """Makes a tool of a typed function. The model reads its name and docstring, unless given."""

    def make(function: Callable[..., Any]) -> Tool:
        signature = Signature(function, injected=Context)
        own: Options = {"name": function.__name__, "description": inspect.getdoc(function) or ""}
        schema = signature.schema
        return Tool(parameters=schema, function=function, signature=signature, **(own | options))

    return make(function) if function else make
