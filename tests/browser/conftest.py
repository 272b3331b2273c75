"""A real server and a real Chromium, against the scripted endpoint.

`app` is one server for the whole run: use it for tests that only add conversations. `own_app`
starts a server with an empty home folder, for tests that change settings or end the process.
"""

import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from storage import Store
from tests.conftest import eventually
from tests.support.endpoint import Endpoint

ROOT = Path(__file__).parents[2]
PATIENCE = 60  # seconds
COMMANDS = {
    "stepglass": ["-c", "import sys, ui.server; ui.server.serve(port=int(sys.argv[1]))"],
    "streamlit": ["-m", "streamlit", "run", str(ROOT / "streamlit_app.py"), "--server.port"],
}

expect.set_options(timeout=PATIENCE * 1000)


class App:
    """A server process with its own home folder and scripted endpoint."""

    def __init__(self, folder, command="stepglass", **environment):
        self.home = folder / "home"
        self.log = folder / "server.log"
        self.endpoint = Endpoint()
        self.command = command
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        ours = ("OPENAI_", "STEPGLASS_", "STREAMLIT_")
        self.environment = {k: v for k, v in os.environ.items() if not k.startswith(ours)} | {
            "PYTHONPATH": str(ROOT),
            "STEPGLASS_HOME": str(self.home),
            "STEPGLASS_MODEL": "scripted",
            "OPENAI_BASE_URL": self.endpoint.url,
            **environment,
        }
        self.start()

    def start(self):
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [sys.executable, *COMMANDS[self.command], str(self.port)],
                env=self.environment,
                cwd=self.log.parent,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        eventually(lambda: self.url in self.output or self.process.poll() is not None, PATIENCE)
        assert self.process.poll() is None, self.output

    def kill(self):
        self.process.kill()
        self.process.wait()

    def close(self):
        self.kill()
        self.endpoint.close()

    @property
    def output(self):
        return self.log.read_text()

    @property
    def store(self):
        return Store(self.home / "stepglass.db")

    def files(self, conversation):
        return self.home / "workspaces" / conversation / "files"


class Tab:
    """A browser tab. `outside` lists the requests that it tried to make to other hosts."""

    def __init__(self, context, app, path=""):
        self.app = app
        self.page = context.new_page()
        self.outside = []
        context.route(lambda url: not url.startswith(app.url), self._refuse)
        self.page.on("console", self._note_blocked)
        self.chat = self.page.locator(".st-key-chat")
        self.trace = self.page.locator('[class*="st-key-scroll-trace-"]')
        self.sidebar = self.page.get_by_test_id("stSidebar")
        self.box = self.page.get_by_placeholder("Message the agent")
        self.page.goto(f"{app.url}/{path}")

    def _refuse(self, route):
        self.outside.append(route.request.url)
        route.abort()

    def _note_blocked(self, message):
        if "Content Security Policy" in message.text:
            self.outside.append(message.text)

    def ask(self, message):
        self.box.fill(message)
        self.page.get_by_test_id("stChatInputSubmitButton").click()

    def button(self, name):
        """By its label, with or without an icon before it."""
        label = self.page.get_by_text(name, exact=True)
        return self.page.get_by_role("button").filter(has=label)

    def click(self, name):
        self.button(name).click()

    def sees(self, words, within=None):
        """Also waits for the script to end. Until then an old widget stands beside its new one."""
        place = within or self.page.locator("body")
        expect(place).to_contain_text(words, use_inner_text=True)
        expect(self.page.locator('[data-test-script-state="running"]')).to_have_count(0)

    def query(self, name):
        self.page.wait_for_url(lambda url: f"{name}=" in url)
        return parse_qs(urlsplit(self.page.url).query)[name][0]

    @property
    def conversation(self):
        return self.query("conversation")


@pytest.fixture(scope="package")  # Playwright must end before another test can start it.
def browser():
    with sync_playwright() as playwright:
        path = shutil.which("chromium")
        if not (path or Path(playwright.chromium.executable_path).exists()):
            pytest.skip("needs Chromium: put it on PATH, or run `playwright install chromium`")
        yield playwright.chromium.launch(
            executable_path=path, args=["--disable-background-networking"]
        )


@pytest.fixture(scope="session")
def shared_app(tmp_path_factory):
    app = App(tmp_path_factory.mktemp("app"))
    yield app
    app.close()


@pytest.fixture
def app(shared_app):
    endpoint = shared_app.endpoint
    endpoint.replies, endpoint.requests, endpoint.faults = [], [], []
    endpoint.otherwise = endpoint.key = None
    endpoint.hung_up.clear()
    before = shared_app.output
    yield shared_app
    assert endpoint.faults == []
    assert "Traceback" not in shared_app.output.removeprefix(before)


@pytest.fixture
def own_app(tmp_path):
    """`own_app(command="streamlit", STEPGLASS_MODEL="")`"""
    apps = []

    def start(**options):
        apps.append(App(tmp_path, **options))
        return apps[-1]

    yield start
    for app in apps:
        app.close()


@pytest.fixture
def visit(browser):
    """`visit(app, "tools", color_scheme="dark")` opens a tab, which must fetch nothing outside."""
    tabs = []

    def open_tab(app, path="", **options):
        context = browser.new_context(**{"viewport": {"width": 1366, "height": 700}} | options)
        context.set_default_timeout(PATIENCE * 1000)
        tabs.append(Tab(context, app, path))
        return tabs[-1]

    yield open_tab
    for tab in tabs:
        tab.page.context.close()
    assert [url for tab in tabs for url in tab.outside] == []


@pytest.fixture
def tab(app, visit):
    """A new chat on the shared server."""
    return visit(app)
