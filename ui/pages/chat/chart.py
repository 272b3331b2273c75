"""A `plot` result as a chart. The spec is ours: names and values from the data are only data."""

import json
import re
from typing import Any

import streamlit as st

from agent.state import Call
from ui import text
from ui.widgets.values import is_table

MARKS: dict[str, dict[str, Any]] = {
    "bar": {"type": "bar", "cornerRadiusEnd": 3},
    "line": {"type": "line", "point": True},
    "area": {"type": "area", "opacity": 0.45, "line": True},
    "scatter": {"type": "circle", "size": 60},
    "pie": {"type": "arc", "innerRadius": 50},
}
_DAY = re.compile(r"\d{4}-\d\d-\d\d")


def chart_of(call: Call) -> dict[str, Any] | None:
    data = call.ended.observation.data if call.ended and call.name == "plot" else None
    return data if is_table(data) and data.get("chart") in MARKS else None


def chart(data: dict[str, Any]) -> None:
    if data.get("title"):
        text.strong(data["title"])
    st.vega_lite_chart(spec=spec(data), height=280, alt=data.get("title") or "Chart")


def spec(data: dict[str, Any]) -> dict[str, Any]:
    """Fields have fixed names, since Vega reads dots and brackets in a name as a path."""
    kind, (x_name, *series), rows = data["chart"], data["columns"], data["rows"]
    scale = _scale(kind, [row[0] for row in rows])
    points = [
        {
            "row": number,
            "x": row[0] if scale == "quantitative" else _label(row[0]),
            "series": name,
            "value": value,
        }
        for number, row in enumerate(rows)
        for name, value in zip(series, row[1:], strict=True)
    ]
    value = {"field": "value", "type": "quantitative"}
    x: dict[str, Any] = {"field": "x", "type": scale, "title": x_name}
    by_series = {"field": "series", "type": "nominal", "sort": None, "title": None}
    encoding: dict[str, Any] = {
        "tooltip": [{"field": "x", "title": "label"}, {"field": "series"}, value | {"format": ","}]
    }
    if kind == "pie":
        encoding |= {"theta": value, "color": x | {"sort": None}, "order": {"field": "row"}}
    else:
        title = series[0] if len(series) == 1 else None
        encoding |= {"x": x | _axis(scale, rows), "y": value | {"title": title, "stack": None}}
        if len(series) > 1:
            encoding["color"] = by_series | {"legend": {"orient": "bottom"}}
        if kind == "bar" and len(series) > 1:
            encoding["xOffset"] = by_series
        if kind == "bar" and len({_label(row[0]) for row in rows}) < len(rows):
            # Bars of one label would hide each other, so each row gets a place of its own.
            labels = json.dumps([_label(row[0]) for row in rows])
            axis = encoding["x"]["axis"] | {"labelExpr": f"{labels}[datum.value]"}
            encoding["x"] |= {"field": "row", "axis": axis}
    # With `aria` on, Vega would put the titles into an expression.
    mark = MARKS[kind] | {"aria": False}
    return {"data": {"values": points}, "mark": mark, "encoding": encoding}


def _label(value: object) -> str:
    return "(empty)" if value is None else str(value)


def _scale(kind: str, xs: list[Any]) -> str:
    """Numbers and days are spaced truly, unless that would change the order of the rows."""
    if kind in ("bar", "pie"):
        return "nominal"
    if all(type(x) in (int, float) for x in xs):
        scale = "quantitative"
    elif all(isinstance(x, str) and _DAY.fullmatch(x) for x in xs):
        scale = "temporal"
    else:
        return "nominal"
    return scale if kind == "scatter" or xs == sorted(xs) else "nominal"


def _axis(scale: str, rows: list[list[Any]]) -> dict[str, Any]:
    if scale == "temporal":
        return {"scale": {"type": "utc"}, "axis": {"format": "%Y-%m-%d"}}
    if scale == "quantitative":
        whole = all(type(row[0]) is int for row in rows)  # such as years
        axis = {"format": "d", "tickMinStep": 1} if whole else {}
        return {"scale": {"zero": False, "nice": False, "padding": 12}, "axis": axis}
    crowded = sum(len(_label(row[0])) + 2 for row in rows) > 60
    return {"sort": None, "axis": {"labelAngle": -40 if crowded else 0, "labelOverlap": True}}
