import threading

from playwright.sync_api import expect

from agent import Agent, Model
from tests.support.endpoint import SILENCE, Stream, call, delta, refuse, say, words
from tests.ui.test_text import AS_TYPED


def test_a_suggestion_is_answered_and_an_earlier_trace_opens(app, tab):
    thought = "I should multiply."
    app.endpoint.script(call("calculate", thought, expression="847*293"), say("It is **248171**."))
    tab.click("What is 847 * 293?")
    expect(tab.chat.locator("strong")).to_have_text("248171")
    for shown in (thought, "expression: 847*293", "248171", "40 tokens in"):
        tab.sees(shown, tab.trace)
    first = app.store.runs(tab.conversation)[0].id

    app.endpoint.script(say("You are welcome."))
    tab.ask("Thanks")
    tab.sees("You are welcome.")
    expect(tab.trace).not_to_contain_text(thought)
    tab.page.get_by_role("link", name="Trace · 2 steps").click()
    tab.sees(thought, tab.trace)
    assert tab.query("run") == first


def test_a_reload_neither_kills_nor_repeats_a_run(app, tab):
    go = threading.Event()
    start = [delta(reasoning_content="Let me see. "), *words("The first half, ")]
    app.endpoint.script(Stream([*start, go, *words("and the second."), delta("stop")]))
    tab.ask("Go on")
    tab.sees("The first half,", tab.chat)
    tab.sees("Let me see.", tab.trace)
    tab.ask("Too early")
    tab.sees("still working on the last message")
    expect(tab.box).to_have_value("Too early")
    tab.page.reload()
    tab.sees("The first half,", tab.chat)
    go.set()
    tab.sees("Answered")
    tab.sees("The first half, and the second.", tab.chat)
    assert len(app.endpoint.requests) == 1


def test_stop_ends_a_silent_stream(app, tab):
    app.endpoint.script(Stream([*words("So far, so good. "), SILENCE]))
    tab.ask("Go on")
    tab.sees("So far, so good.")
    tab.click("Stop")
    tab.sees("Stopped.", tab.chat)
    assert app.endpoint.hung_up.wait(30)
    tab.sees("So far, so good.", tab.chat)


def test_a_limit_continues_and_a_failure_retries(app, tab):
    app.endpoint.script(*(call("calculate", expression=f"{n}+1") for n in range(10)))
    app.endpoint.script(refuse(401, "Incorrect API key provided"), say("At last."))
    tab.ask("Count")
    tab.click("Continue")
    expect(tab.chat.get_by_role("alert")).to_contain_text("key")
    tab.click("Retry")
    tab.sees("At last.")
    assert [run.message for run in app.store.runs(tab.conversation)] == ["Count"]


def test_text_is_neither_mangled_nor_able_to_fetch(app, tab):
    beacon = f"{app.endpoint.url}/beacon.png"
    images = f"![a]({beacon}) <img src='{beacon}'>"
    typed = "\n".join([*AS_TYPED, images])
    answer = f"{typed}\n\n```mermaid\ngraph TD; A[\"<img src='{beacon}'>\"]\n```\n\nThe end."
    app.endpoint.script(call("calculate", typed, expression=images), say(answer, size=40))
    tab.ask(typed)
    tab.sees("Answered")
    user, agent = (tab.chat.get_by_test_id("stChatMessage").nth(n) for n in (0, 1))
    tab.sees("The end.", agent)
    for line in AS_TYPED:
        for place in (user, agent, tab.trace):
            assert line in place.inner_text()

    for title in (":red[x] :smile: __a__ -> $5-$10 2*3*4 <b> www.a.test", images):
        Agent(Model("scripted", app.endpoint.url), store=app.store).rename(tab.conversation, title)
        tab.sees(title[:60], tab.page.locator(".st-key-head"))
        tab.sees(title[:60], tab.sidebar)
    expect(tab.page.locator("img[src*=beacon]")).to_have_count(0)


def test_conversations_are_renamed_found_and_deleted(app, tab):
    app.endpoint.script(say("Hello there."))
    tab.ask("Hello")
    tab.sees("Answered")
    conversation = tab.conversation
    tab.sidebar.get_by_role("button", name="Rename").click()
    tab.page.get_by_label("Name", exact=True).fill("季度报告")
    tab.page.get_by_label("Name", exact=True).press("Enter")
    tab.sees("季度报告", tab.sidebar)
    tab.page.get_by_placeholder("Search chats").fill("季度")
    expect(tab.sidebar.locator(".sg-chats a")).to_have_count(1)
    tab.sidebar.get_by_role("button", name="Delete").click()
    tab.click("Delete for good")
    tab.sees("What shall we work on?")
    assert conversation not in [row.id for row in app.store.conversations()]


def test_an_edited_message_and_a_regenerated_answer_are_forks(app, tab):
    app.endpoint.script(say("First try."), say("Second try."), say("Third try."))
    tab.ask("A question")
    tab.sees("First try.")
    original = tab.conversation
    tab.click("Regenerate")
    tab.sees("Second try.")
    tab.sees("Forked from A question")
    tab.click("Edit message")
    tab.page.get_by_role("dialog").get_by_role("textbox").fill("A better question")
    tab.click("Send")
    tab.sees("Third try.")
    assert app.store.runs(tab.conversation)[0].message == "A better question"
    assert [run.result for run in app.store.runs(original)] == ["First try."]


def test_a_long_conversation_shows_its_end_and_runs_from_elsewhere(app, visit):
    app.endpoint.otherwise = say("Noted.")
    agent = Agent(Model("scripted", app.endpoint.url), store=app.store)
    conversation = agent.new_conversation()
    for number in range(12):
        agent.run(f"Message {number}.", conversation)
    tab = visit(app, f"?conversation={conversation}")
    turns = tab.page.locator('[class*="st-key-turn-"]')
    expect(turns).to_have_count(10)
    agent.run("From a terminal.", conversation)
    tab.sees("From a terminal.", tab.chat)
    tab.click("Show earlier messages")
    expect(turns).to_have_count(13)


SLOW_SOCKET = """
const listen = WebSocket.prototype.addEventListener
WebSocket.prototype.addEventListener = function (kind, hear) {
  const late = (event) => setTimeout(() => hear(event), 3000)
  listen.call(this, kind, kind === "message" ? late : hear)
}
"""


def test_a_browser_that_learns_its_new_url_late_stays_in_the_conversation(app, tab):
    app.endpoint.script(Stream([*words("Still here. "), SILENCE]))
    tab.page.add_init_script(SLOW_SOCKET)
    tab.page.reload()
    tab.sees("What shall we work on?")
    tab.ask("Stay")
    tab.sees("Still here.", tab.chat)
    tab.click("Stop")
    tab.sees("Stopped.", tab.chat)


def test_an_answer_has_formulas_and_is_copied_as_written(app, visit):
    answer = "A --> B is \\(\\frac{1}{2}\\).\n\n```python\nif a < b:\n\tgo()\n```"
    app.endpoint.script(say(answer))
    tab = visit(app, permissions=["clipboard-read", "clipboard-write"])
    tab.ask("Half?")
    tab.sees("Answered")
    expect(tab.chat.locator("math mfrac mn")).to_have_text(["1", "2"])
    for number, copied in enumerate(["if a < b:\n\tgo()", answer]):
        tab.chat.get_by_role("button", name="Copy").nth(number).click()
        assert tab.page.evaluate("navigator.clipboard.readText()") == copied


def test_text_streams_with_no_redraw_and_can_be_selected_meanwhile(app, tab):
    go = threading.Event()
    app.endpoint.script(Stream([*words("First part.\n\nSecond "), go, *words("part. "), SILENCE]))
    tab.ask("Go on")
    tab.sees("Thinking", tab.trace)
    tab.chat.get_by_text("First part.").select_text()
    go.set()
    tab.sees("Second part.", tab.chat)
    assert tab.page.evaluate("getSelection().toString()").strip() == "First part."
    tab.click("Stop")
    tab.sees("Stopped.", tab.chat)


def test_a_feed_opens_only_with_its_token(app, tab):
    tab.box.wait_for()
    heard = """() => new Promise(done => {
        const socket = new WebSocket(`ws://${location.host}/live/guessed`)
        socket.onopen = socket.onclose = event => done(event.type)
    })"""
    assert tab.page.evaluate(heard) == "close"
