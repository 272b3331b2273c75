"""Reading what a model wrote: any reply gives calls, an answer or a problem, in linear time."""

from agent.models.reading.calls import Reading, read_call
from agent.models.reading.live import Live
from agent.models.reading.reply import read_text

__all__ = ["Live", "Reading", "read_call", "read_text"]
