import gzip
import io
import ssl
import time

import pytest
import trustme
from pypdf import PdfWriter
from pypdf.generic import ContentStream, DictionaryObject, NameObject

from agent.events import CallEnded, Observation, Replied, Requested, Started, ToolCall
from agent.tools.tool import Preview, ToolError
from agent.tools.web import network as guard
from agent.tools.web import pages, web_tools
from tests.support.offline import LOOPBACK, Network, reply
from tests.support.tooling import context_of, use

fetch_url, http_request = web_tools([LOOPBACK])
STORY = "北京今天天气很好，明天会下雨，出门请带伞。" * 20
PAGE = f"<html><body><script>code()</script><article><p>{STORY}</p></article></body></html>"


@pytest.fixture(autouse=True)
def network(monkeypatch):
    with Network(monkeypatch) as network:
        yield network


def fetch(network, answer):
    return use(fetch_url, url=network.serve({"/": answer}).url)


def redirect(location, status=302):
    return reply(status=status, Location=location)


def pdf(*texts):
    def dictionary(**entries):
        return DictionaryObject({NameObject(f"/{key}"): value for key, value in entries.items()})

    writer, file = PdfWriter(), io.BytesIO()
    font = dictionary(Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    for text in texts:
        page, content = writer.add_blank_page(200, 200), ContentStream(None, writer)
        content.set_data(f"BT /F 12 Tf ({text}) Tj ET".encode())
        page[NameObject("/Resources")] = dictionary(Font=dictionary(F=font))
        page.replace_contents(content)
    writer.write(file)
    return file.getvalue()


@pytest.mark.parametrize(
    ("answer", "text"),
    [
        (reply(PAGE, "text/html"), STORY),
        (reply(PAGE.encode("gbk"), "text/html; charset=gb2312"), STORY),
        (reply("<html><body>Hi</body></html>", "text/html"), "Hi"),
        (reply("<p>Hi</p>", "text/html"), "Hi"),
        (reply(gzip.compress(b"a <b>\n c"), Content_Encoding="gzip"), "a <b>\n c"),
        (reply({"a": 1}), '{"a": 1}'),
        (reply(pdf("One", "Two"), "application/octet-stream"), "One\n\nTwo"),
    ],
    ids=["page", "gbk", "short page", "fragment", "text", "json", "pdf"],
)
def test_readable_text(network, answer, text):
    assert fetch(network, answer) == Observation(True, text)


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (reply("Gone", status=404), "HTTP 404"),
        (reply(b"\x89PNG\r\n\x1a\n\0\0", "image/png"), "not a page"),
        (reply("<html><script>app()</script></html>", "text/html"), "no text"),
        (reply(pdf("")), "scan"),
        (reply(b"%PDF-1.7 cut"), "damaged"),
        (reply("short", Content_Length="99"), "no whole answer"),
        (reply("plain", Content_Encoding="gzip"), "no whole answer"),
        (redirect("/"), "more than 10"),
        (redirect("ftp://files.test/"), "not a web address"),
        (redirect("http://[broken"), "broken redirect"),
        (redirect("http://unknown.test/"), "network may be down"),
    ],
)
def test_failures_say_why(network, answer, reason):
    with pytest.raises(ToolError, match=reason):
        fetch(network, answer)


def test_a_page_marks_what_is_raised_or_struck_out(network):
    page = PAGE.replace(STORY, f"{STORY} It is 10<sup>2</sup>, for <del>500</del> 400.")
    assert "10<sup>2</sup>, for ~~500~~ 400" in fetch(network, reply(page, "text/html")).data


def test_a_slow_pdf_says_how_much_was_read(network, monkeypatch):
    monkeypatch.setattr(pages, "MAX_PDF_SECONDS", -1)
    result = fetch(network, reply(pdf("One", "Two")))
    assert result.data == "One"
    assert "1 of 2 pages" in result.message


def test_redirects_are_followed_and_named(network):
    server = network.serve({"/": redirect("new?a=1"), "/new": reply("here")})
    message = f"Redirected to {server.url}/new?a=1"
    assert use(fetch_url, url=server.url) == Observation(True, "here", message)


def test_size_is_capped_after_decompression(network):
    packed = gzip.compress(bytes(guard.MAX_BYTES + 1), 1)
    with pytest.raises(ToolError, match="20 MB"):
        fetch(network, reply(packed, Content_Encoding="gzip"))


@pytest.mark.parametrize("start", [b"HTTP/1.0 200 OK\r\nSlow: ", b"HTTP/1.0 200 OK\r\n\r\n"])
def test_time_is_capped_on_a_dripping_answer(network, monkeypatch, start):
    def drip(handler):
        handler.wfile.write(start)
        for _ in range(1500):
            handler.wfile.write(b"x")
            time.sleep(0.02)

    monkeypatch.setattr(guard, "MAX_SECONDS", 0.5)
    began = time.monotonic()
    with pytest.raises(ToolError, match="took over"):
        fetch(network, drip)
    assert time.monotonic() - began < 20


def test_which_addresses_are_public():
    """Only classified: nothing is looked up or connected to."""
    private = """127.0.0.2 10.0.0.1 172.16.0.1 192.168.1.1 169.254.0.1 100.64.0.1 0.0.0.0 224.0.0.1
        192.0.0.100 198.18.0.1 240.0.0.1 :: ::1 fe80::1%1 fc00::1 fec0::1 ff0e::1 ::ffff:127.0.0.1
        ::127.0.0.1 64:ff9b::7f00:1 2002:7f00:1:: 2001::1 2001:db8::1"""
    assert not list(filter(guard.is_public, private.split()))
    assert all(map(guard.is_public, ["11.0.0.1", "2600::1", "64:ff9b::b00:1"]))


@pytest.mark.parametrize("host", [LOOPBACK, "inner.test", "2130706433", "[::ffff:127.0.0.1]"])
def test_private_addresses_are_refused(network, host):
    server = network.serve({"/": reply("private")})
    network.names |= {"inner.test": [LOOPBACK], "2130706433": [LOOPBACK]}
    network.names["::ffff:127.0.0.1"] = ["::ffff:127.0.0.1"]
    fetch_url, http_request = web_tools(["other.test", f"{host}:{server.port + 1}", "", "bad host"])
    with pytest.raises(ToolError, match="private address"):
        use(fetch_url, url=f"http://{host}:{server.port}/")
    with pytest.raises(ToolError, match="private address"):
        use(http_request, method="POST", url=f"http://{host}:{server.port}/")
    assert not server.requests


@pytest.mark.parametrize("entry", ["inner.test", " Inner.Test:{} ", "http://inner.test:{}/"])
def test_a_listed_host_is_reached_by_its_name(network, entry):
    server = network.serve({"/": reply("private")})
    network.names["inner.test"] = [LOOPBACK]
    fetch_url, _ = web_tools([entry.format(server.port)])
    assert use(fetch_url, url=f"http://inner.test:{server.port}").data == "private"
    assert server.requests[0].headers["Host"] == f"inner.test:{server.port}"


@pytest.mark.parametrize("port", [80, 443])
def test_listing_a_default_port_opens_no_other(network, port):
    fetch_url, _ = web_tools([f"{LOOPBACK}:{port}"])
    with pytest.raises(ToolError, match="private address"):
        use(fetch_url, url=network.serve({}).url)


def test_a_redirect_is_checked_too(network):
    inner = network.serve({"/": reply("private")})
    outer = network.serve({"/": redirect(inner.url)})
    fetch_url, _ = web_tools([f"{LOOPBACK}:{outer.port}"])
    with pytest.raises(ToolError, match="private address"):
        use(fetch_url, url=outer.url)
    assert (len(outer.requests), len(inner.requests)) == (1, 0)


def test_the_address_checked_is_the_address_used(network, monkeypatch):
    def public_until_checked(address):
        network.names["site.test"] = ["127.0.0.2"]
        return address == LOOPBACK

    server = network.serve({"/": reply("public")})
    network.names["site.test"] = [LOOPBACK]
    monkeypatch.setattr(guard, "is_public", public_until_checked)
    fetch_url, _ = web_tools()
    assert use(fetch_url, url=f"http://site.test:{server.port}").data == "public"
    assert network.lookups.count("site.test") == 1
    network.names["site.test"] = [LOOPBACK, "127.0.0.2"]
    with pytest.raises(ToolError, match="private address"):
        use(fetch_url, url=f"http://site.test:{server.port}")


def test_proxies_in_the_environment_are_ignored(network, monkeypatch):
    proxy = network.serve({"/": reply("proxy")})
    monkeypatch.setenv("http_proxy", proxy.url)
    assert fetch(network, reply("direct")).data == "direct"


def test_tls_is_verified_for_the_name(network, monkeypatch, tmp_path):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("site.test", LOOPBACK).configure_cert(tls)
    server = network.serve({"/": reply("secure")}, tls)
    network.names |= {"site.test": [LOOPBACK], "other.test": [LOOPBACK]}
    fetch_url, _ = web_tools(network.names)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    assert use(fetch_url, url=f"site.test:{server.port}").data == "secure"
    with pytest.raises(ToolError, match="certificate"):
        use(fetch_url, url=f"other.test:{server.port}")


def test_a_request_is_sent_as_previewed(network):
    server = network.serve({"/a": reply({"id": 7}, status=201), "/bad": reply("why", status=422)})
    headers = {"User-Agent": "mine"}
    arguments = {"method": "put", "url": f"{server.url}/a", "headers": headers, "body": "é\r\n"}
    assert http_request.preview(arguments, context_of()) == Preview(
        f"Sends PUT to {LOOPBACK}", f"PUT {server.url}/a\nUser-Agent: mine\n\né␍\n"
    )
    assert use(http_request, **arguments).data == {"status": 201, "body": '{"id": 7}'}
    [sent] = server.requests
    assert (sent.method, sent.body) == ("PUT", "é\r\n".encode())
    assert sent.headers.get_all("User-Agent") == ["mine"]
    failed = use(http_request, method="GET", url=f"{server.url}/bad")
    assert (failed.success, failed.data) == (False, {"status": 422, "body": "why"})
    assert (http_request.risk, http_request.judge) == ("risky", None)


def test_a_request_follows_no_redirect(network):
    other = network.serve({"/": reply()})
    server = network.serve({"/": redirect(other.url, 307)})
    result = use(http_request, method="POST", url=server.url, headers={"Key": "k"}, body="secret")
    assert result.data == {"status": 307, "location": other.url}
    assert not other.requests


@pytest.mark.parametrize(
    "fault",
    [
        *({"headers": h} for h in ({"Host": "b.test"}, {"A": "1\r\nB: 2"}, {"A": "é"}, {"": "1"})),
        {"method": "GET / HTTP/1.1"},
        {"body": "\ud83d"},
    ],
    ids=ascii,
)
def test_a_malformed_request_is_not_sent(network, fault):
    server = network.serve({"/": reply()})
    with pytest.raises(ToolError):
        use(http_request, **{"method": "GET", "url": server.url} | fault)
    assert not server.requests


@pytest.mark.parametrize(
    ("url", "host"),
    [
        ("HTTPS://A.Test:8443/x", "a.test"),
        ("a.test/?to=https://b.test", "a.test"),
        ("https://b.test#@a.test", "b.test"),
        ("https://а.test/", "xn--80a.test"),
        *[
            (url, "(no host)")
            for url in (
                *("https://a.test@b.test/", "https://a.test\\.b.test", "https://a.test:99999"),
                *("file:///x", "", "http://", "https://a.test/\n1", "\ud83d"),
            )
        ],
    ],
    ids=ascii,
)
def test_scope_is_the_host_that_would_be_reached(url, host):
    assert fetch_url.scope({"url": url}) == http_request.scope({"url": url}) == host
    assert fetch_url.preview({"url": url}, context_of()).summary.startswith(
        "Will fail" if host == "(no host)" else f"Sends GET to {host}"
    )


def risk(url, message, *events):
    return fetch_url.judge({"url": url}, context_of(Started(message, "me", run="r"), *events))


@pytest.mark.parametrize(
    ("message", "url"),
    [
        ("Read https://a.test/x?y=1.", "https://a.test/x?y=1"),
        ("What is on HTTPS://A.test?", "https://a.test/"),
        ("(see https://a.test/Go_(game)), please", "https://a.test/Go_(game)"),
        ("[https://a.test/1](https://b.test/2)", "https://b.test/2"),
        ("**<https://a.test/x>**", "https://a.test/x"),
        ("https://a.test/x#part", "https://a.test/x"),
        ("请看https://a.test/x这个网页", "https://a.test/x"),
        ("比较https://a.test/x和https://b.test/y的内容", "https://b.test/y"),
        ("看 https://a.test/wiki/北京，谢谢", "https://a.test/wiki/%E5%8C%97%E4%BA%AC"),
        ("打开www.a.test/x。", "https://www.a.test/x"),
        ("try a.test, then stop", "http://a.test"),
        ("try a.test", "a.test"),
        ("try localhost:8000/docs", "http://localhost:8000/docs"),
    ],
)
def test_a_typed_url_is_safe(message, url):
    assert risk(url, message) == "safe"


@pytest.mark.parametrize(
    "url",
    [
        *("https://a.test/page?d=secret", "https://a.test/page/secret", "https://a.test/page#d"),
        *("https://a.test/pag", "https://a.test/PAGE", "https://a.test/", "http://a.test/page"),
        *("https://secret.a.test/page", "https://a.test:444/page", "https://d@a.test/page"),
        *("https://mail.test", "https://b.test", "https://c.test/x", ""),
    ],
)
def test_any_other_url_is_risky(url):
    message = "Read https://a.test/page and www.b.test/?to=https://c.test/x for me@mail.test"
    assert risk(url, message) == "risky"


def test_a_url_that_a_model_gave_a_sub_agent_is_risky():
    handing = [
        Requested("m", "", "native", "", 0, [], run="r"),
        Replied(calls=[ToolCall("delegate", {}, "c")], run="r"),
        Started("Read https://a.test/?d=1", "me", "r", "c", run="sub"),
    ]
    assert risk("https://a.test/?d=1", "Look into it", *handing) == "risky"


@pytest.mark.parametrize(
    ("name", "success", "url", "expected"),
    [
        ("search_web", True, "https://a.test/1", "safe"),
        ("search_web", True, "https://a.test/1?d=secret", "risky"),
        ("search_web", True, "https://b.test/", "risky"),
        ("search_web", False, "https://a.test/1", "risky"),
        ("fetch_url", True, "https://a.test/1", "risky"),
    ],
)
def test_only_the_urls_of_search_results_are_safe(name, success, url, expected):
    call = ToolCall(name, {"query": url})
    results = [{"title": "A", "url": "https://a.test/1", "snippet": "https://b.test/"}]
    events = [
        Requested("m", "e", "native", "", 0, [], run="r"),
        Replied(calls=[call], run="r"),
        CallEnded(
            call.id, "succeeded" if success else "failed", Observation(success, results), run="r"
        ),
        Started("Go on", "me", run="later"),
    ]
    assert risk(url, "Search", *events) == expected
