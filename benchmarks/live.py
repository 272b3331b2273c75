"""The app under load, in Chromium, against a scripted endpoint: `python -m benchmarks.live`.

A token's time runs from the endpoint sending it to the first animation frame whose page holds it.
A step runs from one request reaching the endpoint to the next. The server's part of it begins when
the reply is complete: it reads the reply, records it, runs the tool, records that and asks again.
"""

import argparse
import shutil
import statistics
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import count
from pathlib import Path

import psutil
from playwright.sync_api import Browser, Page, sync_playwright

from agent.events import new_id
from benchmarks.live_script import (
    FIRST_TOKEN,
    PACE,
    QUICK_ANSWER,
    THOUGHT,
    WORD,
    Script,
    hurry,
    play,
)
from benchmarks.live_server import SAMPLES, TURNS
from benchmarks.stopwatch import new_tab
from tests.browser.conftest import COMMANDS, ROOT, App
from tests.conftest import eventually
from tests.support.endpoint import Endpoint

BOX = '[data-testid="stChatInputTextArea"]'
# Notes when each word after the question is in the chat, in the frames that follow a change.
WATCH = """([question, word]) => {
    const words = () => [...document.querySelectorAll('[data-testid="stChatMessage"]')]
        .map(message => message.textContent).join().split(question).slice(1).pop()
        ?.split(word).length - 1
    const seen = window.seen = []
    window.watcher?.disconnect()
    window.watcher = new MutationObserver(() => requestAnimationFrame(() => {
        for (const now = words(); seen.length < now;) seen.push(Date.now() / 1000)
    }))
    watcher.observe(document.body, { subtree: true, childList: true, characterData: true })
}"""
IDLE = '[data-test-script-state="notRunning"]:not(:has(.st-key-stop))'
CALLS = 8  # in a run that measures steps
LONGEST_SOAK = 900  # seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tries", type=int, default=3, help="after one that warms up (3)")
    parser.add_argument("--tokens", type=int, default=400, help="in a timed answer (400)")
    parser.add_argument("--tabs", type=int, default=10)
    parser.add_argument("--runs", type=int, default=2000, help="in one server (2,000)")
    parser.add_argument("--only", choices=["tokens", "tabs", "runs"])
    options = parser.parse_args()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        if options.only in (None, "tokens"):
            tokens(browser, options.tries, options.tokens)
        if options.only in (None, "tabs"):
            tabs(browser, options.tries, options.tabs)
        if options.only in (None, "runs"):
            soak(browser, options.runs)


def tokens(browser: Browser, tries: int, length: int) -> None:
    """The two take turns, each time in a new tab."""
    COMMANDS["usual"] = ["-m", "streamlit", "run", str(ROOT / "benchmarks" / "plain_stream.py")]
    COMMANDS["usual"] += ["--server.address=127.0.0.1", "--server.headless=true"]
    COMMANDS["usual"] += ["--browser.gatherUsageStats=false", "--server.port"]
    with _app("usual") as plain, _app() as stepglass:
        lags: dict[App, list[float]] = {plain: [], stepglass: []}
        for attempt in range(tries + 1):
            for app in lags:
                script = Script(calls=0, tokens=length if attempt else 20)
                with closing(new_tab(browser, app.url, BOX)) as page:
                    times = _converse(app.endpoint, {page: script})
                lags[app] += times if attempt else []
    usual = _row("token to screen, usual loop", lags[plain])
    ours = _row("token to screen, Stepglass", lags[stepglass])
    print(f"p95 is {ours[1] - usual[1]:+.0f} ms   goal: at most +50")
    firsts = [f"{1000 * statistics.median(times[::length]):.0f} ms" for times in lags.values()]
    print("an answer's first token, median: usual loop {}, Stepglass {}\n".format(*firsts))


def tabs(browser: Browser, tries: int, many: int) -> None:
    alone, together = _steps(browser, tries, 1), _steps(browser, tries, many)
    for name in alone:
        one, each = (
            _row(f"{name}, 1 tab", alone[name]),
            _row(f"{name}, {many} tabs", together[name]),
        )
        print(f"p50 is {each[0] / one[0]:.2f}x, p95 is {each[1] / one[1]:.2f}x", flush=True)
    print("goal: a step takes at most 2x\n", flush=True)


def soak(browser: Browser, runs: int) -> None:
    """Meanwhile a tab chats too, and is closed and opened anew, since pages hold memory as well."""
    COMMANDS["soak"] = ["-m", "benchmarks.live_server", str(runs)]
    with _app("soak") as app:
        hurry(app.endpoint)
        deadline = time.monotonic() + LONGEST_SOAK
        for opened in count(1):
            with closing(new_tab(browser, app.url, BOX)) as page:
                for turn in range(TURNS):
                    _ask(page, f"Question {turn} in tab {opened}")
                    _seen(page, QUICK_ANSWER)
            lines = [line.split() for line in app.output.splitlines() if line.startswith("sample")]
            assert time.monotonic() < deadline and "Traceback" not in app.output, app.output
            if len(lines) == SAMPLES:
                break
    for row in [["runs", "seconds", "memory MB", "threads", "open files"], *map(_rounded, lines)]:
        print("".join(f"{cell:>12}" for cell in row))
    print(f"beside {opened * TURNS} runs from {opened} tabs   goal: they level off")


def _steps(browser: Browser, tries: int, tabs: int) -> dict[str, list[float]]:
    """Each tab has a conversation of its own, and all have a run going at once."""
    whole, own, lags = [], [], []
    stagger = (FIRST_TOKEN + THOUGHT * PACE) / tabs
    with _app() as app, ExitStack() as stack:
        pages = [stack.enter_context(closing(new_tab(browser, app.url, BOX))) for _ in range(tabs)]
        _converse(app.endpoint, {page: Script(calls=1, tokens=5) for page in pages})
        server = psutil.Process(app.process.pid)
        server.cpu_percent(), psutil.cpu_percent()
        for _ in range(tries):
            scripts = {page: Script(CALLS, 80, at * stagger) for at, page in enumerate(pages)}
            lags += _converse(app.endpoint, scripts)
            for script in scripts.values():
                asked, replied = script.asked, script.replied
                steps = range(1, CALLS)  # The first waited for the other tabs.
                whole += [asked[step + 1] - asked[step] for step in steps]
                own += [asked[step + 1] - replied[step] for step in steps]
        used = f"server {server.cpu_percent():.0f}% of a core, machine {psutil.cpu_percent():.0f}%"
        print(f"CPU with {tabs} at once: {used}", flush=True)
    return {"step": whole, "the server's part": own, "token to screen": lags}


def _converse(endpoint: Endpoint, scripts: dict[Page, Script]) -> list[float]:
    """Runs each script from its tab, and returns each token's time to the screen."""
    named = {f"Question {new_id()}": script for script in scripts.values()}
    play(endpoint, named)
    for page, message in zip(scripts, named, strict=True):
        _ask(page, message)
    eventually(lambda: all(script.asked for script in scripts.values()), 120)
    for script in scripts.values():
        script.go.set()
    eventually(lambda: all(len(s.replied) > s.calls for s in scripts.values()), 300)
    return [
        seen - sent
        for page, script in scripts.items()
        for sent, seen in zip(script.sent, _seen(page, script.tokens), strict=True)
    ]


def _ask(page: Page, message: str) -> None:
    page.evaluate(WATCH, [message, WORD.strip()])
    page.fill(BOX, message)
    page.get_by_test_id("stChatInputSubmitButton").click()


def _seen(page: Page, words: int) -> list[float]:
    page.wait_for_function("words => seen.length >= words", arg=words)
    page.wait_for_function("idle => !!document.querySelector(idle)", arg=IDLE)  # in each frame
    return list(page.evaluate("seen"))[:words]


@contextmanager
def _app(command: str = "stepglass") -> Iterator[App]:
    with tempfile.TemporaryDirectory() as folder, closing(App(Path(folder), command)) as app:
        yield app
        assert not app.endpoint.faults and "Traceback" not in app.output, app.output


def _row(name: str, seconds: list[float]) -> tuple[float, float]:
    cuts = statistics.quantiles(seconds, n=20, method="inclusive")
    p50, p95 = 1000 * cuts[9], 1000 * cuts[18]
    print(f"{name:32} p50 {p50:8,.1f} ms   p95 {p95:8,.1f} ms   of {len(seconds):,}", flush=True)
    return p50, p95


def _rounded(sample: list[str]) -> list[str]:
    return [f"{float(figure):,.0f}" for figure in sample[1:]]


if __name__ == "__main__":
    main()
