"""Adding a model: one that runs on this machine, or one behind a provider's endpoint."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import streamlit as st

from agent import Model, StepglassError
from agent.masking import Masker
from agent.models import local
from agent.models.model import PROTOCOLS, clean_url
from agent.models.providers import PROVIDERS, is_hosted
from ui import session, text
from ui.settings import BUILT_IN, ModelChoice

OTHER = "Another URL"


def built_in() -> None:
    st.subheader("On this machine", anchor=False, icon=":material/computer:")
    text.plain(
        f"{local.DEFAULT.rpartition('/')[2]} needs no key and no account. It is a small starter: "
        "good for watching an agent work, and often wrong on harder jobs."
    )
    _offer(ModelChoice(BUILT_IN), "primary")
    with st.expander("Another GGUF file or hub repository", type="compact"):
        source = st.text_input(
            "File or repository", placeholder="owner/model-GGUF:Q4_K_M, or /path/to/model.gguf"
        )
        if source.strip():
            _offer(ModelChoice(source.strip()), "secondary")


def provider() -> None:
    st.subheader("From a provider", anchor=False, icon=":material/cloud:")
    urls = {each.name: each.base_url for each in PROVIDERS}
    name = st.selectbox("Provider", [*urls, OTHER])
    url = urls.get(name) or st.text_input("Base URL", placeholder="https://host/v1")
    if url.strip():
        with session.reporting():
            _endpoint(clean_url(url))


def _offer(choice: ModelChoice, type: Literal["primary", "secondary"]) -> None:
    with session.reporting():
        needs = _describe(choice.source)
        memory = f"about {local.format_size(needs.memory_bytes)} of memory"
        if needs.ready:
            text.caption(f"Already on this machine. It takes {memory}.")
        else:
            download, disk = map(local.format_size, (needs.download_bytes, needs.disk_bytes))
            text.caption(f"A {download} download. It takes up to {disk} of disk and {memory}.")
        if st.button("Use it" if needs.ready else "Download and use it", f"use-{type}", type=type):
            _save(choice)


def _describe(source: str | None) -> local.Needs:
    """A repository is looked up on the hub, so its answer is kept while its name is in the box."""
    if source and st.session_state.get("described", ("",))[0] != source:
        with st.spinner("Looking it up"):
            session.keep("described", (source, local.describe(source)))
    needs: local.Needs = st.session_state["described"][1] if source else local.describe()
    return needs


def _endpoint(url: str) -> None:
    """Each field's identity holds the URL, so what was typed for one endpoint stays with it."""
    session.home().require_admin()
    saved = session.home().settings.read().keys.get(url, "")
    hint = (
        "Saved. Type here to replace it." if saved else "" if is_hosted(url) else "If it needs one"
    )
    typed = st.text_input(
        "API key", key=f"key-{url}", type="password", placeholder=hint, autocomplete="off"
    )
    key = typed.strip() or saved
    text.caption(f"The key is sent only to {url}.")
    with st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall", wrap=False):
        place = st.container()
        listing = st.button("List models", icon=":material/list:")
    if listing:
        with session.reporting(), _masking(key), st.spinner("Asking the endpoint"):
            names = st.session_state[f"models-{url}"] = Model("", url, key).available()
            text.caption(f"It offers {text.count(len(names), 'model')}.")
    known = [choice.name for choice in session.home().choices() if choice.base_url == url]
    name = place.selectbox(
        "Model",
        list(dict.fromkeys([*known, *st.session_state.get(f"models-{url}", [])])),
        0 if known else None,
        key=f"model-{url}",
        placeholder="Choose, or type a name",
        accept_new_options=True,
    )
    with st.expander("Protocol and context window", type="compact"):
        protocol = st.selectbox("Protocol", ["auto", *PROTOCOLS])
        window = st.number_input(
            "Context window in tokens", 1024, value=None, placeholder="Unknown"
        )
    with st.container(horizontal=True, gap="xsmall"):
        save = st.button("Save and use it", type="primary")
        test = st.button("Test the connection")
    if not (save or test):
        return
    if is_hosted(url) and not key:
        raise StepglassError("Paste your API key first.")
    if not (name := (name or "").strip()):
        raise StepglassError("Choose a model from the list, or type its name.")
    model = Model(name, url, key, protocol)
    if save:
        _save(ModelChoice(name, url, protocol, window), key)
    with _masking(key), st.spinner("Asking the model"):
        model.check()
    text.notice(f"{name} answered. The connection works.", "good")


@contextmanager
def _masking(key: str) -> Iterator[None]:
    """An endpoint may quote the key that it refuses."""
    try:
        yield
    except StepglassError as error:
        raise StepglassError(Masker([key]).text(str(error))) from None


def _save(choice: ModelChoice, key: str = "") -> None:
    """Makes it the default, and goes to the chat."""
    with session.home().settings.change() as settings:
        settings.models = [choice, *(other for other in settings.models if other.id != choice.id)]
        if key:
            settings.keys[choice.base_url] = key
    session.worker().prepare(again=True)
    session.go()
    st.rerun()
