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
from ui.home.settings import BUILT_IN, ModelChoice
from ui.pages.controls import optional

OTHER = "Another URL"
SMALLEST_WINDOW = 1024  # tokens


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
    used = [choice.base_url for choice in session.home().choices() if choice.base_url]
    urls |= {url: url for url in used if url not in urls.values()}
    first = [*urls.values()].index(used[0]) if used else 0
    name = st.selectbox("Provider", [*urls, OTHER], first, key="provider")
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
    key = _key(url)
    saved = {choice.name: choice for choice in session.home().choices() if choice.base_url == url}
    name = _name(url, key, list(saved))
    choice = _details(saved.get(name) or ModelChoice(name, url), is_saved=name in saved)
    with st.container(horizontal=True, gap="xsmall"):
        save = st.button("Save and use it", type="primary")
        test = st.button("Test the connection")
    if not (save or test):
        return
    model = _model(choice, key)
    if not name:
        raise StepglassError("Type the model's name, or press List models and choose one.")
    if save:
        _save(choice, key)
    with _masking(key), st.spinner("Asking the model"):
        model.check()
    text.notice(f"{name} answered. The connection works.", "good")


def _key(url: str) -> str:
    saved = session.home().settings.read().keys.get(url, "")
    hint = (
        "Saved. Type here to replace it." if saved else "" if is_hosted(url) else "If it needs one"
    )
    typed = st.text_input(
        "API key", key=f"key-{url}", type="password", placeholder=hint, autocomplete="off"
    )
    text.caption(f"The key is sent only to {url}.")
    return typed.strip() or saved


def _name(url: str, key: str, saved: list[str]) -> str:
    with st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall", wrap=False):
        place = st.container()
        listing = st.button("List models", icon=":material/list:")
    with st.container():
        if listing:
            with session.reporting(), _masking(key), st.spinner("Asking the endpoint"):
                listed = _model(ModelChoice("any", url), key).available()
                session.keep(f"models-{url}", listed)
                text.caption(f"It offers {text.count(len(listed), 'model')}.")
    if not (names := list(dict.fromkeys([*saved, *st.session_state.get(f"models-{url}", [])]))):
        # A select box would drop a name that is typed and left without pressing Enter.
        return place.text_input("Model", key=f"name-{url}", placeholder="Its name").strip()
    name = place.selectbox(
        "Model",
        names,
        0 if saved or len(names) == 1 else None,
        key=f"model-{url}",
        placeholder="Choose, or type a name",
        accept_new_options=True,
    )
    return (name or "").strip()


def _details(choice: ModelChoice, is_saved: bool) -> ModelChoice:
    """A saved model shows its own, so that saving a new key leaves them as they are."""
    of = choice.id if is_saved else choice.base_url
    protocols = list(dict.fromkeys(["auto", *PROTOCOLS, choice.protocol]))
    with st.expander("Protocol, context window and prices", type="compact"):
        protocol = st.selectbox(
            "Protocol", protocols, protocols.index(choice.protocol), key=f"protocol-{of}"
        )
        window = optional(
            "Context window in tokens",
            choice.context_window,
            SMALLEST_WINDOW,
            f"window-{of}",
            "Unknown",
        )
        (read, written), (left, right) = choice.prices or (None, None), st.columns(2)
        with left:
            read = optional("Input price", read, 0.0, f"input-{of}", "List price")
        with right:
            written = optional("Output price", written, 0.0, f"output-{of}", "List price")
        text.caption("US dollars per million tokens, for the costs and limits of runs from now on.")
    if (read is None) != (written is None):
        text.notice("Prices count only when both are given.", "warning")
    given = None if read is None or written is None else (read, written)
    return ModelChoice(choice.name, choice.base_url, protocol, window, given)


def _model(choice: ModelChoice, key: str) -> Model:
    if is_hosted(choice.base_url) and not key:
        raise StepglassError("Paste your API key first.")
    return Model(choice.name, choice.base_url, key, choice.protocol, prices=choice.prices)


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
