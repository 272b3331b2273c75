"""JSON schemas as llama.cpp grammars (GBNF), spaced as `json.dumps` spaces its output."""

import json

from agent.tools.arguments import Schema

TYPES = ("string", "integer", "number", "boolean", "null", "array", "object")
# A string may hold a raw line break: refused one, a small model runs its lines together.
# A block may end in the middle of a line: refused that, the model never finds its end.
RULES = r"""
string ::= "\"" ([^"\\\x00-\x09\x0b-\x1f] | "\\" (["\\/bfnrt] | "u" [0-9a-fA-F]{4}))* "\""
integer ::= "-"? ("0" | [1-9] [0-9]{0,30})
number ::= integer ("." [0-9]{1,30})? ([eE] [-+]? [0-9]{1,3})?
boolean ::= "true" | "false"
null ::= "null"
array ::= "[" (value (", " value)*)? "]"
object ::= "{" (string ": " value (", " string ": " value)*)? "}"
value ::= string | number | boolean | null | array | object
block ::= "```" [a-z]* "\n" (line | "```" [a-z]+ "\n" line* "```\n")* unfenced "```"
line ::= unfenced "`"? "`"? "\n"
unfenced ::= ("`"? "`"? [^`\n])*
"""


def literal(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\\b", "\\x08").replace("\\f", "\\x0c")


def expression(schema: Schema) -> str:
    """What matches a schema with no references or unions, in terms of `RULES`."""
    if schema.get("enum"):
        return either([_json(value) for value in schema["enum"]])
    if schema.get("properties"):
        return members(schema)
    if schema.get("items"):
        item = expression(schema["items"])
        return f'"[" ({item} (", " {item})*)? "]"'
    return str(schema["type"]) if schema.get("type") in TYPES else "value"


def members(schema: Schema) -> str:
    """An object with its required properties first, and then any of the others."""
    pairs = {
        name: f'{_json(name)} ": " {expression(part)}'
        for name, part in schema.get("properties", {}).items()
    }
    required = [pairs.pop(name) for name in list(pairs) if name in schema.get("required", ())]
    optional = either(list(pairs.values()))
    if not pairs:
        inside = ' ", " '.join(required)
    elif required:
        inside = ' ", " '.join(required) + f' (", " {optional})*'
    else:
        inside = f'({optional} (", " {optional})*)?'
    return f'"{{" {inside} "}}"'


def either(options: list[str]) -> str:
    return f"({' | '.join(options)})"


def _json(value: object) -> str:
    return literal(json.dumps(value, ensure_ascii=False))
