"""A short text that pins every conversation as it was at one position of the store."""

import hashlib
import re

from agent.errors import StepglassError
from storage.chain import MARK
from storage.databases.database import Sql

DIGITS = 24
# Deletion keeps each event's position and mark, so it changes no checkpoint.
LAST_BY_THEN = f"""
SELECT position, substr(hash, 1, {MARK}) FROM events WHERE conversation = :id AND position <= :end
UNION ALL SELECT position, mark FROM erased WHERE conversation = :id AND position <= :end
ORDER BY 1 DESC LIMIT 1"""


class Checkpoint:
    def __init__(self, position: int, given: str = "") -> None:
        self.position = position
        self.given = given
        self._digest = hashlib.sha256()

    @classmethod
    def parse(cls, text: str) -> "Checkpoint":
        text = text.strip().lower()
        if not (found := re.fullmatch(rf"([0-9]{{1,18}})-[0-9a-f]{{{DIGITS}}}", text)):
            raise StepglassError(
                f"That is not a checkpoint. One is a number, a hyphen and {DIGITS} hex digits."
            )
        return cls(int(found[1]), text)

    def include(self, sql: Sql, conversation: str) -> None:
        """Takes in the next conversation, in order of id."""
        for position, mark in sql.execute(LAST_BY_THEN, {"id": conversation, "end": self.position}):
            self._digest.update(f"{conversation} {position} {mark}\n".encode())

    def __str__(self) -> str:
        return f"{self.position}-{self._digest.hexdigest()[:DIGITS]}"
