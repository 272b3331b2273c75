"""Taking the record away and bringing it in, masked with the secrets that are configured now."""

import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from agent.errors import StepglassError
from agent.masking import Masker
from storage import Filter
from storage.exporting import Subject, export_json
from storage.importing import import_json
from ui.export.page import page
from ui.export.sheet import sheet
from ui.home import Home

MEDIA_TYPES = {"json": "application/json", "html": "text/html", "csv": "text/csv"}


def export(home: Home, id: str, format: str) -> Iterator[bytes]:
    """A run or conversation as "json" or "html", or its tool calls as "csv", piece by piece."""
    store, mask = home.store, Masker(home.secrets())
    subject = Subject.of(store, id)
    if format == "csv":
        return sheet(store.stream_tool_calls(within=subject.run or id), mask)
    return {"json": export_json, "html": page}[format](store, subject, mask)


def export_calls(home: Home, filter: Filter | None = None) -> Iterator[bytes]:
    """The tool-call log as CSV, piece by piece."""
    return sheet(home.store.stream_tool_calls(filter or Filter()), Masker(home.secrets()))


def import_export(home: Home, data: bytes) -> str:
    """Gives the id of the new, read-only conversation."""
    return import_json(home.store, data, home.user, Masker(home.secrets()))


def save(pieces: Iterable[bytes], path: Path) -> None:
    """Writes a file that only its owner can read. If that fails, an older file there is kept."""
    try:
        if path.exists() and not path.is_file():  # A pipe or device must not be replaced.
            with path.open("wb") as stream:
                stream.writelines(pieces)
            return
        with tempfile.TemporaryDirectory(dir=path.resolve().parent) as folder:
            draft = Path(folder, "draft")
            draft.touch(mode=0o600)
            with draft.open("wb") as file:
                file.writelines(pieces)
            draft.replace(path.resolve())
    except OSError as error:
        raise StepglassError(f"{path} cannot be written: {error.strerror}.") from None
