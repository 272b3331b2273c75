import csv
import io
import json
import shutil
import stat

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from playwright.sync_api import sync_playwright

from agent import NotFound, StepglassError, tool
from agent.context.request import request_of
from agent.events import Imported, Requested
from agent.masking import MASK
from agent.tools.delegate import delegate
from storage import Filter
from tests.storage.test_store import on_disk, sql
from tests.support.endpoint import call, calls, say
from ui.cli import main
from ui.export import export, export_calls, import_export, save
from ui.home import Home

HOSTILE = '</pre><script>alert(1)</script><img src="http://127.0.0.1:9/x">'
OUTWARD = 'script, img, a:not([href^="#"])'
SECRET = 'a "secret" \\ 秘密 configured later'


@tool(risk="safe")
def look() -> str:
    return HOSTILE


@pytest.fixture
def home():
    return Home()


@pytest.fixture
def store(home):
    return home.store


@pytest.fixture
def elsewhere(home, monkeypatch, tmp_path):
    with monkeypatch.context() as patch:
        patch.setenv("STEPGLASS_HOME", str(tmp_path / "elsewhere"))
        return Home()


@pytest.fixture
def runs(make_agent, endpoint):
    """One conversation: a greeting, a run with a sub-agent, and one whose sub-agent waits."""
    agent = make_agent(look, delegate)
    endpoint.script(
        say("Hello."),
        call("delegate", "A helper can look.", task="Look at 北京"),
        *(calls(("look", {}), ("add", {"a": 1, "b": 2})), say("Seen.")),
        say(f"**Done.** ![x](http://127.0.0.1:9/y) [a](javascript:alert(1)) {HOSTILE}"),
        *(call("delegate", task="Send it"), call("send", text="unrelated")),
    )
    first = agent.run("Hi")
    return [first, *(agent.run(text, first.conversation) for text in (HOSTILE, "Later, unrelated"))]


def exported(home, id, format="json"):
    return b"".join(export(home, id, format))


def requests(store, conversation):
    events = store.read(conversation)
    return [request_of(events, e).encode() for e in events if isinstance(e, Requested)]


def test_a_run_stands_alone_with_its_exact_requests(home, elsewhere, runs, endpoint):
    data = exported(home, runs[1].id)
    assert b"unrelated" not in data
    id = import_export(elsewhere, data)
    [row] = elsewhere.store.runs()
    assert (row.origin, row.result, row.tokens) == ("import", runs[1].answer, 200)
    assert row.id != runs[1].id
    assert requests(elsewhere.store, id) == endpoint.bodies[1:5]
    assert [hit.run.id for hit in elsewhere.store.search(Filter("北京", tool="add"))] == [row.id]
    again = import_export(elsewhere, exported(elsewhere, row.id))
    assert requests(elsewhere.store, again) == endpoint.bodies[1:5]
    assert len(elsewhere.store.search(Filter("北京"))) == 2
    assert elsewhere.store.verify().problems == []


def test_an_imported_call_never_runs(home, store, runs, make_agent, endpoint, sent):
    agent, pending = make_agent(look, delegate), runs[2].pending[0]
    before = store.tool_calls(), store.overview()
    id = import_export(home, exported(home, runs[0].conversation))
    _, *copies, last = store.read(id)
    assert all(event.copied for event in copies)
    assert isinstance(last, Imported)
    assert requests(store, id) == endpoint.bodies
    assert (store.tool_calls(), store.overview()) == before
    for run in agent.conversation(id).all_runs.values():
        assert not agent.resume(run.id).pending
        with pytest.raises(NotFound):
            agent.decide(run.id, pending.id)
        with pytest.raises(StepglassError, match="only be read"):
            agent.fork(run.id)
    with pytest.raises(StepglassError, match="only be read"):
        agent.run("Go on", id)
    assert (sent, store.run(runs[2].id).pending, store.verify().ok) == ([], [pending], True)
    store.delete(id, by="ada")  # Whatever is left gets replayed, which an import cannot be.


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_saved_another_way_imports_the_same(home, elsewhere, runs, encoding):
    file = json.loads(exported(home, runs[1].id))
    text = json.dumps(file, indent=2, sort_keys=True, ensure_ascii=False).replace("\n", "\r\n")
    [row] = elsewhere.store.runs(import_export(elsewhere, text.encode(encoding)))
    assert row.result == runs[1].answer


def test_a_bad_file_gets_a_sentence_and_leaves_nothing(home, elsewhere, runs):
    data = exported(home, runs[1].id)
    file = json.loads(data)
    events = file["events"]

    def edited(**changes):
        return json.dumps(file | changes).encode()

    deep = json.loads("[" * 250 + "]" * 250)
    for bad, sentence in [
        (b"", "not a whole"),
        (data[:-40], "not a whole"),
        (b"\xff\xfe\x00", "not a whole"),
        (b'{"a":' + b"[" * 10**6, "not a whole"),
        (b'{"messages": []}', "not a Stepglass export"),
        (edited(version=2, events={}), "newer Stepglass"),
        (edited(events=[]), "no run"),
        (edited(events=events[2:]), "event 1 "),
        (edited(events=events + events), "no id of its own"),
        (edited(events=[*events, {"kind": "Novel"}]), "Novel"),
        (edited(events=[*events, events[-1] | {"at": 1e300}]), "time is out of range"),
        (edited(events=[*events, next(e for e in events if "calls" in e)]), "call id repeats"),
        (edited(events=[*events, events[-2] | {"echo": {"a": deep}}]), "too deep"),
    ]:
        with pytest.raises(StepglassError, match=f"{sentence}.*nothing was imported"):
            import_export(elsewhere, bad)
    assert sql(elsewhere.store, "SELECT count(*) FROM events") == [(0,)]


@settings(max_examples=80, suppress_health_check=list(HealthCheck))
@given(st.data())
def test_a_mangled_file_is_refused_or_harmless(home, elsewhere, runs, data):
    file = json.loads(exported(home, runs[0].conversation))
    events = file["events"]
    for _ in range(data.draw(st.integers(1, 2))):
        event, other = (events[data.draw(st.integers(0, len(events) - 1))] for _ in range(2))
        name = data.draw(st.sampled_from(sorted(event)))
        values = [other.get(name), "", -1, 10**30, [], "Resumed", "Paused"]
        if data.draw(st.booleans()):
            event[name] = data.draw(st.sampled_from(values))
        else:
            events.insert(data.draw(st.integers(0, len(events))), dict(event))
    try:
        id = import_export(elsewhere, json.dumps(file).encode())
    except StepglassError:
        return
    for run in elsewhere.commands().conversation(id).all_runs.values():
        assert run.status not in ("running", "waiting")
        assert not run.open_calls
    assert exported(elsewhere, id, "html")
    assert elsewhere.store.search(Filter(tool="delegate"))
    assert (elsewhere.store.tool_calls(), elsewhere.store.verify().problems) == ([], [])
    elsewhere.store.delete(id, by="ada")


def test_secrets_configured_since_are_masked(home, elsewhere, agent, endpoint, monkeypatch):
    endpoint.script(call("send", text=SECRET), say(f"It is {SECRET}"))
    run = agent.run(f"{'x' * 60} {SECRET}")
    agent.decide(run.id, run.pending[0].id, reason=SECRET)
    agent.resume(run.id)
    unmasked = exported(home, run.id)
    monkeypatch.setenv("OPENAI_API_KEY", SECRET)
    for format in ("json", "html", "csv"):
        text = exported(home, run.conversation, format).decode()
        assert MASK in text
        assert "秘密" not in text
        assert "configured" not in text
    import_export(elsewhere, unmasked)
    assert b"configured" not in on_disk(elsewhere.store)


def test_the_page_shows_text_as_text_and_fetches_nothing(home, runs, tmp_path):
    save(export(home, runs[0].conversation, "html"), path := tmp_path / "page.html")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, fetched, colours = browser.new_page(), [], set()
        page.on("request", lambda request: fetched.append(request.url))
        page.goto(path.as_uri())
        assert (fetched, page.locator(OUTWARD).count()) == ([path.as_uri()], 0)
        assert page.inner_text("body").count(HOSTILE) == 3
        assert page.inner_text(".answer strong") == "Done."
        assert page.locator(".nested code").all_inner_texts() == ["look", "add", "send"]
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            colours.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        assert len(colours) == 2


def test_the_page_lists_decisions_and_prints_everything(home, agent, endpoint, tmp_path):
    lines = "".join(f"第{number}行\n" for number in range(200))
    wanted = ("send", {"text": lines}), ("send", {"text": "a\u202eb"}), ("add", {"a": 1, "b": 2})
    endpoint.script(calls(*wanted), say("Over."))
    run = agent.run("Send")
    agent.decide(run.id, run.pending[0].id, arguments={"text": "Shorter"})
    agent.decide(run.id, run.pending[1].id, approve=False, reason="Odd")
    agent.resume(run.id)
    save(export(home, run.id, "html"), path := tmp_path / "page.html")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(path.as_uri())
        decisions = page.locator(".decisions td:nth-child(2)").all_inner_texts()
        assert sorted(decisions) == ["Approved with edits", "Denied"]
        page.locator(".decisions tr", has_text="Denied").get_by_role("link").click()
        assert "a⟨U+202E⟩b" in page.inner_text(":target")
        page.emulate_media(media="print", color_scheme="dark")
        assert lines in page.inner_text("body")
        assert page.locator("pre").evaluate_all(
            "all => all.every(pre => pre.scrollHeight <= pre.clientHeight)"
        )
        assert page.evaluate("getComputedStyle(document.body).color") == "rgb(28, 33, 40)"


@pytest.mark.parametrize(
    ("reason", "cell"),
    [
        ("=1+1", "'=1+1"),
        ("@SUM(A1)", "'@SUM(A1)"),
        (" -2", "' -2"),
        ("＝1", "'＝1"),
        ("a;=1+1;b\n+2", "a;'=1+1;b\n'+2"),
        ('北京, "a-b"', '北京, "a-b"'),
        ("😀" * 20_000, "😀" * 16_000 + "… (cut from 20,000 characters)"),
    ],
    ids=range(7),
)
def test_no_cell_of_the_log_is_a_formula(home, agent, endpoint, reason, cell):
    endpoint.script(call("send", text="hi"))
    run = agent.run("Send")
    agent.decide(run.id, run.pending[0].id, approve=False, reason=reason)
    text = b"".join(export_calls(home)).decode()
    [row] = csv.DictReader(io.StringIO(text.removeprefix("\ufeff"), newline=""))
    assert (text[0], row["tool"], row["reason"]) == ("\ufeff", "send", cell)


def test_the_commands(runs, tmp_path, capsys, monkeypatch):
    path = tmp_path / "run.json"
    path.write_text("older")
    assert main(["export", "nothing", "--output", str(path)]) == 1
    assert path.read_text() == "older"
    assert main(["export", runs[1].id, "--output", str(path)]) == 0
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    for arguments, calls_listed in ([], 5), ([runs[1].id, "--format", "csv"], 3):
        assert main(["export", *arguments]) == 0
        assert len(capsys.readouterr().out.splitlines()) == 1 + calls_listed
    assert main(["export", "--format", "html"]) == 2
    assert main(["export", "--output", str(tmp_path / "no" / "log.csv")]) == 1
    monkeypatch.setenv("STEPGLASS_HOME", str(tmp_path / "elsewhere"))
    assert main(["import", str(tmp_path)]) == 1
    assert main(["import", str(path)]) == 0
    assert main(["show", capsys.readouterr().out.split()[-1]]) == 0
    assert "Look at 北京" in capsys.readouterr().out
