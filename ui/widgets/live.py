"""Keeps a drawn page true. Streaming text is painted in place; any other change redraws the page.

The script always runs to its end, since only then does Streamlit remove what is stale. A timer
then runs a fragment, which during a run paints frames until the next tick is due.
"""

import time
from collections.abc import Callable
from contextlib import suppress

import streamlit as st

from agent import StepglassError
from ui import session, text
from ui.worker import Job

# In seconds.
IDLE_TICK = 1.0
BUSY_TICK = 0.15
PAINTING = 0.3
FRAME = 0.01  # for each tab that is being painted, so that many cost no more than one

_painted: set["Live"] = set()


class Live:
    """Made before the page reads anything, so that no change can slip in between.

    `look` sums up what the page shows from the store. `glance` does so for memory, at no cost.
    """

    def __init__(self, look: Callable[[], object], glance: Callable[[], object]) -> None:
        self._look, self._glance = look, glance
        self._glanced, self._seen = glance(), look()
        self._slots: list[_Slot] = []

    def show(self, read: Callable[[], str]) -> None:
        """Draws the HTML that `read` returns, and keeps it up to date."""
        self._slots.append(_Slot(read))

    def watch(self, busy: bool) -> None:
        """The last thing that a page does."""
        drawing, query, home = True, st.query_params.to_dict(), session.home()

        @st.fragment(run_every=BUSY_TICK if busy or self._slots else IDLE_TICK)
        def tick() -> None:
            if not session.still(home):
                st.rerun()
            for slot in self._slots:
                slot.place()
            if not drawing and (self._store_changed() or self._paint()):
                # A tick can bring the URL that the browser had before this page changed it.
                if st.query_params.to_dict() != query:
                    st.query_params.from_dict(query)
                st.rerun()

        with st.container(key="watch"):
            tick()
        drawing = False

    def _store_changed(self) -> bool:
        with suppress(StepglassError):  # The page stays as it is until the store answers again.
            return self._look() != self._seen
        return False

    def _paint(self) -> bool:
        """Paints for a while. True if the page has to be redrawn."""
        until = time.monotonic() + (PAINTING if self._slots else 0)
        _painted.add(self)
        try:
            while self._glance() == self._glanced:
                if (began := time.monotonic()) >= until:
                    return False
                for slot in self._slots:
                    slot.paint()
                took = time.monotonic() - began  # A long text is painted less often.
                time.sleep((FRAME + took) * len(_painted))
            return True
        finally:
            _painted.discard(self)


class _Slot:
    def __init__(self, read: Callable[[], str]) -> None:
        self._read = read
        self._container = st.container()

    def place(self) -> None:
        """Streamlit clears what a fragment drew each time that it runs."""
        self._shown = self._read()
        self._element = self._container.html(self._shown)

    def paint(self) -> None:
        if (now := self._read()) != self._shown:
            self._shown = now
            self._element.html(now)


def activity(job: Job, otherwise: str = "") -> str:
    """What a job is doing, as HTML, with a bar if it knows how far it has come."""
    bar = f'<progress value="{job.fraction:.3f}"></progress>' if job.fraction else ""
    return text.plain_html(job.doing or otherwise, "busy") + bar
