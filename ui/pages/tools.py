"""Every tool with its risk and policy, and the settings that tools depend on."""

import streamlit as st

from agent import StepglassError, Tool
from agent.tools import mcp
from agent.tools.plugins import Source
from ui import session, text
from ui.settings import Settings, write_privately
from ui.toolbox import key_of

DEFAULT = "default"
NO_SERVERS = '{\n  "mcpServers": {}\n}\n'
EXAMPLE = '{"mcpServers": {"time": {"command": "uvx", "args": ["mcp-server-time"]}}}'


def page() -> None:
    with st.container(key="narrow"):
        text.title("Tools")
        tools, servers, web = st.tabs(["Tools", "MCP servers", "Web"], key="tools-tab")
        with servers:
            _servers()
        with web:
            _web()
        with tools:
            _tools()


def _tools() -> None:
    home = session.home()
    text.caption(
        "By default, safe tools run and risky ones ask. To add your own, put a Python file with "
        f"@tool functions in {home.folder / 'tools'}."
    )
    with st.spinner("Starting the servers"):
        sources = home.toolbox.sources()
    for source in sources:
        if source.error:
            text.problem(f"{source.name}: {source.error}")
    settings = home.settings.read()
    for source in sources:
        if source.tools:
            st.subheader(f"{text.label(source.name)} :gray[· {len(source.tools)}]", anchor=False)
            with st.container(border=True, gap="xsmall"):
                for tool in source.tools:
                    _tool(source, tool, settings)


def _tool(source: Source, tool: Tool, settings: Settings) -> None:
    key = key_of(source, tool)
    on = st.session_state[f"on-{key}"] = key not in settings.switched_off
    policy = st.session_state[f"policy-{key}"] = settings.policy.get(key, DEFAULT)
    offered = [DEFAULT, "allow", "ask", *["ask another"] * session.home().signed_in, "deny"]
    risk = ":green-badge[safe]" if tool.risk == "safe" else ":orange-badge[risky]"
    with st.container(horizontal=True, vertical_alignment="center", key=f"tool-{key}"):
        with st.container(gap=None):
            st.toggle(
                f"{text.name(tool.name)} {':blue-badge[judged per call]' if tool.judge else risk}",
                key=f"on-{key}",
                on_change=session.action(_switch, key),
            )
            text.caption(tool.description)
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


def _switch(key: str) -> None:
    on = st.session_state[f"on-{key}"]
    with session.home().settings.change() as settings:
        (settings.switched_off.discard if on else settings.switched_off.add)(key)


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
    saved = path.read_text("utf-8-sig", errors="replace") if path.is_file() else NO_SERVERS
    with st.container(key="mcp"), st.form("servers", border=False), session.reporting():
        content = st.text_area("mcp.json", saved, 260)
        with st.container(horizontal=True, gap="xsmall"):
            save = st.form_submit_button("Save the servers", type="primary")
            reconnect = session.action(home.toolbox.servers.reconnect)
            st.form_submit_button("Reconnect", on_click=reconnect)
        if save:
            home.require_admin()
            mcp.parse(content)
            write_privately(path, content.encode())
            text.notice("Saved.", "good")
    with st.spinner("Starting the servers"):
        sources = home.toolbox.servers.sources()
    for source in sources:
        state = source.error or text.count(len(source.tools), "tool")
        text.notice(f"{source.name}: {state}", "warning" if source.error else "info")


def _web() -> None:
    file = session.home().settings
    saved = file.read()
    with st.form("web", border=False), session.reporting():
        url = st.text_input(
            "SearXNG URL", saved.searxng_url, placeholder="Optional. Searches then go only there."
        ).strip()
        hosts = st.text_area(
            "Allowed private hosts",
            "\n".join(saved.allowed_hosts),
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
