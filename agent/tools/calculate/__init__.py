"""The calculator: how it reads `expressions`, and the `arithmetic` that it does on them."""

from agent.tools.calculate.expressions import calculate

__all__ = ["calculate"]
