"""What a run works with."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from agent.approval import Policy
from agent.context.observations import PAGER
from agent.events import Equipment
from agent.limits import Limits
from agent.models.model import Model
from agent.models.protocol import Protocol, Tools
from agent.tools.tool import Tool


@dataclass(frozen=True)
class Setup:
    model: Model
    tools: Sequence[Tool]
    policy: Mapping[str, Policy]
    limits: Limits
    instructions: str
    workspaces: Path
    reviews: int = 0  # the most in one run

    def equipment(self, offered: Tools, protocol: Protocol, window: int | None) -> Equipment:
        """The same as data, for the record."""
        return Equipment(
            [(t.name, t.description, t.parameters) for t in offered.values() if t.name != PAGER],
            self.instructions,
            vars(self.limits),
            self.model.options,
            sorted(protocol.quirks),
            window,
            int(self.reviews),
        )
