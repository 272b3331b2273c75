"""Attached files: what was read from each, what is in doubt, and a form to put that right."""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import streamlit as st

from agent.attachments import Attachment, Options, attachments, preview, reread
from ui import session, text
from ui.widgets import values

AUTOMATIC = "Automatic"
DATE_PARTS = ("day", "month", "year")
CHOICES: dict[str, tuple[str, dict[Any, str]]] = {
    "encoding": ("Encoding", {name: name for name in ("utf-8", "utf-16", "gb18030", "cp1252")}),
    "separator": ("Separator", {",": "Comma", ";": "Semicolon", "\t": "Tab", "|": "Bar"}),
    "decimal": ("Decimal mark", {".": "Point: 1,234.5", ",": "Comma: 1.234,5"}),
    "date_order": ("Dates", {f"{part}-first": f"{part.title()} first" for part in DATE_PARTS}),
    "keep_totals": ("Total rows", {False: "Set aside", True: "Keep as data"}),
}


def chips(conversation: str, names: list[str], key: str) -> None:
    """A button for each of these attachments, and the doubts about them."""
    if not names:
        return
    found = [each for each in attachments(_folder(conversation)) if each.name in names]
    with st.container(horizontal=True, gap="xsmall"):
        for attachment in found:
            st.button(
                f"{text.label(attachment.name, 50)} :gray[· {_size(attachment)}]",
                f"attachment-{key}-{attachment.name}",
                on_click=partial(session.open_dialog, "attachment", conversation, attachment.name),
                icon=":material/table:" if attachment.tables else ":material/description:",
                size="small",
            )
    for attachment in found:
        for doubt in attachment.doubts:
            text.notice(f"{attachment.name}: {doubt}", "warning")


def names_in(conversation: str) -> list[str]:
    return [attachment.name for attachment in attachments(_folder(conversation))]


def dialog() -> None:
    session.show_dialog("attachment", "Attachment", _details, wide=True)


def _folder(conversation: str) -> Path:
    return session.home().workspace(conversation)


def _size(attachment: Attachment) -> str:
    if not attachment.tables:
        return text.count(attachment.pages, "page")
    return text.count(sum(table.rows for table in attachment.tables), "row")


def _details(conversation: str, name: str) -> None:
    folder = _folder(conversation)
    excerpt = preview(folder, name)
    attachment = next(each for each in attachments(folder) if each.name == name)
    text.title(name)
    for doubt in attachment.doubts:
        text.notice(doubt, "warning")
    if tables := {table.name: table for table in attachment.tables}:
        table = tables[st.selectbox("Table", tables) if len(tables) > 1 else next(iter(tables))]
        rows = excerpt.tables[table.name]
        part = f"the first {len(rows.rows)} of " if len(rows.rows) < table.rows else ""
        text.caption(f"{table.name}: {part}{text.count(table.rows, 'row')}")
        columns = [f"{each.name} ({each.type.lower()})" for each in table.columns]
        values.table(columns, rows.rows, "excerpt")
    if excerpt.page:
        text.caption(f"Page 1 of {attachment.pages:,}")
        values.clipped(excerpt.page, "excerpt")
    if attachment.notes:
        text.caption("\n".join(attachment.notes))
    if session.home().owns(conversation):
        with st.expander("Correct how it was read", bool(attachment.doubts)):
            _correction(conversation, attachment)


def _correction(conversation: str, attachment: Attachment) -> None:
    was = asdict(attachment.options)
    wanted = list(CHOICES) if attachment.tables else ["encoding"]
    with st.form(f"reading-{attachment.name}-{was}", border=False):
        with st.container(horizontal=True):
            now = {name: _choice(name, was[name]) for name in wanted}
            if attachment.tables:
                now["header_row"] = st.number_input(
                    "Header row (0 for none)",
                    0,
                    value=was["header_row"],
                    placeholder=AUTOMATIC,
                    width=200,
                )
        if st.form_submit_button("Read it again", type="primary"):
            with session.reporting(), st.spinner("Reading"):
                folder = session.home().workspace(conversation, to_change=True)
                again = reread(folder, attachment.name, Options(**now))
                session.home().commands().announce(conversation, again.name, again.description)
                st.rerun()


def _choice(name: str, current: Any) -> Any:
    label, known = CHOICES[name]
    names = {None: AUTOMATIC, **known}
    names.setdefault(current, str(current))
    chosen = st.selectbox(
        label,
        list(names.values()),
        list(names).index(current),
        accept_new_options=name in ("encoding", "separator"),
        width=200,
    )
    return next((value for value, shown in names.items() if shown == chosen), chosen)
