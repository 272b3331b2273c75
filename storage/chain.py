"""Each event's hash covers the one before it, under a key that is kept outside the database."""

import hmac
import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path


class Chain:
    def __init__(self, key: bytes) -> None:
        self._keyed = hmac.new(key, digestmod="sha256")

    @classmethod
    def from_file(cls, path: Path) -> "Chain":
        """Makes the key on first use. Of two processes that do so together, one wins for both."""
        if not path.exists():
            with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
                draft.write(secrets.token_hex(32))
                draft.flush()
                os.fsync(draft.fileno())
                with suppress(FileExistsError):
                    os.link(draft.name, path)
        return cls(path.read_bytes().strip())

    def link(self, conversation: str, number: int, previous: str, body: bytes) -> str:
        return self._hash(f"event\n{conversation}\n{number}\n{previous}\n".encode() + body)

    def seal(self, conversation: str, length: int, last: str) -> str:
        """Stands beside the conversation. It cannot be made from the events without the key."""
        return self._hash(f"seal\n{conversation}\n{length}\n{last}".encode())

    def _hash(self, message: bytes) -> str:
        keyed = self._keyed.copy()
        keyed.update(message)
        return keyed.hexdigest()
