"""An operations desk, with many tools to choose from."""

from typing import Literal

from agent import tool
from agent.tools.tool import ToolError

HOSTS = {"atlas": (83, 41, 217), "borealis": (37, 68, 12), "cygnus": (59, 92, 64)}
SERVICES = {"billing": ("cygnus", "payments", "4.12.7"), "gateway": ("atlas", "edge", "2.8.3")}
ON_CALL = {"payments": "rota-kestrel", "edge": "rota-heron"}


def _find(table: dict, key: str):
    if key.lower() not in table:
        raise ToolError(f"{key!r} is unknown. Use one of: {', '.join(table)}.")
    return table[key.lower()]


@tool(risk="safe")
def disk_usage(host: str) -> dict:
    """How full a host's disk is."""
    return {"used_percent": _find(HOSTS, host)[0]}


@tool(risk="safe")
def memory_usage(host: str) -> dict:
    """How much of a host's RAM is in use."""
    return {"used_percent": _find(HOSTS, host)[1]}


@tool(risk="safe")
def uptime(host: str) -> dict:
    """Time since a host last booted."""
    return {"days": _find(HOSTS, host)[2]}


@tool(risk="safe")
def locate_service(service: str) -> dict:
    """Which host a service runs on, and which team owns it."""
    host, team, _ = _find(SERVICES, service)
    return {"host": host, "team": team}


@tool(risk="safe")
def deployed_version(service: str) -> str:
    """The version of a service that is live."""
    return _find(SERVICES, service)[2]


@tool(risk="safe")
def on_call(team: str) -> str:
    """Which rota is on call for a team."""
    return _find(ON_CALL, team)


@tool(risk="safe")
def certificate_expiry(domain: str) -> dict:
    """When a domain's TLS certificate runs out."""
    return {"days_left": 26}


@tool(risk="safe")
def count_alerts(severity: Literal["info", "warning", "critical"]) -> int:
    """Count the open alerts of one severity."""
    return {"info": 131, "warning": 48, "critical": 17}[severity]


@tool(risk="safe")
def last_backup(database: str) -> str:
    """When a database was last backed up."""
    raise ToolError("The backup catalogue is offline.")


@tool(risk="safe")
def queue_length(queue: str) -> int:
    """How many jobs wait in a queue."""
    return 764


@tool
def restart_service(service: str) -> str:
    """Restart a service."""
    _find(SERVICES, service)
    return "Restarted in 38 seconds."
