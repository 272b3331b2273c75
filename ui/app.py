"""The frame of every page. To add a page, add a line to `_pages`."""

from pathlib import Path

import streamlit as st

from ui import session, text
from ui.pages import chat, evals, memory, models, run, runs, tools
from ui.widgets import sidebar

STYLE = Path(__file__).with_name("style.css")
_MARK = (
    '<rect width="32" height="32" rx="9" fill="#5b5bf0"/><path d="M7 23h6v-7h6V9h6" fill="none" '
    'stroke="#fff" stroke-width="3" stroke-linecap="round" stroke-linejoin="round"/>'
)
ICON = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 32 32">{_MARK}</svg>'
LOGO = (
    f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 160 32">{_MARK}<text x="42" y="23" '
    'font-family="system-ui, sans-serif" font-size="20" font-weight="600" fill="#6d6ff3">'
    "Stepglass</text></svg>"
)


def _pages() -> list[st.Page]:
    return [
        st.Page(chat.page, title="Chat", icon=":material/forum:", default=True),
        st.Page(runs.page, title=runs.title(), icon=":material/history:", url_path="runs"),
        st.Page(run.page, title="Run", url_path="run", visibility="hidden"),
        st.Page(evals.page, title="Evals", icon=":material/checklist:", url_path="evals"),
        st.Page(tools.page, title="Tools", icon=":material/handyman:", url_path="tools"),
        st.Page(memory.page, title="Memory", icon=":material/bookmark:", url_path="memory"),
        st.Page(models.page, title="Models", icon=":material/neurology:", url_path="models"),
    ]


def main() -> None:
    st.set_page_config("Stepglass", ICON, layout="wide", initial_sidebar_state=270)
    st.logo(LOGO, icon_image=ICON)
    st.html(STYLE)
    pages = _pages()
    page = st.navigation(pages, position="top")
    if destination := st.session_state.pop("destination", None):
        path, query = destination
        st.switch_page(next(page for page in pages if page.url_path == path), query_params=query)
    if toast := st.session_state.pop("toast", None):
        st.toast(text.label(toast), icon=":material/error:", duration="long")
    with session.reporting():
        page.run()
        if page.url_path:  # The chat draws its own, around the conversation that is open.
            sidebar.conversations(None)
