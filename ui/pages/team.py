"""With sign-in: a person's own account, and the rules that administrators set for everyone."""

import streamlit as st

from ui import session, signin, text
from ui.settings import Rules


def door(refusal: str) -> None:
    """All that someone sees who may not enter."""
    with st.container(key="door", border=True):
        text.title("Sign in to Stepglass")
        if st.user.get("is_logged_in"):
            text.problem(refusal)
            st.button("Sign out", on_click=st.logout, icon=":material/logout:")
        else:
            text.caption("Administrators can read your conversations. Other members cannot.")
            st.button("Sign in", on_click=st.login, type="primary", icon=":material/login:")


def account() -> None:
    home = session.home()
    rules, used = home.rules(), home.store.tokens_today(home.user)
    with st.container(key="narrow"):
        text.title(home.user)
        text.caption(
            "You are an administrator."
            if home.admin
            else "You are a member. Administrators can read your conversations and files."
        )
        allowed = f" of {rules.daily_tokens:,}" if rules.daily_tokens else ""
        text.plain(f"Tokens used today (UTC): {used:,}{allowed}")
        if rules.concurrent_runs:
            text.plain(f"Runs at a time: at most {rules.concurrent_runs:,}")
        st.button("Sign out", on_click=st.logout, icon=":material/logout:")


def page() -> None:
    with st.container(key="narrow"):
        text.title("Team")
        text.caption("These rules hold for everyone, administrators too.")
        _rules()
        _people()


def _rules() -> None:
    file = session.home().settings
    saved = file.read().rules
    with st.form("rules"), session.reporting():
        approval = st.toggle("Require approval of risky calls", saved.require_approval)
        text.caption("Nobody can turn approval off, or allow a tool for a whole conversation.")
        keep = st.toggle("Forbid deleting conversations", saved.forbid_deleting)
        left, right = st.columns(2)
        runs = left.number_input(
            "Runs at a time, for each person",
            1,
            value=saved.concurrent_runs,
            placeholder="No limit",
        )
        tokens = right.number_input(
            "Tokens a day, for each person", 1, value=saved.daily_tokens, placeholder="No limit"
        )
        if st.form_submit_button("Save the rules", type="primary"):
            with file.change() as settings:
                settings.rules = Rules(approval, keep, runs, tokens)
            text.notice("Saved.", "good")


def _people() -> None:
    home = session.home()
    if sign_in := home.sign_in():
        st.subheader("Who may enter", anchor=False)
        text.plain(f"Administrators: {', '.join(sign_in.admins)}")
        text.plain(f"Members: {', '.join(sign_in.members) or 'nobody else'}")
        text.caption(
            f"Change the lists in {home.folder / signin.FILE}, unless STEPGLASS_ADMINS or "
            "STEPGLASS_MEMBERS sets them. A change to the file holds from the next click."
        )
