"""A server with sign-in, and a real OIDC provider on loopback."""

from contextlib import contextmanager
from urllib.parse import urlsplit

from oidc_provider_mock import User, run_server_in_thread

ADA, BOB, ROOT = "ada@example.com", "bob@example.com", "root@admin.example"
CLIENT_SECRET = "the-client-secret-0123456789"
COOKIE_SECRET = "the-cookie-secret-0123456789-0123456789"
USERS = [
    *(User(sub=name, claims={"email": name, "email_verified": True}) for name in (ADA, BOB, ROOT)),
    User(sub="stranger", claims={"email": "eve@elsewhere.example", "email_verified": True}),
    User(sub="unverified", claims={"email": ROOT, "email_verified": False}),
]


@contextmanager
def provider():
    """Gives its issuer's URL."""
    with run_server_in_thread(user_claims=USERS, require_nonce=True) as server:
        yield f"http://localhost:{server.server_port}"


def set_up(home, url, issuer="https://id.example.com", members=("@example.com",), admins=(ROOT,)):
    home.mkdir(exist_ok=True)
    (home / "draft").write_text(f"""
        public_url = "{url}"
        oidc_issuer = "{issuer}"
        oidc_client_id = "stepglass"
        oidc_client_secret = "{CLIENT_SECRET}"
        cookie_secret = "{COOKIE_SECRET}"
        members = {list(members)}
        admins = {list(admins)}
    """)
    (home / "draft").replace(home / "sign-in.toml")


def sign_in(context, app, who, path=""):
    """Goes through the provider's own page, and gives the cookies that come of it."""
    page = at_the_provider(context, app, path)
    page.get_by_placeholder("sub").fill(who)
    page.get_by_role("button", name="Authorize").click()
    page.wait_for_url(f"{app.url}/{path}")
    return context.storage_state()


def at_the_provider(context, app, path=""):
    # Its page asks for a style sheet from the web.
    context.route(lambda url: urlsplit(url).hostname not in ("127.0.0.1", "localhost"), _refuse)
    page = context.new_page()
    page.goto(f"{app.url}/{path}")
    page.get_by_role("button", name="Sign in").click()
    return page


def _refuse(route):
    route.abort()
