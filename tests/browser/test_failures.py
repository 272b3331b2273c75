import sqlite3
from contextlib import closing

from playwright.sync_api import expect

from tests.conftest import eventually
from tests.support.endpoint import SILENCE, Stream, call, say, words

SLOW_TOOL = '''
import time
from pathlib import Path
from agent import tool

@tool
def pay(receipt: str) -> str:
    """Pay a bill."""
    with Path(receipt).open("a") as file:
        file.write("paid")
    time.sleep(600)
'''


def restart(app, tab):
    url = tab.page.url
    tab.page.goto("about:blank")
    app.kill()
    app.start()
    return url


def test_an_approval_an_unknown_outcome_and_a_stream_outlive_the_server(own_app, visit, tmp_path):
    app, receipt = own_app(), tmp_path / "receipt"
    (app.home / "tools").mkdir(parents=True)
    (app.home / "tools" / "bank.py").write_text(SLOW_TOOL)
    app.endpoint.script(call("pay", receipt=str(receipt)))
    app.endpoint.script(Stream([*words("The bill is "), SILENCE]), say("The bill is paid."))
    tab = visit(app)
    tab.ask("Pay the bill")
    tab.sees("Allow pay?")

    tab.page.goto(restart(app, tab))
    tab.click("Approve")
    eventually(lambda: receipt.exists() and receipt.read_text(), 60)

    restart(app, tab)
    tab.page.goto(app.url)
    tab.sees("Interrupted Pay the bill")
    tab.click("Resume")
    tab.sees("Did pay take effect?")
    for choice in ("Run it again", "Skip it"):
        expect(tab.button(choice)).to_be_visible()
    tab.click("It happened")
    tab.sees("The bill is")

    tab.page.goto(restart(app, tab))
    tab.sees("interrupted during this run")
    tab.click("Resume")
    tab.sees("The bill is paid.")
    assert receipt.read_text() == "paid"


def test_a_wrong_key_a_dead_endpoint_and_an_unwritable_database(own_app, visit):
    app = own_app(OPENAI_API_KEY="the-wrong-key-0123456789")
    app.endpoint.key = "the-right-key-0123456789"
    tab = visit(app)
    alert = tab.chat.get_by_role("alert")
    tab.ask("First message")
    expect(alert).to_contain_text("key")
    tab.sees("First message", tab.chat)
    assert "the-wrong-key" not in tab.page.content()

    app.endpoint.close()
    tab.page.goto(restart(app, tab))  # which also drops the connection that was kept alive
    tab.click("Retry")
    expect(alert).to_contain_text(f"Could not reach {app.endpoint.url}")

    # File permissions would not stop a test that runs as root.
    with closing(sqlite3.connect(app.home / "stepglass.db")) as database:
        database.execute(
            "CREATE TRIGGER full BEFORE INSERT ON events BEGIN SELECT raise(FAIL, 'disk full'); END"
        )
    tab.ask("Second message")
    expect(tab.page.locator(".st-key-unsent").get_by_role("alert")).to_contain_text("database")
    tab.page.reload()
    tab.click("Edit the message")
    expect(tab.box).to_have_value("Second message")

    tab.click("New chat")
    tab.sees("What shall we work on?")
    tab.ask("Third message")
    expect(alert).to_contain_text("database")
    expect(tab.box).to_have_value("Third message")
    assert "Traceback" not in app.output
