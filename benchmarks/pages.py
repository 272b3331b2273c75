"""Pages in Chromium, with a short history and a long one: `python -m benchmarks.pages`.

A time runs from a click or key, in an app that is already loaded, to the frame in which the new
content is there and the script has ended. It is the median of tries that take turns, after one
that warms up.
"""

import argparse
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path

from playwright.sync_api import Browser, Page, sync_playwright

from benchmarks.history import COMMON, RARE, fill
from benchmarks.stopwatch import click, drawn, follow, medians, new_tab
from storage import Store
from tests.browser.conftest import ROOT, App
from tests.conftest import eventually

AUDIT = '[class*="st-key-FormSubmitter-verify"]'  # on a light page, from which each try starts
TABLE = '[data-testid="stDataFrame"] canvas'


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10_000, help="in the smaller store (10,000)")
    parser.add_argument("--tries", type=int, default=7)
    parser.add_argument("--only", choices=["traces", "lists"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        if options.only != "lists":
            traces(browser, Path(folder), options.tries)
        if options.only != "traces":
            lists(browser, Path(folder), options.tries, options.runs)


def traces(browser: Browser, folder: Path, tries: int) -> None:
    store = Store(database := folder / "home" / "stepglass.db")
    chats = [fill(store, 1, turns)[0] for turns in (10, 1000)]
    # The first run of such a history fails, so the second is the one to open.
    runs = [store.runs(*fill(store, 1, 2, steps))[0].id for steps in (5, 200)]
    store.indexer.catch_up()
    with closing(App(folder)) as app:
        page = new_tab(browser, f"{app.url}/runs?view=Audit", AUDIT)
        ours = [partial(_open_chat, page, id, store.runs(id, limit=1)[0].id) for id in chats]
        times = medians(ours, tries)
        _row("conversation, 10 and 1,000 turns", times, "at most 1.25")
        opening = [partial(_open_run, page, run) for run in runs]
        _row("run, 5 and 200 steps", medians(opening, tries), "at most 1.25")
        steps = [partial(_open_step, page, run) for run in runs]
        _row("step, 5 and 200 steps", medians(steps, tries), "at most 1.25")
        page.close()
    with _plain_server(database, chats[1]) as url:
        plain = medians([partial(_open_plain, browser, url)], min(tries, 3))
    _row("1,000 turns, here and redrawn", [times[1], *plain], "at least 20")


def lists(browser: Browser, folder: Path, tries: int, runs: int) -> None:
    with ExitStack() as stack:
        pages = []
        for size in (runs, 10 * runs):
            store = Store(folder / str(size) / "home" / "stepglass.db")
            fill(store, size // 10, turns=10)
            store.indexer.catch_up()
            app = stack.enter_context(closing(App(folder / str(size))))
            pages.append(new_tab(browser, f"{app.url}/runs?view=Audit", AUDIT))
        sizes = f"{runs:,} and {10 * runs:,} runs"
        first = [partial(_open_list, page) for page in pages]
        _row(f"first page, {sizes}", medians(first, tries), "at most 2")
        for kind, word in (("common", COMMON), ("rare", RARE)):
            searches = [partial(_search, page, word) for page in pages]
            _row(f"{kind} word, {sizes}", medians(searches, tries), "at most 2")


def _open_chat(page: Page, conversation: str, last_run: str) -> float:
    _leave(page)
    return click(page, f'.sg-chats a[href$="{conversation}"]', f".st-key-scroll-trace-{last_run}")


def _open_run(page: Page, run: str) -> float:
    _leave(page)
    return follow(page, f"./run?run={run}&step=3", f'[aria-current][href$="{run}&step=3"]')


def _open_step(page: Page, run: str) -> float:
    _open_run(page, run)
    drawn(page, "body:not(:has(.st-key-look-back))")  # A long run's evidence comes late.
    row = f'.sg-fall [href$="{run}&step=4"]'
    return click(page, row, f"{row}[aria-current]")


def _open_plain(browser: Browser, url: str) -> float:
    with closing(new_tab(browser, url, ".st-key-open")) as page:
        return click(page, ".st-key-open button", ".st-key-drawn")


def _open_list(page: Page) -> float:
    _leave(page)
    return click(page, '[role="tab"]:has-text("Runs")', TABLE)


def _search(page: Page, word: str) -> float:
    _open_list(page)
    return submit(page, word, ".sg-hits mark")


def submit(page: Page, words: str, selector: str) -> float:
    page.get_by_placeholder("Search runs").fill(words)
    page.keyboard.press("Enter")
    return drawn(page, selector)


def _leave(page: Page) -> None:
    if page.locator(".sg-hits").count():
        submit(page, "", TABLE)
    if page.locator(TABLE).count() and "/runs" in page.url:
        click(page, '[role="tab"]:has-text("Audit")', AUDIT)
    elif not page.locator(AUDIT).count():
        follow(page, "./runs?view=Audit", AUDIT)


@contextmanager
def _plain_server(database: Path, conversation: str) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "streamlit", "run", "benchmarks/plain_page.py"]
    command += ["--server.address=127.0.0.1", f"--server.port={port}", "--server.headless=true"]
    command += ["--browser.gatherUsageStats=false", "--logger.level=error"]
    command += ["--", str(database), conversation]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.DEVNULL) as server:
        try:
            eventually(partial(_listens, port), 60)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _row(name: str, times: list[float], goal: str) -> None:
    figures = "".join(f"{time:10,.0f} ms" for time in times)
    print(f"{name:40}{figures}{times[1] / times[0]:8.2f}x   goal: {goal}", flush=True)


if __name__ == "__main__":
    main()
