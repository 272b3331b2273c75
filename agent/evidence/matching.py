"""Claims meet sources in one pass over each, so the time is their sum and not their product.

The ends of all the claims' ranges cut the number line into cells. A value in a source falls into
one cell, found by bisection, and from there on a cell is a key like a date or a URL.
"""

import math
from bisect import bisect
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

from agent.evidence.claims import Claim, Kind, Range, claims
from agent.evidence.markdown import Inside
from agent.evidence.offers import implied_offers, offers
from agent.evidence.sources import Source
from agent.evidence.tokens import narrowed

AROUND = 40  # characters of an excerpt on each side of the value


@dataclass(frozen=True, slots=True)
class Link:
    """`answer[start:end]`, and where it is found. `source` is None if that is nowhere.

    Markup put inside code, a link or a formula would break it, so `outer` is the span that can be
    wrapped: all of what it is `inside`, or else its own. Several links can share one.
    """

    start: int
    end: int
    text: str
    kind: Kind
    source: Source | None
    excerpt: str
    inside: Inside | None
    outer: tuple[int, int]


class _Place(NamedTuple):
    distance: int  # of the source from the answer
    source: Source
    span: tuple[int, int] | None  # None for the length of a list


def links(answer: str, sources: Iterable[Source]) -> list[Link]:
    """The answer's values in order, each with the first of `sources` that holds it."""
    stated = list(claims(answer))
    ranges = {range_ for claim in stated for range_ in claim.ranges + claim.near}
    edges = sorted({edge for low, high in ranges for edge in (low, math.nextafter(high, math.inf))})
    wanted = [[*claim.keys, *_cells(claim.ranges, edges)] for claim in stated]
    places, filled = _search(sources, wanted, edges)
    found = []
    for claim, keys in zip(stated, wanted, strict=True):
        hits = (places[key] for key in keys if key in places)
        place = min(hits, key=lambda place: place.distance, default=None)
        if place or (claim.firm and filled.isdisjoint(_cells(claim.near, edges))):
            found.append(_link(answer, claim, place))
    return found


def _cells(ranges: list[Range], edges: list[float]) -> Iterator[int]:
    for low, high in ranges:
        yield from range(bisect(edges, low), bisect(edges, high) + 1)


def _search(
    sources: Iterable[Source], wanted: list[list[Hashable]], edges: list[float]
) -> tuple[dict[Hashable, _Place], set[int]]:
    """Each key's first place, and the cells that hold a value. Stops once all claims are placed."""
    waiting: dict[Hashable, list[int]] = defaultdict(list)
    for number, keys in enumerate(wanted):
        for key in keys:
            waiting[key].append(number)
    missing = {number for number, keys in enumerate(wanted) if keys}
    places: dict[Hashable, _Place] = {}
    filled = set()
    for distance, source in enumerate(sources if missing else ()):
        text = narrowed(source.text)
        counts = ((("count", count), None) for count in source.counts)
        for offer, token in chain(offers(text), implied_offers(text), counts):
            key = offer
            if type(offer) is float:
                filled.add(key := bisect(edges, offer))
            if key in waiting:
                missing.difference_update(waiting.pop(key))
                places[key] = _Place(distance, source, token.span() if token else None)
        if not missing:
            break
    return places, filled


def _link(answer: str, claim: Claim, place: _Place | None) -> Link:
    text, enclosure = answer[claim.start : claim.end], claim.enclosure
    return Link(
        claim.start,
        claim.end,
        text,
        claim.kind,
        place.source if place else None,
        _excerpt(place, text) if place else "",
        enclosure.kind if enclosure else None,
        (enclosure.start, enclosure.end) if enclosure else (claim.start, claim.end),
    )


def _excerpt(place: _Place, claimed: str) -> str:
    if not place.span:
        return f"a list of {claimed}"
    text, (start, end) = place.source.text, place.span
    start, end = max(0, start - AROUND), min(end, start + 5 * AROUND) + AROUND
    return "…" * (start > 0) + " ".join(text[start:end].split()) + "…" * (end < len(text))
