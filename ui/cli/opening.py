"""What every command does first: opens the home folder, and finds what an id means."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from agent import NotFound, StepglassError
from agent.events import new_id

if TYPE_CHECKING:
    from ui.home import Home

SHORTEST_PREFIX = 4  # characters
RECENT = 1000  # runs in which a prefix is looked for


@contextmanager
def importing() -> Iterator[None]:
    """Keeps the garbage collector off what the block loads, which stays until the process ends.

    Going through it, during the imports and again at exit, would take a third of a command's time.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def open_home() -> "Home":
    with importing():
        from ui.home import Home

    return Home()


def whole_id(home: "Home", typed: str) -> str:
    """The id of the recent run or conversation that begins with `typed`; otherwise `typed`."""
    typed = typed.encode(errors="replace").decode()  # A terminal can send bytes that are no text.
    if not SHORTEST_PREFIX <= len(typed) < len(new_id()):
        return typed
    ids = {id for run in home.store.runs(limit=RECENT) for id in (run.id, run.conversation)}
    found = sorted(id for id in ids if id.startswith(typed))
    if len(found) > 1:
        raise StepglassError(f"Several ids begin with {typed}: {', '.join(found)}.")
    return found[0] if found else typed


def find_run(home: "Home", typed: str) -> str:
    id = whole_id(home, typed)
    try:
        return home.store.summary(id).id
    except NotFound:
        for run in home.store.runs(id, limit=1) if id else ():
            raise NotFound(f"{id} is a conversation. Its latest run is {run.id}.") from None
        raise


def find_conversation(home: "Home", typed: str) -> str:
    id = whole_id(home, typed)
    try:
        return home.store.conversation(id).id
    except NotFound:
        with suppress(NotFound):
            its = home.store.summary(id).conversation
            error = NotFound(f"{id} is a run. Its conversation is {its}.")
        raise error from None
