"""A scripted OpenAI-compatible endpoint on loopback, which rejects what strict providers reject.

A script is a list of replies, used in turn. A reply is `say(...)`, `calls(...)`, `refuse(...)`, a
`Stream` of raw chunks, or a function from the request to one of those.
"""

import json
import select
import socket
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.strict import faults

USAGE = {"choices": [], "usage": {"prompt_tokens": 40, "completion_tokens": 10}}
SILENCE = object()  # in a stream: send nothing more until the client hangs up
DROP = object()  # in a stream: close the connection


@dataclass
class Stream:
    """A chunk is an event's JSON, a raw line, raw bytes, a pause or an Event to wait for."""

    chunks: list
    done: bool = True
    headers: dict = field(default_factory=dict)


@dataclass
class Refusal:
    status: int
    body: object
    headers: dict = field(default_factory=dict)


def delta(finish=None, **fields):
    return {"choices": [{"index": 0, "delta": fields, "finish_reason": finish}]}


def words(text, size=6):
    return [delta(content=text[at : at + size]) for at in range(0, len(text), size)]


def say(text, size=6):
    return Stream([*words(text, size), delta("stop"), USAGE])


def calls(*wanted, thought=""):
    """`calls(("add", {"a": 1, "b": 2}), ...)`"""
    fragments = [
        {
            "index": index,
            "id": f"call_{index}",
            "type": "function",
            "function": {"name": name, "arguments": json.dumps(arguments)},
        }
        for index, (name, arguments) in enumerate(wanted)
    ]
    chunks = [delta(tool_calls=[fragment]) for fragment in fragments]
    return Stream([*words(thought), *chunks, delta("tool_calls"), USAGE])


def call(name, /, thought="", **arguments):
    return calls((name, arguments), thought=thought)


def refuse(status, message, headers=None, **fields):
    return Refusal(status, {"error": {"message": message, **fields}}, headers or {})


class Endpoint(ThreadingHTTPServer):
    daemon_threads = True
    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.replies = []
        self.otherwise = None  # the reply once the script has run out
        self.rules = []  # functions from a request to a refusal, or to None
        self.pages = {"/v1/models": {"data": [{"id": "scripted"}]}}  # what GET serves
        self.key = None  # the only key accepted, if set
        self.bodies, self.requests, self.headers, self.paths, self.faults = [], [], [], [], []
        self.connections = 0
        self.hung_up = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def script(self, *replies):
        self.replies += replies

    def close(self):
        self.shutdown()
        self.server_close()

    def observations(self, request=-1):
        """The tool results in a native request."""
        messages = self.requests[request]["messages"]
        return [json.loads(m["content"]) for m in messages if m["role"] == "tool"]

    def reply_to(self, request):
        if found := faults(request):
            self.faults += found
            return refuse(400, f"Invalid request: {found[0]}")
        for rule in self.rules:
            if refusal := rule(request):
                return refusal
        reply = self.replies.pop(0) if self.replies else self.otherwise
        reply = reply or refuse(400, "The script has run out.")
        return reply(request) if callable(reply) else reply


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.connections += 1
        try:
            super().handle()
        except OSError:
            self.server.hung_up.set()

    def log_message(self, *arguments):
        pass

    def do_GET(self):
        page = self.server.pages.get(self.path)
        self.send_json(
            self.wrong_key() or (Refusal(200, page) if page else refuse(404, "No page."))
        )

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        request = json.loads(body)
        self.server.bodies.append(body)
        self.server.requests.append(request)
        self.server.headers.append(self.headers)
        self.server.paths.append(self.path)
        reply = self.wrong_key() or self.server.reply_to(request)
        if reply is SILENCE:
            self.wait_for_hang_up()
        elif isinstance(reply, Refusal):
            self.send_json(reply)
        else:
            self.send_stream(reply)

    def wrong_key(self):
        given = self.headers["Authorization"]
        if self.server.key and given != f"Bearer {self.server.key}":
            return refuse(401, f"Incorrect API key provided: {given}")
        return None

    def send_json(self, reply):
        body = json.dumps(reply.body).encode()
        self.send_response(reply.status)
        for name, value in {"Content-Type": "application/json", **reply.headers}.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def send_stream(self, stream):
        self.send_response(200)
        for name, value in {"Content-Type": "text/event-stream", **stream.headers}.items():
            self.send_header(name, value)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for chunk in [*stream.chunks, *(["data: [DONE]\n"] if stream.done else [])]:
            if chunk is SILENCE:
                return self.wait_for_hang_up()
            if chunk is DROP:
                self.close_connection = True
                return self.connection.shutdown(socket.SHUT_RDWR)
            if isinstance(chunk, float):
                time.sleep(chunk)
            elif isinstance(chunk, threading.Event):
                chunk.wait(30)
            elif data := encode(chunk):
                self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        return self.wfile.write(b"0\r\n\r\n")

    def wait_for_hang_up(self):
        self.close_connection = True
        if select.select([self.connection], [], [], 60)[0]:
            self.server.hung_up.set()


def encode(chunk):
    if isinstance(chunk, bytes):
        return chunk
    return (
        f"{chunk}\n".encode()
        if isinstance(chunk, str)
        else f"data: {json.dumps(chunk)}\n\n".encode()
    )
