"""A travel desk."""

from agent import tool
from agent.tools.tool import ToolError

FLIGHTS = {"oslo": "SK412", "lisbon": "TP871", "tokyo": "NH218", "东京": "NH218"}
STATUS = {
    "SK412": {"gate": "B17", "delay_minutes": 25},
    "TP871": {"gate": "C42", "delay_minutes": 0},
    "NH218": {"gate": "D36", "delay_minutes": 70},
}
RATES = {"EUR": 1.0, "USD": 1.08, "JPY": 163.0, "NOK": 11.6}


@tool(risk="safe")
def next_flight(destination: str) -> dict:
    """Find the next flight to a city."""
    if destination.lower() not in FLIGHTS:
        raise ToolError("No flight goes there.")
    return {"flight": FLIGHTS[destination.lower()]}


@tool(risk="safe")
def flight_status(flight: str) -> dict:
    """Get the gate and delay of a flight, by its number."""
    if flight not in STATUS:
        raise ToolError("Unknown flight. Write its number with no spaces.")
    return STATUS[flight]


@tool(risk="safe")
def walking_time(gate: str) -> dict:
    """How long it takes to walk to a gate."""
    if gate not in {status["gate"] for status in STATUS.values()}:
        raise ToolError("There is no such gate.")
    return {"minutes": int(gate[1:]) // 2}


@tool(risk="safe")
def convert_money(amount: float, source: str, target: str) -> float:
    """Convert an amount between currencies."""
    if not {source, target} <= RATES.keys():
        raise ToolError(f"Use currency codes: {', '.join(RATES)}.")
    return round(amount / RATES[source] * RATES[target], 2)
