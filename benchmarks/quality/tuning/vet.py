"""A veterinary practice."""

from agent import tool
from agent.tools.tool import ToolError

PETS = {
    "biscuit": {"pet_id": "P-318", "species": "dog", "owner_id": "O-72"},
    "mango": {"pet_id": "P-547", "species": "cat", "owner_id": "O-19"},
    "pepper": {"pet_id": "P-902", "species": "rabbit", "owner_id": "O-44"},
}
WEIGHTS = {"P-318": 23.4, "P-547": 4.7, "P-902": 1.9}
PHONES = {"O-72": "555-0172", "O-19": "555-0146", "O-44": "555-0138"}
SLOTS = {"monday": "09:40", "tuesday": "14:20", "friday": "11:15"}


@tool(risk="safe")
def find_pet(name: str) -> dict:
    """Find a pet's record by its name."""
    if name.lower() not in PETS:
        raise ToolError(f"No pet is called {name}.")
    return PETS[name.lower()]


@tool(risk="safe")
def latest_weight(pet_id: str) -> dict:
    """Get a pet's last recorded weight."""
    if pet_id not in WEIGHTS:
        raise ToolError(f"{pet_id} is not a pet id. Get the id from find_pet.")
    return {"kg": WEIGHTS[pet_id]}


@tool(risk="safe")
def owner_phone(owner_id: str) -> str:
    """Get the phone number of a pet's owner."""
    if owner_id not in PHONES:
        raise ToolError("There is no owner with that id.")
    return PHONES[owner_id]


@tool(risk="safe")
def wormer_dose(weight_kg: float) -> dict:
    """Work out the dose of wormer for an animal of a given weight."""
    return {"dose_mg": round(weight_kg * 15, 1)}


@tool(risk="safe")
def next_free_slot(weekday: str) -> str:
    """Get the first free appointment on a day of the week."""
    if weekday.lower() not in SLOTS:
        raise ToolError("The practice is closed on that day.")
    return SLOTS[weekday.lower()]
