"""The built-in model as a `Model`. Its server's address may change, so none is recorded."""

from collections.abc import Callable

from agent.models import local
from agent.models.endpoint import Endpoint
from agent.models.guided import GRAMMARS, Guided
from agent.models.model import DROPS_TOOLS, Model

LONGEST_REPLY = 2048  # tokens; a small model that loops would otherwise go on for minutes


class BuiltIn(Model):
    reads_slowly = True

    def __init__(
        self, source: str | None, protocol: str, progress: Callable[[local.Progress], None] | None
    ) -> None:
        self.source = source or local.DEFAULT
        server = local.serve(self.source, progress or local.print_progress)
        super().__init__(
            server.name,
            server.base_url,
            server.api_key,
            protocol,
            context_window=server.context_window,
            temperature=0,
            timeout=600,  # It is silent while it reads the prompt, which is slow on a CPU.
            prices=(0, 0),
        )
        self.base_url = "built-in"
        self.options["max_tokens"] = LONGEST_REPLY
        self._endpoint = Endpoint(server.base_url, server.api_key)
        self._tools_arrive = True
        if self.automatic and not server.supports_tools:
            self.fall_back(Guided, DROPS_TOOLS)
        if isinstance(self.protocol, Guided):
            self.protocol, self.hard_tools = Guided(frozenset({GRAMMARS})), ("delegate",)

    def endpoint(self) -> Endpoint:
        server = local.serve(self.source)  # This starts it again if it has died.
        if server.api_key != self._endpoint.api_key:
            self._endpoint = Endpoint(server.base_url, server.api_key)
        return self._endpoint
