"""Who may enter, at which address, and what a faulty set-up starts."""

import pytest
from starlette.responses import Response
from starlette.testclient import TestClient

from agent import StepglassError
from tests.browser.team import ADA, BOB, COOKIE_SECRET, ROOT, set_up
from tests.test_docs import blocks
from ui import server, session
from ui.guard import Guard
from ui.home import Home, signin

URL = "https://stepglass.example.com"


@pytest.fixture(autouse=True)
def a_server_of_its_own():
    yield
    session.shared.cache_clear()
    session.sign_in.cache_clear()


@pytest.fixture
def home(endpoint, monkeypatch):
    monkeypatch.setenv("STEPGLASS_MODEL", "scripted")
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
    set_up(Home().folder, URL)
    return Home()


@pytest.mark.parametrize(
    ("email", "verified", "name"),
    [
        ("Ada@Example.COM", True, ADA),
        (ROOT, "true", ROOT),
        ("kim@other.example", True, "kim@other.example"),
        ("\u212aim@other.example", True, None),
        (ADA, False, None),
        (ADA, "false", None),
        (ADA, None, None),
        ("", True, None),
        ("@example.com", True, None),
        ("eve@notexample.com", True, None),
        ("eve@sub.example.com", True, None),
        ("eve@example.com@elsewhere.example", True, None),
    ],
)
def test_who_is_admitted(home, email, verified, name):
    set_up(home.folder, URL, members=["@Example.com", "kim@other.example"])
    claims = {"email": email, "email_verified": verified}
    if name:
        assert home.sign_in().admit(claims) == name
    else:
        with pytest.raises(StepglassError):
            home.sign_in().admit(claims)


def test_the_environment_comes_before_the_file(home, monkeypatch):
    monkeypatch.setenv("STEPGLASS_ADMINS", f"{ADA}, {BOB}")
    monkeypatch.setenv("STEPGLASS_PUBLIC_URL", "https://Agent.example.com:443/")
    assert (home.sign_in().admins, home.sign_in().origin) == (
        (ADA, BOB),
        "https://agent.example.com",
    )
    (home.folder / signin.FILE).unlink()
    with pytest.raises(StepglassError, match="oidc_issuer"):
        home.sign_in()


@pytest.mark.parametrize(
    ("key", "value"),
    [("public_url", f"{URL}/app"), ("cookie_secret", "short"), ("members", "example.com")],
)
def test_a_faulty_setup_starts_nothing(home, monkeypatch, key, value):
    monkeypatch.setenv(f"STEPGLASS_{key.upper()}", value)
    with pytest.raises(SystemExit, match=f"{key}|{value}"):
        server.set_up()


@pytest.mark.parametrize("address", [None, "0.0.0.0", "::"])
def test_another_address_needs_sign_in(monkeypatch, address):
    """`set_up` binds nothing, whatever it decides."""
    monkeypatch.setattr(server.config, "get_option", lambda name: address)
    monkeypatch.setattr(server.config, "set_option", lambda name, value: None)
    with pytest.raises(SystemExit, match="Sign-in is not set up"):
        server.set_up()
    set_up(Home().folder, URL)
    session.sign_in.cache_clear()
    assert server.set_up()["secrets"]["auth"]["redirect_uri"] == f"{URL}/oauth2callback"


def test_behind_a_proxy_only_the_public_address_counts(home):
    page = Response(headers={"set-cookie": "a=b"})
    client = TestClient(Guard(page, home.sign_in()), URL)  # It opens no socket.
    assert client.get("/", headers={"Origin": URL}).headers["set-cookie"] == "a=b; Secure"
    for foreign in ({"Host": "localhost:8501"}, {"Origin": URL.replace("https", "http")}):
        assert client.get("/", headers=foreign).status_code == 403
    assert client.get("/_stcore/health", headers={"Host": "replica-2:8501"}).status_code == 200


@pytest.mark.parametrize(
    ("came_from", "page"),
    [
        (f"{URL}/runs?q=%E5%8C%97%E4%BA%AC+a%26b", "/runs?q=%E5%8C%97%E4%BA%AC+a%26b"),
        (f"{URL}//site.test/", "//site.test/"),
        (f"{URL}.site.test/runs", "/"),
        (f"{URL}/runs?q={'a' * 5000}", "/"),
        ("", "/"),
    ],
)
def test_signing_in_returns_to_a_page_of_ours(home, came_from, page):
    signed_in = Response(headers={"location": "/", "set-cookie": "_streamlit_user=ada"})
    client = TestClient(Guard(signed_in, home.sign_in()), URL, follow_redirects=False)
    client.get("/auth/login", headers={"Referer": came_from})
    assert client.get("/oauth2callback").headers["location"] == URL + page
    assert set(client.cookies) == {"_streamlit_user"}


def test_the_manuals_example_lacks_only_a_cookie_secret(home, monkeypatch):
    (home.folder / signin.FILE).write_text(blocks("deployment.md", "toml")[0], "utf-8")
    with pytest.raises(StepglassError, match="cookie_secret needs"):
        home.sign_in()
    monkeypatch.setenv("STEPGLASS_COOKIE_SECRET", COOKIE_SECRET)
    assert home.sign_in().origin == URL
