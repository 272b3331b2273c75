"""Every tool with its risk and policy, and the settings that tools depend on."""

import json
from collections.abc import Sequence
from html import escape
from itertools import groupby

import streamlit as st

from agent import StepglassError, Tool
from agent.tools import mcp
from agent.tools.mcp.config import EXAMPLE
from agent.tools.plugins import Source
from ui import session, text
from ui.home.settings import Settings, write_privately
from ui.home.toolbox import key_of
from ui.pages import controls

DEFAULT = "default"
NO_SERVERS = b'{\n  "mcpServers": {}\n}\n'
SHORT = 120  # characters; a longer description is folded


def page() -> None:
    with st.container(key="narrow"), session.reporting():
        text.title("Tools")
        tools, servers, web = st.tabs(["Tools", "MCP servers", "Web"], key="tools-tab")
        with web:
            _web()
        with servers:
            _servers()
        with tools:
            _tools()
        with servers:  # Last, as it waits for them to start.
            _server_states()


def _tools() -> None:
    home = session.home()
    text.caption(
        "By default, safe tools run and risky ones ask. To add your own, put a Python file with "
        f"@tool functions in {home.folder / 'tools'}."
    )
    with st.container(gap="xsmall"):
        with st.spinner("Starting the servers"):
            sources = home.toolbox.sources()
        for source in sources:
            if source.error:
                text.problem(f"{source.name}: {source.error}")
    shown = _chosen([source for source in sources if source.tools])
    settings = home.settings.read()
    for name, group in groupby(shown, lambda pair: pair[0].name):
        st.subheader(text.label(name), anchor=False)
        with st.container(border=True, gap="xsmall"):
            for source, tool in group:
                _tool(source, tool, settings)


def _chosen(sources: list[Source]) -> Sequence[tuple[Source, Tool]]:
    """Draws the ways to narrow the list down, and gives one page of what they leave."""
    words, chosen = controls.search("Search tools"), None
    if len(sources) > 1:
        labels = {each.name: f"{text.label(each.name)} · {len(each.tools)}" for each in sources}
        chosen = st.pills(
            "Source",
            labels,
            format_func=labels.__getitem__,
            key="source",
            label_visibility="collapsed",
        )
    found = [
        (source, tool)
        for source in sources
        for tool in source.tools
        if chosen in (None, source.name) and controls.has(words, tool.name, tool.description)
    ]
    if not found:
        text.notice("No tool has those words.")
    elif words or chosen:
        keys = {key_of(*pair) for pair in found}
        with st.container(horizontal=True, gap="xsmall"):
            for state in ("on", "off"):
                switch = session.action(_switch, keys, state == "on")
                st.button(f"Switch {len(keys):,} {state}", on_click=switch, size="small")
    return controls.page_of(found, f"tools-{chosen}-{words}")


def _tool(source: Source, tool: Tool, settings: Settings) -> None:
    key = key_of(source, tool)
    on = st.session_state[f"on-{key}"] = key not in settings.switched_off
    policy = st.session_state[f"policy-{key}"] = settings.policy.get(key, DEFAULT)
    offered = [DEFAULT, "allow", "ask", *["ask another"] * session.home().signed_in, "deny"]
    risk = ":green-badge[safe]" if tool.risk == "safe" else ":orange-badge[risky]"
    with st.container(
        horizontal=True, vertical_alignment="center", key=f"tool-{key}", gap="xsmall"
    ):
        with st.container(gap=None):
            st.toggle(
                f"{text.name(tool.name)} {':blue-badge[judged per call]' if tool.judge else risk}",
                key=f"on-{key}",
                on_change=session.action(lambda: _switch({key}, st.session_state[f"on-{key}"])),
            )
            _description(tool.description)
        st.segmented_control(
            f"Policy for {text.label(tool.name)}",
            list(dict.fromkeys([*offered, policy])),
            required=True,
            format_func=str.capitalize,
            key=f"policy-{key}",
            on_change=session.action(_set_policy, key),
            disabled=not on,
            label_visibility="collapsed",
            size="small",
        )


def _description(description: str) -> None:
    """All of it can be read, since all of it reaches the model."""
    line = escape(" ".join(description.split()))
    if len(line) <= SHORT:
        st.html(f'<div class="sg-plain sg-caption">{line}</div>')
    else:
        st.html(f'<details class="sg-plain sg-caption"><summary>{line}</summary></details>')


def _switch(keys: set[str], on: bool) -> None:
    with session.home().settings.change() as settings:
        settings.switched_off = settings.switched_off - keys if on else settings.switched_off | keys


def _set_policy(key: str) -> None:
    policy = st.session_state[f"policy-{key}"]
    with session.home().settings.change() as settings:
        settings.policy.pop(key, None)
        if policy != DEFAULT:
            settings.policy[key] = policy


def _servers() -> None:
    home = session.home()
    path = home.folder / "mcp.json"
    text.caption(
        f"{path}, in the usual form. A server's command runs on this machine. For example:"
    )
    text.code(EXAMPLE, "json")
    file = path.read_bytes() if path.is_file() else NO_SERVERS
    saved = file.decode(json.detect_encoding(file), "replace")
    with st.container(key="mcp"), st.form("servers", border=False), session.reporting():
        content = st.text_area("mcp.json", saved, 260, key="mcp-json")
        with st.container(horizontal=True, gap="xsmall"):
            save = st.form_submit_button("Save the servers", type="primary")
            reconnect = session.action(home.toolbox.servers.reconnect)
            st.form_submit_button("Reconnect", on_click=reconnect)
        if save:
            home.require_admin()
            mcp.parse(content)
            write_privately(path, content.encode())
            text.notice("Saved.", "good")


def _server_states() -> None:
    with st.spinner("Starting the servers"):
        sources = session.home().toolbox.servers.sources()
    for source in sources:
        state = source.error or text.count(len(source.tools), "tool")
        text.notice(f"{source.name}: {state}", "problem" if source.error else "info")


def _web() -> None:
    file = session.home().settings
    saved = file.read()
    with st.form("web", border=False), session.reporting():
        url = st.text_input(
            "SearXNG URL",
            saved.searxng_url,
            key="searxng",
            placeholder="Optional. Searches then go only there.",
        ).strip()
        hosts = st.text_area(
            "Allowed private hosts",
            "\n".join(saved.allowed_hosts),
            key="hosts",
            placeholder="wiki.internal\nlocalhost:3000",
        )
        text.caption(
            "One host or host:port a line. The web tools refuse any other private address."
        )
        if st.form_submit_button("Save the web settings", type="primary"):
            if url and not url.startswith(("http://", "https://")):
                raise StepglassError("Begin the SearXNG URL with http:// or https://.")
            with file.change() as settings:
                settings.searxng_url = url
                settings.allowed_hosts = hosts.replace(",", " ").split()
            text.notice("Saved.", "good")
