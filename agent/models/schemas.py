"""A tool's definition, in the forms that endpoints accept."""

import re
from typing import Any

from agent.tools.arguments import Schema
from agent.tools.tool import Tool

PLAIN_KEYWORDS = {"type", "description", "enum", "required", "default", "minimum", "maximum"}


def definition(tool: Tool, quirks: frozenset[str]) -> dict[str, Any]:
    schema = {"type": "object", "properties": {}, **tool.parameters}
    schema.pop("$schema", None)
    parameters = plain(schema, schema) if "plain_schemas" in quirks else schema
    return {"name": tool.name, "description": tool.description, "parameters": parameters}


def wire_name(name: str) -> str:
    """A name that the model made up must still be a valid one when it goes back as history."""
    return re.sub(r"[^a-zA-Z0-9_-]", "_", name)[:64] or "unnamed"


def plain(schema: Any, root: Schema, depth: int = 6) -> Schema:
    """A looser schema, with no references or unions. Arguments are checked against the real one."""
    if not isinstance(schema, dict) or depth == 0:
        return {}
    if reference := schema.get("$ref"):
        target: Any = root
        for key in reference.split("/")[1:]:
            target = {str(n): v for n, v in enumerate(target)} if type(target) is list else target
            target = target.get(key, {})
        own = {key: value for key, value in schema.items() if key != "$ref"}
        return plain(target | own, root, depth - 1)
    options = schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf") or ()
    first: Schema = next((option for option in options if option != {"type": "null"}), {})
    result = plain(first, root, depth) if first else {}
    result |= {k: v for k, v in schema.items() if k in PLAIN_KEYWORDS and v is not None}
    if isinstance(result.get("type"), list):
        result["type"] = next((kind for kind in result["type"] if kind != "null"), "string")
    if "properties" in schema:
        result["properties"] = {
            k: plain(v, root, depth - 1) for k, v in schema["properties"].items()
        }
    if schema.get("type") == "array":
        result["items"] = plain(schema.get("items"), root, depth - 1) or {"type": "string"}
    return result


def signature(tool: Tool) -> str:
    """One line for a prompt, such as `get_weather(city: string, days?: integer): …`."""
    schema = plain(tool.parameters, tool.parameters)
    return f"{tool.name}({_fields(schema)}): {' '.join(tool.description.split())}"


def _fields(schema: Schema) -> str:
    return ", ".join(
        f"{name}{'' if name in schema.get('required', ()) else '?'}: {_type(part)}"
        + (f" ({part['description']})" if part.get("description") else "")
        for name, part in schema.get("properties", {}).items()
    )


def _type(schema: Schema) -> str:
    if "enum" in schema:
        return " | ".join(f'"{v}"' if isinstance(v, str) else str(v) for v in schema["enum"])
    if schema.get("properties"):
        return f"{{{_fields(schema)}}}"
    return f"[{_type(schema['items'])}]" if "items" in schema else str(schema.get("type", "any"))
