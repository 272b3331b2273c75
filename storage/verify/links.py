"""Following one conversation's chain of hashes to its seal."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from agent.events import Deleted, Event, Started
from agent.state import Conversation
from storage.chain import Chain, erased_hash
from storage.databases.database import Sql
from storage.deletion import ERASED
from storage.rows import Values, decode
from storage.verify.report import Report
from storage.writing import SEALED

EVENTS = """SELECT position, number, run, kind, body, hash FROM events
    WHERE conversation = :id ORDER BY number"""
HEAD = f"SELECT {SEALED} FROM conversations WHERE id = :id"
ERASED_COUNT = "SELECT count(*) FROM erased WHERE conversation = :id"


@dataclass
class Outline:
    """What is kept of a conversation as its events go by: all but the insides of its runs."""

    state: Conversation
    last: Event | None = None
    sealed: Values = field(default_factory=dict)  # the columns that the events do not give
    roots: dict[str, str] = field(default_factory=dict)  # of each run

    def apply(self, event: Event) -> None:
        self.last = event
        if isinstance(event, Started):
            self.roots[event.run] = self.roots[event.parent] if event.call else event.run
        if not event.run or (isinstance(event, Started) and not self.state.runs):  # for the title
            self.state.apply(event)


def check_links(sql: Sql, chain: Chain, id: str, report: Report) -> Outline | None:
    """Gives nothing if the events cannot be trusted."""
    outline, intact = Outline(Conversation(id)), True
    for message, number in _breaks(sql, chain, outline, report):
        report.add(message, id, number)
        intact = False
    return outline if intact else None


def _breaks(
    sql: Sql, chain: Chain, outline: Outline, report: Report
) -> Iterator[tuple[str, int | None]]:
    id = outline.state.id
    key, intact = {"id": id}, True
    length = erased = sql.execute(ERASED_COUNT, key).fetchone()[0]
    previous = erased_hash(sql.execute(ERASED, key)) if erased else ""
    for position, number, run, kind, body, hash in sql.stream(EVENTS, key):
        report.events += 1
        if problem := _misnumbered(number, length + 1):
            yield problem, length + 1
        elif hash != chain.link(id, number, position, previous, str(body).encode()):
            problem = f"Event {number} was edited, moved or inserted."
            yield "What its deletion left was edited." if erased else problem, number
        elif intact:
            event = decode(body)
            if (run, kind) != (event.run, type(event).__name__):
                yield (problem := f"Event {number} has the wrong run or kind beside it."), number
            outline.apply(event)
        intact = intact and not problem
        length, previous = number if isinstance(number, int) else length, hash

    stated, seal, day, tokens = sql.execute(HEAD, key).fetchone() or (None, None, "", 0)
    outline.state.length = length
    outline.sealed = {"seal": chain.seal(id, length, previous, day, tokens), "day_tokens": tokens}
    if seal is None:
        yield "Its row in conversations is missing.", None
    elif stated != length:
        yield f"It should end at event {stated}, but ends at event {length}.", length + 1
    elif seal != outline.sealed["seal"] or (
        erased and intact and not isinstance(outline.last, Deleted)
    ):
        altered = "its seal, day or token count was altered"
        yield f"It was cut off after event {length}, or {altered}.", None


def _misnumbered(number: object, expected: int) -> str | None:
    if number == expected:
        return None
    if not isinstance(number, int) or number < expected:
        return f"An event numbered {number} was inserted."
    if number == expected + 1:
        return f"Event {expected} is missing."
    return f"Events {expected} to {number - 1} are missing."
