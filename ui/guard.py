"""Stands before Streamlit, and checks what a page cannot: names, origins, uploads and downloads."""

import hashlib
import ipaddress
import json
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from streamlit.auth_util import get_cookie_with_chunks
from streamlit.web.server.starlette.starlette_app_utils import decode_signed_value
from streamlit.web.server.starlette.starlette_server_config import USER_COOKIE_NAME

from agent import StepglassError
from ui import session
from ui.detour import Detour
from ui.home.signin import SignIn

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
HEALTH = "/_stcore/health"  # A load balancer asks for it under any name. It says only "ok".
DOWNLOAD = "application/octet-stream"  # It keeps a browser from running a page.
ADDRESSED = f"{DOWNLOAD}; for="


class Guard:
    """Refuses a request made under another name (DNS rebinding) or by another site's page."""

    def __init__(self, app: ASGIApp, sign_in: SignIn | None) -> None:
        self.origin = sign_in.origin if sign_in else ""
        self.app = Detour(app, self.origin) if sign_in else app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                self._add_headers(MutableHeaders(scope=message))
            await send(message)

        is_open = scope["type"] == "lifespan" or (self.origin and scope["path"] == HEALTH)
        if is_open or self._is_ours(Headers(scope=scope)):
            await self.app(scope, receive, send_with_headers)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            refusal = f"Open Stepglass at {self.origin or 'localhost'}, in a tab of its own."
            refusal += " A proxy must pass the Host header on unchanged." * bool(self.origin)
            await PlainTextResponse(refusal, 403)(scope, receive, send)

    def _is_ours(self, headers: Headers) -> bool:
        host, origin = headers.get("host", ""), headers.get("origin")
        if self.origin:
            return host.lower() == urlsplit(self.origin).netloc and origin in (None, self.origin)
        try:
            name = urlsplit(f"//{host}").hostname or ""
        except ValueError:
            return False
        return is_loopback(name) and origin in (None, f"http://{host}", f"https://{host}")

    def _add_headers(self, headers: MutableHeaders) -> None:
        headers.update(HEADERS)
        if self.origin.startswith("https:"):  # Streamlit would let its cookies travel over http.
            headers.raw[:] = [
                (name, value + b"; Secure" * (name == b"set-cookie")) for name, value in headers.raw
            ]


class Transfers:
    """Only a signed-in person uploads, and a download goes only to the one it was made for."""

    def __init__(self, app: ASGIApp, sign_in: SignIn) -> None:
        self.app = app
        self.secret = sign_in.cookie_secret

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        withheld = False

        async def send_if_theirs(message: Message) -> None:
            nonlocal withheld
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                if (kind := headers.get("content-type", "")).startswith(ADDRESSED):
                    headers["Cache-Control"] = "no-store"
                    withheld = kind != download_type(self._user(scope))
            if not withheld:
                await send(message)

        if scope.get("method", "GET") not in ("GET", "HEAD") and not self._user(scope):
            return await PlainTextResponse("Sign in first.", 403)(scope, receive, send)
        await self.app(scope, receive, send_if_theirs)
        if withheld:
            await PlainTextResponse("File not found", 404)(scope, receive, send)
        return None

    def _user(self, scope: Scope) -> str | None:
        def signed(name: str) -> bytes | None:
            return decode_signed_value(self.secret, name, cookies.get(name, ""))

        cookies = HTTPConnection(scope).cookies
        with suppress(StepglassError, ValueError):
            claims = json.loads(get_cookie_with_chunks(signed, USER_COOKIE_NAME) or "{}")
            return session.admit(claims).user
        return None


def download_type(user: str | None) -> str:
    """Streamlit serves a file to whoever has its URL, so its type says whom it is for.

    The URL is a hash that covers the type, so two people never share one.
    """
    return ADDRESSED + hashlib.sha256(user.encode()).hexdigest() if user else DOWNLOAD


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
