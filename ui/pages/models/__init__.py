"""The first screen, and the page of saved models, standing instructions and limits."""

import streamlit as st

from ui import session, text
from ui.pages.models import forms
from ui.settings import BUILT_IN, ModelChoice, from_environment
from ui.widgets.live import Live, activity


def welcome() -> None:
    with st.container(key="narrow"):
        text.title("Welcome to Stepglass")
        if not session.home().admin:
            return text.notice("No model is set up yet. Ask an administrator to choose one.")
        text.caption("An agent whose every step you can watch and approve. First, choose a model.")
        return _add()


def page() -> None:
    with st.container(key="narrow"):
        text.title("Models")
        models, behaviour = st.tabs(["Models", "Instructions and limits"], key="models-tab")
        with models:
            for index, choice in enumerate(session.home().choices()):
                _saved(choice, is_default=not index)
            _add()
        with behaviour:
            _behaviour()


def readiness(live: Live) -> None:
    """How the default model's download or start is going, while there is something to say."""
    worker = session.worker()
    job = worker.preparing
    if job.error:
        with st.container(border=True):
            text.problem(job.error)
            with st.container(horizontal=True, gap="xsmall"):
                st.button("Try again", on_click=session.action(worker.prepare, again=True))
                if worker.home.admin:
                    st.button("Choose another model", on_click=session.go, args=["models"])
    elif job.working and job.doing:
        with st.container(border=True):
            live.show(lambda: activity(job))
            with st.container(horizontal=True, vertical_alignment="center"):
                text.caption("You can ask already, or close this tab: it goes on.")
                if worker.home.admin:
                    st.button("Pause", on_click=session.action(worker.pause), size="small")


def _add() -> None:
    here, provider = st.columns(2, border=True)
    with here:
        forms.built_in()
    with provider:
        forms.provider()


def _saved(choice: ModelChoice, is_default: bool) -> None:
    fixed = from_environment()
    with st.container(
        border=True, horizontal=True, vertical_alignment="center", key=f"model-row-{choice.id}"
    ):
        with st.container(gap=None):
            name = "Built-in model" if choice.id == BUILT_IN else text.label(choice.name)
            st.markdown(f"**{name}** {':primary-badge[default]' * is_default}")
            text.caption(f"{choice.base_url or 'On this machine'} · {choice.protocol} protocol")
        if fixed and fixed.id == choice.id:
            st.caption("Set by `STEPGLASS_MODEL`", width="content")
            return
        if not (is_default or fixed):
            promote = session.action(_make_default, choice)
            st.button("Make default", f"default-{choice.id}", on_click=promote, size="small")
        remove = session.action(_remove, choice)
        st.button("Remove", f"remove-{choice.id}", on_click=remove, size="small")


def _make_default(choice: ModelChoice) -> None:
    with session.home().settings.change() as settings:
        settings.models.sort(key=lambda other: other.id != choice.id)


def _remove(choice: ModelChoice) -> None:
    """An endpoint's key goes with its last model."""
    with session.home().settings.change() as settings:
        settings.models = [other for other in settings.models if other.id != choice.id]
        if all(other.base_url != choice.base_url for other in settings.models):
            settings.keys.pop(choice.base_url, None)


def _behaviour() -> None:
    file = session.home().settings
    saved = file.read()
    with st.form("behaviour", border=False), session.reporting():
        instructions = st.text_area(
            "Standing instructions",
            saved.instructions,
            160,
            placeholder="Given to the model in every conversation, such as: Answer in Chinese.",
        )
        review = st.toggle("Have the model check each answer once before it is shown", saved.review)
        text.caption("A run pauses when it reaches a limit, and you can let it continue.")
        a, b, c, d = st.columns(4)
        steps = a.number_input("Steps", 1, value=max(saved.max_steps, 1))
        tokens = b.number_input("Tokens", 0, value=saved.max_tokens, placeholder="No limit")
        cost = c.number_input("US dollars", 0.0, value=saved.max_cost, placeholder="No limit")
        seconds = d.number_input("Seconds", 0.0, value=saved.max_seconds, placeholder="No limit")
        if st.form_submit_button("Save", type="primary"):
            with file.change() as settings:
                settings.instructions, settings.max_steps = instructions.strip(), steps
                settings.max_tokens, settings.max_cost = tokens or None, cost or None
                settings.max_seconds, settings.review = seconds or None, review
            text.notice("Saved.", "good")
