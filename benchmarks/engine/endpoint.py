"""A scripted endpoint in a process of its own. The user's message says what to script.

`steps=N` is N calls of `add`, one a step. `naps=N` is N calls of `nap` in one step. `tokens=N` is
an answer of N tokens, each in an HTTP chunk of its own, and `pace=S` puts S seconds between them.
"""

import json
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import chain
from typing import Any

ENVELOPE = {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "scripted"}
USAGE = {"prompt_tokens": 40, "completion_tokens": 10, "total_tokens": 50}


def event(**fields: Any) -> bytes:
    return f"data: {json.dumps(ENVELOPE | fields)}\n\n".encode()


def delta(finish: str | None = None, **fields: Any) -> bytes:
    return event(choices=[{"index": 0, "delta": fields, "finish_reason": finish}])


def reply(body: bytes) -> Iterator[bytes]:
    wanted = {k.decode(): float(v) for k, v in re.findall(rb"(\w+)=(\d[\d.]*)", body[:5000])}
    results = len(re.findall(rb'"role": ?"tool"', body))
    calls = []
    if results < wanted.get("steps", 0):
        calls = [("add", {"a": results, "b": 1})]
    elif not results:
        calls = [("nap", {"n": n}) for n in range(int(wanted.get("naps", 0)))]
    yield delta(role="assistant")
    for index, (name, arguments) in enumerate(calls):
        opening = {"id": f"call_{results}_{index}", "type": "function"}
        function = {"name": name, "arguments": ""}
        yield delta(tool_calls=[{"index": index, **opening, "function": function}])
        yield delta(tool_calls=[{"index": index, "function": {"arguments": json.dumps(arguments)}}])
    token = delta(content="word ")
    for _ in range(0 if calls else int(wanted.get("tokens", 1))):
        if "pace" in wanted:
            time.sleep(wanted["pace"])
        yield token
    yield delta("tool_calls" if calls else "stop")
    yield event(choices=[], usage=USAGE)
    yield b"data: [DONE]\n\n"


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    connections: set["Handler"] = set()  # noqa: RUF012 (shared on purpose)

    def do_POST(self) -> None:
        self.connections.add(self)
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for data in chain(reply(body), [b""]):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def do_GET(self) -> None:
        """How many connections have carried a request since this was last asked."""
        count = str(len(self.connections)).encode()
        if self.path == "/connections":
            self.connections.clear()
        self.send_response(200)
        self.send_header("Content-Length", str(len(count)))
        self.end_headers()
        self.wfile.write(count)

    def log_message(self, *arguments: Any) -> None:
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 512

    def handle_error(self, *arguments: Any) -> None:
        """Peers hang up before the stream's end."""


@contextmanager
def serving() -> Iterator[str]:
    command = [sys.executable, "-m", __name__]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            yield process.stdout.readline().strip()
        finally:
            process.kill()


if __name__ == "__main__":
    server = Server(("127.0.0.1", 0), Handler)
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()
