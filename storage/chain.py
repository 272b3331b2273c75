"""Each event's hash covers the one before it, under a key that is kept outside the database."""

import hashlib
import hmac
import os
import secrets
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from agent.errors import StoreError
from storage.databases.database import Database

MARK = 16  # how many characters of an erased event's hash are kept
KEY_VARIABLE, SHORTEST_KEY = "STEPGLASS_AUDIT_KEY", 32
NO_SEAL = "0" * 64
STORE_ROW = "SELECT fingerprint, conversations, seal FROM store"


class KeyProblem(StoreError):
    """The key is missing, unfit or another store's."""


class Chain:
    def __init__(self, key: bytes) -> None:
        self._keyed = hmac.new(key, digestmod="sha256")
        self.fingerprint = self._hash(b"fingerprint")[:MARK]

    @classmethod
    def of(cls, database: Database) -> "Chain":
        """Makes a key only for a store that has never held anything."""
        with database.transaction(synced=True) as sql:
            fingerprint, count, _ = sql.execute(STORE_ROW).fetchone() or (None, 0, "")
            is_new = not (count or sql.execute("SELECT 1 FROM events LIMIT 1").fetchone())
            chain = cls(key_of(database, make=is_new))
            if is_new:
                sql.execute("DELETE FROM store")
                row = {"key": chain.fingerprint, "seal": NO_SEAL}
                sql.execute("INSERT INTO store VALUES (:key, 0, :seal)", row)
            elif fingerprint not in (None, chain.fingerprint):
                where = KEY_VARIABLE if os.environ.get(KEY_VARIABLE) else database.key_file
                raise KeyProblem(
                    f"The key in {where} is not the one that this store was written with. "
                    "Restore the right one, or start a new database."
                )
        return chain

    def link(self, conversation: str, number: int, position: int, last: str, body: bytes) -> str:
        return self._hash(f"event\n{conversation}\n{number}\n{position}\n{last}\n".encode() + body)

    def seal(self, conversation: str, length: int, last: str, day: str, tokens: int) -> str:
        """Stands beside the conversation. It cannot be made from the events without the key.

        It covers the tokens of the conversation's last day, as that count outlives the events.
        """
        return self._hash(f"seal\n{conversation}\n{length}\n{last}\n{day}\n{tokens}".encode())

    def enrol(self, seal: str, conversation: str) -> str:
        """The store's seal with one more conversation. Taking one out again needs the key."""
        share = int(self._hash(f"conversation\n{conversation}".encode()), 16)
        with suppress(ValueError):  # A seal that is no number stays as wrong as it is.
            seal = f"{(int(seal, 16) + share) % 2**256:064x}"
        return seal

    def _hash(self, message: bytes) -> str:
        keyed = self._keyed.copy()
        keyed.update(message)
        return keyed.hexdigest()


def erased_hash(erased: Iterable[tuple[int, str]]) -> str:
    """What a deletion's event is chained to, in place of the events that it removed."""
    digest = hashlib.sha256()
    for position, mark in erased:
        digest.update(f"{position} {mark}\n".encode())
    return digest.hexdigest()


def key_of(database: Database, make: bool = False) -> bytes:
    if given := os.environ.get(KEY_VARIABLE, "").strip():
        if len(given) < SHORTEST_KEY:
            raise KeyProblem(f"Set {KEY_VARIABLE} to at least {SHORTEST_KEY} random characters.")
        return given.encode()
    if not (path := database.key_file):
        raise KeyProblem(f"Set {KEY_VARIABLE}, or give the store a `home` folder for its key.")
    try:
        if make and not path.exists():
            save_key(path, secrets.token_hex(32).encode())
        key = path.read_bytes().strip()
    except OSError as error:
        why = "is missing" if isinstance(error, FileNotFoundError) else "cannot be used"
        raise KeyProblem(
            f"The key file {path} {why}, so the record can be read but neither "
            "verified nor added to. Restore the file, or start a new database."
        ) from error
    if len(key) < SHORTEST_KEY:
        raise KeyProblem(
            f"The key file {path} is empty or cut short. "
            "Restore it or, if the database is new, remove it."
        )
    return key


def save_key(path: Path, key: bytes) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as draft:
        draft.write(key)
        draft.flush()
        os.fsync(draft.fileno())
    Path(draft.name).replace(path)
