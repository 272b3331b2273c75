"""What every page shares: the home folder, the worker, and ways to move about and to report."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import streamlit as st

from agent import StepglassError
from ui import text
from ui.home import Home
from ui.worker import Worker


@cache
def worker() -> Worker:
    return Worker(Home())


def home() -> Home:
    return worker().home


def go(page: str = "", **query: str) -> None:
    """Opens the page with this URL path, the chat by default, on the next redraw.

    Use it as a callback, or follow it with `st.rerun()`.
    """
    st.session_state["destination"] = (page, query)


def keep(key: str, value: object) -> None:
    """A callback that sets one value of the tab's state."""
    st.session_state[key] = value


def action(function: Callable[..., object], *arguments: Any, **named: Any) -> Callable[[], None]:
    """A callback whose failure is a toast. Streamlit can fire it twice, which must do no harm."""

    def callback() -> None:
        try:
            function(*arguments, **named)
        except StepglassError as error:
            keep("toast", str(error))

    return callback


@contextmanager
def reporting() -> Iterator[None]:
    """Shows a failure in place, and lets the rest of the page be drawn."""
    try:
        yield
    except StepglassError as error:
        text.problem(str(error))


def open_dialog(name: str, *arguments: str) -> None:
    """Kept in the tab's state, so that a redraw for a run's next step does not close it."""
    keep("dialog", (name, arguments))


def close_dialog() -> None:
    st.session_state.pop("dialog", None)


def show_dialog(name: str, title: str, body: Callable[..., None], wide: bool = False) -> None:
    wanted, arguments = st.session_state.get("dialog", ("", ()))
    if wanted == name:

        @st.dialog(title, width="medium" if wide else "small", on_dismiss=close_dialog)
        def dialog() -> None:
            with reporting():
                body(*arguments)

        dialog()
