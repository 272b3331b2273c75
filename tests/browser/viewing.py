"""What the tests of the Runs page and a run's page share."""

from pathlib import Path

from playwright.sync_api import expect

from agent import Agent, Model
from agent.tools.calculate import calculate
from agent.tools.delegate import delegate
from agent.tools.files import write_file


def agent_of(app, model="scripted"):
    """An agent that records into the app's store, as the command line would."""
    tools, workspaces = [calculate, write_file, delegate], app.home / "workspaces"
    return Agent(
        Model(model, app.endpoint.url), tools, app.store, workspaces=workspaces, user="ada"
    )


def record(app, message, *replies, conversation=None, model="scripted"):
    app.endpoint.script(*replies)
    return agent_of(app, model).run(message, conversation)


def downloaded(tab, label):
    with tab.page.expect_download() as download:
        tab.click(label)
    return Path(download.value.path()).read_bytes()


def open_tab(tab, name):
    tab.page.get_by_role("tab", name=name, exact=True).click()


def choose(tab, label, option):
    tab.page.get_by_role("combobox", name=label).click()
    tab.page.get_by_role("option", name=option).first.click()


def table_rows(tab):
    """The grid is a canvas, which keeps a hidden table for screen readers."""
    return tab.page.get_by_test_id("stDataFrame").first.locator("tbody tr")


def click_first_row(tab):
    expect(table_rows(tab).first).to_be_attached()
    tab.page.get_by_test_id("stDataFrame").click(position={"x": 200, "y": 50}, delay=50)
