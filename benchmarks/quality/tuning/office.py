"""An office, with many tools to choose from."""

from typing import Literal

from agent import tool
from agent.tools.tool import ToolError

DESKS = {"reception": "E-204", "payroll": "E-377"}
STAFF = {"E-204": (12, 4471, "E-377"), "E-377": (19, 4820, "E-204")}


def _staff(employee_id: str) -> tuple:
    if employee_id not in STAFF:
        raise ToolError("That is not an employee id. Use who_staffs to get one.")
    return STAFF[employee_id]


@tool(risk="safe")
def who_staffs(desk: str) -> dict:
    """Find the employee who staffs a desk."""
    if desk.lower() not in DESKS:
        raise ToolError(f"The desks are: {', '.join(DESKS)}.")
    return {"employee_id": DESKS[desk.lower()]}


@tool(risk="safe")
def leave_balance(employee_id: str) -> dict:
    """Days of holiday that an employee has left."""
    return {"days": _staff(employee_id)[0]}


@tool(risk="safe")
def phone_extension(employee_id: str) -> int:
    """An employee's phone extension."""
    return _staff(employee_id)[1]


@tool(risk="safe")
def deputy_of(employee_id: str) -> str:
    """The id of the person who stands in for an employee."""
    return _staff(employee_id)[2]


@tool(risk="safe")
def room_capacity(room: str) -> int:
    """How many people a meeting room seats."""
    return 16 if "oak" in room.lower() else 45


@tool(risk="safe")
def canteen_menu(day: Literal["mon", "tue", "wed", "thu", "fri"]) -> str:
    """What the canteen serves for lunch."""
    return "lentil curry" if day == "thu" else "fish pie"


@tool(risk="safe")
def free_parking() -> dict:
    """Count the free spaces in the car park."""
    return {"free": 23}


@tool(risk="safe")
def printer_status(floor: int) -> str:
    """The state of the printer on a floor."""
    raise ToolError("The print server does not answer.")


@tool(risk="safe")
def mileage_refund(km: float) -> dict:
    """What the company pays back for a trip by car."""
    return {"euros": round(km * 0.38, 2)}


@tool(risk="safe")
def guest_wifi() -> dict:
    """The name of the wireless network for visitors."""
    return {"network": "Lobby-5G"}


@tool
def book_room(room: str, hour: int) -> str:
    """Book a meeting room for an hour today, on the 24-hour clock."""
    return f"Booked, with code K{hour * 53}."
