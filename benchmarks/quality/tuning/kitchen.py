"""A recipe collection and a pantry."""

from agent import tool
from agent.tools.tool import ToolError

RECIPES = {"shakshuka": 61, "risotto": 28, "dumplings": 93, "饺子": 93}
DETAILS = {
    61: {"minutes": 35, "serves": 2, "main_ingredient": "eggs"},
    28: {"minutes": 55, "serves": 4, "main_ingredient": "rice"},
    93: {"minutes": 80, "serves": 6, "main_ingredient": "flour"},
}
PANTRY = {"eggs": "14", "rice": "850 g", "flour": "1200 g", "butter": "375 g"}


@tool(risk="safe")
def search_recipes(dish: str) -> dict:
    """Search the collection for a dish, and get its recipe number."""
    for name, number in RECIPES.items():
        if name in dish.lower():
            return {"recipe_number": number}
    raise ToolError("The collection has no such dish.")


@tool(risk="safe")
def recipe_details(recipe_number: int) -> dict:
    """Get a recipe's cooking time, servings and main ingredient."""
    if recipe_number not in DETAILS:
        raise ToolError("No recipe has that number. Search for the dish first.")
    return DETAILS[recipe_number]


@tool(risk="safe")
def pantry_stock(ingredient: str) -> str:
    """See how much of an ingredient is left in the pantry."""
    if ingredient.lower() not in PANTRY:
        raise ToolError(f"Not found. The pantry's labels are: {', '.join(PANTRY)}.")
    return PANTRY[ingredient.lower()]


@tool(risk="safe")
def oven_celsius(fahrenheit: float) -> int:
    """Convert an oven temperature from Fahrenheit to Celsius."""
    return round((fahrenheit - 32) / 1.8)
