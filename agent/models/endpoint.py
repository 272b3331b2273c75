"""HTTP to one endpoint, through the openai SDK's client.

A step's request goes out as ready bytes, under a URL and headers that the SDK works out once:
building them anew would take a quarter of the engine's time. Streams are read raw, to their end,
because the SDK's own stream closes early, which costs a new connection for every step.
"""

import math
import os
import socket
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import cache
from ssl import SSLContext
from typing import Any

import httpx2
import openai

from agent.models.failures import ModelError, failure
from agent.models.sse import Chunk, chunks
from agent.watch import Watch

CONNECT_TIMEOUT = 10.0  # seconds
KEPT_ALIVE = 3  # times the timeout, for a stream that holds nothing but keep-alive comments
GRACE = 2.0  # seconds that a server gets to end the stream after a complete reply


@cache
def _tls() -> SSLContext:
    return httpx2.create_ssl_context()


class Client(openai.OpenAI):
    """A client for one request at a time, whose connection another thread can hang up."""

    def __init__(self, base_url: str, api_key: str, from_environment: bool) -> None:
        self._socket: socket.socket | None = None
        self._from_environment = from_environment
        self._blanks: dict[str, httpx2.Request] = {}  # for each path, a request with no body
        on_loopback = httpx2.URL(base_url).host in ("localhost", "127.0.0.1", "::1")
        self._http = openai.DefaultHttpxClient(
            follow_redirects=False,
            verify=_tls(),
            limits=httpx2.Limits(keepalive_expiry=60),
            trust_env=not on_loopback,  # A proxy cannot reach this machine's loopback.
        )
        super().__init__(
            base_url=base_url, api_key=api_key or "none", max_retries=0, http_client=self._http
        )

    @property
    def default_headers(self) -> dict[str, Any]:
        """The SDK adds headers from `OPENAI_*` variables. They are for that endpoint alone."""
        if self._from_environment:
            return super().default_headers
        return {"Content-Type": "application/json", "User-Agent": self.user_agent}

    def hang_up(self) -> None:
        with suppress(OSError):
            if self._socket:
                self._socket.shutdown(socket.SHUT_RDWR)

    def send(self, path: str, body: bytes, timeout: float) -> httpx2.Response:
        if path not in self._blanks:
            headers = self.default_headers | self.auth_headers
            sent = {name: value for name, value in headers.items() if isinstance(value, str)}
            self._blanks[path] = httpx2.Request("POST", self.base_url.join(path), headers=sent)
        blank = self._blanks[path]
        blank.headers["Content-Length"] = str(len(body))
        timeouts = {"connect": CONNECT_TIMEOUT, "read": timeout, "write": timeout}
        request = httpx2.Request(
            "POST",
            blank.url,
            headers=blank.headers,
            stream=httpx2.ByteStream(body),
            extensions={"timeout": timeouts, "trace": self._note_socket},
        )
        return self._http.send(request, stream=True)

    def _note_socket(self, event: str, details: dict[str, Any]) -> None:
        if event.endswith(("connect_tcp.complete", "start_tls.complete")):
            self._socket = details["return_value"].get_extra_info("socket")


class Endpoint:
    def __init__(self, base_url: str, api_key: str) -> None:
        self.base_url = base_url
        self.api_key = api_key
        self._idle: list[Client] = []

    @contextmanager
    def stream(self, path: str, body: bytes, watch: Watch, timeout: float) -> Iterator["Reply"]:
        """Posts `body`. Gives up after `timeout` seconds of silence, and at once on a stop."""
        with self._client() as client:
            watch.interrupt = client.hang_up
            try:
                with closing(client.send(path, body, timeout)) as response:
                    if not response.is_success:
                        response.read()
                        raise failure(response.status_code, response.text, response.headers)
                    yield Reply(response, watch, timeout)
            finally:
                watch.interrupt, watch.deadline = None, math.inf

    def get(self, url: str, headers: dict[str, str] | None = None) -> Any:
        with self._client() as client:
            options: openai.RequestOptions = {"timeout": CONNECT_TIMEOUT, "headers": headers or {}}
            with suppress(ValueError):  # not JSON
                return client.get(url, cast_to=object, options=options)
            return None

    @contextmanager
    def _client(self) -> Iterator[Client]:
        try:
            client = self._idle.pop()
        except IndexError:
            ours = self.api_key == os.environ.get("OPENAI_API_KEY", "").strip() != ""
            client = Client(self.base_url, self.api_key, from_environment=ours)
        try:
            yield client
        except openai.APIStatusError as error:
            raise failure(error.status_code, error.response.text, error.response.headers) from None
        except (openai.APIConnectionError, httpx2.RequestError) as error:
            raise self._broken(error) from None
        finally:
            self._idle.append(client)

    def _broken(self, error: Exception) -> ModelError:
        cause = error.__cause__ if isinstance(error, openai.APIError) else error
        if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
            advice = "that the server is running and the address is right"
            if "certificate" in str(cause).lower():
                advice = "its certificate, which could not be verified"
            return ModelError(f"Could not reach {self.base_url}, so check {advice}.", "unreachable")
        if isinstance(cause, httpx2.TimeoutException):
            return ModelError("The model went silent.", "passing")
        return ModelError("The connection to the model dropped.", "passing")


class Reply:
    def __init__(self, response: httpx2.Response, watch: Watch, timeout: float) -> None:
        assert isinstance(response.stream, httpx2.SyncByteStream)
        compressed = "content-encoding" in response.headers
        self._chunks = chunks(response.iter_bytes() if compressed else response.stream)
        self._watch = watch
        self._patience = KEPT_ALIVE * timeout

    def chunks(self) -> Iterator[Chunk]:
        self._watch.deadline = time.monotonic() + self._patience
        for chunk in self._chunks:
            self._watch.deadline = time.monotonic() + self._patience
            yield chunk

    def rest(self) -> Iterator[Chunk]:
        """What follows a complete reply, such as its usage. Nothing here can spoil the reply."""
        self._watch.deadline = time.monotonic() + GRACE
        with suppress(httpx2.RequestError, ModelError):
            yield from self._chunks
