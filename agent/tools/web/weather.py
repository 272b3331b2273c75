"""The weather from Open-Meteo. The answer names the place found, since many share a name."""

import re
from typing import Any

from msgspec import Struct

from agent.tools.tool import Tool, ToolError, tool
from agent.tools.web.service import ask

GEOCODING_URL = "https://geocoding-api.open-meteo.com/v1/search"
FORECAST_URL = "https://api.open-meteo.com/v1/forecast"
MAX_DAYS = 16

# The codes of WMO table 4677 that Open-Meteo uses.
CONDITIONS = {
    0: "clear", 1: "mainly clear", 2: "partly cloudy", 3: "overcast",
    45: "fog", 48: "freezing fog",
    51: "light drizzle", 53: "drizzle", 55: "dense drizzle",
    56: "light freezing drizzle", 57: "dense freezing drizzle",
    61: "light rain", 63: "rain", 65: "heavy rain",
    66: "light freezing rain", 67: "heavy freezing rain",
    71: "light snow", 73: "snow", 75: "heavy snow", 77: "snow grains",
    80: "light showers", 81: "showers", 82: "violent showers",
    85: "light snow showers", 86: "heavy snow showers",
    95: "thunderstorm", 96: "thunderstorm with hail", 99: "thunderstorm with heavy hail",
}  # fmt: skip

# Open-Meteo's name for each variable, and ours, which carries the unit.
CURRENT = {
    "weather_code": "conditions",
    "temperature_2m": "temperature_c",
    "relative_humidity_2m": "humidity_percent",
    "wind_speed_10m": "wind_kmh",
}
DAILY = {
    "weather_code": "conditions",
    "temperature_2m_min": "low_c",
    "temperature_2m_max": "high_c",
    "precipitation_probability_max": "precipitation_chance_percent",
}


class _Place(Struct):
    name: str
    latitude: float
    longitude: float
    population: int = 0
    admin1: str = ""
    country: str = ""

    @property
    def label(self) -> str:
        return ", ".join(filter(None, dict.fromkeys((self.name, self.admin1, self.country))))


class _Places(Struct):
    results: list[_Place] = []


class _Forecast(Struct):
    current: dict[str, Any]
    daily: dict[str, list[Any]]


def weather_tool(geocoding_url: str = GEOCODING_URL, forecast_url: str = FORECAST_URL) -> Tool:
    @tool(risk="safe")
    def get_weather(city: str, days: int = 1) -> dict[str, Any]:
        """Get a city's weather now and for some days, starting today."""
        if not 1 <= days <= MAX_DAYS:
            raise ToolError(f"Ask for 1 to {MAX_DAYS} days.")
        place = _find(geocoding_url, city)
        query: dict[str, str | float] = {
            "latitude": place.latitude,
            "longitude": place.longitude,
            "current": ",".join(CURRENT),
            "daily": ",".join(DAILY),
            "forecast_days": days,
            "timezone": "auto",
        }
        forecast = ask("Open-Meteo", forecast_url, query, _Forecast)
        rows = zip(*forecast.daily.values(), strict=False)
        daily = [dict(zip(forecast.daily, row, strict=True)) for row in rows]
        return {
            "place": place.label,
            "now": _renamed(forecast.current, CURRENT),
            "days": [_renamed(day, {"time": "date", **DAILY}) for day in daily],
            "source": "Open-Meteo.com",
        }

    return get_weather


def _find(url: str, city: str) -> _Place:
    """The largest place of that name. Open-Meteo itself narrows by a region after a comma."""
    name, *regions = (part.strip() for part in re.split("[,，]", city))
    chinese = re.search(r"[\u4e00-\u9fff]", name)
    # A Chinese city may be listed only with 市, or only without, while villages have the other.
    bare = name.removesuffix("市")
    names = [bare, f"{bare}市"] if chinese else [name]
    places = []
    for spelling in names:
        query = {
            "name": ", ".join(filter(None, [spelling, *regions[:1]])),
            "language": "zh" if chinese else "en",
            "count": "20",
        }
        places += ask("Open-Meteo", url, query, _Places).results
    if not places:
        raise ToolError(
            f"No place called {city!r} was found. Give its English name, with the state or "
            "country in full after a comma."
        )
    return max(places, key=lambda place: _weight(place, names))


def _weight(place: _Place, names: list[str]) -> int:
    """A search also matches the start of a name, so an exact name counts for more.

    Not for everything: New York is New York City, and not a hamlet with just those words.
    """
    exact = place.name.casefold() in map(str.casefold, names)
    return (place.population + 1) * (100 if exact else 1)


def _renamed(values: dict[str, Any], names: dict[str, str]) -> dict[str, Any]:
    """What the service does not know is left out."""
    known = {ours: values[key] for key, ours in names.items() if values.get(key) is not None}
    if "conditions" in known:
        known["conditions"] = CONDITIONS.get(known["conditions"], f"WMO {known['conditions']}")
    return known
