"""Tools from MCP servers: their settings, a connection to each, and the set as a whole."""

from agent.tools.mcp.config import ServerConfig, parse, secrets
from agent.tools.mcp.servers import McpServers

__all__ = ["McpServers", "ServerConfig", "parse", "secrets"]
