"""Server-sent events, as servers really send them."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from agent.models.failures import ModelError, failure_in_stream

Chunk = dict[str, Any]
DONE: Chunk = {}  # stands for `data: [DONE]`
LONGEST_LINE = 32_000_000  # bytes


def chunks(stream: Iterable[bytes]) -> Iterator[Chunk]:
    """Each event's JSON. A server that ignored `stream` gives its whole body as one chunk."""
    partial: list[bytes] = []  # an event that spans several `data:` lines
    body: list[bytes] = []
    name = b""  # of the event, if it has one
    for line in _lines(stream):
        if name in (b"error", b"ping") and line.startswith(b"data:"):
            if name == b"error":
                raise _error(line[5:])
        elif line.startswith(b"data:") and not partial:
            if (data := line[5:].strip()) == b"[DONE]":
                yield DONE
            elif chunk := _parse(data):
                yield chunk
            elif data and chunk is None:
                partial.append(data)
        elif line.startswith(b"data:"):
            partial.append(line[5:])
        elif not line:
            name = b""
            if partial:
                yield _whole(partial)
                partial = []
        elif line.startswith(b"error:"):
            raise _error(line[6:])
        elif line.startswith(b"event:"):
            name = line[6:].strip()
        elif not line.startswith((b":", b"id:", b"retry:")):
            body.append(line)
    if partial:
        yield _whole(partial)
    elif body and (chunk := _parse(b"\n".join(body))):
        yield chunk
    elif body and body[0].lstrip().startswith(b"<"):
        raise ModelError("The endpoint sent a web page, so check the base URL.", "fatal")


def _lines(stream: Iterable[bytes]) -> Iterator[bytes]:
    """Splits bytes, not text: text would also split at U+2028, which is no line end here."""
    rest = bytearray()
    after_return = False
    for piece in stream:
        if after_return:
            piece = piece.removeprefix(b"\n")
        after_return = piece.endswith(b"\r")
        lines = piece.splitlines()
        tail = b"" if after_return or piece.endswith(b"\n") or not lines else lines.pop()
        if rest and lines:
            lines[0] = bytes(rest + lines[0])
            rest.clear()
        yield from lines
        rest += tail
        if len(rest) > LONGEST_LINE:
            raise ModelError("The endpoint sent a line that never ends.", "fatal")
    yield bytes(rest)


def _parse(data: bytes) -> Chunk | None:
    try:
        chunk = _decode(data)
    except (ValueError, RecursionError):
        return None
    if isinstance(chunk, list) and chunk:  # Gemini wraps an error in a list.
        chunk = chunk[0]
    if not isinstance(chunk, dict):
        return {}
    if chunk.get("error") or chunk.get("object") == "error":
        raise failure_in_stream(chunk.get("error") or chunk)
    return chunk


def _decode(data: bytes) -> Any:
    try:
        return msgspec.json.decode(data)
    except ValueError:  # Servers also send raw control characters, and halves of characters.
        return json.loads(data.decode("utf-8", "replace").lstrip("\ufeff"), strict=False)


def _error(data: bytes) -> ModelError:
    return failure_in_stream(_parse(data) or data.decode(errors="replace"))


def _whole(lines: list[bytes]) -> Chunk:
    """A lost event may have held part of an argument, so it spoils the whole reply."""
    if chunk := _parse(b"\n".join(lines)):
        return chunk
    raise ModelError("The model's reply arrived garbled.", "passing")
