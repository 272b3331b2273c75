"""The real path: SmolLM2-135M is downloaded (271 MB), converted and served."""

import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx2
import jsonschema
import openai
import psutil
import pytest

from agent.errors import StepglassError
from agent.models import local
from tests.conftest import eventually
from tests.models.conftest import SMALL

QUESTION = [{"role": "user", "content": "What is the capital of France?"}]
PARENT = """
import sys, time
from agent.models import local
server = local.serve(sys.argv[1])
try:
    print(server.process.pid, flush=True)
    time.sleep(60)
except KeyboardInterrupt:
    time.sleep(0.5)
    print(server.alive)
"""


@pytest.fixture
def server(path):
    return local.serve(SMALL)


def chat(server, messages=QUESTION, key=None, **options):
    client = openai.OpenAI(base_url=server.base_url, api_key=key or server.api_key, max_retries=0)
    options = {"max_tokens": 40, "temperature": 0, "timeout": 120} | options
    return client.chat.completions.create(model=server.name, messages=messages, **options)


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def start_parent(path):
    return subprocess.Popen(
        [sys.executable, "-c", PARENT, str(path)],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        cwd=Path(__file__).parents[2],
        start_new_session=True,
    )


def test_only_the_converted_model_is_kept(path):
    assert {file.name for file in path.parent.iterdir()} == {path.name, "default.ready"}


def test_the_converted_model_talks_sense(server):
    assert server.name == "SmolLM2-135M-Instruct"
    assert (server.context_window, server.supports_tools) == (8192, False)
    assert "The capital of France is Paris" in chat(server).choices[0].message.content


def test_a_streamed_reply_follows_its_schema(server):
    schema = {
        "type": "object",
        "properties": {
            "thought": {"type": "string", "maxLength": 60},
            "tool": {"enum": ["search_web", "answer"]},
        },
        "required": ["thought", "tool"],
        "additionalProperties": False,
    }
    shape = {"type": "json_schema", "json_schema": {"name": "step", "schema": schema}}
    stream = chat(server, stream=True, response_format=shape, max_tokens=200)
    pieces = [chunk.choices[0].delta.content or "" for chunk in stream if chunk.choices]
    assert len(pieces) > 5
    jsonschema.validate(json.loads("".join(pieces)), schema)


def test_the_next_step_reads_only_its_new_tokens(server):
    messages = [{"role": "system", "content": "Be brief and exact. " * 40}, *QUESTION]
    first = chat(server, messages, max_tokens=10)
    messages += [{"role": "assistant", "content": first.choices[0].message.content}, *QUESTION]
    second = chat(server, messages, max_tokens=1)
    assert second.usage.prompt_tokens_details.cached_tokens >= first.usage.prompt_tokens


def test_closing_a_stream_stops_the_generating(server):
    with chat(server, stream=True, max_tokens=8000, extra_body={"ignore_eos": True}) as stream:
        next(iter(stream))
    child = psutil.Process(server.process.pid)
    eventually(lambda: child.cpu_percent(interval=0.3) < 5, seconds=20)
    assert server.alive


def test_the_server_is_private(server):
    with pytest.raises(openai.AuthenticationError):
        chat(server, key="wrong")
    child = psutil.Process(server.process.pid)
    assert {socket.laddr.ip for socket in child.net_connections()} == {"127.0.0.1"}
    assert server.api_key not in f"{child.cmdline()} {child.environ()} {server}"
    headers = {"Origin": "http://localhost:1", "Authorization": f"Bearer {server.api_key}"}
    assert httpx2.get(server.base_url.removesuffix("v1"), headers=headers).status_code == 404
    for method in ("GET", "OPTIONS"):
        response = httpx2.request(method, f"{server.base_url}/models", headers=headers)
        assert not response.headers.get("Access-Control-Allow-Origin")


def test_a_dead_server_is_started_again_once(server, path):
    assert local.serve(path) is server
    server.process.kill()
    server.process.wait()
    with ThreadPoolExecutor(4) as pool:
        (again,) = set(pool.map(local.serve, [SMALL] * 4))
    assert chat(again, max_tokens=1).choices[0].message.content
    local.stop_all()
    assert has_ended(again.process.pid)


def test_the_server_ends_when_its_parent_is_killed(path):
    with start_parent(path) as parent:
        child = int(parent.stdout.readline())
        assert not has_ended(child)
        parent.kill()
    eventually(lambda: has_ended(child), seconds=20)


@pytest.mark.skipif(sys.platform == "win32", reason="sends Ctrl-C to a process group")
def test_ctrl_c_is_quiet_and_left_to_the_parent(path):
    with start_parent(path) as parent:
        child = int(parent.stdout.readline())
        os.killpg(parent.pid, signal.SIGINT)
        assert parent.stdout.read() == "True\n"
    assert has_ended(child)


def test_a_cut_off_file_gives_the_cause(path, tmp_path, capfd):
    cut = tmp_path / "cut.gguf"
    with path.open("rb") as whole:
        cut.write_bytes(whole.read(5_000_000))
    with pytest.raises(StepglassError, match=r"could not be loaded .*incomplete"):
        local.serve(cut)
    assert capfd.readouterr() == ("", "")
