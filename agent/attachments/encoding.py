"""Bytes as text. chardet finds the encoding; what is ours is to tell the user what it chose."""

import codecs
import re
from pathlib import Path

from agent.attachments.content import Content, quoted
from agent.attachments.records import Unreadable

_LIKELY = 0.05  # chardet's confidence; with less, it has had only a few letters to go by


def detect(data: bytes) -> tuple[str | None, float]:
    """The encoding, or None for what is not text, and chardet's confidence in it."""
    import chardet

    # The one letter beyond ASCII may be the last, so only a file with none is judged by its start.
    length = chardet.DEFAULT_MAX_BYTES if data.isascii() else len(data)
    found = chardet.detect(data, max_bytes=length, encoding_era=chardet.EncodingEra.MODERN_WEB)
    return found["encoding"], found["confidence"]


def read_utf8(path: Path, chosen: str | None, content: Content) -> bytes:
    data = path.read_bytes()
    found, confidence = (chosen, 1.0) if chosen else detect(data)
    if found == "ascii" and not chosen:
        content.encoding = "utf-8"
        return data
    # To chardet, the colour codes of a log are not text.
    content.encoding = name = codecs.lookup(found or "utf-8").name
    try:
        text = data.decode(name).removeprefix("\ufeff")
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise Unreadable(f"Line {line} is not {name} text. Save the file as UTF-8.") from None
    if not chosen and not name.startswith("utf") and (odd := re.search(r"[^\0-\x7f]", text)):
        example = quoted(text[max(odd.start() - 10, 0) : odd.end() + 10])
        remarks = content.notes if confidence >= _LIKELY or name == "cp1252" else content.doubts
        remarks.append(f"Read as {name}: {example}. If garbled, choose another encoding.")
    return text.encode()
