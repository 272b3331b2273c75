"""Brings a person back from the sign-in provider to the page that they had opened.

Streamlit always returns to the first page, and says nothing if signing in failed. So a cookie
holds the page from the click on Sign in until that has worked.
"""

from urllib.parse import quote, unquote

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from streamlit.web.server.starlette.starlette_server_config import USER_COOKIE_NAME

COOKIE = "stepglass_signing_in"
LASTS = 3600  # seconds
LONGEST_PAGE = 1000  # characters; all cookies together must fit in one header


class Detour:
    def __init__(self, app: ASGIApp, origin: str) -> None:
        self.app = app
        self.home = f"{origin}/"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        turns = {"/auth/login": self._leave, "/oauth2callback": self._return}
        if scope["type"] != "http" or not (turn := turns.get(scope["path"])):
            return await self.app(scope, receive, send)
        answer: list[Message] = []

        async def keep(message: Message) -> None:
            answer.append(message)

        await self.app(scope, receive, keep)
        theirs = MutableHeaders(scope=answer[0])
        ours = turn(HTTPConnection(scope), theirs)
        ours.raw_headers += [header for header in theirs.raw if header[0] == b"set-cookie"]
        return await ours(scope, receive, send)

    def _leave(self, request: HTTPConnection, answer: MutableHeaders) -> Response:
        """If the provider cannot be reached, there is no `location`."""
        came_from = request.headers.get("referer", "")
        page = came_from.removeprefix(self.home) if came_from.startswith(self.home) else ""
        response = RedirectResponse(answer.get("location", self.home + page), 302)
        kept = quote(page, safe="")
        response.set_cookie(COOKIE, kept * (len(kept) <= LONGEST_PAGE), LASTS, httponly=True)
        return response

    def _return(self, request: HTTPConnection, answer: MutableHeaders) -> Response:
        response = RedirectResponse(self.home + unquote(request.cookies.get(COOKIE, "")), 302)
        if any(_signs_in(cookie) for cookie in answer.getlist("set-cookie")):
            response.delete_cookie(COOKIE)
        return response


def _signs_in(cookie: str) -> bool:
    return cookie.startswith(f"{USER_COOKIE_NAME}=") and "Max-Age=0" not in cookie
