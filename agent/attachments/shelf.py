"""Where a conversation's attachments are kept.

Each reading has a directory of its own, and counts only once a record names it. A record is
replaced in one step, so a reader sees the old attachment or the new, never a part of either.
"""

import hashlib
import os
import shutil
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Collection
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import BinaryIO

import msgspec

from agent.attachments import formats, worker
from agent.attachments.records import Attachment, Excerpt, Options, Unreadable
from agent.errors import NotFound, StepglassError

READING = worker.Limits(seconds=300, memory=4096 * formats.MB)
_AUTOMATIC = Options()
_locks: defaultdict[Path, threading.RLock] = defaultdict(threading.RLock)


@dataclass(frozen=True)
class _Record:
    attachment: Attachment
    directory: str
    at: float


def attach(
    folder: Path, name: str, source: Path | BinaryIO, options: Options = _AUTOMATIC
) -> Attachment:
    """Keeps a copy of the file and reads it. It replaces an attachment of the same name."""
    name = _plain(name)
    try:
        format = formats.format_of(name)
        with _locks[folder], ExitStack() as undo:  # Locked, so that no table name is given twice.
            directory = _new_directory(folder, undo)
            kept = _original(directory, name)
            _copy(source, kept, format)
            others = [other for other in attachments(folder) if other.name != name]
            taken = {table.name for other in others for table in other.tables}
            attachment: Attachment = worker.call(
                "reading.read", kept, name, options, taken, limits=READING
            )
            _publish(folder, directory, attachment)
            undo.pop_all()
            return attachment
    except worker.Overrun as error:
        reason = f"It {error}. Attach a part of it."
    except StepglassError as error:
        reason = str(error)
    except OSError as error:
        reason = f"{error.strerror or error}."
    raise StepglassError(f"{name} could not be read. {reason}")


def reread(folder: Path, name: str, options: Options) -> Attachment:
    """Reads the kept copy again. If that fails, the earlier reading stays."""
    with _locks[folder]:
        return attach(folder, name, original(folder, name), options)


def original(folder: Path, name: str) -> Path:
    """The file as it was attached."""
    return _original(_directory(folder, name), name)


def copy(folder: Path, to: Path, names: Collection[str]) -> None:
    """Gives another conversation these attachments, as they are read now."""
    for name in names:
        directory = _directory(folder, name)
        _shelf(to).mkdir(mode=0o700, exist_ok=True)
        shutil.copytree(directory, _shelf(to) / directory.name)
        shutil.copy(_record_file(folder, name), _record_file(to, name))


def attachments(folder: Path) -> list[Attachment]:
    """Oldest first."""
    return [record.attachment for record in _records(folder)]


def preview(folder: Path, name: str) -> Excerpt:
    data = (_directory(folder, name) / "excerpt.json").read_bytes()
    return msgspec.json.decode(data, type=Excerpt)


def pages(folder: Path, name: str) -> list[str]:
    data = (_directory(folder, name) / "pages.json").read_bytes()
    return msgspec.json.decode(data, type=list[str])


def table_files(folder: Path) -> dict[str, Path]:
    return {
        table.name: _shelf(folder) / record.directory / f"{index}.arrow"
        for record in _records(folder)
        for index, table in enumerate(record.attachment.tables)
    }


def _plain(name: str) -> str:
    """A name is only a label, never a path, and is one line in a prompt."""
    return "".join(c if c.isprintable() else " " for c in PureWindowsPath(name).name).strip()


def _shelf(folder: Path) -> Path:
    return folder.absolute() / "attachments"


def _original(directory: Path, name: str) -> Path:
    return directory / f"original.{formats.suffix_of(_plain(name))}"


def _record_file(folder: Path, name: str) -> Path:
    return _shelf(folder) / f"{hashlib.sha256(_plain(name).encode()).hexdigest()[:16]}.json"


def _load(file: Path) -> _Record:
    return msgspec.json.decode(file.read_bytes(), type=_Record)


def _records(folder: Path) -> list[_Record]:
    return sorted(map(_load, _shelf(folder).glob("*.json")), key=lambda record: record.at)


def _directory(folder: Path, name: str) -> Path:
    try:
        return _shelf(folder) / _load(_record_file(folder, name)).directory
    except FileNotFoundError:
        raise NotFound(f"There is no attachment {name}. Attach it again.") from None


def _new_directory(folder: Path, undo: ExitStack) -> Path:
    for parent in (folder, _shelf(folder)):
        if not parent.exists():
            parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            undo.callback(_remove_if_empty, parent)
    directory = Path(tempfile.mkdtemp(dir=_shelf(folder)))
    undo.callback(shutil.rmtree, directory, ignore_errors=True)
    return directory


def _remove_if_empty(directory: Path) -> None:
    if not any(directory.iterdir()):
        directory.rmdir()


def _copy(source: Path | BinaryIO, target: Path, format: formats.Format) -> None:
    target.touch(mode=0o600)
    with ExitStack() as stack:
        stream = stack.enter_context(source.open("rb")) if isinstance(source, Path) else source
        if stream.seekable():
            formats.check_size(stream.seek(0, os.SEEK_END), format)
            stream.seek(0)
        copy = stack.enter_context(target.open("wb"))
        while block := stream.read(formats.MB):
            copy.write(block)
            formats.check_size(copy.tell(), format)
        if not copy.tell():
            raise Unreadable("It is empty.")


def _publish(folder: Path, directory: Path, attachment: Attachment) -> None:
    file = _record_file(folder, attachment.name)
    old = _load(file) if file.exists() else None
    draft = directory / "record"
    draft.touch(mode=0o600)
    record = _Record(attachment, directory.name, old.at if old else time.time())
    draft.write_bytes(msgspec.json.encode(record))
    draft.replace(file)
    if old:
        shutil.rmtree(_shelf(folder) / old.directory, ignore_errors=True)
