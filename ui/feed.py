"""A WebSocket to each tab, beside Streamlit's own. It carries growing text, and word of a change.

Streamlit sends only while a script runs, and renders the page anew for each message. Here a token
goes straight into its element, and a tab with nothing new runs no script.
"""

import asyncio
import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Protocol
from weakref import WeakValueDictionary

from starlette.routing import WebSocketRoute
from starlette.websockets import WebSocket, WebSocketDisconnect

# In seconds.
LOOK_EVERY = 1.0  # for what other processes record
FRAME = 0.012
REST = 4  # times as long as the last frame took to make, so a long text is sent less often

_feeds: WeakValueDictionary[str, "Feed"] = WeakValueDictionary()


class Page(Protocol):
    def slots(self) -> dict[str, str]:
        """The HTML that each is to hold, by name."""

    def is_stale(self) -> bool:
        """Whether it is known that the page must be drawn anew."""

    def look(self) -> None:
        """Asks the store whether it must."""


class Feed:
    """Lasts as long as its tab's state. Only that tab is told the token."""

    def __init__(self, page: Page) -> None:
        self.token = secrets.token_urlsafe()
        self.page = page
        self._wake: Callable[[], object] = lambda: None
        _feeds[self.token] = self

    def wake(self) -> None:
        """From any thread."""
        with suppress(RuntimeError):  # The server has ended.
            self._wake()

    async def send_to(self, socket: WebSocket) -> None:
        woken, loop = asyncio.Event(), asyncio.get_running_loop()
        self._wake = lambda: woken.is_set() or loop.call_soon_threadsafe(woken.set)
        sent, told, next_look = None, None, time.monotonic() + LOOK_EVERY
        while True:
            woken.clear()
            page = self.page
            if time.monotonic() >= next_look:
                await asyncio.to_thread(page.look)
                told, next_look = None, time.monotonic() + LOOK_EVERY  # News can get lost.
            if page.is_stale() and page is not told:
                told = page
                await socket.send_json({"stale": True})
            slots, work = await asyncio.to_thread(_made, page)
            if slots != sent:
                sent = slots
                await socket.send_json({"slots": slots})
                await asyncio.sleep(max(FRAME, REST * work))
            with suppress(TimeoutError):
                await asyncio.wait_for(woken.wait(), next_look - time.monotonic())


def _made(page: Page) -> tuple[dict[str, str], float]:
    began = time.thread_time()
    return page.slots(), time.thread_time() - began


async def _serve(socket: WebSocket) -> None:
    if not (feed := _feeds.get(socket.path_params["token"])):
        return await socket.close()
    await socket.accept()

    async def send() -> None:
        with suppress(WebSocketDisconnect):
            await feed.send_to(socket)

    async with asyncio.TaskGroup() as tasks:
        sending = tasks.create_task(send())
        await socket.receive()  # A tab says nothing, so this is its leaving.
        sending.cancel()
    return None


ROUTE = WebSocketRoute("/live/{token}", _serve)
