"""Things that some endpoints refuse. We learn each from the refusal, and then do without it."""

import re
from typing import NamedTuple


class Quirk(NamedTuple):
    name: str
    sign: str  # a pattern in the endpoint's error
    note: str  # for the trace


QUIRKS = [
    Quirk("no_usage", r"stream_options|include_usage", "does not report token counts on request"),
    Quirk("no_temperature", r"temperature", "does not take a temperature"),
    Quirk("no_system", r"system.{0,30}not (?:supported|enabled)|developer instruction"
          r"|roles must alternate", "takes no system message"),
    Quirk("needs_reasoning", r"reasoning_content.{0,80}(?:missing|must be|required)"
          r"|missing.{0,20}reasoning_content", "wants reasoning on every earlier reply"),
    Quirk("no_echo", r"reasoning_content|reasoning_details|extra_content|encrypted.content"
          r"|'reasoning' is unsupported", "does not take its reasoning back"),
    Quirk("needs_signature", r"thought.signature", "wants a signature on every earlier call"),
    Quirk("no_null_content", r'content[^"]{0,60}(?:null|nil|none)|(?:null|nil)[^"]{0,60}content'
          r"|content.{0,30}(?:must|should) be a (?:valid )?string", "refuses null content"),
    Quirk("no_effort", r"reasoning_effort", "takes tools only with reasoning off"),
    Quirk("plain_schemas", r"\$schema|\$defs|\$ref|additionalProperties|propertyNames|anyOf"
          r"|prefixItems|flavored json schema", "takes only plain schemas"),
]  # fmt: skip

NEEDS_RESPONSES = re.compile(r"v1/responses|responses api|reasoning_effort", re.I)
NO_TOOLS = re.compile(
    r"(?:not|n't) support.{0,20}(?:tool|function)|enable-auto-tool-choice|support tool use|--jinja"
    r"|unsupported.{0,20}tools|(?:tools?|function).{0,30}(?:not (?:supported|enabled)|unsupported)"
    r"|(?:unknown|unrecognized|extra_forbidden).{0,40}\btools\b",
    re.I,
)


def quirk_in(said: str, known: frozenset[str]) -> Quirk | None:
    new = (quirk for quirk in QUIRKS if quirk.name not in known)
    return next((quirk for quirk in new if re.search(quirk.sign, said, re.I)), None)
