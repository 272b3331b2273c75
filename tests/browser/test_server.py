import signal
import socket
import sys
import tomllib
from http.client import HTTPConnection

import psutil
import pytest

from agent import StepglassError
from tests.browser.conftest import COMMANDS, ROOT
from ui import server

WEBSOCKET = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "c3RlcGdsYXNzLXRlc3RzIQ==",
}


def get(app, path="/", **headers):
    connection = HTTPConnection("127.0.0.1", app.port, timeout=60)
    connection.request("GET", path, headers=headers)
    response = connection.getresponse()
    connection.close()
    return response


@pytest.mark.parametrize("command", COMMANDS)
def test_only_this_machines_own_tab_gets_in(own_app, visit, command):
    app = own_app(command=command)
    sockets = psutil.Process(app.process.pid).net_connections()
    assert {each.laddr.ip for each in sockets} == {"127.0.0.1"}
    assert "default-src 'self'" in get(app).headers["Content-Security-Policy"]
    assert get(app, Host=f"localhost:{app.port}").status == 200
    assert get(app, "/_stcore/stream", Origin=app.url, **WEBSOCKET).status == 101
    for foreign in (
        {"Host": f"rebound.test:{app.port}"},
        {"Origin": "http://site.test"},
        {"Origin": f"http://127.0.0.1:{app.endpoint.server_port}"},
        {"Origin": "null"},
    ):
        assert get(app, **foreign).status == 403
        assert get(app, "/_stcore/stream", **foreign, **WEBSOCKET).status == 403

    tab = visit(app, color_scheme="dark")
    tab.sees("What shall we work on?")
    background = "element => getComputedStyle(element).backgroundColor"
    assert tab.page.get_by_test_id("stApp").evaluate(background) == "rgb(21, 22, 27)"
    if sys.platform != "win32":
        app.process.send_signal(signal.SIGINT)
        app.process.wait(60)
        assert "Traceback" not in app.output


def test_another_host_and_a_taken_port_get_a_sentence():
    with pytest.raises(StepglassError, match="will not listen on"):
        server.serve("0.0.0.0")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(StepglassError, match=f"Port {port} is taken"):
            server.serve(port=port)


def test_the_early_settings_agree_with_the_packaged_ones():
    early = tomllib.loads((ROOT / ".streamlit" / "config.toml").read_text())
    packaged = tomllib.loads((ROOT / "ui" / "streamlit.toml").read_text())
    assert early["server"].pop("address") == "127.0.0.1"
    assert all(table.items() <= packaged[name].items() for name, table in early.items())
