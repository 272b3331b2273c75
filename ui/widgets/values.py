"""A call's arguments and observation, each in the form that reads best."""

import json
from typing import Any, TypeGuard

import streamlit as st

from agent.events import Arguments, Observation
from agent.tools.files import visible
from ui import session, text
from ui.guard import download_type
from ui.markup import code, safe

LONGEST = 20_000  # characters drawn at once; the whole can be downloaded
SHORT = 80
LANGUAGES = {"sql": "sql", "code": "python"}  # by the argument's name
ROWS, COLUMNS, CELL = 200, 60, 300  # of a table, drawn at once
NUMERIC = ' class="sg-right"'


def as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)


def arguments(values: Arguments, key: str, whole: bool = False) -> None:
    """Short ones share a block. Characters that would hide on a screen are marked."""
    long = {
        name: value
        for name, value in values.items()
        if name in LANGUAGES or len(as_text(value)) > SHORT or "\n" in as_text(value)
    }
    if short := [f"{name}: {as_text(values[name])}" for name in values if name not in long]:
        text.code(visible("\n".join(short)))
    for name, value in long.items():
        if len(values) > 1 or name not in LANGUAGES:
            text.caption(visible(name))
        language = LANGUAGES.get(name, "text") if isinstance(value, str) else "json"
        if whole:
            text.code(visible(as_text(value)), language)
        else:
            clipped(visible(as_text(value)), f"{key}-{name}", language)


def observation(result: Observation, key: str) -> None:
    data = result.data
    if is_table(data):
        table(data["columns"], data["rows"], key)
    elif _is_records(data):
        table(list(data[0]), [list(record.values()) for record in data], key)
    elif data not in (None, "", []):
        clipped(as_text(data), key, "text" if isinstance(data, str) else "json")
    if len(result.message) > LONGEST:
        clipped(result.message, f"{key}-message")
    elif result.message and result.success:
        text.caption(result.message)
    elif result.message:
        text.notice(result.message, "warning")


def clipped(content: str, key: str, language: str = "text") -> None:
    st.html(code.block(content[:LONGEST], language, "sg-clipped"))
    if len(content) > LONGEST:
        label = f"Download all {len(content):,} characters"
        download(label, content.encode, "text.txt", f"all-{key}")


def download(label: str, content: Any, name: str, key: str) -> None:
    """`content` is a function, called on a click."""
    home = session.home()
    st.download_button(
        label,
        content,
        name,
        download_type(home.user if home.signed_in else None),
        key=key,
        icon=":material/download:",
        on_click="ignore",
        size="small",
    )


def table(columns: list[Any], rows: list[list[Any]], key: str) -> None:
    """Each value as the model got it: a grid would round it."""

    def line(tag: str, cells: list[Any]) -> str:
        words = (safe("" if cell is None else as_text(cell), CELL) for cell in cells)
        return "".join(
            f"<{tag}{NUMERIC * is_number}>{html}</{tag}>"
            for html, is_number in zip(words, numbers, strict=False)
        )

    shown = rows[:ROWS]
    numbers = [
        all(row[at] is None or type(row[at]) in (int, float) for row in shown)
        for at in range(min(len(columns), COLUMNS))
    ]
    body = "".join(f"<tr>{line('td', row)}</tr>" for row in shown)
    head = f"<thead><tr>{line('th', columns)}</tr></thead>"
    st.html(f'<div class="sg-table"><table>{head}<tbody>{body}</tbody></table></div>')
    longest = max((len(as_text(cell)) for row in shown for cell in row), default=0)
    if len(rows) > ROWS or len(columns) > COLUMNS or longest > CELL:
        whole = {"columns": columns, "rows": rows}
        download("Download the whole table", lambda: as_text(whole), "table.json", f"all-{key}")


def is_table(data: object) -> TypeGuard[dict[str, Any]]:
    match data:
        case {"columns": list(columns), "rows": list(rows), **rest}:
            fits = all(isinstance(row, list) and len(row) == len(columns) for row in rows)
            return fits and bool(columns) and set(rest) <= {"chart", "title"}
    return False


def _is_records(data: object) -> TypeGuard[list[dict[str, Any]]]:
    """Whether it is a list of like objects whose values fit in cells."""
    if not (isinstance(data, list) and data and isinstance(data[0], dict) and data[0]):
        return False
    return all(
        isinstance(record, dict)
        and list(record) == list(data[0])
        and all(len(str(value)) <= SHORT for value in record.values())
        for record in data
    )
