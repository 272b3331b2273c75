"""A wheel holds all that the product needs, and the layers import only what they may."""

import ast
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.support.endpoint import call, say

ROOT = Path(__file__).parents[1]
PACKAGES = ("agent", "storage", "ui")


def test_stepglass_works_from_a_wheel_outside_the_checkout(tmp_path, endpoint):
    source, installed = tmp_path / "source", tmp_path / "installed"
    for package in PACKAGES:
        shutil.copytree(ROOT / package, source / package, ignore=lambda *_: ["__pycache__"])
    shipped = {path.relative_to(source).as_posix() for path in source.rglob("*") if path.is_file()}
    for name in ("pyproject.toml", "requirements.txt", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, source], check=True)
    [wheel] = tmp_path.glob("*.whl")
    assert shipped <= set(zipfile.ZipFile(wheel).namelist())

    subprocess.run([*pip, "install", "--no-deps", "--target", installed, wheel], check=True)
    endpoint.script(call("calculate", expression="2^10"), say("1024"))
    settings = {"STEPGLASS_MODEL": "m", "OPENAI_BASE_URL": endpoint.url, "PYTHONPATH": installed}
    command = [shutil.which("stepglass", path=installed / "bin"), "ask", "What is 2^10?"]
    answer = subprocess.check_output(command, env=os.environ | settings, cwd=installed, text=True)
    assert (answer, endpoint.observations()[0]["data"]) == ("1024\n", "1024")


@pytest.mark.parametrize(
    ("package", "forbidden"),
    [
        ("agent", {"streamlit", "sqlalchemy", "sqlmodel", "storage", "ui"}),
        ("storage", {"streamlit", "openai", "ui"}),
    ],
)
def test_layers(package, forbidden):
    imported = set()
    for path in (ROOT / package).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported.add(node.module.partition(".")[0])
    assert "agent" in imported
    assert not imported & forbidden
