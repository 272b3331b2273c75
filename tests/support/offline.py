"""Loopback servers for tests of the network tools, which can reach nothing else."""

import json
import os
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

LOOPBACK = "127.0.0.1"


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        url = urlsplit(self.path)
        self.query = dict(parse_qsl(url.query))
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append(
            SimpleNamespace(
                method=self.command,
                path=url.path,
                query=self.query,
                headers=self.headers,
                body=body,
            )
        )
        try:
            self.server.routes[url.path](self)
        except OSError:  # The client hung up, as it should on an endless answer.
            self.close_connection = True

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = answer

    def send(self, body=b"", kind="text/plain", status=200, **headers):
        if not isinstance(body, str | bytes):
            body, kind = json.dumps(body), "application/json"
        self.send_response(status)
        for name, value in {"Content_Type": kind, **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body.encode() if isinstance(body, str) else body)

    def log_message(self, *args):
        pass


def reply(*args, **kwargs):
    return lambda handler: handler.send(*args, **kwargs)


class Network:
    """Names resolve from `names` alone, and only the servers made here can be connected to."""

    def __init__(self, monkeypatch):
        self.names = {LOOPBACK: [LOOPBACK]}
        self.lookups, self.strays, self.servers = [], [], []
        connect = socket.socket.connect

        def guarded(sock, address):
            if address not in [server.server_address for server in self.servers]:
                self.strays.append(address)
                raise OSError("This test may not connect there.")
            return connect(sock, address)

        monkeypatch.setattr(socket.socket, "connect", guarded)
        monkeypatch.setattr(socket, "getaddrinfo", self.resolve)
        monkeypatch.setattr(socket, "getfqdn", lambda name="": name)
        for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
            monkeypatch.delenv(name)

    def resolve(self, host, port, *args, **kwargs):
        self.lookups.append(host)
        if host not in self.names:
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", (ip, port)) for ip in self.names[host]]

    def serve(self, routes, tls=None):
        server = ThreadingHTTPServer((LOOPBACK, 0), Handler)
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.routes, server.requests, server.port = routes, [], server.server_port
        server.url = f"http://{LOOPBACK}:{server.port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        self.servers.append(server)
        return server

    def __enter__(self):
        return self

    def __exit__(self, *error):
        for server in self.servers:
            server.shutdown()
            server.server_close()
        assert not self.strays
