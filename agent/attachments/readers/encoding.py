"""Turns a file's bytes into UTF-8, and says which encoding that took."""

import codecs
import re
from pathlib import Path

import chardet

from agent.attachments.content import Content, quoted
from agent.attachments.records import Unreadable


def read_utf8(path: Path, encoding: str | None, content: Content) -> bytes:
    data = path.read_bytes()
    plain = data.isascii()
    found = (
        encoding
        or chardet.detect(
            data,
            max_bytes=1000 if plain else len(data),
            encoding_era=chardet.EncodingEra.MODERN_WEB,
            prefer_superset=True,
            no_match_encoding="utf-8",
        )["encoding"]
        or ("ascii" if plain else None)  # Control characters do not make it binary.
    )
    if not found:
        raise Unreadable("It is not text. If it is, choose its encoding or save it as UTF-8.")
    content.encoding = name = codecs.lookup(found).name
    if plain and name in ("ascii", "cp1252", "utf-8"):
        content.encoding = encoding or "utf-8"
        return data
    try:
        text = data.decode(name).removeprefix("\ufeff")
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise Unreadable(f"Line {line} is not {name}. Choose another encoding.") from None
    if not encoding and not name.startswith("utf") and (odd := re.search(r"[^\0-\x7f]", text)):
        example = quoted(text[max(odd.start() - 10, 0) : odd.end() + 10])
        content.notes.append(f"Read as {name}: {example}. If garbled, choose another encoding.")
    return text.encode()
