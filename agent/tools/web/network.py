"""One HTTP request to an address that the model picked, within limits of place, size and time.

The name is resolved once, and the connection goes to the very address that was checked, so a
DNS answer that changes in between gains nothing. No proxy, cookie or redirect is used here.
"""

import socket
import threading
import time
from collections.abc import Collection, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import TYPE_CHECKING, Any

from agent.tools.tool import ToolError
from agent.tools.web.urls import parse

if TYPE_CHECKING:
    from httpx2 import URL, Headers, Response

MAX_BYTES = 20_000_000
MAX_SECONDS = 30.0
CONNECT_SECONDS = 8.0
HEADERS = {"user-agent": "Mozilla/5.0 (compatible; Stepglass)", "accept-encoding": "gzip"}

_GLOBAL_IPV6 = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
# Protocol, tunnel and documentation ranges that some versions of `ipaddress` call global, and
# Azure's address for its own services.
_NOT_PUBLIC = [
    ip_network(network)
    for network in (
        *("192.0.0.0/24", "192.88.99.0/24", "168.63.129.16/32"),
        *("2001::/23", "2002::/16", "3fff::/20"),
    )
]


@dataclass(frozen=True)
class Reply:
    status: int
    headers: "Headers"
    body: bytes
    redirect: str  # where it points, if it is one


def is_public(text: str) -> bool:
    address = ip_address(text)
    if address in _NAT64:  # how a network with only IPv6 reaches IPv4 hosts
        address = IPv4Address(address.packed[-4:])
    if isinstance(address, IPv6Address) and address not in _GLOBAL_IPV6:
        return False
    special = address.is_multicast or any(address in network for network in _NOT_PUBLIC)
    return address.is_global and not special


class Visit:
    """The requests of one tool call, which share its time."""

    def __init__(self, allowed_hosts: Collection[str]) -> None:
        self._allowed_hosts = allowed_hosts
        self._deadline = time.monotonic() + MAX_SECONDS
        self._sockets: list[socket.socket] = []

    def send(self, method: str, url: "URL", headers: Mapping[str, str], body: bytes) -> Reply:
        import httpx2

        addresses = self._resolve(url)
        # The client's timeouts apply to each read, which a server that drips bytes never trips.
        alarm = threading.Timer(self._seconds_left, self._hang_up)
        alarm.daemon = True
        alarm.start()
        try:
            with httpx2.HTTPTransport() as transport:
                for address in addresses:
                    request = httpx2.Request(
                        method,
                        url.copy_with(host=address),
                        headers=httpx2.Headers({**HEADERS, **headers, "host": url.netloc.decode()}),
                        content=body,
                        extensions=self._extensions(url),
                    )
                    try:
                        with closing(transport.handle_request(request)) as response:
                            return self._read(response)
                    except (httpx2.ConnectError, httpx2.ConnectTimeout) as error:
                        failure = str(error)  # Nothing was sent, so try the next address.
            raise ToolError(f"Could not connect to {url.host}: {failure}. Tell the user.")
        except httpx2.HTTPError as error:
            raise self._broken(str(error)) from None
        finally:
            alarm.cancel()
            while self._sockets:
                self._sockets.pop().close()

    @property
    def _seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def _resolve(self, url: "URL") -> list[str]:
        port = url.port or (443 if url.scheme == "https" else 80)
        try:
            found = socket.getaddrinfo(url.raw_host.decode(), port, type=socket.SOCK_STREAM)
        except (OSError, UnicodeError):
            raise ToolError(
                f"{url.host} was not found. Check the address; the network may be down."
            ) from None
        addresses = list(dict.fromkeys(str(entry[4][0]) for entry in found))
        if all(map(is_public, addresses)) or self._allows(url, port):
            return addresses
        raise ToolError(
            f"{url.host} is a private address, so it is refused. Tell the user, who can add "
            f"{url.netloc.decode()} to the allowed hosts."
        )

    def _allows(self, url: "URL", port: int) -> bool:
        for entry in self._allowed_hosts:
            with suppress(ToolError):  # An entry that names no host allows none.
                # Under both schemes, since each hides its own default port.
                name = entry.strip().rpartition("://")[2]
                plain, secure = parse(f"http://{name}"), parse(f"https://{name}")
                if plain.raw_host == url.raw_host and (plain.port or secure.port or port) == port:
                    return True
        return False

    def _extensions(self, url: "URL") -> dict[str, Any]:
        left = self._seconds_left
        if left <= 0:
            raise self._broken("")
        return {
            "sni_hostname": url.raw_host.decode().rstrip("."),  # The certificate must match it.
            "timeout": {"connect": min(left, CONNECT_SECONDS), "read": left, "write": left},
            "trace": self._watch,
        }

    def _watch(self, event: str, details: dict[str, Any]) -> None:
        if event == "connection.connect_tcp.complete":
            # A copy, because starting TLS detaches the original.
            self._sockets.append(details["return_value"].get_extra_info("socket").dup())

    def _hang_up(self) -> None:
        self._deadline = 0.0
        for connection in list(self._sockets):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def _read(self, response: "Response") -> Reply:
        if response.has_redirect_location:
            return Reply(response.status_code, response.headers, b"", response.headers["location"])
        body = bytearray()
        for chunk in response.iter_bytes():  # decompressed, in pieces of bounded size
            body += chunk
            if len(body) > MAX_BYTES:
                raise ToolError(
                    f"The answer (HTTP {response.status_code}) is over the limit of "
                    f"{MAX_BYTES // 10**6} MB, so it was not read. Tell the user."
                )
        if self._seconds_left <= 0:  # Hanging up can look like the end of the body.
            raise self._broken("")
        return Reply(response.status_code, response.headers, bytes(body), "")

    def _broken(self, reason: str) -> ToolError:
        if self._seconds_left <= 0:
            reason = f"it took over {MAX_SECONDS:g} seconds"
        return ToolError(
            f"There was no whole answer: {reason.rstrip('.')}. The server may still have acted "
            "on the request. Tell the user."
        )
