"""The first screen, and the page of saved models, standing instructions and limits."""

from functools import partial

import streamlit as st

from agent import Model, StepglassError
from agent.events import Usage
from ui import session, text
from ui.home.settings import BUILT_IN, ModelChoice, from_environment
from ui.pages.controls import optional
from ui.pages.models import forms
from ui.widgets.live import Live, activity


def welcome() -> None:
    with st.container(key="narrow"):
        text.title("Welcome to Stepglass")
        if not session.home().admin:
            return text.notice("No model is set up yet. Ask an administrator to choose one.")
        text.caption("An agent whose every step you can watch and approve. First, choose a model.")
        return _add()


def page() -> None:
    with st.container(key="narrow"), session.reporting():
        text.title("Models")
        choices = session.home().choices()
        names = ["Models", "Add or change", "Instructions and limits"]
        models, add, behaviour = st.tabs(names, default=names[not choices], key="models-tab")
        with models, st.container(border=True, gap="xsmall"):
            for choice in choices:
                _saved(choice, is_default=choice is choices[0])
            if not choices:
                text.caption("No model is set up yet.")
        with add:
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
            live.show(job, lambda: activity(job))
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
    row = partial(st.container, horizontal=True, vertical_alignment="center", gap="xsmall")
    with row(key=f"entry-{choice.id}"):
        with st.container(gap=None):
            name = "Built-in model" if choice.id == BUILT_IN else text.label(choice.name)
            st.markdown(f"**{name}** {':primary-badge[default]' * is_default}")
            text.caption(f"{choice.base_url or 'On this machine'} · {choice.protocol} protocol")
        if fixed and fixed.id == choice.id:
            st.caption("Set by `STEPGLASS_MODEL`", width="content")
            return
        with row(width="content"):
            if not (is_default or fixed):
                promote = session.action(_make_default, choice)
                st.button("Make default", f"default-{choice.id}", on_click=promote, size="small")
            with st.popover("Remove", size="small", key=f"ask-{choice.id}"):
                if choice.base_url:
                    text.caption("An endpoint's key is deleted with its last model.")
                remove = session.action(_remove, choice)
                st.button("Remove it", f"remove-{choice.id}", on_click=remove, type="primary")


def _make_default(choice: ModelChoice) -> None:
    with session.home().settings.change() as settings:
        settings.models.sort(key=lambda other: other.id != choice.id)


def _remove(choice: ModelChoice) -> None:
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
            key="standing-instructions",
            placeholder="Given to the model in every conversation, such as: Answer in Chinese.",
        )
        review = st.toggle(
            "Have the model check each answer once before it is shown", saved.review, "review"
        )
        text.caption("A run pauses when it reaches a limit, and you can let it continue.")
        a, b, c, d = st.columns(4)
        steps = a.number_input("Steps", 1, value=saved.max_steps, key="steps")
        with b:
            tokens = optional("Tokens", saved.max_tokens, 0, "tokens")
        with c:
            cost = optional("US dollars", saved.max_cost, 0.0, "cost")
        with d:
            seconds = optional("Seconds", saved.max_seconds, 0.0, "seconds")
        if st.form_submit_button("Save", type="primary"):
            if cost:
                _require_prices()
            with file.change() as settings:
                settings.instructions, settings.max_steps = instructions.strip(), steps
                settings.max_tokens, settings.max_cost = tokens or None, cost or None
                settings.max_seconds, settings.review = seconds or None, review
            text.notice("Saved.", "good")


def _require_prices() -> None:
    """Under a limit in dollars, a model with no price would refuse every message."""
    for choice in session.home().choices():
        try:
            if choice.base_url:
                Model(choice.name, choice.base_url, "", prices=choice.prices).cost(Usage())
        except StepglassError:
            raise StepglassError(
                f"A limit in dollars needs the prices of {choice.name}, which are not known. "
                'Give them under "Add or change", or leave the limit empty.'
            ) from None
