"""Serves the app to this machine's browser, and to no other machine or web page.

The app has no login, so whoever reaches it can approve a call.
"""

import ipaddress
import os
import socket
import sys
import threading
import tomllib
import webbrowser
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import streamlit as st
from starlette.datastructures import Headers, MutableHeaders
from starlette.middleware import Middleware
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from streamlit import config

from agent import StepglassError
from agent.attachments import MAX_BYTES
from agent.attachments.formats import MB
from ui import app, session, text
from ui.worker import sentence

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self' data: blob:; script-src 'self' 'unsafe-inline' 'unsafe-eval' blob:; "
        "style-src 'self' 'unsafe-inline'; object-src 'none'; base-uri 'self'; "
        "form-action 'self'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",  # Looking up a link's host would already send its name out.
}


def serve(host: str = "127.0.0.1", port: int = 8501) -> None:
    """Runs until Ctrl-C."""
    _check_host(host)
    _check_port(host, port)
    options = _options() | {"server.address": host, "server.port": port}
    with suppress(KeyboardInterrupt):
        st.App(app.main, **_hooks()).run(config=options)


def set_up() -> dict[str, Any]:
    """Under `streamlit run`: applies our settings, and gives the arguments for `st.App`."""
    try:
        _check_host(config.get_option("server.address") or "every address")
    except StepglassError as error:
        sys.exit(str(error))
    for name, value in _options().items():
        config.set_option(name, value)
    return _hooks()


class Guard:
    """Refuses a request made under another name (DNS rebinding) or by another site's page."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        if scope["type"] == "lifespan" or _is_ours(Headers(scope=scope)):
            await self.app(scope, receive, send_with_headers)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            refusal = PlainTextResponse("Open Stepglass at localhost, in a tab of its own.", 403)
            await refusal(scope, receive, send)


def _is_ours(headers: Headers) -> bool:
    host = headers.get("host", "")
    try:
        name = urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return False
    return _is_loopback(name) and headers.get("origin") in (
        None,
        f"http://{host}",
        f"https://{host}",
    )


def _is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _check_host(host: str) -> None:
    if not _is_loopback(host):
        raise StepglassError(
            f"Stepglass has no login, so it will not listen on {host}. "
            "Use 127.0.0.1, and an SSH tunnel to reach it from another machine."
        )


def _check_port(host: str, port: int) -> None:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        socket.create_server((host, port), family=family).close()
    except (OSError, OverflowError):
        raise StepglassError(
            f"Port {port} is taken or not allowed on {host}. Choose another with --port."
        ) from None


def _options() -> dict[str, Any]:
    def flattened(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
        for name, value in table.items():
            if isinstance(value, dict):
                yield from flattened(value, f"{prefix}{name}.")
            else:
                yield prefix + name, value

    table = tomllib.loads(Path(__file__).with_name("streamlit.toml").read_text("utf-8"))
    return dict(flattened(table)) | {"server.maxUploadSize": MAX_BYTES // MB}


def _hooks() -> dict[str, Any]:
    return {"middleware": [Middleware(Guard)], "lifespan": _lifespan, "on_script_error": _explain}


@asynccontextmanager
async def _lifespan(_: st.App) -> AsyncIterator[None]:
    host, port = config.get_option("server.address"), config.get_option("server.port")
    url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    print(f"Stepglass is at {url} (Ctrl-C ends it).", flush=True)
    has_screen = sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ)
    if has_screen and sys.stdout.isatty():
        threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
    worker = session.worker()
    with suppress(StepglassError):  # The pages say what is wrong with the store.
        worker.home.store.indexer.keep_up()
    yield
    worker.close()


def _explain(error: Exception) -> bool:
    text.problem(sentence(error))
    return True
