"""Naming a model: what people paste, and which file of a repository is meant."""

import subprocess
import sys
from pathlib import Path

import pytest

from agent.errors import StepglassError
from agent.models import local
from agent.models.local.source import Repository, choose, parse

FILES = [
    "README.md",
    "mmproj-Q4_K_M.gguf",
    "imatrix.gguf",
    "Chat-BF16.gguf",
    "Chat-F16.gguf",
    "Chat-UD-Q4_K_M.gguf",
    "Chat-Q4_K_M.gguf",
    "Chat-Q6_K_L.gguf",
    "Chat-Q6_K.gguf",
    "Q8_0/Chat-Q8_0-00002-of-00002.gguf",
    "Q8_0/Chat-Q8_0-00001-of-00002.gguf",
]
SPLIT = sorted(FILES[-2:])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (None, Repository(local.DEFAULT)),
        (" acme/chat\n", Repository("acme/chat")),
        ("acme/chat:Q4_K_M", Repository("acme/chat", "Q4_K_M")),
        ("acme/chat:a.gguf", Repository("acme/chat", "a.gguf")),
        ("hf.co/acme/chat:Q8_0", Repository("acme/chat", "Q8_0")),
        ("https://huggingface.co/acme/chat/", Repository("acme/chat")),
        ("https://huggingface.co/acme/chat/tree/main", Repository("acme/chat")),
        (
            "https://huggingface.co/acme/chat/resolve/v2/big/a%20b.gguf?download=true",
            Repository("acme/chat", "big/a b.gguf", "v2"),
        ),
    ],
)
def test_repositories_as_people_paste_them(text, expected):
    assert parse(text) == expected


@pytest.mark.parametrize("form", ["{}", '"{}"', " '{}' ", "~/my model.gguf", "~/my\\ model.gguf"])
def test_files_as_people_paste_them(form, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    path = tmp_path / "my model.gguf"
    path.write_bytes(b"GGUF1234")
    assert local.prepare(form.format(path)) == path.resolve()
    needs = local.describe(form.format(path))
    assert (needs.name, needs.download_bytes, needs.ready) == ("my model", 0, True)


@pytest.mark.parametrize(
    "text", ["models/gone.gguf", "llama3", "../..", "~nobody-here/x", "x" * 999]
)
def test_what_is_neither_file_nor_repository_is_refused(text):
    with pytest.raises(StepglassError, match="no model file at"):
        parse(text)


def test_a_file_of_another_format_is_refused(tmp_path):
    path = tmp_path / "page.gguf"
    path.write_text("<html>")
    with pytest.raises(StepglassError, match="not a GGUF file"):
        local.serve(path)


def test_any_part_of_a_split_file_means_the_whole(tmp_path):
    first, second = (tmp_path / Path(name).name for name in SPLIT)
    second.write_bytes(b"GGUF")
    with pytest.raises(StepglassError, match=r"Cannot read .*00001-of-00002"):
        parse(second)
    first.write_bytes(b"GGUF")
    assert parse(second) == first.resolve()


@pytest.mark.parametrize(
    ("choice", "expected"),
    [
        ("", ["Chat-Q4_K_M.gguf"]),
        ("f16", ["Chat-F16.gguf"]),
        ("Q6_K", ["Chat-Q6_K.gguf"]),
        ("UD-Q4_K_M", ["Chat-UD-Q4_K_M.gguf"]),
        ("Chat-BF16.gguf", ["Chat-BF16.gguf"]),
        ("Q8_0", SPLIT),
        (SPLIT[1], SPLIT),
    ],
)
def test_choice_of_file(choice, expected):
    assert choose(Repository("acme/chat", choice), FILES) == expected


def test_a_lone_file_needs_no_choice():
    assert choose(Repository("acme/chat"), ["model.gguf", "mmproj-F16.gguf"]) == ["model.gguf"]


def test_an_unknown_choice_lists_what_there_is():
    with pytest.raises(StepglassError, match=r"has no Q2_K: .*Chat-Q4_K_M"):
        choose(Repository("acme/chat", "Q2_K"), FILES)


def test_importing_loads_nothing_heavy():
    code = "import sys, agent.models.local; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=Path(__file__).parents[2])
    assert not {b"numpy", b"gguf", b"xllamacpp", b"joblib"} & set(loaded.split())
