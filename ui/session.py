"""What every page shares: the home folder, the worker, and ways to move about and to report.

With sign-in, `home()` and `worker()` are the visitor's own views, and each call checks the visitor.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Any

import streamlit as st

from agent import StepglassError
from ui import text
from ui.home import Home
from ui.home.signin import SignIn
from ui.worker import Worker


@cache
def shared() -> Worker:
    """The server's own, which reaches everything. It is not for pages."""
    return Worker(Home())


@cache
def sign_in() -> SignIn | None:
    """As it was when the server started."""
    return shared().home.sign_in()


def admit(claims: Mapping[str, Any]) -> Home:
    everything = shared().home
    now = everything.sign_in()
    if bool(now) != bool(sign_in()):
        raise StepglassError("Sign-in has been set up or removed. Stepglass must be started again.")
    if not now:
        return everything
    user = now.admit(claims)
    return everything.seen_by(user, now.is_admin(user))


def home() -> Home:
    return admit(st.user if sign_in() else {})


def worker() -> Worker:
    return shared().seen_from(home())


def admission() -> Callable[[], bool]:
    """Tells later, from any thread, whether the visitor still has the rights that they have now."""
    claims = dict(st.user) if sign_in() else {}
    known = admit(claims)

    def still() -> bool:
        try:
            return admit(claims) is known
        except StepglassError:
            return False

    return still


def go(page: str = "", **query: str) -> None:
    """Opens the page with this URL path, the chat by default, on the next redraw.

    Use it as a callback, or follow it with `st.rerun()`.
    """
    st.session_state["destination"] = (page, query)


def resume(conversation: str, run: str) -> None:
    """Lets a run go on, and opens its chat."""
    worker().resume(conversation, run)
    go(conversation=conversation)


def keep(key: str, value: object) -> None:
    """A callback that sets one value of the tab's state."""
    st.session_state[key] = value


def action(function: Callable[..., object], *arguments: Any, **named: Any) -> Callable[[], None]:
    """A callback whose failure is a toast. Streamlit can fire it twice, which must do no harm."""
    admitted = admission()

    def callback() -> None:
        try:
            if admitted():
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


def arrive(page: str) -> None:
    """The first thing on each page."""
    st.session_state.update(page=page, covered=False)
    if st.session_state.get("dialog-place") != _place():  # It must not follow Back elsewhere.
        close_dialog()


def _place() -> object:
    return st.session_state["page"], *map(st.query_params.get, ("conversation", "run"))


def is_covered() -> bool:
    """Whether a dialog is open. A redraw would take it down for a moment, and lose typing."""
    return bool(st.session_state.get("covered"))


def open_dialog(name: str, *arguments: str) -> None:
    """Kept in the tab's state, so that a redraw for a run's next step does not close it."""
    keep("dialog", (name, arguments))
    keep("dialog-place", _place())


def close_dialog() -> None:
    st.session_state.pop("dialog", None)


def show_dialog(name: str, title: str, body: Callable[..., None], wide: bool = False) -> None:
    wanted, arguments = st.session_state.get("dialog", ("", ()))
    if wanted == name:
        admitted = admission()
        keep("covered", True)

        @st.dialog(title, width="medium" if wide else "small", on_dismiss=close_dialog)
        def dialog() -> None:
            if not admitted():
                st.rerun()
            with reporting():
                body(*arguments)

        dialog()
