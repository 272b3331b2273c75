"""A conversation is an append-only list of these events; everything else is derived from it.

The class names and fields are the stored format: add fields with defaults, and rename nothing.
"""

import secrets
import time
from typing import Any, Literal

from msgspec import Struct, field

Arguments = dict[str, Any]
Prices = tuple[float, float]  # US dollars for a million tokens in, and out
Risk = Literal["safe", "risky"]
Status = Literal["running", "waiting", "answered", "limit", "stopped", "failed"]
Verdict = Literal["approved", "denied", "happened"]
Outcome = Literal["succeeded", "failed", "denied", "invalid", "repeated", "skipped", "unknown"]


def new_id() -> str:
    """It begins with a letter, so that no spreadsheet takes it for a number."""
    return f"{10 + secrets.randbelow(6):x}{secrets.randbits(60):015x}"


class Observation(Struct, frozen=True):
    """What the model is told about a call."""

    success: bool
    data: Any = None
    message: str = ""


class Usage(Struct, frozen=True, omit_defaults=True):
    """Tokens as the provider counted them, unless it did not. `cached` is a part of `input`."""

    input: int = 0
    output: int = 0
    cached: int = 0
    estimated: bool = False

    @property
    def total(self) -> int:
        return self.input + self.output


class ToolCall(Struct, frozen=True, omit_defaults=True):
    """A call as the model proposed it. One with a `problem` has no arguments and never runs."""

    name: str
    arguments: Arguments
    id: str = field(default_factory=new_id)
    problem: str = ""
    provider_id: str = ""
    raw: str = ""  # the arguments as received, where they were not plain JSON
    echo: dict[str, Any] = {}  # signatures, to be returned to the endpoint that sent them


class Equipment(Struct, frozen=True, omit_defaults=True):
    """What a run works with: enough to make its requests again without its model or tools."""

    tools: list[tuple[str, str, dict[str, Any]]]  # name, description, parameters
    instructions: str
    limits: dict[str, Any]
    options: dict[str, Any]  # sent with each request, such as a temperature
    quirks: list[str]
    window: int | None
    reviews: int = 0


class Delta(Struct, frozen=True):
    """Text as it streams in. Never stored: the `Replied` event that follows holds all of it."""

    kind: Literal["thought", "answer"]
    text: str


class Recorded(Struct, frozen=True, kw_only=True, omit_defaults=True, tag_field="kind", tag=True):
    run: str = ""  # empty for events of the conversation as a whole
    at: float = field(default_factory=time.time)
    copied: bool = False  # It happened elsewhere, and came here by a fork or an import.


class Opened(Recorded, frozen=True):
    """The first event of every conversation."""

    owner: str


class Forked(Recorded, frozen=True):
    """This conversation began as a copy of another, up to a step of the run `source`."""

    conversation: str
    source: str
    step: int  # from 0
    change: str  # what is different, in words
    by: str


class Imported(Recorded, frozen=True):
    """This conversation came from another installation. It can be read, but never go on."""

    conversation: str  # its id there
    by: str


class Renamed(Recorded, frozen=True):
    title: str


class Configured(Recorded, frozen=True):
    """The conversation's own model, by the name the app knows it under, and its instructions."""

    model: str
    instructions: str
    by: str


class ApprovalSet(Recorded, frozen=True):
    on: bool
    by: str


class Attached(Recorded, frozen=True):
    """A file was added, or read again. `description` goes to the model with the next message."""

    name: str
    description: str
    by: str


class Started(Recorded, frozen=True):
    """A user's message starts a run. So does a fork, or a `call` that delegates a task."""

    message: str
    by: str
    parent: str = ""
    call: str = ""
    attachments: list[Attached] = []  # those that the model hears of with this message


class Equipped(Recorded, frozen=True):
    """Recorded before a request whenever the equipment has changed."""

    equipment: Equipment


class Requested(Recorded, frozen=True):
    """A request is about to go to the model, stored as its difference from the one before.

    Its body is `head` (empty when unchanged), the first `kept` messages of the previous request,
    and `added`.
    """

    model: str
    endpoint: str
    protocol: str
    head: str
    kept: int
    added: list[str]
    prices: Prices | None = None  # if the model was given its own


class Replied(Recorded, frozen=True):
    """One step. It has calls, or an answer, or a `problem` that the model is asked to mend."""

    thought: str = ""
    calls: list[ToolCall] = []
    answer: str = ""
    problem: str = ""
    text: str = ""  # the reply's content as received, where it differs from the answer
    aside: str = ""  # what the model said aloud beside its calls
    echo: dict[str, Any] = {}  # reasoning, to be returned to the endpoint that sent it
    usage: Usage = Usage()
    draft: str = ""  # an answer that was sent back; `problem` says what for
    review: bool = False  # whether this step checks the draft before it


class Noted(Recorded, frozen=True):
    """Something the trace should say: a retry, a change of protocol, a reply that broke off."""

    topic: Literal["retry", "adapted", "stopped"]
    message: str
    text: str = ""  # what had streamed in by then


class Trimmed(Recorded, frozen=True):
    """From here on, `summary` stands in for everything before step `steps` of run `runs`."""

    runs: int
    steps: int
    summary: str
    message: str
    model: str
    window: int  # that model's, in tokens, as known or learned from an overflow
    usage: Usage = Usage()


class Asked(Recorded, frozen=True):
    """A call waits for a person. `id` is the call's own, or a new one for an unknown outcome."""

    call: str
    id: str
    unknown: str = ""  # why nobody knows whether the call took effect
    not_by: str = ""  # the person who asked, if someone else must approve


class Decided(Recorded, frozen=True):
    call: str
    verdict: Verdict
    by: str
    arguments: Arguments | None = None  # set when the person edited them
    reason: str = ""
    always: str = ""  # what is allowed for the rest of the conversation


class CallStarted(Recorded, frozen=True):
    """Committed before the tool runs. `basis` is why the gate let it through."""

    call: str
    arguments: Arguments
    risk: Risk
    basis: Literal["safe", "approved", "always", "policy", "approval off"]
    by: str = ""  # whose standing decision that was


class CallEnded(Recorded, frozen=True):
    call: str
    outcome: Outcome
    observation: Observation
    risk: Risk = "safe"
    seconds: float | None = None
    shown: int | None = None  # how many characters the model got, if not all
    edited_by: str = ""  # who wrote this observation in place of the tool, in a fork


class Paused(Recorded, frozen=True):
    """Nothing more can run until a person decides."""


class Resumed(Recorded, frozen=True):
    by: str


class Ended(Recorded, frozen=True):
    status: Literal["answered", "limit", "stopped", "failed"]
    message: str  # the answer, or why there is none
    by: str = ""


class Deleted(Recorded, frozen=True):
    """All that is left of a deleted conversation: its calls, without their content."""

    by: str
    calls: list[dict[str, Any]]
    previous: str  # the hash of the last event that was removed


Event = (
    Opened
    | Forked
    | Imported
    | Renamed
    | Configured
    | ApprovalSet
    | Attached
    | Started
    | Equipped
    | Requested
    | Replied
    | Noted
    | Trimmed
    | Asked
    | Decided
    | CallStarted
    | CallEnded
    | Paused
    | Resumed
    | Ended
    | Deleted
)
