"""Keeps a drawn page true. Streaming text is painted in place; any other change redraws the page.

The script always runs to its end, since only then does Streamlit remove what is stale. After that,
the tab's feed watches on its behalf.
"""

from collections.abc import Callable
from contextlib import suppress

import streamlit as st

from agent import StepglassError
from ui import session, text
from ui.feed import Feed
from ui.jobs import Job
from ui.widgets.scripts import script


class Live:
    """Made before the page reads anything, so that no change can slip in between.

    `look` sums up what the page shows from the store. It and the slots are read outside the script,
    where `st` and `session` are not to be had.
    """

    def __init__(self, look: Callable[[], object], *jobs: Job | None) -> None:
        self._look, self._jobs = look, [job for job in jobs if job]
        self._admitted = session.admission()
        self._stages, self._seen = self._stages_now(), look()
        self._slots: dict[str, Callable[[], str]] = {}
        self._stale = False

    def show(self, subject: object, read: Callable[[], str]) -> None:
        """Draws the HTML that `read` returns, and keeps it up to date.

        A slot about the same subject carries on through a redraw.
        """
        self._slots[name := str(id(subject))] = read
        st.html(f'<div data-slot="{name}">{read()}</div>')

    def watch(self) -> None:
        """The last thing that a page does."""
        if "feed" not in st.session_state:
            session.keep("feed", Feed(self))
        feed: Feed = st.session_state["feed"]
        drawing, query = True, st.query_params.to_dict()

        # In a fragment, news waits for a script that is at work, and does not end it. The timer is
        # for a restart: only a tab that has one redraws when it finds its server again.
        @st.fragment(run_every="1d")
        def listen() -> None:
            script("feed")(
                key="feed-script", data={"token": feed.token}, on_stale_change=lambda: None
            )
            if self._stale and not drawing and not (session.is_covered() and self._admitted()):
                # News can bring the URL that the browser had before this page changed it.
                if st.query_params.to_dict() != query:
                    st.query_params.from_dict(query)
                st.rerun()

        with st.container(key="watch"):
            listen()
        drawing, feed.page = False, self
        for job in self._jobs:
            if job.working:
                job.watchers.add(feed.wake)
        feed.wake()

    def slots(self) -> dict[str, str]:
        return {name: read() for name, read in self._slots.items()}

    def is_stale(self) -> bool:
        self._stale = self._stale or self._stages_now() != self._stages
        return self._stale

    def look(self) -> None:
        if not self._admitted():
            self._stale, self._slots = True, {}
        with suppress(StepglassError):  # The page stays as it is until the store answers again.
            self._stale = self._stale or self._look() != self._seen

    def _stages_now(self) -> tuple[object, ...]:
        return tuple(job.stage for job in self._jobs)


def activity(job: Job, otherwise: str = "") -> str:
    """What a job is doing, as HTML, with a bar if it knows how far it has come."""
    bar = f'<progress value="{job.fraction:.3f}"></progress>' if job.fraction else ""
    return text.plain_html(job.doing or otherwise, "busy") + bar
