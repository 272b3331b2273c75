"""Reading a URL as the HTTP client will, and telling whether the model made it up.

A URL that the model composed can carry data out; one that it only repeats cannot.
"""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from agent.state import Conversation
from agent.tools.tool import ToolError

if TYPE_CHECKING:
    from httpx2 import URL

MAX_LENGTH = 8_000
_CJK = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
# What cannot be in a typed URL: spaces, quotes, and Chinese or other wide punctuation.
_STOP = r"\s<>\"`\u2014\u2018-\u201f\u2026\u3000-\u303f\uff00-\uff65"
_HOST = r"(?:[a-z0-9-]{1,63}\.){1,9}[a-z]{2}|\d{1,3}(?:\.\d{1,3}){3}|localhost"
_TYPED = re.compile(
    rf"(?:https?://|(?<![^\W{_CJK}])(?<![@./\\-])(?={_HOST}))"
    rf"(?:(?!\]\()[^{_STOP}])+",
    re.IGNORECASE,
)


def parse(text: str) -> "URL":
    """An http or https URL. One without a scheme is https."""
    import httpx2

    text = text.strip()
    try:
        url = httpx2.URL(text if re.match(r"[a-zA-Z][\w+.-]*://", text) else f"https://{text}")
        usable = url.scheme in ("http", "https") and url.host and (url.port or 1) in range(1, 2**16)
    except (httpx2.InvalidURL, ValueError):
        usable = False
    if not usable or len(text) > MAX_LENGTH or not re.fullmatch(rb"[\w.:-]+", url.raw_host):
        raise ToolError("That is not a web address. Give one like https://example.com/page.")
    if url.userinfo:  # It also makes https://trusted@other look like a visit to `trusted`.
        raise ToolError("A URL with a name or password before @ is refused. Leave that part out.")
    return url.copy_with(raw_path=url.raw_path)  # so that an empty path is /


def is_given(text: str, conversation: Conversation) -> bool:
    """Whether the user typed exactly this URL, or a search returned it."""
    wanted = _canonical(text)
    return bool(wanted) and any(
        _canonical(form) == wanted
        for given in _given(conversation)
        for form in {given, given.partition("#")[0]}
    )


def _canonical(text: str) -> str:
    try:
        return str(parse(text))
    except ToolError:
        return ""


def _given(conversation: Conversation) -> Iterator[str]:
    for run in conversation.all_runs.values():
        if not run.started.call:  # A sub-agent's message was written by a model.
            yield from _typed(run.message)
        for call in run.calls.values():
            if call.name == "search_web" and call.ended and call.ended.observation.success:
                match call.ended.observation.data:
                    case list(results):
                        yield from (str(r.get("url")) for r in results if isinstance(r, dict))


def _typed(message: str) -> Iterator[str]:
    """Each way to read the URLs in a message, whose ends are not always plain to see."""
    for found in _TYPED.findall(message):
        # Chinese text may be part of the path, or follow it without a space.
        words = re.split(f"[{_CJK}]+", found)
        for word in {found, words[0], *(w for w in words[1:] if _TYPED.match(w))}:
            bare = word.rstrip(".,;:!?)]}'*_")
            for end in range(len(bare), min(len(word), len(bare) + 5) + 1):
                yield word[:end]
                if not word.lower().startswith(("http://", "https://")):
                    yield f"http://{word[:end]}"
