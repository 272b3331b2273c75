"""Loose but complete JSON. What is cut off or has two readings is refused, never repaired.

Python literals and JSON5 are respelled as JSON, so that one parser judges them all. JSON5
libraries would keep the last of two equal keys and drop the backslash of "\\d" without a word.
"""

import json
import math
import re
from typing import Any

from agent.surrogates import mended

MAX_DEPTH = 64

CUT_OFF = "they are cut off, or a quote or bracket is not closed"
TOO_DEEP = f"they are nested more than {MAX_DEPTH} levels deep"

STRING = "|".join(
    [rf"{q * 3}(?:[^{q}\\]++|\\.|{q}(?!{q}{q}))*+{q * 3}" for q in "\"'"]
    + [rf"{q}(?!{q}{q})(?:[^{q}\\]++|\\.)*+{q}" for q in "\"'"]
)
COMMENT = r"(?://|#)[^\n]*+|/\*.*?(?:\*/|\Z)"
GAP = rf"(?:\s++|{COMMENT})*+"

_NESTING = re.compile(rf"{STRING}|{COMMENT}|(?P<open>[{{\[(])|(?P<close>[}}\])])|[\"']", re.S)
_LOOSE = re.compile(
    rf"(?P<string>{STRING})|(?P<nothing>{COMMENT}|,(?={GAP}[}}\])]))"
    r"|(?P<key>[\w$]++)(?=\s*+[:=])|(?P<word>[\w$.+-]++)"
    rf"|[=)]|\((?!\s*+(?:{STRING}|[\w.+-]++)\s*+\))",  # `(1)` is no tuple.
    re.S,
)
_ESCAPE = re.compile(r'\\U00[0-9a-fA-F]{6}|\\.|"', re.S)
_ESCAPES = {'"': '\\"', "\\'": "'", "\\x": "\\u00", "\\\n": ""}
_SPELLINGS = {"True": "true", "False": "false", "None": "null", "=": ":", "(": "[", ")": "]"}
_NUMBER = re.compile(r"[+-]?(?:(0[xX][0-9a-fA-F]++|\d++)|(?:\d++\.\d*+|\.\d++)(?:[eE][+-]?\d++)?)")


class Unreadable(Exception):
    """Says what is wrong with a call's arguments, as a clause."""


def end_of(text: str, start: int) -> int:
    """Where the string or bracket that opens at `start` ends."""
    depth = 0
    for token in _NESTING.finditer(text, start):
        if token[0] in "\"'":
            break
        depth += (token.lastgroup == "open") - (token.lastgroup == "close")
        if depth <= 0:
            return token.end()
    raise Unreadable(CUT_OFF)


def value_at(text: str, start: int) -> tuple[Any, int]:
    """The object, list or string that opens at `start`, and where it ends."""
    end = end_of(text, start)
    try:
        return strict(_LOOSE.sub(_respelled, text[start:end])), end
    except json.JSONDecodeError as error:
        raise Unreadable(f"they are not valid JSON ({error.msg})") from None
    except ValueError:
        raise Unreadable("they hold a number that cannot be read") from None


def strict(text: str) -> Any:
    """Plain JSON, raw newlines allowed. Raises ValueError for anything else."""
    try:
        return checked(_DECODER.decode(text))
    except RecursionError:
        raise Unreadable(TOO_DEEP) from None


def checked(value: object, depth: int = 0) -> Any:
    """The value, once it is known to hold only what JSON and UTF-8 can store."""
    if isinstance(value, str):
        try:
            return mended(value, "strict")
        except UnicodeError:
            raise Unreadable("they hold half of a Unicode surrogate pair") from None
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, float) and math.isfinite(value):
        return value
    if depth >= MAX_DEPTH:
        raise Unreadable(TOO_DEEP)
    if isinstance(value, dict):
        return {checked(str(key)): checked(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [checked(item, depth + 1) for item in value]
    raise Unreadable("they hold a value that JSON does not have, such as NaN or Infinity")


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = dict(pairs)
    if len(result) < len(pairs):
        for key, value in pairs:
            if repr(value) != repr(result[key]):  # Not `!=`, to which 1 and true are the same.
                raise Unreadable(f"they give {key[:50]!r} two different values")
    return result


_DECODER = json.JSONDecoder(object_pairs_hook=_object, strict=False)


def _respelled(token: re.Match[str]) -> str:
    text = token[0]
    if token.lastgroup == "string":
        quote = 3 if text[:3] in ('"""', "'''") else 1
        return f'"{_ESCAPE.sub(_escape, text[quote:-quote])}"'
    if token.lastgroup == "key":
        return f'"{text}"'
    if token.lastgroup == "nothing":
        return " "
    if number := _NUMBER.fullmatch(text):
        return json.dumps(int(text, 0) if number[1] else float(text))
    return _SPELLINGS.get(text, text)


def _escape(escape: re.Match[str]) -> str:
    text = escape[0]
    return json.dumps(chr(int(text[2:], 16)))[1:-1] if len(text) > 2 else _ESCAPES.get(text, text)
