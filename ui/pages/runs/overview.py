"""Totals and charts: by day, by model and by tool."""

from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import Any

import streamlit as st

from agent.events import Usage
from agent.models import prices
from storage import Overview
from storage.overview import Tokens
from ui import session, text

PERIODS = {"7 days": 7, "30 days": 30, "90 days": 90, "A year": 365}
COUNTS = {"Failed", "Denied", "Tokens in", "Of those, cached", "Tokens out"}
INDIGO, PALE, TEAL, RED = "#6366f1", "#a5b4fc", "#14b8a6", "#ef4444"

Series = dict[str, tuple[str, Iterable[tuple[str, float | None]]]]  # name: colour, (day, value)


def overview() -> None:
    period = st.segmented_control(
        "Period", PERIODS, default="30 days", required=True, label_visibility="collapsed"
    )
    today = datetime.now(UTC).date()
    days = [today - timedelta(back) for back in reversed(range(PERIODS[period]))]
    totals = session.home().store.overview(days[0])
    if not totals.days:
        return text.notice("No runs in this period.")
    costs = {row: _cost(row) for row in totals.tokens}
    _figures(totals, costs)
    with st.container(key="charts", horizontal=True):
        for title, series in _charts(totals, costs).items():
            with st.container(border=True, gap="xsmall"):
                text.strong(title)
                _chart(title, series, [day.isoformat() for day in days])
    _tables(totals, costs)
    return text.caption("Days are in UTC. Costs are estimates. Imported runs are left out.")


def _cost(row: Tokens) -> float | None:
    noon = datetime.fromisoformat(f"{row.day}T12:00Z").timestamp()
    usage = Usage(row.input, row.output, row.cached)
    return prices.cost_of_many(usage, row.model, row.endpoint, noon, row.prices)


def _figures(totals: Overview, costs: dict[Tokens, float | None]) -> None:
    store = session.home().store
    under_way = (row for status in ("running", "waiting") for row in store.runs(status=status))
    untimed = Counter(row.started_at[:10] for row in under_way)
    timed = [(day.mean_seconds or 0, day.runs - untimed[day.day]) for day in totals.days]
    mean = sum(seconds * runs for seconds, runs in timed) / (sum(runs for _, runs in timed) or 1)
    known, whole = sum(filter(None, costs.values())), prices.total(costs.values())
    figures = {
        "Runs": f"{sum(day.runs for day in totals.days):,}",
        "Failed": f"{sum(day.failures for day in totals.days):,}",
        "Mean time": text.duration(mean) if mean else "unknown",
        "Tokens": f"{sum(row.input + row.output for row in totals.tokens):,}",
        "Cost": f"{text.dollars(known)} + unknown"
        if known and whole is None
        else text.dollars(whole),
    }
    cells = "".join(
        f"<div><dt>{name}</dt><dd>{value}</dd></div>" for name, value in figures.items()
    )
    st.html(f'<dl class="sg-figures">{cells}</dl>')


def _charts(totals: Overview, costs: dict[Tokens, float | None]) -> dict[str, Series]:
    days, tokens = totals.days, totals.tokens
    partly = ", where the price is known" * (None in costs.values())
    return {
        "Runs": {
            "Did not fail": (INDIGO, [(day.day, day.runs - day.failures) for day in days]),
            "Failed": (RED, [(day.day, day.failures) for day in days]),
        },
        "Seconds at work": {"Mean of a run": (INDIGO, [(d.day, d.mean_seconds) for d in days])},
        "Tokens": {
            "In": (INDIGO, [(row.day, row.input - row.cached) for row in tokens]),
            "In, cached": (PALE, [(row.day, row.cached) for row in tokens]),
            "Out": (TEAL, [(row.day, row.output) for row in tokens]),
        },
        f"Cost{partly}": {"US dollars": (TEAL, [(row.day, cost) for row, cost in costs.items()])},
    }


def _chart(title: str, series: Series, days: list[str]) -> None:
    points = [
        {"day": day, "series": name, "value": value}
        for name, (_, values) in series.items()
        for day, value in values
        if value is not None
    ]
    if not points:
        return text.caption("Unknown for this period.")
    value = {"field": "value", "aggregate": "sum", "type": "quantitative"}
    colours = {"domain": list(series), "range": [colour for colour, _ in series.values()]}
    ticks = days[:: -max(1, len(days) // 5)]
    axis = {"labelAngle": 0, "values": ticks, "labelExpr": "slice(datum.value, 5)"}
    legend = {"orient": "top", "offset": 8, "padding": 0}
    encoding: dict[str, Any] = {
        "x": {"field": "day", "title": None, "scale": {"domain": days}, "axis": axis},
        "y": value | {"title": None, "axis": {"tickCount": 3, "format": ",~f"}},
        "color": {"field": "series", "title": None, "scale": colours, "legend": legend},
        "tooltip": [{"field": "day"}, {"field": "series"}, value | {"format": ",.4~f"}],
    }
    spec = {"data": {"values": points}, "mark": "bar", "encoding": encoding}
    st.vega_lite_chart(spec=spec, height=200, alt=f"{title}, by day")
    return None


def _tables(totals: Overview, costs: dict[Tokens, float | None]) -> None:
    import pandas as pd

    by_model: dict[str, list[Tokens]] = {}
    for row in totals.tokens:
        by_model.setdefault(row.model, []).append(row)
    models = [
        {
            "Model": model,
            "Tokens in": sum(row.input for row in rows),
            "Of those, cached": sum(row.cached for row in rows),
            "Tokens out": sum(row.output for row in rows),
            "Cost": text.dollars(prices.total(costs[row] for row in rows)),
        }
        for model, rows in by_model.items()
    ]
    tools = [
        {
            "Tool": row.tool,
            "Calls": row.calls,
            "Failed": row.failures,
            "Denied": row.denials,
            "Mean time": None if row.mean_seconds is None else text.duration(row.mean_seconds),
        }
        for row in totals.tools
    ]
    most = max((row.calls for row in totals.tools), default=1)
    bars = st.column_config.ProgressColumn(format="localized", max_value=most, color=INDIGO)
    counts = st.column_config.NumberColumn(format="localized")
    for name, records in (("tools", tools), ("models", models)):
        if records:
            st.dataframe(
                pd.DataFrame(records),
                key=f"table-{name}",
                alt=f"Totals of {name}",
                hide_index=True,
                placeholder="",
                column_config=dict.fromkeys(records[0].keys() & COUNTS, counts) | {"Calls": bars},
            )
