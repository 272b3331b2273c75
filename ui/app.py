"""The frame of every page. To add a page, add a line to `_pages`."""

from collections.abc import Callable
from pathlib import Path

import streamlit as st

from agent import StepglassError
from ui import session, text
from ui.home import Home
from ui.pages import chat, evals, memory, models, run, runs, team, tools
from ui.pages.chat import sidebar
from ui.widgets import links

_SHEETS = sorted(Path(__file__).with_name("styles").glob("*.css"))
STYLE = "".join(sheet.read_text("utf-8") for sheet in _SHEETS)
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


def _pages(home: Home | None) -> list[st.Page]:
    """A page that is not listed cannot be opened. With no visitor yet, all are, but none is run."""

    def listed(draw: Callable[[], None], title: str, icon: str, path: str) -> st.Page:
        return st.Page(draw, title=title, icon=f":material/{icon}:", url_path=path)

    admin, signed_in = (home.admin, home.signed_in) if home else (True, True)
    name = text.label(home.user, 30) if home else "Account"
    offered = [
        (True, st.Page(chat.page, title="Chat", icon=":material/forum:", default=True)),
        (True, listed(runs.page, runs.title(), "history", "runs")),
        (True, st.Page(run.page, title="Run", url_path="run", visibility="hidden")),
        (admin, listed(evals.page, "Evals", "checklist", "evals")),
        (admin, listed(tools.page, "Tools", "handyman", "tools")),
        (True, listed(memory.page, "Memory", "bookmark", "memory")),
        (admin, listed(models.page, "Models", "neurology", "models")),
        (admin and signed_in, listed(team.page, "Team", "group", "team")),
        (signed_in, listed(team.account, name, "account_circle", "account")),
    ]
    return [page for wanted, page in offered if wanted]


def main() -> None:
    st.set_page_config(page_icon=ICON, layout="wide", initial_sidebar_state=270)
    st.logo(LOGO, icon_image=ICON)
    st.html(f"<style>{STYLE}</style>")
    try:
        pages = _pages(session.home())
    except StepglassError as refusal:
        st.navigation(_pages(None), position="hidden")
        return team.door(str(refusal)) if session.sign_in() else text.problem(str(refusal))
    page = st.navigation(pages, position="top")
    if destination := st.session_state.pop("destination", None):
        path, query = destination
        wanted = next((page for page in pages if page.url_path == path), pages[0])
        st.switch_page(wanted, query_params=query)
    if toast := st.session_state.pop("toast", None):
        st.toast(text.label(toast), icon=":material/error:", duration="long")
    session.arrive(page.url_path)
    links.enable()
    if page.url_path not in ("", "run"):  # Those two take the name of what they show.
        text.name_tab(page.url_path.title())
    with session.reporting():
        page.run()
        if page.url_path:  # The chat draws its own, around the conversation that is open.
            sidebar.conversations(None)
    return None
