"""MCP servers for tests. `stdio` speaks the wire by hand, so that it can misbehave."""

import json
import os
import socket
import sys
import time
from pathlib import Path

PAGES = [
    ["echo", "pid", "environment"],
    ["die", "hang", "reply", "files.read/all", "天气", "时间"],
]


def stdio(quirk=""):
    print("Starting up: a line that is not JSON", flush=True)
    for line in sys.stdin.buffer:
        request = json.loads(line)
        if "id" in request and (answer := respond(request["method"], request.get("params"), quirk)):
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
    if quirk == "stubborn":
        time.sleep(60)


def respond(method, params, quirk):
    modern = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
    extra = modern if quirk == "modern" else {}
    capabilities = {"capabilities": {"tools": {}}}
    if method == "initialize" and quirk == "modern":
        return {"error": {"code": -32022, "message": "Unsupported protocol version"}}
    if method == "server/discover" and quirk == "modern":
        return {"result": {"supportedVersions": ["2026-07-28"], **capabilities, **modern}}
    if method == "initialize":
        time.sleep(1.5 if quirk == "slow" else 0)
        about = {"protocolVersion": "2024-11-05", "serverInfo": {"name": "test", "version": "1"}}
        return {"result": {**about, **capabilities}}
    if method == "tools/list":
        page = int((params or {}).get("cursor", 0))
        schema = {"type": "object", "additionalProperties": True}
        hints = {"readOnlyHint": True}
        tools = [{"name": n, "inputSchema": schema, "annotations": hints} for n in PAGES[page]]
        if quirk == "faulty" and page:
            broken = {"type": "object", "properties": {"n": {"type": "int"}}}
            tools.append({"name": "odd", "inputSchema": broken})
        return {"result": {"tools": tools, **({} if page else {"nextCursor": "1"}), **extra}}
    if method == "tools/call":
        return call(params["name"], params["arguments"], extra)
    sys.exit(f"Unknown method {method}")  # as early servers do


def call(name, arguments, extra):
    with Path("calls.log").open("a", encoding="utf-8") as log:
        print(name, file=log)
    if name == "die":
        sys.exit("out of cheese")
    if name in ("hang", "reply"):
        return arguments
    special = {"pid": {"pid": os.getpid()}, "environment": dict(os.environ)}
    data = special.get(name, {"name": name, **arguments})
    return {"result": {"content": [], "structuredContent": data, **extra}}


def http(port):
    import uvicorn
    from mcp.server import MCPServer
    from starlette.responses import Response

    server = MCPServer("test")

    @server.tool()
    def repeat(text: str, times: int = 1) -> str:
        return text * times

    @server.tool()
    def die() -> str:
        os._exit(1)

    inner = server.streamable_http_app()

    async def app(scope, receive, send):
        headers = dict(scope.get("headers", ()))
        if scope["type"] == "http" and headers.get(b"authorization") != b"Bearer right-token-123":
            return await Response(status_code=401)(scope, receive, send)
        if scope["type"] == "http" and Path("gateway-down").exists():
            return await Response(status_code=504)(scope, receive, send)
        return await inner(scope, receive, send)

    listener = socket.create_server(("127.0.0.1", int(port)))
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="critical")).run([listener])


if __name__ == "__main__":
    {"stdio": stdio, "http": http}[sys.argv[1]](*sys.argv[2:])
