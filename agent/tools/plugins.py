"""The user's own tool files, and how tools from several sources share one set of names."""

import importlib.util
import re
import sys
import threading
import time
import traceback
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from types import ModuleType

from agent.events import new_id
from agent.tools.tool import Tool

LOAD_WAIT = 10.0  # seconds; a slower file goes on loading, and its tools come when it is done
NAME_LENGTH = 64


@dataclass(frozen=True)
class Source:
    """A file or a server: the tools that it gives, and what is wrong with it, if anything."""

    name: str
    tools: list[Tool] = field(default_factory=list)
    error: str = ""


def valid_name(name: str) -> str:
    return re.sub(r"[^a-zA-Z0-9_-]", "_", name)[:NAME_LENGTH] or "_"


def merge(sources: Iterable[Source]) -> list[Source]:
    """Gives every tool a name of its own. The first to have a name keeps it."""
    taken: set[str] = set()

    def named(tool: Tool, source: Source) -> Tool:
        name = next(name for name in _names(tool, source) if name not in taken)
        taken.add(name)
        return tool if name == tool.name else replace(tool, name=name)

    return [replace(each, tools=[named(tool, each) for tool in each.tools]) for each in sources]


def _names(tool: Tool, source: Source) -> Iterator[str]:
    yield tool.name
    prefix = source.name.removesuffix(".py")[: NAME_LENGTH // 2]
    prefixed = valid_name(f"{prefix}_{tool.name}")
    yield prefixed
    for number in count(2):
        suffix = f"_{number}"
        yield prefixed[: NAME_LENGTH - len(suffix)] + suffix


class _Plugin:
    """One saved version of a file. It runs in a thread, so one that hangs holds up nothing."""

    def __init__(self, path: Path, saved: int, code: bytes) -> None:
        self.version = saved, code
        self._source = Source(path.name, error="It is still loading. Move slow work into a tool.")
        self._deadline = time.monotonic() + LOAD_WAIT
        self._thread = threading.Thread(target=self._load, args=(path, code), daemon=True)
        self._thread.start()

    def source(self) -> Source:
        self._thread.join(max(0, self._deadline - time.monotonic()))
        return self._source

    def _load(self, path: Path, code: bytes) -> None:
        try:
            text = importlib.util.decode_source(code)
        except (SyntaxError, UnicodeError):
            self._source = Source(path.name, error="It is not UTF-8. Save it in that encoding.")
            return
        try:
            tools = _tools_in(_execute(path, text))
        except BaseException as error:  # `sys.exit` too
            self._source = Source(path.name, error=_explain(error, path))
        else:
            advice = "It has no tools. Put @tool above a function."
            self._source = Source(path.name, tools, "" if tools else advice)


_plugins: dict[Path, _Plugin] = {}
_lock = threading.Lock()


def load_plugins(folder: Path) -> list[Source]:
    """One source for each `*.py` in the folder, except names that start with `_` or `.`."""
    paths = [path for path in folder.glob("*.py") if not path.name.startswith(("_", "."))]
    return [load_plugin(path.absolute()) for path in sorted(paths)]


def load_plugin(path: Path) -> Source:
    with _lock:
        try:
            # The time counts too, so that saving again retries once a package is installed.
            version = path.stat().st_mtime_ns, path.read_bytes()
        except OSError as error:
            return Source(path.name, error=f"It cannot be read: {error.strerror}.")
        plugin = _plugins.get(path)
        if not plugin or plugin.version != version:
            plugin = _plugins[path] = _Plugin(path, *version)
    return plugin.source()


def _execute(path: Path, code: str) -> ModuleType:
    # Dataclasses and pydantic look a module up by name. Ours is one that can hide no other.
    module = ModuleType(f"stepglass_plugin_{new_id()}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    importlib.invalidate_caches()
    exec(compile(code, str(path), "exec", dont_inherit=True), vars(module))
    return module


def _tools_in(module: ModuleType) -> list[Tool]:
    """Each tool once, leaving out built-in ones that the file imported for its own use."""
    tools = {id(value): value for value in vars(module).values() if isinstance(value, Tool)}
    return [
        tool
        for tool in tools.values()
        if not str(getattr(tool.function, "__module__", "")).startswith("agent.tools.")
    ]


def _explain(error: BaseException, path: Path) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == str(path)]
    cause = str(error)
    if isinstance(error, SyntaxError) and not lines:
        lines, cause = [error.lineno], error.msg
    where = f"Line {lines[-1]}: " if lines and lines[-1] else ""
    return f"{where}{type(error).__name__}: {cause[:500].rstrip('.')}. Mend it and save the file."
