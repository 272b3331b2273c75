"""Each feature through each interface, small and large: `python -m benchmarks.features`.

The model is scripted and answers at once. A command's time includes starting its process.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from playwright.sync_api import Browser, sync_playwright

from agent.events import new_id
from agent.traces.compare import compare
from agent.traces.replay import replay
from benchmarks.history import COMMON, fill
from benchmarks.pages import AUDIT, TABLE, submit
from benchmarks.stopwatch import Try, click, drawn, follow, new_tab
from benchmarks.tables import sales
from storage import Filter
from tests.browser.conftest import App
from tests.support.endpoint import Stream, call, say
from ui.export import export
from ui.home import Home

# Runs in the history, turns in the conversation, rows in the attachment.
SIZES = {"small": (10, 5, 1_000), "large": (10_000, 1_000, 100_000)}
BOX = '[data-testid="stChatInputTextArea"]'
APPROVE = '[class*="st-key-approve-"] button'
Features = dict[str, Try]


class Bench:
    """A server and its home folder, with a long or a short past."""

    def __init__(self, folder: Path, runs: int, turns: int, rows: int) -> None:
        self.app = App(folder)
        self.app.endpoint.otherwise = self._reply
        os.environ.update(self.app.environment)
        self.home = Home()
        fill(self.home.store, runs // 10, turns=10)
        (self.chat,) = fill(self.home.store, 1, turns)
        self.agent = self.home.agent()
        self.run, self.other = (self.agent.run("Add", self.chat).id for _ in range(2))
        self.home.store.indexer.catch_up()
        self.table = folder / "sales.csv"
        sales(rows).to_csv(self.table, index=False)

    def waiting(self) -> Any:
        return self.agent.run("Save", self.chat)

    def _reply(self, request: dict[str, Any]) -> Stream:
        """One call, then a link that names the message, so that the browser can wait for it."""
        self.app.endpoint.requests.clear()
        asked = [m["content"] for m in request["messages"] if m["role"] == "user"][-1]
        if request["messages"][-1]["role"] != "user":
            return say(f"https://done.test/{asked.split()[-1]}")
        if asked.endswith("Save"):
            return call("write_file", path="a.txt", content=new_id())
        return call("calculate", expression="1 + 1")


def timed(work: Callable[..., object], *arguments: object) -> float:
    began = time.perf_counter()
    work(*arguments)
    return 1000 * (time.perf_counter() - began)


def in_python(bench: Bench) -> Features:
    agent, store = bench.agent, bench.home.store

    def approve(run: Any) -> None:
        agent.decide(run.id, run.pending[0].id, approve=True)
        agent.resume(run.id)

    def attach() -> None:
        agent.attach(bench.table, chat := agent.new_conversation())
        agent.run("Add", chat)

    return {
        "ask": partial(timed, agent.run, "Add", bench.chat),
        "approve": lambda: timed(approve, bench.waiting()),
        "attach and ask": partial(timed, attach),
        "list runs": partial(timed, lambda: store.runs(limit=25)),
        "search": partial(timed, store.search, Filter(COMMON), 25),
        "open a run": partial(timed, store.run, bench.run),
        "fork and go on": partial(timed, lambda: agent.resume(agent.fork(bench.run).id)),
        "compare": partial(timed, lambda: compare(store.run(bench.run), store.run(bench.other))),
        "replay": partial(timed, replay, store, bench.run),
        "export as HTML": partial(timed, lambda: b"".join(export(bench.home, bench.chat, "html"))),
        "verify": partial(timed, store.verify),
    }


def in_a_terminal(bench: Bench) -> Features:
    def command(*arguments: str) -> float:
        line = [sys.executable, "-c", "from ui.cli import main; raise SystemExit(main())"]
        return timed(partial(subprocess.run, [*line, *arguments], capture_output=True, check=True))

    return {
        "ask": partial(command, "ask", "Add", "--conversation", bench.chat),
        "approve": lambda: command("approve", bench.waiting().id),
        "attach and ask": partial(command, "ask", "Add", "--attach", str(bench.table)),
        "list runs": partial(command, "runs"),
        "open a run": partial(command, "show", bench.run),
        "replay": partial(command, "replay", bench.run),
        "export as HTML": partial(command, "export", bench.chat, "--format", "html"),
        "verify": partial(command, "verify"),
    }


def in_chromium(bench: Bench, browser: Browser) -> Features:
    page = new_tab(browser, bench.app.url, BOX)

    def visit(address: str, selector: str) -> float:
        follow(page, "./memory?", ".st-key-narrow")
        return follow(page, address, selector)

    def answered(name: str) -> str:
        return f'[class*="st-key-turn-"]:has([href$="/{name}"]):has([data-action^="regenerate"])'

    def ask() -> float:
        page.fill(BOX, f"Add {(name := new_id())}")
        return click(page, '[data-testid="stChatInputSubmitButton"]', answered(name))

    def ask_again() -> float:
        visit(f"./?conversation={bench.chat}", ".sg-footer")
        return ask()

    def approve() -> float:
        run = bench.waiting().id
        visit(f"./?conversation={bench.chat}", APPROVE)
        return click(page, APPROVE, f'[data-action="regenerate-{run}"]')

    def attach() -> float:
        visit("./?", ".st-key-empty")
        with page.expect_response(lambda response: "upload_file" in response.url):
            page.set_input_files("input[type=file]", bench.table)
        return ask()

    def search() -> float:
        visit("./runs?", TABLE)
        took = submit(page, COMMON, ".sg-hits mark")
        submit(page, "", TABLE)  # The tab would remember the words.
        return took

    open_run = partial(visit, f"./run?run={bench.run}", ".sg-fall")

    def fork() -> float:
        open_run()
        page.get_by_role("button", name="Fork").click()
        return click(page, '[data-testid="stFormSubmitButton"] button', answered("Add"))

    def replayed() -> float:
        open_run()
        took = click(page, ".st-key-replay button", '[role="dialog"] .sg-good')
        page.keyboard.press("Escape")
        drawn(page, 'body:not(:has([role="dialog"]))')
        return took

    def exported() -> float:
        open_run()
        page.click(".st-key-export button")
        with page.expect_download() as download:
            page.click(".st-key-export-conversation-html button")
        download.value.path()
        took = float(page.evaluate("performance.now() - began"))
        page.keyboard.press("Escape")
        return took

    def verify() -> float:
        visit("./runs?view=Audit", AUDIT)
        return click(page, f"{AUDIT} button", ".sg-good")

    return {
        "ask": ask_again,
        "approve": approve,
        "attach and ask": attach,
        "list runs": partial(visit, "./runs?", TABLE),
        "search": search,
        "open a run": open_run,
        "fork and go on": fork,
        "compare": partial(visit, f"./run?run={bench.run}&with={bench.other}", ".sg-compare"),
        "replay": replayed,
        "export as HTML": exported,
        "verify": verify,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tries", type=int, default=3, help="after one that warms up (3)")
    tries = parser.parse_args().tries
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for name, size in SIZES.items():
            Path(folder, name).mkdir()
            with closing((bench := Bench(Path(folder, name), *size)).app):
                columns = in_python(bench), in_a_terminal(bench), in_chromium(bench, browser)
                print(f"\n{name + ', ms':16}{'Python':>10}{'command':>10}{'browser':>10}")
                for feature in columns[0]:
                    cells = (_median(column.get(feature), tries) for column in columns)
                    print(f"{feature:16}" + "".join(f"{cell:>10}" for cell in cells), flush=True)


def _median(one: Try | None, tries: int) -> str:
    return f"{statistics.median([one() for _ in range(tries + 1)][1:]):,.0f}" if one else ""


if __name__ == "__main__":
    main()
