"""Starts and stops the model's server: one child process for each model file.

A crash in llama.cpp takes only the child with it, and the next request starts another.
"""

import atexit
import json
import os
import re
import secrets
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from agent.errors import StepglassError
from agent.models.local.progress import Progress, Report
from agent.models.local.source import model_name
from agent.models.local.weights import prepare


@dataclass(frozen=True)
class Server:
    """An OpenAI-compatible endpoint on loopback. A restart changes its address and key."""

    name: str
    base_url: str
    api_key: str = field(repr=False)
    context_window: int
    supports_tools: bool
    process: subprocess.Popen[bytes] = field(repr=False)

    @property
    def alive(self) -> bool:
        return self.process.poll() is None

    def stop(self) -> None:
        _end(self.process)


_servers: dict[Path, Server] = {}
_starting = threading.Lock()


def serve(source: str | Path | None = None, progress: Report | None = None) -> Server:
    """The running server of `source`, prepared and started if need be. Cheap to call again."""
    path = prepare(source, progress)
    if (server := _servers.get(path)) and server.alive:
        return server
    if progress:
        progress(Progress("Loading"))
    with _starting:
        if server := _servers.get(path):
            if server.alive:
                return server
            server.stop()
        server = _servers[path] = _start(path)
        return server


@atexit.register
def stop_all() -> None:
    for server in list(_servers.values()):
        server.stop()


def _start(path: Path) -> Server:
    name, api_key = model_name(path.name), secrets.token_urlsafe(32)
    with tempfile.TemporaryFile() as log:
        process = _spawn(log)
        try:
            address = _greet(process, path=str(path), name=name, api_key=api_key)
            if not address:
                raise StepglassError(
                    f"{path} could not be loaded ({_cause(log)}): check that it is a whole "
                    "GGUF file of a chat model and that there is memory for it."
                )
            return _inspect(process, name, address, api_key)
        except BaseException:
            _end(process)
            raise


def _spawn(log: IO[bytes]) -> subprocess.Popen[bytes]:
    # In a group of its own the child misses Ctrl-C, which may be meant to stop just one run.
    return subprocess.Popen(
        [sys.executable, "-P", str(Path(__file__).with_name("child.py"))],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=log,
        # Threads that spin while they wait are many times slower beside a busy browser.
        env={"OMP_WAIT_POLICY": "passive", **os.environ},
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
    )


def _greet(process: subprocess.Popen[bytes], **settings: str) -> str:
    """Hand the child its settings and wait for its address, which is empty if it died."""
    assert process.stdin and process.stdout
    with suppress(OSError):
        process.stdin.write(json.dumps(settings).encode() + b"\n")
        process.stdin.flush()
    with process.stdout:
        address = process.stdout.readline().decode().strip()
    if not address:
        process.wait()
    return address


def _inspect(process: subprocess.Popen[bytes], name: str, address: str, api_key: str) -> Server:
    import httpx2

    headers = {"Authorization": f"Bearer {api_key}"}
    try:
        # A proxy from the environment could not reach our loopback, and must not see the key.
        response = httpx2.get(f"{address}/props", headers=headers, trust_env=False, timeout=60)
        props = response.raise_for_status().json()
    except httpx2.HTTPError as error:
        raise StepglassError(f"{name} was loaded but does not answer: try again.") from error
    return Server(
        name=name,
        base_url=f"{address}/v1",
        api_key=api_key,
        context_window=props["default_generation_settings"]["n_ctx"],
        supports_tools=props["chat_template_caps"]["supports_tools"],
        process=process,
    )


def _cause(log: IO[bytes]) -> str:
    """llama.cpp's first complaint, which the later ones follow from, or else Python's."""
    log.seek(0)
    match = re.search(r"(?: E \w+:|^\w+Error:) +(.+)", log.read().decode(errors="replace"), re.M)
    return match[1].strip()[:200] if match else "its process ended"


def _end(process: subprocess.Popen[bytes]) -> None:
    assert process.stdin
    process.kill()
    process.wait()
    with suppress(OSError):
        process.stdin.close()
