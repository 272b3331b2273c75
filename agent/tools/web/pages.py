"""Reading a web page, and making any HTTP request. `network.py` decides where they may go."""

import io
import re
import time
from collections.abc import Collection
from urllib.parse import urljoin

from agent.attachments.encoding import detect
from agent.events import Arguments, Observation, Risk
from agent.tools.files.tools import utf8, visible
from agent.tools.tool import Context, Preview, Tool, ToolError, tool
from agent.tools.web.network import Reply, Visit
from agent.tools.web.urls import is_given, parse

MAX_REDIRECTS = 10
MAX_HTML_BYTES = 5_000_000
MAX_PDF_SECONDS = 20.0
_TOKEN = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
# These would let a request mean another host, or another body, than the one approved.
_OWN_HEADERS = ("host", "content-length", "transfer-encoding")


def web_tools(allowed_hosts: Collection[str] = ()) -> list[Tool]:
    """`allowed_hosts`, each `host` or `host:port`, may be reached although they are private."""

    @tool(judge=_judge, scope=_host, preview=_preview)
    def fetch_url(url: str) -> Observation:
        """Read the text of a web page or PDF."""
        visit = Visit(allowed_hosts)
        first = target = parse(url)
        for _ in range(MAX_REDIRECTS + 1):
            reply = visit.send("GET", target, {"accept": "text/html, */*"}, b"")
            if not reply.redirect:
                break
            target = parse(_redirected(str(target), reply))
        else:
            raise ToolError(f"It redirects more than {MAX_REDIRECTS} times. Try another page.")
        if reply.status >= 300:
            raise ToolError(f"{target.host} answered HTTP {reply.status}. Try another page.")
        text, note = _readable(reply)
        moved = f"Redirected to {target}" if target != first else ""
        return Observation(True, text, f"{note} {moved}".strip())

    @tool(scope=_host, preview=_preview)
    def http_request(
        method: str, url: str, headers: dict[str, str] | None = None, body: str = ""
    ) -> Observation:
        """Send an HTTP request."""
        target = parse(url)
        if not _TOKEN.fullmatch(method) or method.upper() == "CONNECT":
            raise ToolError("Use a method such as GET, POST, PUT, PATCH or DELETE.")
        reply = Visit(allowed_hosts).send(method, target, _checked(headers or {}), utf8(body))
        if reply.redirect:  # Only the request that was approved is ever sent.
            data = {"status": reply.status, "location": _redirected(str(target), reply)}
            return Observation(True, data, "The redirect was not followed.")
        text = _text(reply)
        if text is None:
            text = f"({len(reply.body)} bytes that are not text)"
        failure = f"The server answered HTTP {reply.status}." if reply.status >= 400 else ""
        return Observation(not failure, {"status": reply.status, "body": text}, failure)

    return [fetch_url, http_request]


def _judge(arguments: Arguments, context: Context) -> Risk:
    return "safe" if is_given(str(arguments.get("url", "")), context.conversation) else "risky"


def _host(arguments: Arguments) -> str:
    """In ASCII, so that a look-alike letter shows."""
    try:
        return parse(str(arguments.get("url", ""))).raw_host.decode()
    except ToolError:
        return "(no host)"  # Never empty, which could be read as every host.


def _preview(arguments: Arguments, context: Context) -> Preview:
    method, url = str(arguments.get("method", "GET")).upper(), str(arguments.get("url", ""))
    try:
        url = str(parse(url))
        summary = f"Sends {visible(method)} to {_host(arguments)}"
    except ToolError as error:
        summary = f"Will fail: {error}"
    lines = [f"{method} {url}"]
    match arguments.get("headers"):
        case dict(headers):
            lines += [f"{name}: {value}" for name, value in headers.items()]
        case str(headers):  # as JSON text, which the argument check also reads
            lines.append(headers)
    if arguments.get("body") not in (None, ""):
        lines += ["", str(arguments["body"])]
    return Preview(summary, visible("\n".join(lines)))


def _checked(headers: dict[str, str]) -> dict[str, str]:
    for name, value in headers.items():
        if name.lower() in _OWN_HEADERS:
            raise ToolError(f"Leave out the {name} header, which is set for you.")
        if not (_TOKEN.fullmatch(name) and value.isascii() and value.isprintable()):
            raise ToolError(f"Write the header {name!r} in plain ASCII, on one line.")
    return {name.lower(): value.strip() for name, value in headers.items()}


def _redirected(url: str, reply: Reply) -> str:
    try:
        return urljoin(url, reply.redirect)
    except ValueError:
        raise ToolError(f"It answered HTTP {reply.status} with a broken redirect.") from None


def _text(reply: Reply) -> str | None:
    encoding, _ = detect(reply.body)
    return reply.body.decode(encoding, "replace") if encoding else None


def _readable(reply: Reply) -> tuple[str, str]:
    """The text, and a note if it is not all there."""
    if reply.body.startswith(b"%PDF-"):
        return _pdf_text(reply.body)
    text = _text(reply)
    if text is None:
        raise ToolError("That is not a page, text or PDF, so it cannot be read. Tell the user.")
    if "html" in reply.headers.get("content-type", "").lower():
        if len(reply.body) > MAX_HTML_BYTES:
            limit = f"{MAX_HTML_BYTES // 10**6} MB"
            raise ToolError(f"The page is over the limit of {limit}. Try another page.")
        import trafilatura

        # Without formatting, 10² would read as 102, and a struck-out price as a price.
        article = trafilatura.extract(text, include_formatting=True)
        # With no article, all of the text will do; `html2txt` skips a page that lacks this tag.
        text = article or trafilatura.html2txt(f"<html>{text}")
    if not text.strip():
        raise ToolError("The page has no text; it may need JavaScript. Try another page.")
    return text, ""


def _pdf_text(data: bytes) -> tuple[str, str]:
    from pypdf import PdfReader

    from agent.attachments.readers.pdf import page_text

    deadline = time.monotonic() + MAX_PDF_SECONDS
    texts = []
    try:
        pages = PdfReader(io.BytesIO(data)).pages
        for page in pages:
            texts.append(page_text(page))
            if time.monotonic() > deadline:
                break
    except Exception:  # A damaged file can make pypdf raise nearly anything.
        raise ToolError("The PDF is damaged or needs a password. Tell the user.") from None
    if not any(map(str.strip, texts)):
        raise ToolError("The PDF has no text; it may be a scan. Tell the user.")
    note = f"Only {len(texts)} of {len(pages)} pages were read in the time allowed."
    return "\n\n".join(texts), note if len(texts) < len(pages) else ""
