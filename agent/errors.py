"""Errors meant for people: each message is a plain sentence that says what to do."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class StepglassError(Exception):
    """Something the user can put right. Shown as it is, never as a traceback."""


class NotFound(StepglassError):
    """There is no such conversation, run or call."""


class Busy(StepglassError):
    """Another thread or process is working on the run."""


class StoreError(StepglassError):
    """The record could not be read or written, so nothing was done."""


@contextmanager
def changing(path: Path) -> Iterator[None]:
    """Makes a file's folder, for its owner alone, and says in a sentence if the change fails."""
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise StepglassError(f"Could not change {path} ({error.strerror}).") from None


def require(kind: type, **values: object) -> None:
    """Refuses a caller's value of the wrong type, before anything is done with it."""
    for name, value in values.items():
        if not isinstance(value, kind):
            raise TypeError(f"`{name}` must be {kind.__name__}, not {type(value).__name__}.")
