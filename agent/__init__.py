"""The engine. It knows nothing of Streamlit or SQL; start reading at `loop.py`."""

from agent.agent import Agent
from agent.errors import Busy, NotFound, StepglassError, StoreError
from agent.events import Delta, Observation
from agent.models.model import Model
from agent.state import Run
from agent.tools.tool import Context, Preview, Tool, ToolError, tool

__all__ = [
    "Agent",
    "Busy",
    "Context",
    "Delta",
    "Model",
    "NotFound",
    "Observation",
    "Preview",
    "Run",
    "StepglassError",
    "StoreError",
    "Tool",
    "ToolError",
    "tool",
]
