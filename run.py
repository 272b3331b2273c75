"""Runs Stepglass from a clone, in an environment that it makes on first use.

python3 run.py [ARGUMENTS]         the app, or any `stepglass` command
python3 run.py test [ARGUMENTS]    the tests
python3 run.py lint                ruff and mypy
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
PYTHON = str(PROGRAMS / "python")


def install(group: str) -> None:
    """Installs the project and a dependency group, again whenever their lists have changed."""
    import tomllib

    project = (ROOT / "pyproject.toml").read_text("utf-8")
    wanted = project + (ROOT / "requirements.txt").read_text("utf-8") + str(ROOT)
    stamp = ENVIRONMENT / f"installed-{group}"
    if stamp.exists() and stamp.read_text("utf-8") == wanted:
        return
    print(f"Installing into {ENVIRONMENT}. This takes a few minutes, once.", file=sys.stderr)
    if not shutil.which("pip", path=PROGRAMS):
        step("Python's venv module is needed.", sys.executable, "-m", "venv", str(ENVIRONMENT))
    packages = tomllib.loads(project)["dependency-groups"].get(group, [])
    pip = (PYTHON, "-m", "pip", "install", "--quiet")
    step("The install failed; see above.", *pip, "--editable", str(ROOT), *packages)
    if group == "test" and not shutil.which("chromium"):
        subprocess.run([PYTHON, "-m", "playwright", "install", "chromium"], check=False)
    stamp.write_text(wanted, "utf-8")


def step(failure: str, *command: str) -> None:
    if subprocess.run(command, stdout=sys.stderr, check=False).returncode:
        sys.exit(failure)


def become(*command: str) -> None:
    if os.name == "nt":  # Windows has no real exec.
        sys.exit(subprocess.run(command, check=False).returncode)
    os.execv(command[0], command)


def main(arguments: "list[str]") -> None:
    if sys.version_info < (3, 11):  # noqa: UP036 (this file is what an old Python meets first)
        sys.exit("Stepglass needs Python 3.11 or later.")
    group = arguments[0] if arguments[:1] in (["test"], ["lint"]) else "app"
    if group == "lint":
        install("test")  # It brings the extras, whose types the source uses.
    install(group)
    if group == "app":
        become(str(PROGRAMS / "stepglass"), *arguments)
    os.chdir(ROOT)
    if group == "test":
        become(PYTHON, "-m", "pytest", *arguments[1:])
    for check in (["ruff", "check"], ["ruff", "format", "--check"], ["mypy"]):
        step(f"{' '.join(check)} found faults.", PYTHON, "-m", *check)


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit(1)
