"""One connection to an MCP server, from start to end, on a thread and event loop of its own.

A call fails with `ToolError` only when it was not sent or the server answered it. Otherwise it
may have taken effect, and the failure is a `TimeoutError` or `ConnectionError`.
"""

import asyncio
import atexit
import logging
import os
import threading
from collections import deque
from collections.abc import AsyncIterator, Callable
from concurrent.futures import FIRST_COMPLETED, Future, InvalidStateError, wait
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import Any, TextIO

import anyio
import httpx2
import mcp.types as wire
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError

from agent.events import Arguments
from agent.tools.mcp.config import ServerConfig, secrets
from agent.tools.tool import ToolError

START_LIMIT = 120.0  # seconds; `npx` and `uvx` download a server the first time
PAGES = 1000

# The library logs a traceback for each stray line that a server prints. We report causes ourselves.
logging.getLogger("mcp").addHandler(logging.NullHandler())


class NotSent(ToolError):
    """The connection was gone before the server took the call, so a new one may carry it."""


class Connection:
    """Starts at once. `on_settled` gets the server's tools, or why there are none."""

    def __init__(
        self,
        config: ServerConfig,
        folder: Path,
        on_settled: Callable[["Connection", list[wire.Tool], str], None],
    ) -> None:
        self.settled = threading.Event()
        self._config = config
        self._folder = folder
        self._secrets = [secret for secret in secrets({"": config}) if len(secret) >= 8]
        self._on_settled = on_settled
        self._client: Client | None = None
        self._error = "It was stopped while starting."
        self._stderr: deque[str] = deque(maxlen=8)
        self._stderr_reader: threading.Thread | None = None
        self._status = 0  # of the latest HTTP answer
        self._stopping: Future[None] = Future()
        self._ended: Future[None] = Future()
        _open.add(self)
        threading.Thread(target=self._run, daemon=True).start()

    @property
    def over(self) -> bool:
        return self._stopping.done()

    def stop(self) -> None:
        with suppress(InvalidStateError):
            self._stopping.set_result(None)

    def join(self) -> None:
        wait([self._ended], timeout=10)

    def call(self, name: str, arguments: Arguments, seconds: float) -> wire.CallToolResult:
        if not self._client:
            raise ToolError(f"The tool's server is not available, so tell the user. {self._error}")
        if self.over:
            raise NotSent("The tool's server stopped before the call was sent. Tell the user.")
        call = asyncio.run_coroutine_threadsafe(self._client.call_tool(name, arguments), self._loop)
        either: list[Future[Any]] = [call, self._ended]
        if not wait(either, seconds, FIRST_COMPLETED).done:
            call.cancel()
            raise TimeoutError(f"The server gave no result in {seconds:g} seconds.")
        if not call.done() or call.cancelled():
            raise ConnectionError(f"The server stopped during the call.{self._clues()}")
        if error := call.exception():
            raise self._failure(error)
        return call.result()

    def _failure(self, error: BaseException) -> Exception:
        unsent = (httpx2.ConnectError, httpx2.ConnectTimeout)
        # A connection also fails while a broken answer is being resumed, but that is a GET.
        refused = isinstance(cause := error.__cause__, unsent) and cause.request.method == "POST"
        if refused or isinstance(error, SessionNotFoundError):
            self.stop()
            return NotSent("The tool's server cannot be reached. Tell the user.")
        lost = isinstance(error, ConnectionClosedError)
        if lost and self._config.command:
            self.stop()
        if isinstance(error, MCPError) and not lost and error.code != wire.PARSE_ERROR:
            return ToolError(f"The server answered with an error. {self._explain(error)}")
        return ConnectionError(f"No result came from the server. {self._explain(error)}")

    def _run(self) -> None:
        try:
            asyncio.run(self._serve())
        except Exception as error:
            self._error = self._explain(error)
        finally:
            if not self._client:
                self._on_settled(self, [], self._error)
            self.stop()
            self.settled.set()
            self._ended.set_result(None)
            _open.discard(self)

    async def _serve(self) -> None:
        self._loop = asyncio.get_running_loop()
        async with anyio.create_task_group() as group:
            group.start_soon(self._converse)
            await asyncio.wrap_future(self._stopping)
            group.cancel_scope.cancel()

    async def _converse(self) -> None:
        """Greets the old way first, because older servers crash on the newer greeting."""
        try:
            await self._session("legacy")
        except Exception as error:
            cause = _first(error)
            too_old = (wire.UNSUPPORTED_PROTOCOL_VERSION, wire.METHOD_NOT_FOUND)
            if not (isinstance(cause, MCPError) and cause.code in too_old):
                raise
            await self._session("auto")

    async def _session(self, mode: str) -> None:
        hung_up = anyio.Event()
        transport = self._http() if self._config.url else self._stdio(hung_up)
        with anyio.fail_after(START_LIMIT) as starting:
            # Results go unchecked: one that misses its schema still tells what the call did.
            async with Client(
                transport, mode=mode, cache=None, validate_tool_results=False
            ) as client:
                tools = await _list_tools(client)
                starting.deadline = float("inf")
                self._on_settled(self, tools, "")
                self._client = client
                self.settled.set()
                await hung_up.wait()
                self.stop()

    @asynccontextmanager
    async def _stdio(self, hung_up: anyio.Event) -> AsyncIterator[Any]:
        config = self._config
        # The library passes on only `env` and a few basics such as PATH, so never our keys.
        server = StdioServerParameters(
            command=config.command, args=config.args, env=config.env, cwd=self._folder / config.cwd
        )
        async with AsyncExitStack() as stack:
            with self._stderr_pipe() as stderr:
                incoming, outgoing = await stack.enter_async_context(stdio_client(server, stderr))
            relay, relayed = anyio.create_memory_object_stream[Any]()

            async def watch() -> None:
                """Sees a server end while idle, which the library tells only by failing a call."""
                with relay, suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
                    async for message in incoming:
                        await relay.send(message)
                hung_up.set()

            stack.enter_context(relayed)
            group = await stack.enter_async_context(anyio.create_task_group())
            stack.callback(group.cancel_scope.cancel)
            group.start_soon(watch)
            yield relayed, outgoing

    def _stderr_pipe(self) -> TextIO:
        reading, writing = os.pipe()

        def keep_last_lines() -> None:
            with os.fdopen(reading, encoding="utf-8", errors="replace") as stream:
                while line := stream.readline(10_000):
                    if line.strip():
                        self._stderr.append(self._masked(line.rstrip())[:300])

        self._stderr_reader = threading.Thread(target=keep_last_lines, daemon=True)
        self._stderr_reader.start()
        return os.fdopen(writing, "w")

    @asynccontextmanager
    async def _http(self) -> AsyncIterator[Any]:
        async def note(response: httpx2.Response) -> None:
            if response.request.method == "POST":
                self._status = response.status_code
                if self._client and response.is_server_error:
                    # A gateway that gave up cannot know whether the server went on.
                    raise httpx2.RemoteProtocolError("The request broke off")

        async with (
            httpx2.AsyncClient(
                headers={name: value.strip() for name, value in self._config.headers.items()},
                timeout=httpx2.Timeout(10, read=None),
                event_hooks={"response": [note]},
            ) as http,
            streamable_http_client(
                self._config.url,
                http_client=http,
                max_sse_event_size=None,
                keep_open_on_network_error=True,
            ) as streams,
        ):
            yield streams

    def _explain(self, error: BaseException) -> str:
        error = _first(error)
        if isinstance(error, TimeoutError):
            cause = f"It did not answer in {START_LIMIT:g} seconds"
        elif isinstance(error, OSError) and self._config.command:
            cause = (
                f"It cannot be started: {error.strerror}: {error.filename or self._config.command}."
                ' Put only the program in "command", the rest in "args", and check "cwd"'
            )
        elif isinstance(error, ConnectionClosedError):
            cause = f"{error}: {error.__cause__}" if error.__cause__ else "It stopped"
        else:
            cause = str(error) or type(error).__name__
        return f"{self._masked(cause)[:2000].rstrip('.: ')}.{self._clues()}"

    def _clues(self) -> str:
        if self._status >= 400:
            setting = 'credentials in "headers"' if self._status in (401, 403) else '"url"'
            advice = f" Check the {setting}." if self._status < 500 else ""
            return f" It answered HTTP {self._status}.{advice}"
        if self._client and not self.over:
            return ""  # What a working server logs is no cause of anything.
        if self._stderr_reader:
            self._stderr_reader.join(0.5)
        lines = "\n".join(self._stderr.copy())
        return f" Its last output:\n{lines}" if lines else ""

    def _masked(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "…")
        return text


_open: set[Connection] = set()


@atexit.register
def _end_all() -> None:
    connections = _open.copy()
    for connection in connections:
        connection.stop()
    for connection in connections:
        connection.join()


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


async def _list_tools(client: Client) -> list[wire.Tool]:
    tools: list[wire.Tool] = []
    cursor = None
    for _ in range(PAGES):
        page = await client.list_tools(cursor=cursor)
        tools += page.tools
        if not (cursor := page.next_cursor):
            return tools
    raise ValueError(f"Its list of tools did not end after {PAGES:,} pages")
