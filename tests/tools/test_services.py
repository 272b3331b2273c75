"""Weather and search, against loopback stand-ins written from the services' documentation."""

import ddgs
import pytest
from ddgs.exceptions import DDGSException

from agent.events import Attached
from agent.tools.tool import ToolError
from agent.tools.web.search import search_tool
from agent.tools.web.weather import weather_tool
from tests.support.offline import Network, reply
from tests.support.tooling import context_of, use


def place(name, admin1, country, population, latitude):
    found = {"name": name, "admin1": admin1, "country": country, "latitude": latitude}
    return found | {"longitude": 1.5} | ({"population": population} if population else {})


TEXAS = place("Paris", "Texas", "United States", 24_000, 33.7)
PLACES = {
    ("Paris", "en"): [TEXAS, place("Paris", "Île-de-France", "France", 2_100_000, 48.9)],
    ("Paris, Texas", "en"): [TEXAS],
    ("York", "en"): [place("Yorkton", "", "X", 300_000, 1), place("York", "", "UK", 150_000, 54)],
    ("New York", "en"): [
        place("New York", "England", "UK", 150, 53.1),
        place("New York City", "New York", "United States", 8_000_000, 40.7),
    ],
    ("北京", "zh"): [place("北京", "重庆市", "中国", 0, 30.7)],
    ("北京市", "zh"): [place("北京市", "北京市", "中国", 19_000_000, 39.9)],
    ("杭州", "zh"): [place("杭州", "浙江", "中国", 9_000_000, 30.3)],
}
FORECAST = {
    "current": {"time": "2026-03-01T12:00", "temperature_2m": 0.0, "weather_code": 0},
    "daily": {
        "time": ["2026-03-01", "2026-03-02"],
        "weather_code": [61, None],
        "temperature_2m_min": [-2.5, 1.0],
        "temperature_2m_max": [4.0, None],
    },
}


@pytest.fixture(autouse=True)
def network(monkeypatch):
    monkeypatch.setattr(ddgs, "DDGS", None)  # Its client is native code, which nothing else blocks.
    with Network(monkeypatch) as network:
        yield network


@pytest.fixture
def meteo(network):
    def geocode(handler):
        found = PLACES.get((handler.query["name"], handler.query["language"]))
        handler.send({"results": found} if found else {"generationtime_ms": 0.1})

    server = network.serve({"/search": geocode, "/forecast": reply(FORECAST)})
    server.tool = weather_tool(f"{server.url}/search", f"{server.url}/forecast")
    return server


def test_weather_is_compact_and_leaves_out_the_unknown(meteo):
    assert use(meteo.tool, city="Paris", days=2) == {
        "place": "Paris, Île-de-France, France",
        "now": {"conditions": "clear", "temperature_c": 0.0},
        "days": [
            {"date": "2026-03-01", "conditions": "light rain", "low_c": -2.5, "high_c": 4.0},
            {"date": "2026-03-02", "low_c": 1.0},
        ],
        "source": "Open-Meteo.com",
    }
    assert meteo.requests[-1].query.items() >= {("forecast_days", "2"), ("timezone", "auto")}


@pytest.mark.parametrize(
    ("city", "label", "latitude"),
    [
        ("Paris, Texas", "Paris, Texas, United States", 33.7),
        ("Paris,Texas, USA", "Paris, Texas, United States", 33.7),
        ("York", "York, UK", 54),
        ("New York", "New York City, New York, United States", 40.7),
        ("北京", "北京市, 中国", 39.9),
        ("杭州市", "杭州, 浙江, 中国", 30.3),
    ],
)
def test_the_place_meant_is_found_and_named(meteo, city, label, latitude):
    assert use(meteo.tool, city=city)["place"] == label
    assert float(meteo.requests[-1].query["latitude"]) == latitude


def test_weather_that_cannot_be_had_says_why(meteo):
    with pytest.raises(ToolError, match="No place called 'Paris, Narnia'"):
        use(meteo.tool, city="Paris, Narnia")
    with pytest.raises(ToolError, match="1 to 16"):
        use(meteo.tool, city="Paris", days=17)
    for answer, reason in [(reply({}, status=429), "429"), (reply("<html>"), "cannot be read")]:
        meteo.routes["/forecast"] = answer
        with pytest.raises(ToolError, match=reason):
            use(meteo.tool, city="Paris")


def test_without_a_network_they_say_so():
    with pytest.raises(ToolError, match="could not be reached"):
        use(weather_tool("http://down.test/", "http://down.test/"), city="Paris")
    with pytest.raises(ToolError, match="could not be reached"):
        use(search_tool("http://down.test"), query="news")


@pytest.mark.parametrize("ending", ["", "/", "/search"])
def test_searxng(network, ending):
    results = [
        {"url": f"https://a.test/{n}", "title": "A\n b", "content": "x" * 999} for n in "123456"
    ]
    server = network.serve({"/search": reply({"results": results})})
    found = use(search_tool(server.url + ending), query="a&b 北京").data
    assert server.requests[0].query == {"q": "a&b 北京", "format": "json"}
    assert len(found) == 5
    assert found[0] == {"title": "A b", "url": "https://a.test/1", "snippet": "x" * 299 + "…"}


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (reply(status=403), "search.formats"),
        (reply({"results": [], "unresponsive_engines": [["a", "timeout"]]}), "could not reach"),
    ],
)
def test_searxng_failures(network, answer, reason):
    with pytest.raises(ToolError, match=reason):
        use(search_tool(network.serve({"/search": answer}).url), query="news")


def test_search_without_a_key(monkeypatch):
    class Stub:
        def text(self, query, max_results):
            if query != "news":
                raise DDGSException(query)
            return [{"title": "T", "href": "https://a.test/", "body": "B"}]

    monkeypatch.setattr(ddgs, "DDGS", Stub)
    found = use(search_tool(), query="news").data
    assert found == [{"title": "T", "url": "https://a.test/", "snippet": "B"}]
    for error, reason in [("No results found.", "limiting"), ("ConnectError", "network")]:
        with pytest.raises(ToolError, match=reason):
            use(search_tool(), query=error)


def test_search_is_risky_once_there_is_an_attachment():
    judge = search_tool().judge
    assert judge({"query": "q"}, context_of()) == "safe"
    assert judge({"query": "q"}, context_of(Attached("a.csv", "a table", "me"))) == "risky"
