"""The files that the agent wrote: to download, and to put back as they were."""

from contextlib import suppress
from pathlib import Path

import streamlit as st

from agent.state import Call, Run
from agent.tools.files import workspace
from agent.tools.tool import ToolError
from ui import session, text
from ui.widgets.values import download

WRITERS = ("write_file", "save_query")
LISTED = 100


def written(run: Run, calls: list[Call]) -> None:
    """What these calls of the run saved, as it is now."""
    root, found = _workspace(run.conversation), {}
    for call in calls:
        if call.name in WRITERS and call.ended and call.ended.outcome == "succeeded":
            with suppress(ToolError):
                found[workspace.inside(root, str(call.arguments.get("path")))] = True
    if files := [file for file in found if file.is_file()]:
        with st.container(horizontal=True, gap="xsmall"):
            for file in files[:LISTED]:
                _download(root, file, run.id)


def menu(conversation: str) -> None:
    """Every file of the conversation."""
    root = _workspace(conversation)
    if files := workspace.files(root):
        with st.popover("Files", icon=":material/folder_open:", type="tertiary", key="files"):
            for file in files[:LISTED]:
                _download(root, file, "menu")
            if len(files) > LISTED:
                text.caption(f"The other {len(files) - LISTED:,} are in {root}.")


def versions(conversation: str, call: Call) -> None:
    home = session.home()
    for number, version in enumerate(workspace.overwritten(home.workspace(conversation), call.id)):
        key = f"{call.id}-{number}"
        before = f"restore {number}" if number else "this call"
        text.caption(f"{version.path} as it was before {before}")
        with st.container(horizontal=True, gap="xsmall"):
            download("Download", version.copy.read_bytes, version.copy.name, f"version-{key}")
            if home.owns(conversation) and st.button(
                "Restore", f"restore-{key}", icon=":material/history:", size="small"
            ):
                with session.reporting():
                    workspace.restore(home.workspace(conversation, to_change=True), call.id, number)
                    st.toast(f"Restored {text.label(version.path)}")
                    st.rerun()


def _workspace(conversation: str) -> Path:
    return session.home().workspace(conversation) / "files"


def _download(root: Path, file: Path, key: str) -> None:
    path = file.relative_to(root).as_posix()
    download(text.label(path), file.read_bytes, file.name, f"file-{key}-{path}")
