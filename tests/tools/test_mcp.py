import json
import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from agent.errors import StepglassError
from agent.events import Observation
from agent.state import Conversation
from agent.tools.mcp import McpServers, ServerConfig, parse, secrets
from agent.tools.plugins import merge
from agent.tools.tool import Context, ToolError

SCRIPT = str(Path(__file__).parents[1] / "support" / "mcp_server.py")
posix = pytest.mark.skipif(os.name != "posix", reason="looks at processes with signals")


def stdio(quirk="", **settings):
    return {"command": sys.executable, "args": [SCRIPT, "stdio", quirk], **settings}


def python(code, **settings):
    return {"command": sys.executable, "args": ["-c", code], **settings}


def document(**servers):
    return json.dumps({"mcpServers": servers})


def call(source, name, /, **arguments):
    tool = next(tool for tool in source.tools if tool.name == name)
    return tool.invoke(arguments, Context(Conversation("c"), Path("unused")))


def pid(source):
    return call(source, "pid").data["pid"]


def alive(process):
    try:
        os.kill(process, 0)
    except ProcessLookupError:
        return False
    return True


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture
def servers(tmp_path):
    servers = McpServers(tmp_path / "mcp.json")
    yield servers
    servers.close()


@pytest.fixture
def connect(servers, tmp_path):
    def connect(**entries):
        (tmp_path / "mcp.json").write_text(document(**entries))
        return servers.sources()

    return connect


@pytest.fixture
def serve(tmp_path):
    processes = []

    def serve(port=0):
        command = [sys.executable, SCRIPT, "http", str(port)]
        processes.append(subprocess.Popen(command, stdout=subprocess.PIPE, cwd=tmp_path))
        with processes[-1].stdout as output:
            return int(output.readline()), processes[-1]

    yield serve
    for process in processes:
        process.kill()
        process.wait()


def remote(port, token="right-token-123", path="mcp"):
    headers = {"Authorization": f"Bearer {token}"}
    return {"type": "http", "url": f"http://127.0.0.1:{port}/{path}", "headers": headers}


def test_a_file_as_people_save_it(monkeypatch):
    monkeypatch.setenv("MY_KEY", 'a"b')
    text = """\ufeff// It's in C:\\Users\r\n{"mcpServers": {
        /* local */ "a": {"command": "C:\\\\bin\\\\x.exe", "args": ["~/x", 8, "${NONE:-d}",],
              "env": {"K": "${MY_KEY}", "ON": true}, "cwd": null, "autoApprove": ["x"]},
        "b": {"type": "streamable-http", "url": "https://example.test//mcp"},
        "c": {"url": "${UNSET}", "disabled": true},
    }}"""
    assert parse(text) == {
        "a": ServerConfig(
            "C:\\bin\\x.exe", [f"{Path.home()}/x", "8", "d"], {"K": 'a"b', "ON": "true"}
        ),
        "b": ServerConfig(url="https://example.test//mcp", type="streamable-http"),
        "c": ServerConfig(disabled=True),
    }
    assert parse("") == parse("// none yet\n") == parse("{}") == parse('{"servers": {}}') == {}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"mcpServers": {\n"天气天气天气天气": {}\n"b": {}\n\n\n}}', "Line 3.*comma"),
        ("{\n“mcpServers”: {}}", "Line 2.*straight quote"),
        ('{"mcpServers": {"a":\n{"command": "C:\\temp\\new"}}}', "Line 2.*backslash twice"),
        ('{"mcpServers": {"a": {"command": ".venv\\Scripts\\python"}}}', "backslash twice"),
        ("[" * 10_000, "Line 1"),
        ('{"time": {"command": "x"}}', "mcpServers"),
        ("[]", "mcpServers"),
        (document(a="x"), '"a".*braces'),
        (document(a={}), '"a".*"command".*"url"'),
        (document(a={"command": "x", "args": "y z"}), '"a".*array.*args'),
        (document(a={"url": "example.test"}), '"a".*http://'),
        (document(a={"url": "http://example.test", "type": "sse"}), '"a".*streamable HTTP'),
        (document(a={"url": "http://example.test", "headers": {"K": "a\nb"}}), "one line"),
        (document(a={"command": "${NOT_SET_ANYWHERE}"}), "NOT_SET_ANYWHERE is not set"),
    ],
)
def test_a_faulty_file_is_explained(text, message):
    with pytest.raises(StepglassError, match=message):
        parse(text)


def test_secrets_are_credentials_and_nothing_else():
    env = {
        "GITHUB_PERSONAL_ACCESS_TOKEN": "s1",
        "AWS_SECRET_ACCESS_KEY": "/s2+Xy/z",
        "DATABASE_URL": "postgres://me:s3@db/sales",
        "EXTRA_HEADERS": '{"Authorization": "Bearer s4s4s4s4"}',
        "GOOGLE_APPLICATION_CREDENTIALS": "/home/me/key.json",
        "TOKEN_FILE": "token.json",
        "GIT_AUTHOR_NAME": "Somebody",
        "MAX_TOKENS": "1000",
        "PATH": "bin",
    }
    args = ["--api-key", "s5", "--token=s6", "--no-auth", "--repository", "/srv/repo"]
    headers = {"Authorization": "Bearer s7s7s7s7", "X-Api-Key": "s8", "Accept": "text/plain"}
    text = document(
        a={"command": "x", "env": env, "args": args},
        b={"url": "https://example.test/mcp?apiKey=s9&team=blue", "headers": headers},
    )
    expected = ["Bearer s7s7s7s7", "/s2+Xy/z", "s4s4s4s4", "s7s7s7s7", "s1", "s3", "s5", "s6"]
    assert secrets(parse(text)) == [*expected, "s8", "s9"]


def test_a_secret_variable_is_one_wherever_it_is_used(monkeypatch):
    monkeypatch.setenv("TEAM_TOKEN", "abcdefghijkl")
    monkeypatch.setenv("TEAM", "the-blue-team")
    text = document(a={"url": "https://example.test/${TEAM}/${TEAM_TOKEN}/mcp"})
    assert secrets(parse(text)) == ["abcdefghijkl"]


def test_the_reference_servers(connect, tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    clock, git = connect(
        time={"command": sys.executable, "args": ["-m", "mcp_server_time"]},
        git={"command": sys.executable, "args": ["-m", "mcp_server_git"]},
    )
    zones = {"source_timezone": "UTC", "target_timezone": "Asia/Tokyo"}
    assert "T21:00:00+09:00" in str(call(clock, "convert_time", time="12:00", **zones))
    with pytest.raises(ToolError, match="Nowhere"):
        call(clock, "get_current_time", timezone="Nowhere/Land")
    call(git, "git_add", repo_path=str(tmp_path), files=["mcp.json"])
    assert "new file:   mcp.json" in str(call(git, "git_status", repo_path=str(tmp_path)))


@pytest.mark.parametrize("quirk", ["", "modern"])
def test_every_page_of_tools_is_listed_risky_and_callable(connect, quirk):
    (source,) = merge(connect(test=stdio(quirk)))
    names = [tool.name for tool in source.tools]
    assert names[5:] == ["reply", "files_read_all", "__", "test___"]
    assert {tool.risk for tool in source.tools} == {"risky"}
    assert call(source, "test___", text="北京").data == {"name": "时间", "text": "北京"}


def test_results(connect):
    (source,) = connect(test=stdio())

    def reply(*content, **rest):
        blocks = [{"type": "text", "text": c} if isinstance(c, str) else c for c in content]
        return call(source, "reply", result={"content": blocks, **rest})

    assert reply("a", "b") == Observation(True, "a\nb")
    assert reply('{"n": 1}', structuredContent={"n": 1}) == Observation(True, {"n": 1})
    assert reply("1", "2", structuredContent={"result": [1, 2]}).message == ""
    assert reply("Cut short.", structuredContent={"n": 1}).message == "Cut short."
    image = {"type": "image", "mimeType": "image/png", "data": "AAAA" * 1000}
    blob = {"type": "resource", "resource": {"uri": "file:///a", "blob": "AAA="}}
    note = {"type": "resource", "resource": {"uri": "file:///b", "text": "note"}}
    link = {"type": "resource_link", "uri": "file:///c", "name": "c"}
    assert reply(image, blob, note, link).data.splitlines() == [
        "[image/png, 3,000 bytes, not shown]",
        "[file:///a: binary data, 2 bytes, not shown]",
        "note",
        "[link to c: file:///c]",
    ]
    with pytest.raises(ToolError, match="No such row"):
        reply("No such row", isError=True)
    with pytest.raises(ToolError, match="Bad table"):
        call(source, "reply", error={"code": -32000, "message": "Bad table"})
    with pytest.raises(ConnectionError):
        call(source, "reply", result={"content": "unreadable"})


def test_broken_servers_are_named_and_the_rest_work(connect):
    crash = "import os, sys; sys.exit('refused ' + os.environ['API_KEY'])"
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        sources = connect(
            good=stdio("faulty"),
            missing={"command": "no-such-program --flag"},
            crashing=python(crash, env={"API_KEY": "very-secret-value"}),
            unreachable=remote(closed.getsockname()[1]),
            unset={"command": "${NOT_SET_ANYWHERE}"},
            off=stdio(disabled=True),
        )
    good, missing, crashing, unreachable, unset = sources
    assert call(good, "echo").success
    assert good.error.startswith("odd is left out")
    assert "cannot be started" in missing.error
    assert crashing.error == "It stopped. Its last output:\nrefused …"
    assert "ConnectError" in unreachable.error
    assert "NOT_SET_ANYWHERE" in unset.error


def test_a_failure_is_remembered_then_retried(connect, servers, tmp_path, monkeypatch):
    starts = tmp_path / "starts"
    first = connect(dead=python("open('starts', 'a').write('x')"))
    assert servers.sources() == first
    assert starts.read_text() == "x"
    servers.reconnect()
    servers.sources()
    assert starts.read_text() == "xx"
    monkeypatch.setattr("agent.tools.mcp.servers.RETRY_AFTER", 0)
    eventually(lambda: servers.sources() == first and "xxx" in starts.read_text())


def test_a_slow_server_is_not_waited_for(connect, servers, monkeypatch):
    monkeypatch.setattr("agent.tools.mcp.servers.START_WAIT", 0.1)
    assert connect(slow=stdio("slow"))[0].error == "It is still starting."
    eventually(lambda: servers.sources()[0].tools)


def test_a_silent_server_is_given_up(connect, monkeypatch):
    monkeypatch.setattr("agent.tools.mcp.connection.START_LIMIT", 0.3)
    assert "did not answer" in connect(mute=python("import sys; sys.stdin.read()"))[0].error


def test_a_call_without_a_result_is_unknown_and_never_resent(connect, tmp_path, monkeypatch):
    (source,) = connect(test=stdio())
    with pytest.raises(ConnectionError, match="out of cheese"):
        call(source, "die")
    assert call(source, "echo").success
    monkeypatch.setattr("agent.tools.mcp.servers.CALL_LIMIT", 0.3)
    with pytest.raises(TimeoutError):
        call(source, "hang")
    monkeypatch.undo()
    assert call(source, "echo").success
    assert (tmp_path / "calls.log").read_text().split() == ["die", "echo", "hang", "echo"]


@posix
def test_a_server_that_died_while_idle_is_started_again(connect):
    (source,) = connect(test=stdio())
    first = pid(source)
    os.kill(first, signal.SIGKILL)
    eventually(lambda: not alive(first))
    time.sleep(0.2)
    assert pid(source) != first


def test_a_server_gets_its_own_variables_and_not_our_keys(connect, servers, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "ours")
    monkeypatch.setenv("SHARED", "theirs")
    (source,) = connect(test=stdio(env={"TOKEN": "${SHARED}"}), broken={})[:1]
    environment = call(source, "environment").data
    assert environment["TOKEN"] == "theirs"
    assert not environment.keys() & {"OPENAI_API_KEY", "SHARED"}
    assert servers.secrets() == ["theirs"]


@posix
def test_changes_to_the_file_are_followed(connect, servers, tmp_path):
    assert servers.sources() == []
    kept, removed = connect(kept=stdio(), removed=stdio())
    kept_pid, removed_pid = pid(kept), pid(removed)
    kept, added = connect(kept=stdio(), added=stdio())
    assert pid(kept) == kept_pid != pid(added)
    eventually(lambda: not alive(removed_pid))
    with pytest.raises(ToolError, match="removed"):
        call(removed, "echo")
    (tmp_path / "mcp.json").write_text(document(kept=stdio()), encoding="utf-16")
    assert servers.sources() == [kept]
    (tmp_path / "mcp.json").write_text("{")
    (broken,) = servers.sources()
    assert (broken.name, broken.error[:6]) == ("mcp.json", "Line 1")


def test_threads_share_one_server(servers, tmp_path):
    (tmp_path / "mcp.json").write_text(document(test=stdio()))

    def use(number):
        (source,) = servers.sources()
        assert call(source, "echo", number=number).data["number"] == number
        return pid(source)

    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(use, range(40)))) == 1


@posix
@pytest.mark.parametrize("ending", ["", "servers.close()"])
def test_even_a_stubborn_server_ends_with_our_process(tmp_path, ending):
    (tmp_path / "mcp.json").write_text(document(test=stdio("stubborn")))
    code = f"""if True:
        import pathlib, sys
        from agent.tools.mcp import McpServers
        assert "mcp" not in sys.modules
        servers = McpServers(pathlib.Path(sys.argv[1]))
        print(servers.sources()[0].tools[1]().data["pid"])
        {ending}"""
    command = [sys.executable, "-c", code, tmp_path / "mcp.json"]
    done = subprocess.run(command, capture_output=True, cwd=Path(SCRIPT).parents[2], timeout=60)
    assert done.stderr == b""
    assert not alive(int(done.stdout))


def test_streamable_http(connect, serve, tmp_path):
    port, _ = serve()
    good, refused, lost = connect(
        good=remote(port), refused=remote(port, "wrong"), lost=remote(port, path="other")
    )
    assert call(good, "repeat", text="ab", times="2") == Observation(True, {"result": "abab"})
    assert len(call(good, "repeat", text="x", times=2_000_000).data["result"]) == 2_000_000
    assert 'HTTP 401. Check the credentials in "headers"' in refused.error
    assert 'HTTP 404. Check the "url"' in lost.error
    (tmp_path / "gateway-down").touch()
    with pytest.raises(ConnectionError, match="HTTP 504"):
        call(good, "repeat", text="a")


def test_an_http_server_that_restarts_or_dies(connect, servers, serve):
    port, process = serve()
    (source,) = connect(test=remote(port))
    process.kill()
    process.wait()
    _, process = serve(port)
    assert call(source, "repeat", text="a").success
    with pytest.raises(ConnectionError):
        call(source, "die")
    process.wait()
    with pytest.raises(ToolError, match="not available"):
        call(source, "repeat", text="a")
    assert "ConnectError" in servers.sources()[0].error
