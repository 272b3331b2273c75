"""The few things that must happen in the browser. Each is a file in `ui/scripts/`."""

from functools import cache
from pathlib import Path

import streamlit as st
from streamlit.components.v2.types import ComponentRenderer

FOLDER = Path(__file__).parents[1] / "scripts"


@cache
def script(name: str) -> ComponentRenderer:
    return st.components.v2.component(name, js=(FOLDER / f"{name}.js").read_text("utf-8"))
