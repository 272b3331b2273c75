"""A conversation's files. No path leads out of them, and no write loses what was there.

What a call overwrites is kept at `versions/<call>/<number>/<path>` in the conversation's folder,
and `versions/journal` lists every save, so that a fork can have the files as they once were.
"""

import json
import os
import re
import stat
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from agent.errors import NotFound
from agent.state import Conversation
from agent.tools.tool import Context, ToolError

MAX_PATH = 500
MAX_NAME_BYTES = 255
# Windows' rules hold on every system, so that a name means the same file wherever it is saved.
_ODD_NAME = re.compile(
    r'[<>:"|?*]|[. ]$|^(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³]) *(\.|$)', re.I
)
_saving = threading.Lock()  # A restore may come while a tool writes the same file.


@dataclass(frozen=True)
class Version:
    """What the workspace's file `path` held before it was overwritten."""

    path: str
    copy: Path


def inside(workspace: Path, path: str) -> Path:
    """Where `path` is in the workspace: a plain file, a folder or nothing yet, never a link."""
    place = workspace
    for name in _names(path):
        place /= name
        if os.path.lexists(place) and not _is_plain(place):
            raise ToolError(f"{path} is a link or a special file. Use another name.")
    return place


def files(workspace: Path) -> list[Path]:
    """Every plain file in the workspace, sorted by path."""
    found = []
    for entry in sorted(workspace.iterdir()) if workspace.is_dir() else ():
        if _is_plain(entry):
            found += files(entry) if entry.is_dir() else [entry]
    return found


def writable(workspace: Path, path: str) -> Path:
    """Like `inside`, for a place where a file can be put."""
    place = inside(workspace, path)
    if path.endswith(("/", "\\")) or place.is_dir():
        raise ToolError(f"{path} is a folder. Add a file name to it.")
    if any(parent.is_file() for parent in place.parents):
        raise ToolError(f"{path} uses a file as a folder. Use another path.")
    return place


def save(context: Context, path: str, data: bytes) -> Path:
    """Puts a file in the workspace, whole or not at all, and keeps the version it overwrites."""
    try:
        with _saving:
            place = writable(context.workspace, path)
            copy = None
            if place.exists():
                number = len(overwritten(context.folder, context.call))
                slot = _shelf(context.folder, context.call) / f"{number:06}"
                copy = slot / place.relative_to(context.workspace)
                _write(copy, place.read_bytes(), context.folder)
            _note(context, place, copy)
            _write(place, data, context.folder)
    except OSError as error:
        raise ToolError(f"{path} was not saved: {error.strerror}. Tell the user.") from None
    return place


def overwritten(folder: Path, call_id: str) -> list[Version]:
    """What the call overwrote, and then what each restore of it did, oldest first."""
    return [
        Version(copy.relative_to(slot).as_posix(), copy)
        for slot in sorted(_shelf(folder, call_id).glob("[0-9]*"))
        for copy in files(slot)
    ]


def restore(folder: Path, call_id: str, number: int = 0) -> Path:
    """Puts back one of `overwritten`. What it replaces joins that list, so it can be undone."""
    versions = overwritten(folder, call_id)
    if number not in range(len(versions)):
        raise NotFound("There is no such earlier version to restore.")
    version = versions[number]
    context = Context(Conversation(folder.name), folder, call_id)
    return save(context, version.path, version.copy.read_bytes())


def journal(folder: Path) -> Path:
    return folder / "versions" / "journal"


def _note(context: Context, place: Path, before: Path | None) -> None:
    file, copy = (p and p.relative_to(context.folder).as_posix() for p in (place, before))
    entry = {"at": time.time(), "call": context.call, "file": file, "before": copy}
    _make_folder(journal(context.folder).parent)
    with open(journal(context.folder), "ab", opener=partial(os.open, mode=0o600)) as lines:
        lines.write(json.dumps(entry).encode() + b"\n")


def _names(path: str) -> list[str]:
    names = [name for name in re.split(r"[/\\]", path) if name not in ("", ".")]
    if ".." in names or re.match(r"[/\\]|~[/\\]|[a-zA-Z]:[/\\]", path):
        raise ToolError("That path leaves the workspace. Use a plain name, such as notes.txt.")
    if (
        not names
        or not path.replace("\u3000", " ").isprintable()
        or any(map(_ODD_NAME.search, names))
    ):
        raise ToolError(
            f"{path[:100]!r} cannot name a file. Use letters, digits, - and _, as in notes.txt."
        )
    if len(path) > MAX_PATH or any(len(name.encode()) > MAX_NAME_BYTES for name in names):
        raise ToolError("That path is too long. Use a shorter one.")
    return names


def _is_plain(place: Path) -> bool:
    status = place.lstat()
    # A Windows junction is a link that looks like a folder. Links have this bit in their tag.
    junction = getattr(status, "st_reparse_tag", 0) & 0x20000000
    return (stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)) and not junction


def _shelf(folder: Path, call_id: str) -> Path:
    return inside(folder / "versions", call_id or "no-call")


def _write(place: Path, data: bytes, scratch: Path) -> None:
    """The draft is made in `scratch`, so that a crash leaves none among the user's files."""
    _make_folder(place.parent)
    handle, name = tempfile.mkstemp(dir=scratch, suffix=".draft")  # for the owner only
    draft = Path(name)
    try:
        with os.fdopen(handle, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(handle)
        draft.replace(place)
    finally:
        draft.unlink(missing_ok=True)
    _sync(place.parent)


def _make_folder(folder: Path) -> None:
    """`mkdir(parents=True)` would leave the parents open to other users."""
    if not folder.is_dir():
        _make_folder(folder.parent)
        folder.mkdir(0o700, exist_ok=True)
        _sync(folder.parent)


def _sync(folder: Path) -> None:
    with suppress(OSError):  # Windows and some network drives cannot sync a folder.
        handle = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)
