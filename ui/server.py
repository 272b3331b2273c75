"""Starts the server. With no sign-in, whoever reaches it can approve a call: so, loopback only."""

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

import streamlit as st
from starlette.middleware import Middleware
from streamlit import config

from agent import StepglassError
from agent.attachments import MAX_BYTES
from agent.attachments.formats import MB
from ui import app, feed, session, text
from ui.guard import Guard, Transfers, is_loopback
from ui.home import signin
from ui.jobs import sentence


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


def _check_host(host: str) -> None:
    if not (session.sign_in() or is_loopback(host)):
        raise StepglassError(
            f"Sign-in is not set up, so Stepglass will not listen on {host}. Use 127.0.0.1, or "
            f"write {session.shared().home.folder / signin.FILE} as docs/deployment.md shows."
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
    sign_in = session.sign_in()
    middleware = [Middleware(Guard, sign_in)]
    hooks = {
        "routes": [feed.ROUTE],
        "middleware": middleware,
        "lifespan": _lifespan,
        "on_script_error": _explain,
    }
    if sign_in:
        middleware.append(Middleware(Transfers, sign_in))
        return hooks | {"secrets": {"auth": sign_in.for_streamlit()}}
    return hooks


@asynccontextmanager
async def _lifespan(_: st.App) -> AsyncIterator[None]:
    host, port = config.get_option("server.address"), config.get_option("server.port")
    url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    if sign_in := session.sign_in():
        url = sign_in.origin
    print(f"Stepglass is at {url} (Ctrl-C ends it).", flush=True)
    has_screen = sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ)
    if has_screen and sys.stdout.isatty():
        threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
    worker = session.shared()
    with suppress(StepglassError):  # The pages say what is wrong with the store.
        worker.home.store.indexer.keep_up()
    yield
    worker.close()


def _explain(error: Exception) -> bool:
    text.problem(sentence(error))
    return True
