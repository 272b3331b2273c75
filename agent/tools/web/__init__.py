"""The tools that use the network.

`pages` go where the model says, so they pass the guard in `network`. `search` and `weather` ask a
`service` whose address the model cannot choose.
"""

from agent.tools.web.pages import web_tools
from agent.tools.web.search import search_tool
from agent.tools.web.weather import weather_tool

__all__ = ["search_tool", "weather_tool", "web_tools"]
