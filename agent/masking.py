"""Secrets are masked as text enters the record, so the record is exactly what the model saw.

A secret is one that is configured, however it is escaped and even if it is cut short, or a
credential of a well-known form. Both begin with fixed text, which one quick search rules out.
"""

import html
import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property, partial
from os.path import commonprefix
from typing import Any, NamedTuple, TypeVar
from urllib.parse import quote, quote_plus

import msgspec

from agent.events import Delta, Replied
from agent.surrogates import mended

MASK = "[secret masked]"
SHORTEST_SECRET = 12  # Anything shorter is a placeholder, such as "ollama" or "not-needed".

Value = TypeVar("Value")


class Form(NamedTuple):
    starts: str  # the ways it begins, with | between them
    rest: str  # If this has a group, only the last group is masked.
    so_far: str = r"[!-~]*+"  # what may follow the start while more is still to come
    hint: str = ""  # what must follow the start, where the start alone is common


_GIVEN = r"""[\\"']{0,4} ?[:=] ?[\\"']{0,4}"""  # between a name and its value
# Long, with a run that mixes letters and digits, as no name in code or placeholder does.
_RANDOM = r"(?=[\w.~+/-]{0,200}?(?=[a-zA-Z]{0,40}\d)[a-zA-Z0-9]{12})[\w.~+/-]{16,}+=*+"
_NAMED = r"""[\\"']{0,4} ?(?:[:=] ?[!-~]*+(?: [!-~]*+)?)?"""
_BASE64, _END = "[a-zA-Z0-9+/=]", "-----END [A-Z0-9 ]{1,40}-----"
_PEM_BODY = r"(?:[^-]|-(?!----)){0,20000}+"
_PLACEHOLDER = r"[$%{<\[*]|(?i:(?:my|your)?_?(?:pass(?:word|wd)?|pwd?|secret|token)|x+|\.+)@"

KEY_FORMS = [
    Form("sk-", r"(?=[\w-]{0,200}\d)(?=[\w-]{0,200}[a-zA-Z0-9]{20})[\w-]{20,}"),  # OpenAI's like
    Form("sk_live_|sk_test_|rk_live_|rk_test_|whsec_", "[a-zA-Z0-9]{20,}"),  # Stripe
    Form("ghp_|gho_|ghu_|ghs_|ghr_", "[a-zA-Z0-9]{36,}"),
    Form("github_pat_", r"\w{50,}"),
    Form("glpat-|GOCSPX-|ya29.", r"[\w-]{20,}+(?:\.[\w-]++)*"),  # GitLab, Google OAuth
    # Groq, Hugging Face, npm, Replicate, xAI, Perplexity, DigitalOcean, Shopify
    Form("gsk_|hf_|npm_|r8_|xai-|pplx-|dop_v1_|shpat_", "[a-zA-Z0-9]{32,}"),
    Form("tvly-|nvapi-|pypi-|dckr_pat_|ATATT3|hvs.", r"(?=[\w-]{24})" + _RANDOM),
    Form("xoxa-|xoxb-|xoxe-|xoxp-|xoxr-|xoxs-|xapp-", r"\d[a-zA-Z0-9-]{20,}"),  # Slack
    Form("hooks.slack.com/services/", r"T\w{1,20}/B\w{1,20}/(\w{20,})"),
    Form("AKIA|ASIA", r"[A-Z0-9]{16}\b"),  # AWS
    Form("AIza", r"[\w-]{35}"),  # Google
    Form("SG.", r"[\w-]{22}\.[\w-]{43}"),  # SendGrid
    Form("AGE-SECRET-KEY-1", "[A-Z0-9]{58}"),
    Form("eyJ", r"[\w-]{10,}+\.eyJ[\w-]{10,}+\.[\w-]{10,}"),  # JSON Web Token
    Form("Bearer ", f"({_RANDOM})"),
    Form(
        "Authorization|authorization|Proxy-Authorization|proxy-authorization",
        rf"{_GIVEN}(?:(?i:basic) (?![A-Z]?[a-z]+\b)({_BASE64}{{8,}}+)(?![_-])"
        rf"|(?i:bearer |token )?({_RANDOM}))",
        _NAMED,
    ),
    Form(
        "x-api-key|X-API-Key|X-Api-Key|AccountKey"
        "|aws_secret_access_key|AWS_SECRET_ACCESS_KEY|SecretAccessKey",
        f"{_GIVEN}({_RANDOM})",
        _NAMED,
    ),
    Form(  # A password in a URL, unless it is the user's name again or stands for a password.
        "://",
        rf"""(?P<user>[^\s/:@"]{{0,200}}+):(?!(?P=user)@|{_PLACEHOLDER})([^\s/?#"<>]{{1,300}})@(?=[\w\[])""",
        r"""[^\s/?#"<>]*+""",
        r"[^\s/@]{1,500}+@",
    ),
    Form(  # A whole key, one set in quotes or comments, or one that is cut short.
        "-----BEGIN ",
        rf"[A-Z0-9 ]{{0,20}}PRIVATE KEY[A-Z ]{{0,6}}-----(?:[\w+/=\s\\]{{8,20000}}+{_END}"
        rf"|(?=(?s:.){{0,200}}?{_BASE64}{{40}}){_PEM_BODY}{_END}"
        rf"|(?:(?:\s|\\+[nr]){{1,20}}+(?:{_BASE64}{{16,}}|(?<! ){_BASE64}++\Z"
        r"|(?:Proc-Type|DEK-Info): [\w,-]+))++)",
        r"[A-Z0-9 ]{0,40}+(?:-{1,4}|(?<!CERTIFICATE)-----"
        rf"{_PEM_BODY}(?:-----[A-Z0-9 ]*+-{{0,4}})?)?",
    ),
]
_STARTS = {start: form for form in KEY_FORMS for start in form.starts.split("|")}
_EDGE = r"(?:(?<![\w-].)|(?<=\\[nrt].)|(?<=%[0-9A-F]{2}.))"  # of a word, or after an escape
_LOOK_BACK = 3  # characters, as far as `_EDGE` does
# The part of a configured secret that many share, and that gives nothing away by itself.
_PUBLIC = re.compile(r"[\w+]+://(?:[^/@]*/(?:[a-z]+/)*)?|Bearer |sk-(?:[a-z]+\d{0,2}-){1,2}|")


def _any_of(choices: Iterable[tuple[str, str]], stop: str = "", edge: str = "") -> str:
    """A pattern for any fixed text followed by its own pattern. As a tree, it is quick to refuse.

    `stop` may match in place of the rest of a fixed text. `edge` is checked after a first letter.
    """
    branches, ends = defaultdict(list), []
    for fixed, pattern in choices:
        if fixed:
            branches[fixed[0]].append((fixed[1:], pattern))
        else:
            ends.append(pattern)
    for first, rest in branches.items():
        after = "|".join([*filter(None, [stop]), _any_of(rest, stop)])
        ends.append(f"{re.escape(first)}{edge * first.isalpha()}(?:{after})")
    return "|".join(ends)


def _json(text: str, ascii: bool = False) -> str:
    return json.dumps(text, ensure_ascii=ascii)[1:-1]


_SPELLINGS: list[Callable[[str], str]] = [
    str,
    _json,
    partial(_json, ascii=True),
    lambda text: _json(text, ascii=True).replace("/", "\\/"),
    lambda text: _json(_json(text)),
    lambda text: repr(text)[1:-1],
    html.escape,
    quote,
    quote_plus,
    partial(quote, safe=""),
    partial(quote, safe="!*'()"),
    lambda text: re.sub("%..", lambda code: code[0].lower(), quote(text, safe="")),
]


class Masker:
    def __init__(self, secrets: Iterable[str] = ()) -> None:
        # Each spelling of each secret, under the shortest beginning of it that is masked.
        self._spellings: dict[str, set[str]] = defaultdict(set)
        for secret in {mended(secret.strip()) for secret in secrets}:
            public = _PUBLIC.match(secret)
            head = secret[: max(SHORTEST_SECRET, public.end() + 8 if public else 0)]
            for spell in _SPELLINGS if len(secret) >= SHORTEST_SECRET else ():
                self._spellings[_shared(spell(head), spell(secret))].add(spell(secret))
        hints = [(_json(head), "") for head in self._spellings]
        hints += [(start, form.hint) for start, form in _STARTS.items()]
        self._hint = re.compile(_any_of(_from_rare(*hint) for hint in hints).encode())

    def text(self, text: str) -> str:
        """Also mends half surrogate pairs."""
        text = mended(text)
        return _covered(text, self.spans(text))

    def __call__(self, value: Value) -> Value:
        """An event or JSON value with every string in it masked."""
        try:
            if not self._hint.search(msgspec.json.encode(value)):
                return value
        except UnicodeEncodeError:
            pass
        return msgspec.convert(self._masked(msgspec.to_builtins(value)), type(value))

    def spans(self, text: str, start: int = 0) -> list[tuple[int, int]]:
        """Where the secrets are, in order. They may overlap."""
        spans = [found.span(found.lastindex or 0) for found in _known().finditer(text, start)]
        for head, spellings in self._spellings.items():
            for at in _places(head, text, start):
                agreeing = (_shared(s, text[at : at + len(s)]) for s in spellings)
                spans.append((at, at + max(map(len, agreeing))))
        return sorted(spans)

    def unfinished(self, text: str, start: int) -> int:
        """Where something begins that more text could make a secret, or a longer one."""
        found = _opening().search(text, start)
        first = found.start() if found else len(text)
        for spelling in (s for spellings in self._spellings.values() for s in spellings):
            for at in _places(spelling[0], text, max(start, len(text) - len(spelling))):
                if at < first and spelling.startswith(text[at:]):
                    first = at
        return first

    @cached_property
    def beginning(self) -> re.Pattern[str]:
        """Matches any piece of a stream in which a secret may begin."""
        known = _any_of(((start, "") for start in _STARTS), r"\Z", _EDGE)
        configured = _any_of(((head, "") for head in self._spellings), r"\Z")
        return re.compile("|".join(filter(None, [known, configured])), re.ASCII)

    def _masked(self, value: Any, name: str = "") -> Any:
        match value:
            case str() if name:  # A header is known by its name.
                return self.text(name + value).removeprefix(name)
            case str():
                return self.text(value)
            case list() | tuple():
                return [self._masked(item) for item in value]
            case dict():
                return {
                    self._masked(key): self._masked(item, f"{key}: " if key in _STARTS else "")
                    for key, item in value.items()
                }
        return value


class LiveMask:
    """Masks text that comes in pieces. It holds back only what may be the start of a secret."""

    def __init__(self, masker: Masker) -> None:
        self._masker = masker
        self._may_begin = masker.beginning.search
        self._text = " " * _LOOK_BACK  # the end of what was let through, then what is held
        self._enough = 0
        self._half = ""  # of an emoji, which a stream can split

    def feed(self, text: str) -> str:
        if self._half or not text.isascii():
            text = self._half + text
            self._half = text[-1] if "\ud800" <= text[-1] <= "\udbff" else ""
            text = mended(text.removesuffix(self._half))
        text = self._text + text
        found = self._may_begin(text, _LOOK_BACK)
        if not found or found.end() == len(text):
            cut = found.start() if found else len(text)
            self._text, self._enough = text[cut - _LOOK_BACK :], 0
            return text[_LOOK_BACK:cut]
        self._text = text
        if len(text) < self._enough:
            return ""
        return self._release(self._masker.unfinished(text, _LOOK_BACK))

    def flush(self) -> str:
        """What is left when the text is complete. After a Stop, that is better left unsaid."""
        return self._release(len(self._text))

    def _release(self, cut: int) -> str:
        text = self._text
        spans = self._masker.spans(text, _LOOK_BACK) if cut > _LOOK_BACK else []
        wholes = [found.span() for found in _known().finditer(text, _LOOK_BACK)] if spans else []
        for start, end in sorted(spans + wholes, reverse=True):  # A header stays with its value.
            cut = start if start < cut < end else cut
        self._text = text[cut - _LOOK_BACK :]
        # Much that is held is looked at again only once it has grown, which keeps the time linear.
        self._enough = len(self._text) * 9 // 8 if len(self._text) > 200 else 0
        return _covered(text[:cut], [span for span in spans if span[1] <= cut])[_LOOK_BACK:]


def masked_live(reply: Iterable[Delta | Replied], masker: Masker) -> Iterator[Delta | Replied]:
    """A reply with its deltas masked. The whole that follows them is masked when it is recorded."""
    live = {"thought": LiveMask(masker), "answer": LiveMask(masker)}
    for piece in reply:
        if isinstance(piece, Replied):
            for kind in ("thought", "answer"):
                if rest := live[kind].flush():
                    yield Delta(kind, rest)
            yield piece
        elif text := live[piece.kind].feed(piece.text):
            yield piece if text == piece.text else Delta(piece.kind, text)


def carries_mask(value: object) -> bool:
    return MASK.encode() in msgspec.json.encode(value)


@cache
def _known() -> re.Pattern[str]:
    starts = [(start, form.rest) for start, form in _STARTS.items()]
    return re.compile(_any_of(starts, edge=_EDGE), re.ASCII)


@cache
def _opening() -> re.Pattern[str]:
    starts = [(start, rf"{form.so_far}\Z") for start, form in _STARTS.items()]
    return re.compile(_any_of(starts, r"\Z", _EDGE), re.ASCII)


def _from_rare(fixed: str, pattern: str) -> tuple[str, str]:
    """Searching from a capital or a sign, and looking back, is far quicker than from a letter."""
    rare = re.search(r"[-_.:/A-Z]|$", fixed)
    at = rare.start() % len(fixed) if rare else 0
    return fixed[at:], f"(?<={re.escape(fixed)}){pattern}"


def _places(part: str, text: str, start: int) -> Iterator[int]:
    while (start := text.find(part, start) + 1) > 0:
        yield start - 1


def _shared(*texts: str) -> str:
    return commonprefix(texts)  # noqa: RUF071 - these are no paths


def _covered(text: str, spans: list[tuple[int, int]]) -> str:
    pieces, done = [], 0
    for start, end in spans:
        if start >= done:
            pieces += [text[done:start], MASK]
        done = max(done, end)
    return "".join([*pieces, text[done:]])
