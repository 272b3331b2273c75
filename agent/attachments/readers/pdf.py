"""The text of a PDF's page, for attachments and for `fetch_url`."""

import re
import textwrap
from collections import Counter
from contextlib import suppress

from pypdf import PageObject

_ROW = re.compile(r"\d\W{0,3}$", re.MULTILINE)  # a line that ends in a figure


def page_text(page: PageObject) -> str:
    text = page.extract_text()
    if len(_ROW.findall(text)) > max(1, text.count("\n") / 8):
        text = _laid_out(page, text)
    # A broken font can yield half a character, which no JSON can hold.
    return "\n".join([text, *_fields(page)]).encode(errors="replace").decode().strip("\n").rstrip()


def _laid_out(page: PageObject, text: str) -> str:
    """Only its place on the line tells a debit from a credit, but no letter may be lost for it."""
    with suppress(Exception):  # pypdf does not yet lay out every page that it can read.
        placed = page.extract_text(extraction_mode="layout", layout_mode_space_vertically=False)
        if Counter("".join(placed.split())) == Counter("".join(text.split())):
            return textwrap.dedent(placed)
    return text


def _fields(page: PageObject) -> list[str]:
    """What was typed into a form, which is no part of the page's own text."""
    widgets = (annotation.get_object() for annotation in page.annotations or ())
    fields = (widget if "/T" in widget else widget.get("/Parent") for widget in widgets if widget)
    lines = (
        f"{field.get('/TU') or field.get('/T')}: {field['/V'].removeprefix('/')}"
        for field in (field.get_object() for field in fields if field)
        if "/V" in field and isinstance(field["/V"], str) and field["/V"]
    )
    return list(dict.fromkeys(lines))
