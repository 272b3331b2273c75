"""Secrets are masked as text enters the record, so the record is exactly what the model saw."""

import re
from collections.abc import Iterable
from typing import Any, TypeVar

import msgspec

MASK = "[secret masked]"
SHORTEST_SECRET = 12  # Anything shorter is a placeholder, such as "ollama" or "not-needed".

# Well-known credentials, as (how one begins, the rest of it).
KEY_FORMS = [
    ("sk-", r"(?=[\w-]{0,200}\d)(?=[\w-]{0,200}[a-zA-Z0-9]{20})[\w-]{20,}"),  # OpenAI and its like
    ("[sr]k_(?:live|test)_", r"[a-zA-Z0-9]{20,}"),  # Stripe
    ("gh[pousr]_", r"[a-zA-Z0-9]{36,}"),
    ("github_pat_", r"\w{50,}"),
    ("glpat-", r"[\w-]{20,}"),
    ("(?:gsk|hf|npm)_", r"[a-zA-Z0-9]{34,}"),  # Groq, Hugging Face, npm
    ("xox[abeprs]-", r"\d[a-zA-Z0-9-]{20,}"),  # Slack
    ("A[KS]IA", r"[A-Z0-9]{16}\b"),  # AWS
    ("AIza", r"[\w-]{35}"),  # Google
    ("eyJ", r"[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{10,}"),  # JSON Web Token
    (
        "-----BEGIN ",
        r"[A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,6}-----(?:[^-]|-(?!----)){0,20000}+"
        r"(?:-----END [A-Z ]{1,40}-----)?",
    ),
]

Value = TypeVar("Value")


class Masker:
    def __init__(self, secrets: Iterable[str] = ()) -> None:
        real = {secret.strip() for secret in secrets if len(secret.strip()) >= SHORTEST_SECRET}
        longest_first = sorted(real, key=len, reverse=True)
        forms = "|".join(start + rest for start, rest in KEY_FORMS)
        exact = [re.escape(secret) for secret in longest_first]
        self._secret = re.compile("|".join([*exact, rf"(?<![\w-])(?:{forms})"]), re.ASCII)
        as_json = [re.escape(msgspec.json.encode(secret)[1:-1]) for secret in longest_first]
        self._hint = re.compile(b"|".join(as_json + [start.encode() for start, _ in KEY_FORMS]))

    def text(self, text: str) -> str:
        """Also mends half surrogate pairs, which neither JSON nor a database can hold."""
        whole = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        return self._secret.sub(MASK, whole)

    def __call__(self, value: Value) -> Value:
        """An event or JSON value with every string in it masked."""
        try:
            if not self._hint.search(msgspec.json.encode(value)):
                return value
        except UnicodeEncodeError:
            pass
        return msgspec.convert(self._masked(msgspec.to_builtins(value)), type(value))

    def _masked(self, value: Any) -> Any:
        match value:
            case str():
                return self.text(value)
            case list() | tuple():
                return [self._masked(item) for item in value]
            case dict():
                return {self._masked(key): self._masked(item) for key, item in value.items()}
        return value


def carries_mask(value: object) -> bool:
    return MASK.encode() in msgspec.json.encode(value)
