"""The manual's examples run, and its links lead somewhere."""

import json
import re
import shlex
from pathlib import Path

import pytest

from agent.tools.mcp import parse
from tests.support.endpoint import call, say
from ui.cli import main, parser

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    text = (ROOT / "docs" / page).read_text("utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.M | re.S)


def test_the_python_examples(endpoint, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    endpoint.script(
        call("add", a=2, b=3), call("send", text="5"), say("The sum is 5."), say("Again.")
    )
    names = {"earlier_runs": []}

    def printed_by(page):
        for block in blocks(page, "python"):
            exec(block.replace("http://localhost:11434/v1", endpoint.url), names)
        return capsys.readouterr().out

    assert printed_by("python.md") == "send {'text': '5'}\nThe sum is 5.\nAgain."
    store = names["store"] = names["agent"].store
    assert printed_by("tools.md") == printed_by("audit.md") == ""
    assert printed_by("evidence.md").startswith("5 found in ")
    assert printed_by("attachments.md").endswith("[['2026-04-03', 5]]\n")
    queries = blocks("audit.md", "sql")[0].split(";")[:-1]
    assert [len(store.database.fetch(query)) for query in queries] == [1, 2, 0]


def test_the_first_commands(endpoint, monkeypatch, capsys):
    monkeypatch.setenv("STEPGLASS_MODEL", "scripted")
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
    endpoint.script(
        say("248171"), call("write_file", path="poem.txt", content="A\nB"), say("Saved.")
    )
    run, statuses = "", []
    for line in blocks("start.md", "console")[0].splitlines():
        statuses.append(main(shlex.split(line.replace("RUN", run))[2:]))
        printed = capsys.readouterr().out
        run = json.loads(printed)["id"] if "--json" in line else run
    assert statuses == [0, 3, 0, 0, 0, 0, 0]


def test_the_mcp_example(monkeypatch):
    monkeypatch.setenv("WIKI_TOKEN", "token")
    assert list(parse(blocks("tools.md", "json")[0])) == ["time", "wiki"]


def test_every_command_in_the_manual_parses():
    lines = [
        line
        for page in PAGES[1:]
        for block in blocks(page.name, "(?:sh|console)")
        for line in re.findall(r"^(?:\$ )?stepglass (.*)", block, re.M)
    ]
    assert len(lines) > 10
    assert all(parser().parse_args(shlex.split(line, comments=True)).command for line in lines)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text("utf-8"), flags=re.S)
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]
