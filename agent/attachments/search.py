"""Finds the pages that best match some words, in any script, without an index."""

import heapq
import math
import re
import unicodedata
from dataclasses import dataclass

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"  # Thai, kana, Han, Hangul
_MAX_TERMS = 40
_PASSAGE = 400


@dataclass(frozen=True)
class Page:
    name: str
    number: int
    text: str


def search(pages: list[Page], query: str, limit: int) -> list[Page]:
    """The best pages, each cut to its best passage. A rare word counts for more."""
    texts = [_folded(page.text) for page in pages]
    phrase = _folded(query).strip(" \"'")
    scores = [0.0] * len(pages)
    weights = {}
    for term in dict.fromkeys([*_terms(phrase)[:_MAX_TERMS], phrase] if phrase else []):
        pattern = _pattern(term)
        counts = {i: len(pattern.findall(text)) for i, text in enumerate(texts) if term in text}
        counts = {index: count for index, count in counts.items() if count}
        weights[pattern] = math.log(1 + len(pages) / (len(counts) or 1))
        for index, count in counts.items():
            scores[index] += weights[pattern] * (2 - 1 / count) ** 0.5
    best = heapq.nlargest(limit, range(len(pages)), key=scores.__getitem__)
    return [
        Page(pages[index].name, pages[index].number, _passage(pages[index].text, weights))
        for index in best
        if scores[index]
    ]


def _folded(text: str) -> str:
    """Without case, accents, ligatures, or the line breaks that a PDF puts inside words."""
    text = " ".join(text.casefold().split())
    if text.isascii():
        return text
    text = re.sub("[\u0300-\u036f\u00ad]", "", unicodedata.normalize("NFKD", text))
    return re.sub(f" (?<=[{_UNSPACED}] )(?=[{_UNSPACED}])", "", unicodedata.normalize("NFC", text))


def _terms(phrase: str) -> list[str]:
    """Words, and pairs of characters in scripts that have no spaces."""
    terms = [_stem(word) for word in re.findall(rf"[^\W{_UNSPACED}]+", phrase)]
    for run in re.findall(f"[{_UNSPACED}]+", phrase):
        terms += [run[index : index + 2] for index in range(max(len(run) - 1, 1))]
    return terms


def _stem(word: str) -> str:
    return re.sub(r"(?<=[a-z]{4})(ies|ing|ed|es|s|y)$", "", word)


def _pattern(term: str) -> re.Pattern[str]:
    """A word matches at the start of a word, and a short one only whole."""
    if not re.match("[a-z0-9]", term):
        return re.compile(re.escape(term))
    word = re.escape(term)  # It comes first, since a pattern that starts with text is far faster.
    return re.compile(f"{word}(?<![a-z0-9]{word})" + "(?![a-z0-9])" * (len(term) < 3))


def _passage(text: str, weights: dict[re.Pattern[str], float]) -> str:
    text = " ".join(text.split())
    step = _PASSAGE // 4

    def score(start: int) -> float:
        passage = _folded(text[start : start + _PASSAGE])
        middle = _folded(text[start + step : start + _PASSAGE - step])
        return sum(
            weight * (bool(pattern.search(passage)) + 0.1 * bool(pattern.search(middle)))
            for pattern, weight in weights.items()
        )

    start = max(range(0, max(len(text) - _PASSAGE + step, 1), step), key=score)
    return "…" * (start > 0) + text[start : start + _PASSAGE] + "…" * (start + _PASSAGE < len(text))
