"""A model behind an OpenAI-compatible endpoint, and what we have learned of its ways."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import msgspec
from msgspec.structs import replace

from agent.errors import StepglassError
from agent.events import Delta, Prices, Replied, Usage
from agent.models.failures import ModelError
from agent.models.guided import Guided
from agent.models.native import Native
from agent.models.prices import checked, cost
from agent.models.protocol import Protocol, Reader, Tools, user
from agent.models.providers import OPENAI, is_hosted
from agent.models.quirks import NEEDS_RESPONSES, NO_TOOLS, quirk_in
from agent.models.responses import Responses
from agent.models.text import Text
from agent.watch import Watch

if TYPE_CHECKING:
    from agent.models.endpoint import Endpoint
    from agent.models.local import Progress

PROTOCOLS: dict[str, type[Protocol]] = {p.name: p for p in (Native, Responses, Text, Guided)}
LONGEST_REPLY = 500_000  # chunks
BYTES_PER_TOKEN = 3.5  # a little under the usual, for endpoints that count nothing
DROPS_TOOLS = "This model's chat template drops tools"


class Model:
    """`timeout` is how many seconds of silence to bear; a retry gets twice that.

    `prices` are US dollars per million input and output tokens, in place of the list price. With
    no `api_key`, `OPENAI_API_KEY` is used, but only for `OPENAI_BASE_URL`.
    """

    hard_tools: tuple[str, ...] = ()  # never offered, as the model cannot use them well
    reads_slowly = False  # whether it pays to have it read a prompt's opening in advance

    def __init__(
        self,
        name: str,
        base_url: str | None = None,
        api_key: str | None = None,
        protocol: str = "auto",
        *,
        context_window: int | None = None,
        temperature: float | None = None,
        timeout: float = 120.0,
        prices: Prices | None = None,
    ) -> None:
        if protocol != "auto" and protocol not in PROTOCOLS:
            names = ", ".join(PROTOCOLS)
            raise StepglassError(f"There is no protocol {protocol!r}. Use auto, {names}.")
        if not (isinstance(name, str) and name.strip()):
            raise StepglassError("Give the name that the endpoint knows the model by.")
        self.name = name
        self.base_url = clean_url(base_url or default_url())
        if api_key is None and self.base_url == default_url():
            api_key = os.environ.get("OPENAI_API_KEY")
        self.api_key = (api_key or "").strip()
        if not re.fullmatch(r"[ -~]*", self.api_key):
            raise StepglassError("The API key holds a character that no key has. Paste it again.")
        self.context_window = int(context_window) if context_window else None
        self.timeout = timeout
        self.prices = None if prices is None else checked(prices)
        self.options: dict[str, Any] = {} if temperature is None else {"temperature": temperature}
        self.automatic = protocol == "auto"
        preferred = Responses if self.base_url == OPENAI.base_url else Native
        self.protocol = PROTOCOLS.get(protocol, preferred)()
        self.notice = ""  # why `auto` left the protocol that it prefers
        self._tools_arrive = is_hosted(self.base_url)

    def __repr__(self) -> str:
        return f"Model({self.name!r}, base_url={self.base_url!r})"

    @staticmethod
    def local(
        source: str | None = None,
        protocol: str = "auto",
        progress: "Callable[[Progress], None] | None" = None,
    ) -> "Model":
        """The built-in model, or any GGUF file or hub repository, served on this machine."""
        from agent.models.builtin import BuiltIn

        return BuiltIn(source, protocol, progress)

    @cached_property
    def _endpoint(self) -> "Endpoint":
        from agent.models.endpoint import Endpoint  # The SDK takes most of a second to import.

        return Endpoint(self.base_url, self.api_key)

    def endpoint(self) -> "Endpoint":
        return self._endpoint

    def load(self) -> None:
        """Imports the SDK, so that the first step's time is the model's own."""
        _ = self._endpoint

    def fields(self, protocol: Protocol, tools: Tools) -> dict[str, Any]:
        fields = {"model": self.name, "stream": True, **self.options, **protocol.fields(tools)}
        if "no_temperature" in protocol.quirks:
            fields.pop("temperature", None)
        if "no_effort" in protocol.quirks and "tools" in fields:
            fields["reasoning_effort"] = "none"
        return fields

    def ask(
        self, protocol: Protocol, body: bytes, tools: Tools, watch: Watch, failures: int = 0
    ) -> Iterator[Delta | Replied]:
        """One request: its text as it streams, then the whole reply. Raises `ModelError`."""
        reader = protocol.reader(tools)
        try:
            timeout = self.timeout * (2 if failures else 1)
            yield from self._read(protocol.path, body, reader, watch, timeout)
            reply = reader.reply()
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise ModelError("The model's reply arrived garbled.", "passing") from error
        except ModelError:
            watch.check()  # Our own hanging up is no failure.
            raise
        if tools and self.automatic and type(protocol) is Native:
            self._check_tools_arrive(reply)
        if not reply.usage.total:
            written = len(msgspec.json.encode([reply.thought, reply.answer, reply.calls]))
            counts = (round(size / BYTES_PER_TOKEN) for size in (len(body), written))
            reply = replace(reply, usage=Usage(next(counts), next(counts), estimated=True))
        yield reply

    def complete(self, text: str, watch: Watch) -> Replied:
        """A plain reply to one message, with no tools."""
        kind = Responses if isinstance(self.protocol, Responses) else Native
        protocol = kind(self.protocol.quirks)
        body = self.fields(protocol, {}) | {protocol.list_field: [user(text)]}
        *_, reply = self.ask(protocol, msgspec.json.encode(body), {}, watch)
        assert isinstance(reply, Replied)
        return reply

    def adapt(self, error: ModelError, used: Protocol) -> str | None:
        """Changes how we ask, if the error shows a way round, and says what changed."""
        if not error.said or error.kind == "overflow":
            return None
        if self.automatic and isinstance(used, Native):
            if error.said == DROPS_TOOLS:
                return self.fall_back(Guided, DROPS_TOOLS)
            if NEEDS_RESPONSES.search(error.said) and "no_effort" not in used.quirks:
                return self.fall_back(Responses, "This model takes tools only as Responses")
        if self.notice and isinstance(used, Responses) and error.status in (404, 405):
            self.protocol = Native(used.quirks | {"no_effort"})
            return self.fall_back(Native, "The endpoint has no Responses API")
        if quirk := quirk_in(error.said, used.quirks):
            self.protocol = type(used)(used.quirks | {quirk.name})
            return f"The endpoint {quirk.note}, so the request was changed to suit it."
        if self.automatic and isinstance(used, Native | Responses) and NO_TOOLS.search(error.said):
            return self.fall_back(Text, "The endpoint refuses native tool calls")
        return None

    def fall_back(self, protocol: type[Protocol], why: str) -> str:
        self.protocol = protocol(self.protocol.quirks)
        self.notice = f"{why}, so the {protocol.name} protocol is used."
        return self.notice

    def check(self) -> None:
        """Tests the connection with one tiny request. Raises `ModelError`."""
        with Watch(lambda: False) as watch:
            while True:
                try:
                    self.complete("Reply with the word OK.", watch)
                    return
                except ModelError as error:
                    if not self.adapt(error, self.protocol):
                        raise

    def available(self) -> list[str]:
        """The names of the models that this endpoint offers."""
        # Anthropic's list is outside its compatibility layer.
        own = {"x-api-key": self.api_key, "anthropic-version": "2023-06-01"}
        is_anthropic = urlsplit(self.base_url).hostname == "api.anthropic.com"
        listing = self.endpoint().get("models", own if is_anthropic else None)
        try:
            return sorted(str(entry["id"]).removeprefix("models/") for entry in listing["data"])
        except (KeyError, TypeError):
            raise ModelError("The endpoint lists no models, so check its URL.", "fatal") from None

    def cost(self, usage: Usage) -> float:
        """In US dollars. Raises if the price is not known."""
        if (known := cost(usage, self.name, self.base_url, prices=self.prices)) is not None:
            return known
        raise StepglassError(f"The price of {self.name} is not known. Give the model its prices.")

    def _read(
        self, path: str, body: bytes, reader: Reader, watch: Watch, timeout: float
    ) -> Iterator[Delta]:
        with self.endpoint().stream(path, body, watch, timeout) as reply:
            for count, chunk in enumerate(reply.chunks()):
                yield from reader.feed(chunk)
                if reader.overrun:
                    return
                if reader.complete:
                    for chunk in reply.rest():
                        yield from reader.feed(chunk)
                    return
                if count > LONGEST_REPLY:
                    raise ModelError("The model's reply never ended.", "fatal")
        raise ModelError("The model's reply was cut off.", "passing")

    def _check_tools_arrive(self, reply: Replied) -> None:
        """llama.cpp drops tools silently if the template has no place for them, but will say so."""
        if not self._tools_arrive and not reply.calls:
            properties: Any = None
            with suppress(ModelError):
                properties = self.endpoint().get(f"{self.base_url.removesuffix('/v1')}/props")
            match properties:
                case {"chat_template_caps": {"supports_tools": False}}:
                    raise ModelError(f"{DROPS_TOOLS}.", "refused", DROPS_TOOLS)
        self._tools_arrive = True


def default_url() -> str:
    return clean_url(os.environ.get("OPENAI_BASE_URL") or OPENAI.base_url)


def clean_url(url: str) -> str:
    """A base URL as people paste it."""
    url = url.strip().rstrip("/").removesuffix("/chat/completions")
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.username or parts.query:  # Either may hold a key, and the URL is recorded.
            raise StepglassError("Give the base URL without a login or query, and the key apart.")
        if (
            url.isprintable()
            and parts.scheme in ("http", "https")
            and parts.hostname
            and parts.port != 0
        ):
            return url
    raise StepglassError(f"{url!r} is not a base URL. It should look like https://host/v1.")
