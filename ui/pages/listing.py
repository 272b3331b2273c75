"""A list that may be long: a box to search it, and one page of it at a time."""

from collections.abc import Sequence
from math import ceil
from typing import TypeVar

import streamlit as st

PAGE = 20

Item = TypeVar("Item")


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
