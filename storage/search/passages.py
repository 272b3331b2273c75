"""A run's text as a search sees it: its passages, their folded form and its index terms."""

import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any
from zlib import crc32

import msgspec

from agent.state import Run
from storage.rows import decision_on

GRAM_SIZES = (1, 2, 3, 5)  # Every piece of a word of these sizes is a term.
LONGEST_INDEXED = 500_000  # characters. A longer run is read through by every search instead.
UNINDEXED = 0  # the term of such a run
AROUND = 60  # characters on each side of a match


@dataclass(frozen=True)
class Passage:
    place: str  # question, thought, arguments, observation or answer
    text: str
    run: str  # the run itself or a sub-agent's
    step: int | None  # of the run that a person started, from 0; none for its question


def passages(run: Run) -> Iterator[Passage]:
    yield Passage("question", run.message, run.id, None)
    for number, step in enumerate(run.steps):
        reply = step.reply
        for thought in (reply.thought, reply.aside, reply.text if reply.problem else ""):
            yield Passage("thought", thought, run.id, number)
        for call in step.calls:
            versions = [call.proposed.arguments or call.proposed.raw]
            versions += [call.arguments] * call.edited
            yield Passage("arguments", _words([call.name, versions]), run.id, number)
            for inner in passages(call.child) if call.child else ():
                yield Passage(inner.place, inner.text, inner.run, number)
            if call.ended:
                seen = call.ended.observation
                yield Passage("observation", _words([seen.message, seen.data]), run.id, number)
        yield Passage("answer", reply.answer, run.id, number)
    if run.reason:
        yield Passage("answer", run.reason, run.id, len(run.steps) - 1 if run.steps else None)


def search_text(run: Run) -> str:
    """One passage a line. No query holds a line break, so none matches across two."""
    return "\n".join(fold(passage.text) for passage in passages(run) if passage.text)


def label(**facts: str) -> str:
    return msgspec.json.encode(facts).decode()


def labels(run: Run) -> set[str]:
    """What the filters can ask of a run."""
    found = set() if run.above else {label(status=run.status)}
    requests = [run.request, *(step.request for step in run.steps)]
    found.update(label(model=request.model) for request in requests if request)
    for call in run.calls.values():
        found.add(label(tool=call.name))
        for attempt in (*call.earlier, call):
            if decision := decision_on(attempt)[0]:
                found |= {label(decision=decision), label(tool=call.name, decision=decision)}
        if call.child:
            found |= labels(call.child)
    return found


def fold(text: str) -> str:
    """Evens out case, the width of characters and runs of spaces."""
    return _spaced(unicodedata.normalize("NFKC", text).casefold())


def term(text: str) -> int:
    return crc32(text.encode())


def terms(labels: str, text: str) -> set[int]:
    """Those of a search row."""
    found = set(map(term, labels.split("\n")))
    if len(text) > LONGEST_INDEXED:
        return found | {UNINDEXED}
    for word in set(text.split()):
        found.update(_usual_word_terms(word) if len(word) < 16 else _word_terms(word))
    return found


def query_terms(query: str) -> set[int]:
    """Terms that every text with this folded query in it has."""
    return {
        term(gram)
        for word in query.split()
        for gram in _grams(word, max(size for size in GRAM_SIZES if size <= len(word)))
    }


def snippet(text: str, query: str) -> tuple[str, str, str] | None:
    """The text before the first match of a folded query, the match, and the text after it."""
    text = _spaced(text)
    if (at := fold(text).find(query)) < 0:
        return None

    def folded_length(end: int) -> int:  # Folding can change a length: ß becomes ss.
        return len(unicodedata.normalize("NFKC", text[:end]).casefold())

    places = range(len(text) + 1)
    start = bisect_right(places, at, key=folded_length) - 1
    end = bisect_left(places, at + len(query), key=folded_length)
    before = "…" * (start > AROUND) + text[max(0, start - AROUND) : start]
    return before, text[start:end], text[end : end + AROUND] + "…" * (end + AROUND < len(text))


def _spaced(text: str) -> str:
    return " ".join(text.replace("\0", " ").split())


def _words(value: Any) -> str:
    """A JSON value without its quotes and escapes, which nobody would type."""
    words, stack = [], [value]
    while stack:
        match item := stack.pop():
            case dict():
                for key, inner in reversed(item.items()):
                    stack += [inner, f"{key}:"]
            case list():
                stack += reversed(item)
            case str():
                words.append(item)
            case int() | float():
                words.append(msgspec.json.encode(item).decode())
    return " ".join(words)


def _grams(word: str, size: int) -> list[str]:
    return [word[at : at + size] for at in range(len(word) - size + 1)]


def _word_terms(word: str) -> tuple[int, ...]:
    return tuple({term(gram) for size in GRAM_SIZES for gram in _grams(word, size)})


_usual_word_terms = lru_cache(maxsize=4096)(_word_terms)
