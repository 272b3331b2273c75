"""Reading `mcp.json`, in the `mcpServers` form that other MCP clients use."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote

import msgspec

from agent.errors import StepglassError

EXAMPLE = '{"mcpServers": {"time": {"command": "uvx", "args": ["mcp-server-time"]}}}'

_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}")
_COMMENT_OR_STRING = re.compile(r"""//.*|/\*[\s\S]*?\*/|(["'])(?:\\.|(?!\1)[^\\\n])*\1""")
_SECRET_NAME = re.compile(
    r"(key|token|secret|pass(word|wd|phrase)?|pwd|auth(orization)?|cookie|credentials?"
    r"|(?<![a-z])pat)([-_]?(\d+|value|v\d))?$|(?<![a-z])(secret|password|api[-_]?key)[-_]",
    re.IGNORECASE,
)
_PATH = re.compile(r"[~.]{1,2}[/\\]|[A-Za-z]:[/\\]|/[a-z_.-]+/|/[A-Z][a-z]+/")
_SECRET_PART = re.compile(r"\b(?:Bearer|Basic|[Tt]oken) +([\w.~+/=-]{8,})|://[^/:@\s]*:([^/\s]+)@")


class ServerConfig(msgspec.Struct, frozen=True):
    """A server that we start (`command`) or reach (`url`). Variables are already filled in."""

    command: str = ""
    args: list[str] = []
    env: dict[str, str] = {}
    cwd: str = ""
    url: str = ""
    headers: dict[str, str] = {}
    type: str = ""
    disabled: bool = False


def parse(text: str) -> dict[str, ServerConfig]:
    """Every server by name, or an error that says where the first fault is and how to mend it."""
    configs, faults = read(text)
    for name, fault in faults.items():
        raise StepglassError(f'Server "{name}": {fault}')
    return configs


def read(text: str) -> tuple[dict[str, ServerConfig], dict[str, str]]:
    """The servers that are set up well, and what is wrong with each of the others."""
    document = _decode(text.removeprefix("\ufeff"))
    if isinstance(document, dict) and document:
        document = document.get("mcpServers", document.get("servers"))  # the latter is VS Code's
    if not isinstance(document, dict):
        raise StepglassError(f'List the servers by name under "mcpServers", as in {EXAMPLE}.')
    configs, faults = {}, {}
    for name, entry in document.items():
        try:
            configs[name] = _server(entry)
        except StepglassError as error:
            faults[name] = str(error)
    return configs, faults


def _decode(text: str) -> object:
    import pyjson5

    def fault(position: int, what: str) -> StepglassError:
        line = text.count("\n", 0, position) + 1
        return StepglassError(f"Line {line}: {what}")

    for token in _COMMENT_OR_STRING.finditer(text):
        # JSON5 would quietly read C:\Data as C:Data, and C:\temp with a tab in it.
        unpaired = token[0].replace("\\\\", "/")
        if token[1] and re.search(r"""^.[A-Za-z]:\\|\\(?![/"'nrt]|u[0-9a-fA-F]{4})""", unpaired):
            raise fault(token.start(), "Write each backslash twice, as in C:\\\\Users, or use /.")
    if not _COMMENT_OR_STRING.sub(lambda token: token[1] or "", text).strip():
        return {}
    try:
        return pyjson5.decode(text)
    except pyjson5.Json5DecoderException as error:
        near = re.search(r"near (\d+)", error.message or "")
        raise fault(
            max(0, int(near[1]) - 1) if near else 0,
            "This is not valid JSON. Look for a missing comma, straight quote or bracket here.",
        ) from None


def _server(entry: object) -> ServerConfig:
    if not isinstance(entry, dict):
        raise StepglassError(f"Give it settings in braces, as in {EXAMPLE}.")
    if entry.get("disabled") is True or entry.get("enabled") is False:
        return ServerConfig(disabled=True)
    # Other clients add settings of their own, which are left alone.
    known = {key: entry.get(key) for key in ServerConfig.__struct_fields__}
    settings = {key: _filled(value) for key, value in known.items() if value is not None}
    try:
        config = msgspec.convert(settings, ServerConfig, strict=False)
    except msgspec.ValidationError as error:
        raise StepglassError(f"{str(error).replace('$.', '')}. Follow {EXAMPLE}.") from None
    if bool(config.command) == bool(config.url):
        raise StepglassError('Give it either a "command" to start or a "url" to reach.')
    if config.url and not re.match(r"https?://[^/\s]", config.url, re.IGNORECASE):
        raise StepglassError('Start its "url" with http:// or https://.')
    kinds = ("http", "streamablehttp") if config.url else ("stdio",)
    if config.type and re.sub(r"[-_]", "", config.type.lower()) not in kinds:
        raise StepglassError(
            f'The type "{config.type}" does not work here. '
            'Use "stdio" with a command, or "http" with a streamable HTTP address (often /mcp).'
        )
    for name, value in config.headers.items():
        if not re.fullmatch(r"[\w-]+:[ -~]*", f"{name}:{value}", re.ASCII):
            raise StepglassError(f'Write the header "{name}" in plain ASCII, on one line.')
    return config


def _filled(value: Any) -> Any:
    """A setting as text, with its variables and a leading `~` filled in."""
    if isinstance(value, dict):
        return {key: _filled(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_filled(item) for item in value]
    if not isinstance(value, str):
        return json.dumps(value)
    if value.startswith(("~/", "~\\")):
        value = f"{Path.home()}{value[1:]}"
    return _VARIABLE.sub(_variable, value)


def _variable(match: re.Match[str]) -> str:
    name, default = match.groups()
    value = os.environ.get(name) if default is None else os.environ.get(name) or default
    if value is None:
        raise StepglassError(
            f"The environment variable {name} is not set. Set it and start Stepglass again, "
            'or add "disabled": true.'
        )
    return value


def secrets(configs: Mapping[str, ServerConfig]) -> list[str]:
    """The credentials in these settings, longest first, so that a whole goes before its part."""
    found = {secret for config in configs.values() for secret in _credentials(config) if secret}
    return sorted(found, key=lambda secret: (-len(secret), secret))


def _credentials(config: ServerConfig) -> Iterator[str]:
    """Values named like one, here or in the environment; bearer tokens; passwords in URLs."""
    args = config.args
    variables = [(name, value) for name, value in os.environ.items() if len(value) >= 8]
    named: list[tuple[str, ...]] = [*config.env.items(), *config.headers.items()]
    named += [(flag, value) for flag, value in pairwise(args) if flag[:1] == "-"]
    named += [pair.groups() for arg in args if (pair := re.match(r"([\w-]+)[=:](.+)", arg))]
    for text in (config.url, *args, *config.env.values(), *config.headers.values()):
        named += parse_qsl(text.partition("?")[2])
        named += [(name, value) for name, value in variables if value in text]
        for token, password in _SECRET_PART.findall(text):
            yield from (token, password, unquote(password))
    for name, value in named:
        if _SECRET_NAME.search(name) and not _PATH.match(value) and not value.startswith("--"):
            yield value.strip()
