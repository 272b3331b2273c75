"""The servers in `mcp.json`, kept connected. Only a server's first start is ever waited for."""

import json
import threading
import time
from pathlib import Path
from typing import TYPE_CHECKING

from agent.errors import StepglassError
from agent.events import Arguments
from agent.tools.mcp.config import ServerConfig, read, secrets
from agent.tools.mcp.tools import as_source
from agent.tools.plugins import Source
from agent.tools.tool import ToolError

if TYPE_CHECKING:
    import mcp.types as wire

    from agent.tools.mcp.connection import Connection

# In seconds.
START_WAIT = 15.0  # a slower server goes on starting, and its tools come when it is ready
RETRY_AFTER = 30.0
CALL_LIMIT = 120.0


class _Server:
    """One entry of the file. Its tools outlive any one connection."""

    def __init__(self, name: str, config: ServerConfig, folder: Path) -> None:
        self.config = config
        self._name = name
        self._folder = folder
        self._lock = threading.Lock()
        self._closed = False
        with self._lock:
            self._start(afresh=True)

    def source(self) -> Source:
        with self._lock:
            retry = time.monotonic() > self._started + RETRY_AFTER
            if retry and self._connection.over and not self._closed:
                self._start()
        self._connection.settled.wait(max(0, self._deadline - time.monotonic()))
        return self._source

    def reconnect(self) -> None:
        with self._lock:
            self._connection.stop()
            self._start(afresh=True)

    def close(self) -> "Connection":
        with self._lock:
            self._closed = True
            self._connection.stop()
            return self._connection

    def _start(self, afresh: bool = False) -> None:
        from agent.tools.mcp.connection import Connection

        self._connection = Connection(self.config, self._folder, self._settle)
        self._started = time.monotonic()
        self._deadline = self._started + (START_WAIT if afresh else 0)
        if afresh:
            self._source = Source(self._name, error="It is still starting.")

    def _settle(self, connection: "Connection", tools: "list[wire.Tool]", error: str) -> None:
        # The engine's timeout is longer than ours, which also tells the server to give up.
        source = as_source(self._name, tools, self._call, timeout=CALL_LIMIT + 3 * START_WAIT)
        with self._lock:
            if connection is self._connection:
                self._source = Source(self._name, error=error) if error else source

    def _call(self, name: str, arguments: Arguments) -> "wire.CallToolResult":
        from agent.tools.mcp.connection import NotSent

        try:
            return self._connected().call(name, arguments, CALL_LIMIT)
        except NotSent:
            return self._connected().call(name, arguments, CALL_LIMIT)

    def _connected(self) -> "Connection":
        with self._lock:
            if self._closed:
                raise ToolError(f"The server {self._name} was changed or removed. Tell the user.")
            if self._connection.over:
                self._start()
            connection = self._connection
        if not connection.settled.wait(START_WAIT):
            raise ToolError(f"The server {self._name} is still starting. Try again shortly.")
        return connection


class McpServers:
    """Safe to share between threads. Each use first catches up with changes to the file."""

    def __init__(self, path: Path) -> None:
        self._path = path.absolute()
        self._lock = threading.Lock()
        self._content: bytes | None = b""
        self._configs: dict[str, ServerConfig] = {}
        self._faults: dict[str, str] = {}
        self._servers: dict[str, _Server] = {}

    def sources(self) -> list[Source]:
        """A source for each server that is not disabled, with its tools or its error."""
        with self._lock:
            self._read()
            self._follow()
            servers, faults = list(self._servers.values()), self._faults
        broken = [Source(name, error=fault) for name, fault in faults.items()]
        return [server.source() for server in servers] + broken

    def secrets(self) -> list[str]:
        """The credentials of every server that can run. It starts none, and never raises."""
        with self._lock:
            self._read()
            return secrets(self._configs)

    def reconnect(self) -> None:
        """Starts every connection anew. The next `sources` waits for them."""
        with self._lock:
            for server in self._servers.values():
                server.reconnect()

    def close(self) -> None:
        """Ends every connection, and the servers that we started."""
        with self._lock:
            connections = [server.close() for server in self._servers.values()]
            self._servers = {}
        for connection in connections:
            connection.join()

    def _read(self) -> None:
        try:
            content = self._path.read_bytes() if self._path.exists() else b""
            if content != self._content:
                self._configs, self._faults = read(content.decode(json.detect_encoding(content)))
                self._content = content
        except (OSError, UnicodeError, StepglassError) as error:
            fault = "Save it as UTF-8." if isinstance(error, UnicodeError) else str(error)
            self._content, self._configs, self._faults = None, {}, {self._path.name: fault}

    def _follow(self) -> None:
        wanted = {name: config for name, config in self._configs.items() if not config.disabled}
        for name, server in list(self._servers.items()):
            if server.config != wanted.get(name):
                self._servers.pop(name).close()
        self._servers = {
            name: self._servers.get(name) or _Server(name, config, self._path.parent)
            for name, config in wanted.items()
        }
