"""What a provider's error means, and what to do about it. Each oddity is a row, not a branch."""

import json
import random
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Literal

from agent.errors import StepglassError

Kind = Literal["passing", "unreachable", "overflow", "refused", "fatal"]

RETRIES: dict[Kind, int] = {"passing": 5, "unreachable": 2}
LONGEST_WAIT = 60.0  # seconds; some providers ask for a day

NO_CREDIT = re.compile(
    r"insufficient_quota|exceeded_current_quota|arrearage|insufficient.balance"
    r'|credit balance is too low|"code": ?"?1113\b',
    re.I,
)
# DashScope and Gemini use billing words for limits that pass within a minute.
ONLY_A_RATE = re.compile(r"allocated quota exceeded|token-limit|per.?minute|retryDelay", re.I)
BAD_KEY = re.compile(r"api.key.(?:not valid|invalid)|(?:invalid|incorrect|valid).api.key", re.I)
BAD_SAMPLE = re.compile(r"tool_use_failed|failed to parse (?:input|tool call)", re.I)
OVERFLOW = re.compile(
    r"context.length|context.size|context window|prompt is too long|prompt length|input token count"
    r'|reduce the length|range of input length|model token limit|"code": ?"?1261\b',
    re.I,
)
WINDOW = re.compile(
    r'(?:(?:context|prompt) length (?:is|of)(?: only)?|"n_ctx":|tokens >|tokens allowed'
    r"|token limit:|should be \[1,) ?\(?(\d[\d,]{2,})",
    re.I,
)


class ModelError(StepglassError):
    """`said` is the provider's own words, in which `quirks.py` looks for a way round."""

    def __init__(self, message: str, kind: Kind, said: str = "", wait: float | None = None) -> None:
        super().__init__(message)
        self.kind = kind
        self.said = said
        self.wait = wait
        self.status = 0

    @property
    def window(self) -> int | None:
        """The context window, if the provider named it."""
        found = WINDOW.search(self.said)
        return int(found[1].replace(",", "")) if found else None


def failure(status: int, said: str, headers: Mapping[str, str] | None = None) -> ModelError:
    """Reads an error response, or an error inside a stream."""
    said = said[:10_000]
    words = _words(said)
    if status == 401 or (status in (400, 403) and BAD_KEY.search(said)):
        return ModelError("The endpoint rejected the API key, so check the key and retry.", "fatal")
    if status == 402 or (NO_CREDIT.search(said) and not ONLY_A_RATE.search(said)):
        return ModelError("The account is out of credit, so top it up and retry.", "fatal")
    if status == 429:
        wait = _asked_wait(said, headers or {})
        return ModelError(f"The endpoint is limiting requests ({words}).", "passing", wait=wait)
    if status == 413 or OVERFLOW.search(said):
        message = "The request does not fit the model's context window, so shorten the message."
        return ModelError(message, "overflow", said)
    if status in (408, 409) or status >= 500 or BAD_SAMPLE.search(said):
        wait = _asked_wait(said, headers or {})
        return ModelError(f"The endpoint failed with {status} ({words}).", "passing", said, wait)
    advice = ", so check the base URL and the model's name" if status < 400 or status == 404 else ""
    error = ModelError(f"The endpoint refused with {status} ({words}){advice}.", "refused", said)
    error.status = status
    return error


def failure_in_stream(error: Any) -> ModelError:
    """The status line said 200, so the real status is in the error, if anywhere."""
    if isinstance(error, str):
        return failure(404 if "unexpected endpoint" in error.lower() else 500, error)
    fields = error if isinstance(error, dict) else {}
    codes = [str(fields.get(name)) for name in ("status_code", "status", "code")]
    default = 400 if fields.get("type") == "invalid_request_error" else 500
    status = next((int(code) for code in codes if re.fullmatch(r"[45]\d\d", code)), default)
    return failure(status, json.dumps(error, ensure_ascii=False))


def back_off(error: ModelError, failures: int) -> float | None:
    """How long to wait before another try, or None if there should be none."""
    if failures >= RETRIES.get(error.kind, 0):
        return None
    if error.wait is not None:
        return min(error.wait, LONGEST_WAIT)
    return float(2**failures) * random.uniform(0.4, 0.6)


def _asked_wait(said: str, headers: Mapping[str, str]) -> float | None:
    in_body = re.search(r'"retryDelay": ?"([\d.]+)s"', said)
    for value, unit in (
        (headers.get("retry-after-ms"), 0.001),
        (headers.get("retry-after"), 1.0),
        (in_body and in_body[1], 1.0),
    ):
        if value and re.fullmatch(r"\d+(\.\d+)?", value):
            return float(value) * unit
    return None


def _words(said: str) -> str:
    """The sentence inside an error body, however it is wrapped."""
    inner: Any = said
    with suppress(ValueError, RecursionError):
        inner = json.loads(said)
    while isinstance(inner, list | dict) and inner:
        keys = ("error", "message", "detail", "msg")
        inner = (
            inner[0] if isinstance(inner, list) else next(filter(None, map(inner.get, keys)), "")
        )
    text = re.sub(r"<[^>]*>", " ", str(inner or said))
    return " ".join(text.split())[:300].rstrip(".") or "no reason given"
