"""Web search: through the user's SearXNG if there is one, otherwise through ddgs, with no key."""

from msgspec import Struct

from agent.events import Arguments, Observation, Risk
from agent.tools.tool import Context, Tool, ToolError, tool
from agent.tools.web.service import NO_GUESSING, Refused, ask

MAX_RESULTS = 5
MAX_SNIPPET = 300


class _Result(Struct):
    url: str | None = None
    title: str | None = None
    content: str | None = None


class _Page(Struct):
    results: list[_Result]
    unresponsive_engines: list[object] = []


def search_tool(searxng_url: str = "") -> Tool:
    @tool(risk="safe", judge=_judge)
    def search_web(query: str) -> Observation:
        """Search the web."""
        if not query.strip():
            raise ToolError("Give the words to search for.")
        results = _searxng(searxng_url, query) if searxng_url else _ddgs(query)
        found = [
            {"title": _short(result.title), "url": result.url, "snippet": _short(result.content)}
            for result in results
            if result.url
        ]
        message = "" if found else "Nothing was found. Try other words."
        return Observation(True, found[:MAX_RESULTS], message)

    return search_web


def _judge(arguments: Arguments, context: Context) -> Risk:
    """A query can carry an attachment's contents out."""
    return "risky" if context.conversation.attachments else "safe"


def _searxng(url: str, query: str) -> list[_Result]:
    url = url.strip().rstrip("/").removesuffix("/search") + "/search"
    try:
        page = ask("SearXNG", url, {"q": query, "format": "json"}, _Page)
    except Refused as error:
        if error.status != 403:
            raise
        advice = "Tell the user to add json to search.formats in its settings.yml."
        raise ToolError(f"SearXNG refused the request (HTTP 403). {advice}") from None
    if page.unresponsive_engines and not page.results:
        raise ToolError(f"SearXNG could not reach its search engines. {NO_GUESSING}")
    return page.results


def _ddgs(query: str) -> list[_Result]:
    from ddgs import DDGS
    from ddgs.exceptions import DDGSException

    try:
        results = DDGS().text(query, max_results=MAX_RESULTS)
    except DDGSException as error:
        # ddgs reports a rate limit in the same words as a search without a match.
        if "No results" in str(error):
            problem = "Nothing matched, or the search engines are limiting requests."
        else:
            problem = "The search engines could not be reached; the network may be down."
        raise ToolError(f"{problem} {NO_GUESSING}") from None
    return [_Result(found.get("href"), found.get("title"), found.get("body")) for found in results]


def _short(text: str | None) -> str:
    text = " ".join((text or "").split())
    return text if len(text) <= MAX_SNIPPET else text[: MAX_SNIPPET - 1] + "…"
