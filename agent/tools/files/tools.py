"""Listing, reading and writing the files of a conversation's workspace."""

import difflib
import re
import unicodedata
from pathlib import Path

from agent.attachments.encoding import detect
from agent.events import Arguments, Observation
from agent.tools.files.workspace import files, inside, save, writable
from agent.tools.tool import Context, Preview, ToolError, tool

MAX_READ_BYTES = 10_000_000
MAX_DIFF_LINES = 2_000  # Comparing can take time that grows with the square of this.


@tool(risk="safe")
def list_files(context: Context) -> Observation:
    """List the files in the workspace."""
    found = [
        {"path": file.relative_to(context.workspace).as_posix(), "bytes": file.stat().st_size}
        for file in files(context.workspace)
    ]
    return Observation(True, found, "" if found else "The workspace has no files.")


@tool(risk="safe")
def read_file(path: str, context: Context) -> Observation:
    """Read a text file in the workspace."""
    file = inside(context.workspace, path)
    if not file.is_file() and path in context.conversation.attachments:
        raise ToolError(f"{path} is an attachment. Read it with a tool for attachments.")
    if not file.is_file():
        raise ToolError(f"There is no file {path}. Call list_files to see what there is.")
    text, _ = _read(file)
    return Observation(True, text, "" if text else "The file is empty.")


def _preview(arguments: Arguments, context: Context) -> Preview:
    path, content = str(arguments.get("path", "")), str(arguments.get("content", ""))
    try:
        file = writable(context.workspace, path)
        exists = file.exists()
    except (ToolError, OSError) as error:
        return Preview(f"Will fail: {error}", visible(content))
    name = file.relative_to(context.workspace).as_posix()
    if not exists:
        return Preview(f"Creates {name}", visible(content))
    try:
        old, encoding = _read(file)
    except ToolError:
        return Preview(f"Overwrites {name}, which cannot be compared as text", visible(content))
    summary = f"Overwrites {name}"
    if old.encode() != file.read_bytes():
        summary += f", changing its encoding from {encoding} to UTF-8"
    if old == content:
        return Preview(f"{summary}; the text stays the same", visible(content))
    if max(old.count("\n"), content.count("\n")) > MAX_DIFF_LINES:
        return Preview(f"{summary}; too long to compare, so this is the new text", visible(content))
    return Preview(summary, visible(_diff(name, old, content)), "diff")


@tool(preview=_preview)
def write_file(path: str, content: str, context: Context) -> str:
    """Save text to a file in the workspace."""
    data = utf8(content)
    file = save(context, path, data)
    return f"Saved {file.relative_to(context.workspace).as_posix()} ({len(data)} bytes)."


def utf8(text: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError:
        raise ToolError("The text holds half a character. Send it again without it.") from None


def visible(text: str) -> str:
    """The text with a mark for each character that would hide, or move others, on a screen."""

    def mark(match: re.Match[str]) -> str:
        character = match[0]
        if character.isprintable() or unicodedata.category(character) == "Zs":
            return character
        return "␍" if character == "\r" else f"⟨U+{ord(character):04X}⟩"

    return re.sub(r"[^\t\n -~]", mark, text)


def _read(file: Path) -> tuple[str, str]:
    """A file's text and its encoding."""
    try:
        if file.stat().st_size > MAX_READ_BYTES:
            limit = f"{MAX_READ_BYTES // 10**6} MB"
            raise ToolError(f"{file.name} is over the limit of {limit}. Ask the user to attach it.")
        data = file.read_bytes()
    except OSError as error:
        raise ToolError(f"{file.name} cannot be read: {error.strerror}. Tell the user.") from None
    encoding, _ = detect(data)
    if not encoding:
        raise ToolError(f"{file.name} is a binary file, not text. The user can download it.")
    return data.decode(encoding, errors="replace"), encoding


def _diff(name: str, old: str, new: str) -> str:
    """A unified diff that also holds every unchanged line, since those are written too."""
    before, after = (re.findall(r"[^\n]*\n|[^\n]+", text) for text in (old, new))
    lines = difflib.unified_diff(before, after, name, name, n=MAX_DIFF_LINES + 1)
    return "".join(
        line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines
    )
