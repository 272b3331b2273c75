"""A copy of a conversation's files as they were at some moment, for a fork."""

import json
import shutil
from collections.abc import Collection
from pathlib import Path

from agent import attachments
from agent.tools.files.workspace import journal


def copy_files(
    source: Path, target: Path, until: float, undone: Collection[str], attached: Collection[str]
) -> None:
    """Undoes every save from `until` on, and those of the `undone` calls."""
    if not source.exists():
        return
    target.mkdir(mode=0o700)
    attachments.copy(source, target, attached)
    for part in ("files", "versions"):
        if (source / part).exists():
            shutil.copytree(source / part, target / part, symlinks=True)
    if not journal(target).exists():
        return
    kept, settled = [], set()
    for line in reversed(journal(target).read_text().splitlines(keepends=True)):
        save = json.loads(line)
        if save["file"] in settled or (save["at"] < until and save["call"] not in undone):
            kept.append(line)
            settled.add(save["file"])
        elif save["before"]:
            (target / save["before"]).replace(target / save["file"])
        else:
            (target / save["file"]).unlink(missing_ok=True)
    journal(target).write_text("".join(reversed(kept)))
