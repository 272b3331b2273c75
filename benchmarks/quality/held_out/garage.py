"""A car repair shop."""

from agent import tool
from agent.tools.tool import ToolError

CARS = {"KV19XRT": ("J-730", 84200), "LM68PDA": ("J-655", 131900)}
JOBS = {
    "J-730": {"work": "new clutch", "stage": "waiting for a part", "part_code": "CL-90"},
    "J-655": {"work": "front brakes", "stage": "road test", "part_code": "BR-24"},
}
PARTS = {"CL-90": (312, "Wednesday"), "BR-24": (89, "Monday")}


@tool(risk="safe")
def car_record(plate: str) -> dict:
    """Get a car's mileage and open job by its number plate."""
    if plate not in CARS:
        raise ToolError("No car has that plate. Plates are in capitals, with no spaces.")
    return {"job_id": CARS[plate][0], "miles": CARS[plate][1]}


@tool(risk="safe")
def job_sheet(job_id: str) -> dict:
    """See what work a job is for, and what stage it has reached."""
    if job_id not in JOBS:
        raise ToolError("That is not a job id. car_record gives it.")
    return JOBS[job_id]


@tool(risk="safe")
def part_details(part_code: str) -> dict:
    """Get the price and the delivery day of a spare part."""
    if part_code not in PARTS:
        raise ToolError("That part is not in the catalogue.")
    return {"pounds": PARTS[part_code][0], "delivery": PARTS[part_code][1]}


@tool(risk="safe")
def labour_cost(hours: float) -> dict:
    """Work out the charge for some hours of labour."""
    return {"pounds": round(hours * 74, 2)}
