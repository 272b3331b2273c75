"""Totals for charts. Days are in UTC. Only work done here counts: no copy and no import."""

from dataclasses import dataclass, replace
from datetime import date

import msgspec

from agent.events import Prices
from storage.databases.database import Database

_THEIRS = "EXISTS (SELECT 1 FROM conversations WHERE id = conversation AND owner = :owner)"
OWNED = {  # true of each table's rows that belong to :owner
    "runs": _THEIRS,
    "tool_calls": _THEIRS,
    "usage": f"run IN (SELECT id FROM runs WHERE {_THEIRS})",
}
DAYS = """
SELECT substr(started_at, 1, 10), count(*), count(*) FILTER (WHERE status = 'failed'),
    avg(seconds) FILTER (WHERE result IS NOT NULL), max(seconds) FILTER (WHERE result IS NOT NULL)
FROM runs WHERE started_at >= :since AND root = id AND origin = 'own' AND {runs}
GROUP BY 1 ORDER BY 1"""
TOKENS = """
SELECT day, model, endpoint, sum(input), sum(cached), sum(output), prices
FROM usage WHERE day >= :since AND {usage}
GROUP BY 1, 2, 3, 7 HAVING sum(input + output) > 0 ORDER BY 1, 2, 3, 7"""
TOOLS = """
SELECT tool, count(*), count(*) FILTER (WHERE outcome IN ('failed', 'invalid')),
    count(*) FILTER (WHERE outcome = 'denied' OR decision = 'denied'),
    coalesce(sum(seconds), 0), avg(seconds)
FROM tool_calls WHERE proposed_at >= :since AND {tool_calls} GROUP BY 1 ORDER BY 2 DESC, 1"""

_prices = msgspec.json.Decoder(Prices | None).decode


@dataclass(frozen=True)
class Day:
    day: str
    runs: int
    failures: int
    mean_seconds: float | None  # at work, of the runs that have ended
    max_seconds: float | None


@dataclass(frozen=True)
class Tokens:
    day: str
    model: str
    endpoint: str
    input: int
    cached: int  # a part of `input`
    output: int
    prices: Prices | None = None  # if the model was given its own


@dataclass(frozen=True)
class ToolTotals:
    tool: str
    calls: int
    failures: int
    denials: int
    seconds: float
    mean_seconds: float | None  # of the calls that ran


@dataclass(frozen=True)
class Overview:
    days: list[Day]
    tokens: list[Tokens]
    tools: list[ToolTotals]

    @classmethod
    def read(cls, database: Database, since: date | None, owner: str | None) -> "Overview":
        day = since.isoformat()[:10] if since else ""
        owned = dict.fromkeys(OWNED, "TRUE") if owner is None else OWNED
        days, tokens, tools = (
            database.fetch(query.format(**owned), since=day, owner=owner)
            for query in (DAYS, TOKENS, TOOLS)
        )
        return cls(
            [Day(*row) for row in days],
            [replace(Tokens(*row), prices=_prices(prices)) for *row, prices in tokens],
            [ToolTotals(*row) for row in tools],
        )
