"""A list that may be long: a box to search it, and one page of it at a time."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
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


@contextmanager
def paged(items: Sequence[Item], key: str) -> Iterator[Sequence[Item]]:
    """Gives the items to draw, above the page numbers. A new `key` starts at the first page."""
    place, pages = st.container(), ceil(len(items) / PAGE)
    number = 1
    if pages > 1:
        st.session_state[key] = min(st.session_state.get(key, 1), pages)  # It may have shrunk.
        number = st.pagination(pages, key=key)
    with place:
        yield items[(number - 1) * PAGE : number * PAGE]
