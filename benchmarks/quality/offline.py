"""The app's own tools, with fixed results in place of those that would reach the internet."""

from collections.abc import Iterable
from dataclasses import replace

from agent import Tool


def get_weather(city: str, days: int = 1) -> dict[str, object]:
    now = {"conditions": "clear sky", "temperature_c": 31, "humidity_percent": 40, "wind_kmh": 9}
    today = {"date": "2026-07-14", "conditions": "clear sky", "low_c": 19, "high_c": 31}
    return {"place": city, "now": now, "days": [today], "source": "Open-Meteo.com"}


def search_web(query: str) -> list[dict[str, str]]:
    snippet = "Finished in 2019, the Glasswater Tower stands 412 metres tall."
    return [{"title": "Glasswater Tower", "url": "https://example.com/tower", "snippet": snippet}]


def offline(tools: Iterable[Tool]) -> list[Tool]:
    """`fetch_url` is made to ask for every address, and no task allows it."""
    changes = {
        "get_weather": {"function": get_weather},
        "search_web": {"function": search_web},
        "fetch_url": {"judge": None},
    }
    return [replace(tool, **changes.get(tool.name, {})) for tool in tools]
