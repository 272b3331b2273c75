"""A team as docs/deployment.md sets it up: nginx with TLS, two replicas, PostgreSQL and sign-in."""

import os
import shutil
import socket
import subprocess
from contextlib import ExitStack, closing, contextmanager
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from storage import Store
from tests.browser.conftest import PATIENCE, App
from tests.browser.team import ADA, BOB, ROOT, provider, set_up, sign_in
from tests.browser.viewing import downloaded
from tests.conftest import eventually
from tests.support.endpoint import SILENCE, Stream, call, say, words
from tests.test_docs import blocks

NGINX = shutil.which("nginx") or shutil.which("/usr/sbin/nginx")


class Replica(App):
    def __init__(self, folder, public_url, **environment):
        self.public_url = public_url
        folder.mkdir()
        super().__init__(folder, **environment)

    def start(self):
        self.url = self.public_url
        super().start()


@contextmanager
def nginx(folder, port, replicas):
    """The manual's file, with our own ports and certificate. A header names the replica."""
    certify = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost"
    files = ["-out", "stepglass.pem", "-keyout", "stepglass.key"]
    subprocess.run([*certify.split(), *files], cwd=folder, check=True, capture_output=True)
    site = blocks("deployment.md", "nginx")[0].replace("/etc/ssl", str(folder))
    site = site.replace("listen 443", f"listen 127.0.0.1:{port}")
    for usual, replica in zip((8501, 8502), replicas, strict=True):
        site = site.replace(f":{usual};", f":{replica.port};")
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    scratch = " ".join(f"{kind}_temp_path {kind};" for kind in kinds)
    (folder / "nginx.conf").write_text(f"""
        daemon off; master_process off; pid nginx.pid; events {{}}
        http {{ access_log off; {scratch} add_header Replica $upstream_addr; {site} }}
    """)
    command = [NGINX, "-p", folder, "-c", "nginx.conf", "-e", "nginx.log"]
    with subprocess.Popen(command) as process:
        try:
            eventually((folder / "nginx.pid").exists, PATIENCE)
            yield
        finally:
            process.kill()


@contextmanager
def deployed(folder, database):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url, home = f"https://localhost:{port}", folder / "home"
    shared = {"STEPGLASS_HOME": str(home), "STEPGLASS_DATABASE_URL": database}
    with ExitStack() as stack:
        set_up(home, url, stack.enter_context(provider()))
        replicas = [stack.enter_context(closing(Replica(folder / n, url, **shared))) for n in "ab"]
        stack.enter_context(nginx(folder, port, replicas))
        yield SimpleNamespace(url=url, home=home, replicas=replicas, store=Store(database, home))


@pytest.fixture
def site(tmp_path, postgres_server):
    if not NGINX:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs nginx")
    with postgres_server.database() as database, deployed(tmp_path, database) as site:
        yield site


def cookies(browser, site, who, replica):
    """Signs in anew until nginx gives the sign-in to that replica."""
    while True:
        with browser.new_context(ignore_https_errors=True) as context:
            context.set_default_timeout(PATIENCE * 1000)
            state = sign_in(context, site, who)
            assert "_streamlit_user" in [cookie["name"] for cookie in state["cookies"]]
            if context.request.get(site.url).headers["replica"].endswith(f":{replica.port}"):
                return {"storage_state": state, "ignore_https_errors": True}


def test_a_team_works_across_replicas_and_outlives_one(site, browser, visit):
    first, second = site.replicas
    settings = '{"policy": {"built-in/write_file": "ask another"}}'
    (site.home / "settings.json").write_text(settings)
    ada = visit(site, **cookies(browser, site, ADA, first))
    assert all(
        cookie["secure"] for cookie in ada.page.context.cookies() if "user" in cookie["name"]
    )

    def upload(name):  # It is larger than nginx takes by default.
        file = {"name": name, "mimeType": "text/csv", "buffer": b"a,b\n" + b"1,2\n" * 500_000}
        ada.page.locator("input[type=file]").set_input_files(file)
        ada.sees(name)

    upload("销售.csv")
    first.endpoint.script(call("write_file", path="poem.txt", content="Roses"))
    second.endpoint.script(say("Saved."), say("Done at last."), say("Read."))
    ada.ask("Zebra plans")
    ada.sees("This call needs a second person's approval")
    root = visit(site, "runs?view=Inbox", **cookies(browser, site, ROOT, second))
    root.click("Approve")
    ada.sees("Saved.")
    ada.sees(f"Approved by {ROOT}", ada.trace)
    assert downloaded(ada, "poem.txt") == b"Roses"
    chat = ada.conversation
    bob = visit(site, f"?conversation={chat}", **cookies(browser, site, BOB, second))
    bob.sees("That conversation is not here")

    first.endpoint.script(Stream([*words("A long, long reply "), SILENCE]))
    ada.ask("Go on")
    ada.sees("A long, long")
    ada.page.wait_for_timeout(2000)  # A tab that is being drawn would recover more easily.
    first.kill()
    ada.click("Resume")
    ada.sees("Done at last.")
    upload("more.csv")
    ada.ask("Read this")
    ada.sees("Read.", ada.chat)
    assert downloaded(ada, "poem.txt") == b"Roses"
    expect(bob.page.locator("body")).not_to_contain_text("Zebra")
    assert [call.decided_by for call in site.store.tool_calls()] == [ROOT]
    assert site.store.verify().ok
    assert "Traceback" not in first.output + second.output
