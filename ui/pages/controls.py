"""What the settings pages share: a long list's search box and pages, and an optional number.

A field that shows a saved value needs a key. Without one, saving makes it another field, and
Streamlit drops what is typed into it next.
"""

from collections.abc import Sequence
from math import ceil
from typing import TypeVar

import streamlit as st

PAGE = 20

Item = TypeVar("Item")
Number = TypeVar("Number", int, float)


def optional(
    label: str, saved: Number | None, least: Number, key: str, empty: str = "No limit"
) -> Number | None:
    """A number that can be cleared, which one that is given as the `value` cannot."""
    st.session_state.setdefault(key, saved if saved is None else max(saved, least))
    form = "%g" if isinstance(least, float) else None
    return st.number_input(label, least, value=None, format=form, key=key, placeholder=empty)


def search(label: str) -> list[str]:
    """The words that are typed in the box."""
    typed = st.text_input(
        label, placeholder=label, icon=":material/search:", label_visibility="collapsed", live=True
    )
    return typed.casefold().split()


def has(words: list[str], *texts: str) -> bool:
    whole = " ".join(texts).casefold()
    return all(word in whole for word in words)


def page_of(items: Sequence[Item], key: str) -> Sequence[Item]:
    """Draws the page numbers, and gives the chosen page. A new `key` starts at the first."""
    pages = ceil(len(items) / PAGE)
    number = st.pagination(pages, key=key) if pages > 1 else 1
    return items[(number - 1) * PAGE : number * PAGE]
