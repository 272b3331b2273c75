"""A lock that is a file for as long as it is held. The system frees it when its holder dies.

Every run takes one, and a `FileLock` costs as much as two commits, so this uses the call beneath.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import FileIO
from pathlib import Path

from filelock import lock_descriptor, unlock_descriptor

WINDOWS = os.name == "nt"

_files: set[FileIO] = set()


@contextmanager
def holding(path: Path) -> Iterator[None]:
    while True:
        with _opened(path, "a") as file:
            lock_descriptor(file.fileno())
            if not os.fstat(file.fileno()).st_nlink:
                continue  # The last holder removed it while we waited.
            try:
                yield
            finally:
                if not file.closed:
                    _release(file, path)
            return


def is_held(path: Path) -> bool:
    with suppress(FileNotFoundError), _opened(path, "r+") as file:
        if not lock_descriptor(file.fileno(), blocking=False):
            return True
        unlock_descriptor(file.fileno())
    return False


def _release(file: FileIO, path: Path) -> None:
    with suppress(OSError):
        if WINDOWS:  # It removes no file that is open, so not one that someone waits for either.
            unlock_descriptor(file.fileno())
            file.close()
        path.unlink()


@contextmanager
def _opened(path: Path, mode: str) -> Iterator[FileIO]:
    with FileIO(path, mode) as file:
        _files.add(file)
        try:
            yield file
        finally:
            _files.discard(file)


def _leave_to_the_parent() -> None:
    """A tool's forked child would otherwise keep the run owned after its owner died."""
    for file in _files:
        file.close()


if not WINDOWS:
    os.register_at_fork(after_in_child=_leave_to_the_parent)
