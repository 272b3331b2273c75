"""With sign-in: a person's own account, and the rules that administrators set for everyone."""

import streamlit as st

from ui import detour, session, text
from ui.home import signin
from ui.home.settings import Rules
from ui.pages.controls import optional

UNFINISHED = (
    "The last sign-in did not finish. Try again. If it keeps failing, an administrator will find "
    "the cause in the server's log."
)


def door(refusal: str) -> None:
    """All that someone sees who may not enter."""
    with st.container(key="door", border=True):
        text.title("Sign in to Stepglass")
        if st.user.get("is_logged_in"):
            text.problem(refusal)
            st.button("Sign out", on_click=st.logout, icon=":material/logout:")
        else:
            text.caption("Administrators can read your conversations. Other members cannot.")
            if detour.COOKIE in st.context.cookies:
                text.notice(UNFINISHED, "warning")
            st.button("Sign in", on_click=st.login, type="primary", icon=":material/login:")


def account() -> None:
    home = session.home()
    with st.container(key="narrow"):
        text.title("Account")
        role = "an administrator" if home.admin else "a member"
        text.plain(f"You are {role}, signed in as {home.user}.")
        if not home.admin:
            text.caption("Administrators can read your conversations and files.")
        with st.container(border=True, gap="xsmall"), session.reporting():
            _allowance(home.rules(), home.store.tokens_today(home.user))
        st.button("Sign out", on_click=st.logout, icon=":material/logout:")


def page() -> None:
    with st.container(key="narrow"), session.reporting():
        text.title("Team")
        text.caption("These rules hold for everyone, administrators too.")
        _rules()
        _people()


def _allowance(rules: Rules, used: int) -> None:
    if daily := rules.daily_tokens:
        text.plain(f"Tokens used today: {used:,} of {daily:,}")
        st.progress(min(used / daily, 1.0))
    else:
        text.plain(f"Tokens used today: {used:,}")
    text.caption("The count starts again at midnight UTC.")
    if rules.concurrent_runs:
        text.plain(f"You can have {text.count(rules.concurrent_runs, 'run')} at work at a time.")


def _rules() -> None:
    file = session.home().settings
    saved = file.read().rules
    with st.form("rules"), session.reporting():
        approval = st.toggle("Require approval of risky calls", saved.require_approval, "require")
        text.caption(
            'Nobody can turn approval off, or choose "Always". A tool that is set to Allow on the '
            "Tools page still runs unasked."
        )
        keep = st.toggle("Forbid deleting conversations", saved.forbid_deleting, "forbid")
        left, right = st.columns(2)
        with left:
            runs = optional("Runs at a time, for each person", saved.concurrent_runs, 1, "at-once")
        with right:
            tokens = optional("Tokens a day, for each person", saved.daily_tokens, 1, "daily")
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
