"""What a person can ask the lists of runs and calls for, and that as SQL."""

from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

from sqlalchemy import ColumnElement, Select, select
from sqlmodel import col

from agent.errors import StepglassError
from storage.search import fulltext, passages
from storage.search.indexing import LEEWAY
from storage.search.passages import label
from storage.tables import NOT_SAFE, RunRow, SearchRow, ToolCallRow

LONGEST_QUERY = 1000  # characters
DECISIONS = (
    *("waiting", "approved", "edited", "denied", "happened"),
    *("always", "policy", "approval off", "safe"),
)


@dataclass(frozen=True)
class Filter:
    """What is empty is not asked. `tool` and `decision` together ask for one call with both.

    `since` and `until` both include their day or moment. They are in UTC unless they name a zone.
    """

    text: str | None = None
    status: str | None = None
    tool: str | None = None
    model: str | None = None
    decision: str | None = None
    since: date | None = None
    until: date | None = None

    @property
    def query(self) -> str:
        if len(text := self.text or "") > LONGEST_QUERY:
            raise StepglassError(f"Search for at most {LONGEST_QUERY:,} characters.")
        return passages.fold(text.encode(errors="replace").decode())

    @property
    def labels(self) -> list[str]:
        call = {"tool": self.tool, "decision": self.decision}
        asked = [{"status": self.status}, {"model": self.model}, call]
        given = [{name: value for name, value in facts.items() if value} for facts in asked]
        return [label(**facts) for facts in given if facts]

    @property
    def needs_index(self) -> bool:
        return bool(self.query or self.tool or self.model or self.decision)

    @property
    def of_the_run(self) -> "Filter":
        """The part that a call's own row cannot answer."""
        return replace(self, tool=None, decision=None, since=None, until=None)

    def during(self, column: Any) -> list[ColumnElement[bool]]:
        moments = ((self.since, time.min, column.__ge__), (self.until, time.max, column.__le__))
        return [
            compare(_moment(given, edge).isoformat(timespec="microseconds")[:-6] + "Z")
            for given, edge, compare in moments
            if given
        ]

    def runs(self, *columns: Any) -> Select[Any]:
        """Newest first, without those of sub-agents or the past of forks."""
        found = select(*columns).where(*self.during(col(RunRow.started_at)))
        if self.needs_index:
            return self._searched(found).order_by(fulltext.row_id.desc())
        found = found.where(col(RunRow.root) == RunRow.id, col(RunRow.origin) != "copy")
        if self.status:
            found = found.where(col(RunRow.status) == self.status)
        return found.order_by(col(RunRow.started_at).desc())

    def calls(self, *columns: Any) -> Select[Any]:
        """Newest first. Text, status and model are asked of the run that a person started."""
        found = select(*columns).where(*self.during(col(ToolCallRow.proposed_at)))
        if self.tool:
            found = found.where(col(ToolCallRow.tool) == self.tool)
        if self.decision:
            found = found.where(col(ToolCallRow.decision) == self.decision)
            found = found if self.decision == "safe" else found.where(NOT_SAFE)
        if self.query or self.status or self.model:
            roots = self.of_the_run.runs(RunRow.id).order_by(None).correlate(None)
            runs = select(col(RunRow.id)).where(col(RunRow.root).in_(roots))
            found = found.where(col(ToolCallRow.run).in_(runs))
        return found.order_by(col(ToolCallRow.proposed_at).desc())

    def _searched(self, found: Select[Any]) -> Select[Any]:
        labels = set(map(passages.term, self.labels))
        words = passages.query_terms(self.query)
        found = (
            found.select_from(fulltext.index)
            .join(SearchRow, fulltext.row_id == SearchRow.id)
            .join(RunRow, col(RunRow.id) == SearchRow.run)
            .where(fulltext.has_all(labels | words, labels | {passages.UNINDEXED}))
            .where(*(col(SearchRow.labels).contains(one, autoescape=True) for one in self.labels))
        )
        if self.query:
            found = found.where(col(SearchRow.text).contains(self.query, autoescape=True))
        if self.since:
            found = found.where(fulltext.row_id >= _microseconds(self.since, time.min) - LEEWAY)
        if self.until:
            found = found.where(fulltext.row_id <= _microseconds(self.until, time.max) + LEEWAY)
        return found


def _moment(given: date, edge: time) -> datetime:
    moment = given if isinstance(given, datetime) else datetime.combine(given, edge)
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def _microseconds(given: date, edge: time) -> int:
    return (_moment(given, edge) - datetime.fromtimestamp(0, UTC)) // timedelta(microseconds=1)
