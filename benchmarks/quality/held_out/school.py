"""A school's front office."""

from agent import tool
from agent.tools.tool import ToolError

PUPILS = {"noor": ("S-208", "7B"), "felix": ("S-351", "9A"), "mei": ("S-416", "8C")}
ABSENCES = {"S-208": 3, "S-351": 11, "S-416": 6}
CLASSES = {"7B": ("T-14", 27), "9A": ("T-52", 31), "8C": ("T-39", 24)}
OFFICE_HOURS = {"T-14": "Monday", "T-52": "Thursday", "T-39": "Friday"}
TERMS = {"autumn": "18 December", "spring": "26 March", "summer": "16 July"}


@tool(risk="safe")
def lookup_pupil(first_name: str) -> dict:
    """Look a pupil up in the register."""
    if first_name.lower() not in PUPILS:
        raise ToolError(f"{first_name} is not in the register.")
    number, form = PUPILS[first_name.lower()]
    return {"pupil_number": number, "class_code": form}


@tool(risk="safe")
def absences(pupil_number: str) -> dict:
    """Count the days that a pupil has missed this year."""
    if pupil_number not in ABSENCES:
        raise ToolError("Unknown pupil number.")
    return {"days": ABSENCES[pupil_number]}


@tool(risk="safe")
def class_info(class_code: str) -> dict:
    """Get the size and the teacher of a class."""
    if class_code not in CLASSES:
        raise ToolError("There is no class with that code.")
    teacher, size = CLASSES[class_code]
    return {"teacher_id": teacher, "size": size}


@tool(risk="safe")
def office_day(teacher_id: str) -> str:
    """The weekday on which a teacher sees parents."""
    if teacher_id not in OFFICE_HOURS:
        raise ToolError("No teacher has that id.")
    return OFFICE_HOURS[teacher_id]


@tool(risk="safe")
def term_end(term: str) -> str:
    """The last day of a term."""
    if term.lower() not in TERMS:
        raise ToolError(f"The terms are called {', '.join(TERMS)}.")
    return TERMS[term.lower()]
