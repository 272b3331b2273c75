"""Every tool that the app can offer: the built-in ones, the user's files and their MCP servers."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from agent import Tool
from agent.approval import Policy
from agent.tools.calculate import calculate
from agent.tools.clock import current_time
from agent.tools.data import DATA_TOOLS
from agent.tools.delegate import delegate
from agent.tools.documents import DOCUMENT_TOOLS
from agent.tools.files import list_files, read_file, write_file
from agent.tools.mcp import McpServers
from agent.tools.memory import Memories, memory_tools
from agent.tools.plugins import Source, load_plugins, merge
from agent.tools.python import run_python
from agent.tools.web import search_tool, weather_tool, web_tools
from ui.home.settings import Settings, SettingsFile

BUILT_IN = "built-in"


class Toolbox:
    def __init__(self, folder: Path, settings: SettingsFile, memories: Memories) -> None:
        self.folder = folder
        self.settings = settings
        self.servers = McpServers(folder / "mcp.json")
        self._memory = memory_tools(memories)
        self._weather = weather_tool()

    def sources(self) -> list[Source]:
        built_in = Source(BUILT_IN, self._built_in(self.settings.read()))
        return merge([built_in, *load_plugins(self.folder / "tools"), *self.servers.sources()])

    def switched_on(self) -> tuple[list[Tool], Mapping[str, Policy]]:
        off = self.settings.read().switched_off
        tools = {
            key_of(source, tool): _scoped(tool, source)
            for source in self.sources()
            for tool in source.tools
            if key_of(source, tool) not in off
        }
        keys = {tool.name: key for key, tool in tools.items()}
        return list(tools.values()), LivePolicy(self.settings, keys)

    def _built_in(self, settings: Settings) -> list[Tool]:
        return [
            *(calculate, current_time, self._weather, search_tool(settings.searxng_url)),
            *(list_files, read_file, write_file, run_python),
            *web_tools(settings.allowed_hosts),
            *self._memory,
            delegate,
            *DATA_TOOLS,
            *DOCUMENT_TOOLS,
        ]


class LivePolicy(Mapping[str, Policy]):
    """Read from the settings each time, so that a change holds for runs that are under way."""

    def __init__(self, settings: SettingsFile, keys: dict[str, str]) -> None:
        self._settings = settings
        self._keys = keys

    def __getitem__(self, name: str) -> Policy:
        settings, key = self._settings.read(), self._keys[name]
        return "deny" if key in settings.switched_off else settings.policy[key]

    def __iter__(self) -> Iterator[str]:
        return (name for name in self._keys if name in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)


def key_of(source: Source, tool: Tool) -> str:
    """Settings name the source too: two servers may each have a tool of one name."""
    return f"{source.name}/{tool.name}"


def _scoped(tool: Tool, source: Source) -> Tool:
    """For the same reason, "Always" covers a tool from one source only."""
    if source.name == BUILT_IN or tool.scope:
        return tool
    return replace(tool, scope=lambda arguments: source.name)
