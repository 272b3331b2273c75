"""Errors meant for people: each message is a plain sentence that says what to do."""


class StepglassError(Exception):
    """Something the user can put right. Shown as it is, never as a traceback."""


class NotFound(StepglassError):
    """There is no such conversation, run or call."""


class Busy(StepglassError):
    """Another thread or process is working on the run."""


class StoreError(StepglassError):
    """The record could not be read or written, so nothing was done."""


def require(kind: type, **values: object) -> None:
    """Refuses a caller's value of the wrong type, before anything is done with it."""
    for name, value in values.items():
        if not isinstance(value, kind):
            raise TypeError(f"`{name}` must be {kind.__name__}, not {type(value).__name__}.")
