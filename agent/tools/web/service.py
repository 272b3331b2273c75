"""Asking a JSON service whose address the user set, so that the model never picks the host."""

from collections.abc import Mapping
from typing import TypeVar

import msgspec

from agent.tools.tool import ToolError

Answer = TypeVar("Answer")
TIMEOUT = 15.0
NO_GUESSING = "Tell the user, and do not guess."


def ask(service: str, url: str, query: Mapping[str, str | float], shape: type[Answer]) -> Answer:
    """The service's answer, or a `ToolError` that says why there is none."""
    import httpx2

    try:
        response = httpx2.get(url, params=query, timeout=TIMEOUT, follow_redirects=True)
        return msgspec.json.decode(response.raise_for_status().content, type=shape)
    except httpx2.HTTPStatusError as error:
        raise Refused(service, error.response.status_code) from None
    except (httpx2.InvalidURL, httpx2.UnsupportedProtocol):
        problem = "is set to an address that is not an http or https URL"
    except httpx2.HTTPError:
        problem = "could not be reached; the network may be down"
    except msgspec.DecodeError:
        problem = "sent an answer that cannot be read"
    raise ToolError(f"{service} {problem}. {NO_GUESSING}")


class Refused(ToolError):
    def __init__(self, service: str, status: int) -> None:
        super().__init__(f"{service} refused the request (HTTP {status}). {NO_GUESSING}")
        self.status = status
