import threading

from playwright.sync_api import expect

from agent.commands import login_name
from tests.browser.viewing import open_tab
from tests.conftest import eventually
from tests.models.test_local_download import REPOSITORY, Hub
from tests.support.endpoint import call, say
from ui.home.settings import ModelChoice, Settings, SettingsFile
from ui.pages.controls import PAGE

KEY = "the-key-for-the-first-endpoint"


def enter(tab, label, value):
    field = tab.page.get_by_label(label, exact=True)
    field.fill(value)
    field.press("Enter")


def choose(tab, label, option):
    field = tab.page.get_by_role("combobox", name=label)
    field.click()
    field.fill(option)
    tab.page.get_by_role("option", name=option, exact=True).click()


def test_a_provider_is_set_up_and_its_key_goes_nowhere_else(own_app, visit, endpoint, tmp_path):
    app = own_app(STEPGLASS_MODEL="", XDG_CACHE_HOME=str(tmp_path / "cache"))
    app.endpoint.key = KEY
    endpoint.key = "another"
    tab = visit(app)
    tab.sees("small starter")
    tab.sees("of memory")
    choose(tab, "Provider", "Another URL")
    enter(tab, "Base URL", endpoint.url)
    enter(tab, "API key", "another")
    tab.click("List models")
    tab.sees("It offers 1 model.")

    enter(tab, "Base URL", app.endpoint.url)
    tab.sees(f"The key is sent only to {app.endpoint.url}")
    expect(tab.page.get_by_label("API key", exact=True)).to_have_value("")
    tab.click("List models")
    expect(tab.page.get_by_role("alert")).to_contain_text("key")
    enter(tab, "API key", KEY)
    tab.click("List models")
    tab.sees("It offers 1 model.")
    expect(tab.page.get_by_role("combobox", name="Model")).to_have_value("scripted")
    app.endpoint.script(say("OK"), say("Hello from the provider."))
    tab.click("Test the connection")
    tab.sees("The connection works.")
    tab.click("Save and use it")
    tab.ask("Hello")
    tab.sees("Hello from the provider.")
    assert SettingsFile(app.home / "settings.json").read().keys == {app.endpoint.url: KEY}


def test_tools_instructions_and_memories_are_managed(own_app, visit):
    app = own_app()
    settings = SettingsFile(app.home / "settings.json")
    (app.home / "tools").mkdir(parents=True)
    (app.home / "tools" / "broken.py").write_text("def (")
    tab = visit(app, "tools")
    tab.sees("broken.py")
    tab.page.locator(".st-key-policy-built-in-remember").get_by_text("Allow").click()
    eventually(lambda: settings.read().policy == {"built-in/remember": "allow"}, 60)
    tab.page.locator(".st-key-on-built-in-calculate label").click()
    eventually(lambda: settings.read().switched_off == {"built-in/calculate"}, 60)
    tab.page.get_by_role("tab", name="MCP servers").click()
    tab.page.get_by_label("mcp.json").fill('{"mcpServers": {"time": {}}}')
    tab.click("Save the servers")
    tab.sees('Server "time"')
    assert not (app.home / "mcp.json").exists()

    tab.page.goto(f"{app.url}/models")
    tab.page.get_by_role("tab", name="Instructions and limits").click()
    for words in ("Be long.", "Always be brief."):
        tab.page.get_by_label("Standing instructions").fill(words)
        tab.click("Save")
        eventually(lambda words=words: settings.read().instructions == words, 60)
    tab.sees("Saved.")

    app.endpoint.script(call("remember", fact="Lives in Oslo"), say("I will remember."))
    tab.click("New chat")
    tab.page.locator(".st-key-configure button:visible").click()
    tab.page.get_by_label("Instructions", exact=True).fill("Answer in rhyme.")
    tab.click("Save")
    tab.sees("instructions", tab.sidebar)
    tab.ask("I live in Oslo")
    tab.sees("I will remember.")
    request = app.endpoint.requests[0]
    assert "calculate" not in [tool["function"]["name"] for tool in request["tools"]]
    assert "Always be brief." in str(request) and "Answer in rhyme." in str(request)

    tab.page.goto(f"{app.url}/memory")
    tab.click("Edit")
    tab.page.get_by_role("textbox", name="Memory").fill("Lives in Bergen")
    tab.click("Save")
    expect(tab.button("Edit")).to_be_visible()
    assert [memory.text for memory in app.store.memories.of(login_name())] == ["Lives in Bergen"]
    tab.click("Delete")
    tab.click("Delete for good")
    tab.sees("Nothing is remembered yet.")


def test_a_saved_model_keeps_its_details_and_a_limit_needs_its_prices(own_app, visit):
    app = own_app(STEPGLASS_MODEL="")
    settings = SettingsFile(app.home / "settings.json")
    with settings.change() as saved:
        saved.models = [ModelChoice("内部模型", app.endpoint.url, "text", 8000)]
    tab = visit(app, "models")
    open_tab(tab, "Instructions and limits")
    enter(tab, "US dollars", "2")
    tab.sees("needs the prices of 内部模型")
    open_tab(tab, "Add or change")
    enter(tab, "API key", KEY)
    tab.page.get_by_text("Protocol, context window and prices").click()
    enter(tab, "Input price", "0.075")
    tab.sees("only when both are given")
    enter(tab, "Output price", "3")
    expect(tab.page.get_by_text("only when both are given")).to_have_count(0)
    tab.click("Save and use it")
    tab.sees("What shall we work on?")
    assert settings.read() == Settings(
        [ModelChoice("内部模型", app.endpoint.url, "text", 8000, (0.075, 3))],
        {app.endpoint.url: KEY},
    )
    tab.page.goto(f"{app.url}/models")
    tab.click("Remove")
    tab.click("Remove it")
    eventually(lambda: settings.read() == Settings(), 60)


def test_long_lists_are_paged_and_searched(own_app, visit):
    app = own_app()
    settings, memories = SettingsFile(app.home / "settings.json"), app.store.memories
    (app.home / "tools").mkdir()
    functions = [f"@tool\ndef stock_{n}() -> int:\n    '查询库存'\n" for n in range(30)]
    source = "from agent import tool\n" + "".join(functions)
    (app.home / "tools" / "shop.py").write_text(source, "utf-8")
    tab = visit(app, "tools")
    rows = tab.page.locator('[class*="st-key-tool-"]')
    expect(rows).to_have_count(PAGE)
    enter(tab, "Search tools", "库存 STOCK_2")
    expect(rows).to_have_count(11)
    tab.click("Switch 11 off")
    off = {f"shop.py/stock_{n}" for n in (2, *range(20, 30))}
    eventually(lambda: settings.read().switched_off == off, 60)

    for fact in ("对花生过敏", *(f"Fact {n}" for n in range(PAGE))):
        memories.save(login_name(), fact)
    tab.page.goto(f"{app.url}/memory")
    tab.page.get_by_role("button", name="Next page").click()
    expect(tab.button("Delete")).to_have_count(1)
    tab.click("Delete")
    tab.click("Delete for good")
    expect(tab.button("Edit")).to_have_count(PAGE)
    enter(tab, "Search memories", "fact 17")
    expect(tab.button("Edit")).to_have_count(1)


def test_a_download_survives_a_reload_and_a_failed_start_keeps_the_message(
    own_app, visit, tmp_path
):
    hub = Hub()
    hub.drop_after = 150_000
    hub.may_drop.clear()
    threading.Thread(target=hub.serve_forever, daemon=True).start()
    app = own_app(
        STEPGLASS_MODEL="",
        HF_ENDPOINT=f"http://127.0.0.1:{hub.server_port}",
        HF_TOKEN="",
        **dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(tmp_path)),
    )
    tab = visit(app)
    tab.page.get_by_text("Another GGUF file").click()
    enter(tab, "File or repository", REPOSITORY)
    tab.sees("A 1 MB download.")
    assert hub.requests == []
    tab.page.locator(".st-key-use-secondary button").click()
    tab.sees("Downloading the model: 37%")
    tab.page.reload()
    tab.sees("Downloading the model: 37%")
    tab.ask("Keep this message")
    tab.sees("Downloading the model: 37%", tab.page.locator(".st-key-unsent"))

    hub.drop_after = None
    hub.may_drop.set()
    expect(tab.chat.get_by_role("alert")).to_contain_text("model")  # The file is no real one.
    tab.sees("Keep this message", tab.chat)
    assert hub.starts == [0, 150_000]
    hub.close()
