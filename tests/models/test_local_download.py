"""Downloads, against a hub on loopback that can drop, stall, damage and refuse."""

import hashlib
import json
import random
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

import pytest

from agent.errors import StepglassError
from agent.models import local
from agent.models.local import convert, weights

REPOSITORY = "acme/chat"
MODEL = b"GGUF" + random.Random(0).randbytes(400_000)
PREPARE = f"""
import pathlib, sys
from agent.models import local
local.weights.user_cache_path = lambda name: pathlib.Path(sys.argv[1])
local.prepare("{REPOSITORY}", lambda progress: print(progress.stage, progress.done, flush=True))
"""


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub = self.server
        if hub.refusal:
            self.reply(b"", *hub.refusal)
        elif self.path.startswith("/api/"):
            self.reply(json.dumps([entry(*file) for file in hub.files.items()]).encode())
        else:
            name = unquote(self.path.partition("/resolve/main/")[2])
            start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if hub.ranges else 0
            hub.requests.append((name, start))
            self.reply(hub.damage(hub.files[name])[start:], 206 if start else 200)

    def reply(self, body, status=200, code=""):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("X-Error-Code", code)
        self.end_headers()
        self.wfile.write(body[: self.server.drop_after])
        if len(body) > (self.server.drop_after or len(body)):
            self.server.may_drop.wait(30)

    def log_message(self, *args):
        pass


def entry(name, content):
    digest = hashlib.sha256(content).hexdigest()
    listed = {"type": "file", "path": name, "size": len(content), "oid": digest[:40]}
    return listed | {"lfs": {"oid": digest}}


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.files = {"Chat-Q4_K_M.gguf": MODEL, "Chat-Q8_0.gguf": MODEL * 2}
        self.requests = []
        self.refusal = self.drop_after = None
        self.ranges = True
        self.damage = lambda content: content
        self.may_drop = threading.Event()
        self.may_drop.set()

    @property
    def starts(self):
        return [start for _, start in self.requests]

    def close(self):
        self.may_drop.set()
        self.shutdown()
        self.server_close()


@pytest.fixture
def hub(tmp_path, monkeypatch):
    hub = Hub()
    threading.Thread(target=hub.serve_forever, args=[0.01], daemon=True).start()
    monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{hub.server_port}")
    monkeypatch.delenv("HF_TOKEN", raising=False)
    monkeypatch.setattr(weights, "user_cache_path", lambda name: tmp_path)
    yield hub
    hub.close()


def start_preparing(cache):
    command = [sys.executable, "-c", PREPARE, str(cache)]
    return subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, cwd=Path(__file__).parents[2]
    )


def kill_midway(hub, cache):
    hub.drop_after = 150_000
    hub.may_drop.clear()
    with start_preparing(cache) as process:
        assert "Downloading 150000\n" in process.stdout
        process.kill()
    hub.drop_after = None


def test_a_repository_is_described_fetched_once_and_then_needs_no_hub(hub):
    needs = local.describe(REPOSITORY)
    assert (needs.name, needs.download_bytes, needs.ready) == ("Chat-Q4_K_M", len(MODEL), False)
    seen = []
    path = local.prepare(REPOSITORY, seen.append)
    assert path.read_bytes() == MODEL
    assert seen[-1] == local.Progress("Downloading", len(MODEL), len(MODEL))
    assert local.prepare(f"{REPOSITORY}:q4_k_m") == path
    assert hub.requests == [("Chat-Q4_K_M.gguf", 0)]
    hub.close()
    assert local.describe(REPOSITORY).ready
    assert local.prepare(REPOSITORY) == path


def test_every_part_of_a_split_model_is_fetched(hub):
    hub.files = {f"Q8_0/Chat-0000{n}-of-00002.gguf": MODEL * n for n in (1, 2)}
    path = local.prepare(REPOSITORY)
    assert path.read_bytes() == MODEL
    assert path.with_name(path.name.replace("00001", "00002")).read_bytes() == MODEL * 2
    assert local.describe(REPOSITORY).disk_bytes == 3 * len(MODEL)


def test_files_of_one_name_in_two_folders_stay_apart(hub):
    hub.files = {"Q4_0/model.gguf": MODEL, "Q8_0/model.gguf": MODEL * 2}
    assert local.prepare(f"{REPOSITORY}:Q4_0").read_bytes() == MODEL
    assert local.prepare(f"{REPOSITORY}:Q8_0").read_bytes() == MODEL * 2


def test_a_deleted_model_is_fetched_again(hub):
    local.prepare(REPOSITORY).unlink()
    assert not local.describe(REPOSITORY).ready
    assert local.prepare(REPOSITORY).read_bytes() == MODEL


def test_dropped_connections_are_continued(hub):
    hub.drop_after = 90_000
    assert local.prepare(REPOSITORY).read_bytes() == MODEL
    assert hub.starts == [0, 90_000, 180_000, 270_000, 360_000]


@pytest.mark.parametrize("ranges", [True, False])
def test_a_killed_download_is_not_ready_and_goes_on(hub, tmp_path, ranges):
    kill_midway(hub, tmp_path)
    assert not local.describe(REPOSITORY).ready
    hub.ranges = ranges
    assert local.prepare(REPOSITORY).read_bytes() == MODEL
    assert hub.starts == [0, 150_000 if ranges else 0]


def test_a_file_replaced_meanwhile_starts_afresh(hub, tmp_path):
    kill_midway(hub, tmp_path)
    hub.files["Chat-Q4_K_M.gguf"] = newer = b"GGUF" + MODEL
    assert local.prepare(REPOSITORY).read_bytes() == newer
    assert not list(tmp_path.rglob("*.partial"))


def test_two_processes_download_once(hub, tmp_path):
    hub.drop_after = 300_000
    hub.may_drop.clear()
    with start_preparing(tmp_path) as other:
        assert "Downloading 300000\n" in other.stdout
        stages = set()
        path = local.prepare(REPOSITORY, lambda now: (stages.add(now.stage), hub.may_drop.set()))
        other.communicate(timeout=30)
    assert (other.returncode, stages, hub.starts) == (0, {"Waiting for"}, [0, 300_000])
    assert path.read_bytes() == MODEL


def test_a_damaged_download_is_discarded(hub):
    hub.damage = lambda content: content[:-1] + b"?"
    with pytest.raises(StepglassError, match="arrived damaged"):
        local.prepare(REPOSITORY)
    hub.damage = lambda content: content
    assert local.prepare(REPOSITORY).read_bytes() == MODEL


def test_too_little_disk_is_refused_before_the_download(hub, monkeypatch):
    usage = shutil.disk_usage(".")._replace(free=len(MODEL) - 1)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    with pytest.raises(StepglassError, match="make room"):
        local.prepare(REPOSITORY)
    assert hub.requests == []


def test_an_unwritable_cache_is_named(hub, tmp_path):
    (tmp_path / "models").touch()
    with pytest.raises(StepglassError, match="Cannot save the model in"):
        local.prepare(REPOSITORY)


@pytest.mark.parametrize(
    ("refusal", "message"),
    [
        ((401, ""), "was not found"),
        ((403, "GatedRepo"), "is gated"),
        ((503, ""), "try again later"),
        ((200, ""), "not a readable model"),
    ],
)
def test_a_refusal_is_one_sentence(hub, refusal, message):
    hub.refusal = refusal
    with pytest.raises(StepglassError, match=message):
        local.prepare(REPOSITORY)


def test_without_a_network_only_the_default_can_be_described(hub):
    hub.close()
    needs = local.describe()
    assert (needs.name, needs.ready) == ("SmolLM2-1.7B-Instruct", False)
    assert local.format_size(needs.download_bytes) == "3.4 GB"
    with pytest.raises(StepglassError, match="check the network"):
        local.prepare()


def safetensors_repository(config=None, tokenizer=None, template="{{ messages }}"):
    sizes = {"hidden_size": 64, "intermediate_size": 128, "num_attention_heads": 2}
    splitting = {
        "model": {"type": "BPE"},
        "pre_tokenizer": {"pretokenizers": convert.PRE_TOKENIZERS},
    }
    files = {
        "config.json": {"architectures": ["LlamaForCausalLM"]} | sizes | (config or {}),
        "tokenizer.json": splitting | (tokenizer or {}),
        "tokenizer_config.json": {"chat_template": template},
    }
    encoded = {name: json.dumps(content).encode() for name, content in files.items()}
    return encoded | {"model.safetensors": MODEL}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"config": {"architectures": ["Qwen2ForCausalLM"]}}, "use a GGUF repository"),
        ({"config": {"rope_scaling": {"rope_type": "llama3"}}}, "use a GGUF repository"),
        ({"config": {"rope_parameters": {"rope_type": "yarn"}}}, "use a GGUF repository"),
        ({"config": {"quantization_config": {"bits": 4}}}, "use a GGUF repository"),
        ({"tokenizer": {"pre_tokenizer": None}}, "use a GGUF repository"),
        ({"template": None}, "not a chat model"),
    ],
)
def test_what_cannot_be_converted_is_refused_before_the_download(hub, change, message):
    hub.files = safetensors_repository()
    assert local.describe(REPOSITORY).disk_bytes > len(MODEL)
    hub.files = safetensors_repository(**change)
    with pytest.raises(StepglassError, match=message):
        local.prepare(REPOSITORY)
    assert "model.safetensors" not in dict(hub.requests)


def test_progress_in_a_log_is_a_few_lines(capsys):
    for done in range(0, 2_000_000_001, 1_000_000):
        local.print_progress(local.Progress("Downloading", done, 2_000_000_000))
    assert capsys.readouterr().err.splitlines() == [
        f"Downloading the model: {percent}% of 2.0 GB" for percent in (0, 25, 50, 75, 100)
    ]
