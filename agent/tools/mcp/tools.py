"""An MCP server's tools and results, put in our terms."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from agent.events import Arguments, Observation
from agent.tools.plugins import Source, valid_name
from agent.tools.tool import Tool, ToolError

if TYPE_CHECKING:
    import mcp.types as wire

Call = Callable[[str, Arguments], "wire.CallToolResult"]


def as_source(name: str, listed: "list[wire.Tool]", call: Call, timeout: float) -> Source:
    """A tool with a broken schema is left out: a provider would refuse every request over it."""
    from jsonschema.validators import validator_for

    tools, faults = [], []
    for entry in listed:
        dialect = validator_for(entry.input_schema)
        if error := next(dialect(dialect.META_SCHEMA).iter_errors(entry.input_schema), None):
            faults.append(f"{entry.name} is left out for a faulty schema: {error.message[:200]}.")
        else:
            tools.append(_tool(entry, call, timeout))
    return Source(name, tools, " ".join(faults))


def _tool(entry: "wire.Tool", call: Call, timeout: float) -> Tool:
    def function(**arguments: Any) -> Observation:
        return _observation(call(entry.name, arguments))

    # Always risky: a hint such as "read-only" is only the server's word.
    return Tool(
        valid_name(entry.name),
        entry.description or entry.title or "",
        {"type": "object", "properties": {}, **entry.input_schema},
        function,
        risk="risky",
        timeout=timeout,
    )


def _observation(result: "wire.CallToolResult") -> Observation:
    data = result.structured_content
    texts = [_text(block) for block in result.content]
    if result.is_error:
        details = "\n".join(texts) or (json.dumps(data, ensure_ascii=False) if data else "")
        raise ToolError(details or "The tool failed and its server gave no reason.")
    if data is None:
        return Observation(True, "\n".join(texts))
    # Servers repeat structured content as text for older clients. Once is enough.
    return Observation(True, data, "\n".join(_beyond(data, texts)))


def _beyond(data: Any, texts: list[str]) -> list[str]:
    """The texts that are not the data again: whole, out of a one-key wrapper, or item by item."""
    inner = next(iter(data.values())) if isinstance(data, dict) and len(data) == 1 else data
    values = [_value(text) for text in texts]
    if inner in (texts, values):
        return []
    pairs = zip(texts, values, strict=True)
    return [text for text, value in pairs if text != inner and value not in (data, inner)]


def _value(text: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    return text


def _text(block: "wire.ContentBlock") -> str:
    import mcp.types as wire

    match block.resource if isinstance(block, wire.EmbeddedResource) else block:
        case wire.TextContent(text=text) | wire.TextResourceContents(text=text):
            return text
        case wire.ResourceLink(name=name, uri=uri):
            return f"[link to {name}: {uri}]"
        case wire.BlobResourceContents(blob=data, mime_type=kind, uri=uri):
            return f"[{uri}: {_summary(kind, data)}]"
        case (
            wire.ImageContent(data=data, mime_type=kind)
            | wire.AudioContent(data=data, mime_type=kind)
        ):
            return f"[{_summary(kind, data)}]"
    return f"[{block.type}, not shown]"


def _summary(kind: str | None, base64: str) -> str:
    return f"{kind or 'binary data'}, {len(base64.rstrip('=')) * 3 // 4:,} bytes, not shown"
