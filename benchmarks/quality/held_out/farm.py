"""A farm, with many tools to choose from."""

from typing import Literal

from agent import tool
from agent.tools.tool import ToolError

FIELDS = {
    "brook": {"crop": "barley", "hectares": 14, "moisture": 33, "probe": "PR-7"},
    "hilltop": {"crop": "oats", "hectares": 22, "moisture": 19, "probe": "PR-2"},
}
PRICES = {"barley": 168, "oats": 143, "wheat": 197}
BATTERIES = {"PR-7": 81, "PR-2": 46}


def _find(table: dict, key: str):
    if key.lower() not in table:
        raise ToolError(f"Not known. Choose from: {', '.join(table)}.")
    return table[key.lower()]


@tool(risk="safe")
def field_plan(field: str) -> dict:
    """What grows in a field, and its area."""
    return {key: _find(FIELDS, field)[key] for key in ("crop", "hectares")}


@tool(risk="safe")
def soil_moisture(field: str) -> dict:
    """How wet the soil of a field is."""
    return {"percent": _find(FIELDS, field)["moisture"]}


@tool(risk="safe")
def market_price(crop: str) -> dict:
    """Today's price of a tonne of a crop."""
    return {"euros": _find(PRICES, crop)}


@tool(risk="safe")
def probe_battery(probe: str) -> dict:
    """The charge that is left in a soil probe."""
    if probe not in BATTERIES:
        raise ToolError("There is no such probe.")
    return {"percent": BATTERIES[probe]}


@tool(risk="safe")
def head_count(animal: Literal["cattle", "sheep", "hens"]) -> int:
    """Count the animals of one kind."""
    return {"cattle": 57, "sheep": 284, "hens": 930}[animal]


@tool(risk="safe")
def milk_yield() -> dict:
    """How much milk the herd gave yesterday."""
    return {"litres": 1265}


@tool(risk="safe")
def diesel_level() -> dict:
    """How much fuel is in the yard's tank."""
    return {"litres": 740}


@tool(risk="safe")
def silo_temperature(silo: int) -> dict:
    """The temperature inside a grain silo."""
    raise ToolError("The silo's sensor is disconnected.")


@tool(risk="safe")
def rainfall(days: int) -> dict:
    """The rain that has fallen in the last few days."""
    return {"mm": days * 4 + 1}


@tool(risk="safe")
def tractor_service(tractor: str) -> str:
    """When a tractor's next service is due."""
    return "in 65 working hours"


@tool
def start_irrigation(field: str, minutes: int) -> str:
    """Water a field for some minutes."""
    _find(FIELDS, field)
    return f"Started. It will use {minutes * 90} litres."
