"""A preview of a reply as it streams: its thought and answer, without labels, tags or calls.

Text is held back only while it could still become one of those, which `regex` can tell from a
partial match. No decision depends on where a chunk ends.
"""

import re
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Literal, NamedTuple

from agent.events import Delta
from agent.models.reading import syntax
from agent.models.reading.calls import ARGUMENT_KEYS, NAME_KEYS

if TYPE_CHECKING:
    from regex import Match, Pattern

Kind = Literal["thought", "answer"]

WINDOW = 200  # No label or tag is longer, so no more is ever held back.
CONTEXT = 16  # How far the rules look behind.

_LINE = rf"(?<=\n|{syntax.THINK_END}){syntax.LEAD}"
_KEY = r"""\s*+["']?(?:%s)["']?\s*+:\s*+"""
_CALL_OBJECT = (
    r"\s*+(?:```\w*+\s*+)?(?:\[\s*+)?\{(?:"
    + _KEY % "|".join(["id", "type", *NAME_KEYS])
    + r"""["'][\w. -]++["'],){0,3}"""
    + _KEY % "|".join(["tool_calls?", "function(?:_call)?", *ARGUMENT_KEYS])
)
# What `Live` does on each pattern: the name of one of its methods.
_RULES = {
    "mention": (syntax.MENTION, "_keep"),
    "think": (syntax.THINK, "_think"),
    "think end": (syntax.THINK_END, "_restart"),
    "markup": (syntax.MARKUP, "_hide"),
    "call object": (_CALL_OBJECT, "_hide"),
    "leaked action": (_LINE + syntax.ACTION, "_hide"),
    "leaked thought": (_LINE + syntax.label(f"(?P<thought>{syntax.WORDS['thought']})"), "_label"),
    "no action": (
        rf"{_LINE}{syntax.label(syntax.WORDS['action'])}\W{{0,8}}{syntax.NOTHING}[^a-z_]",
        "_no_action",
    ),
    "label": (rf"(?:{_LINE}|{syntax.MID_LINE}){syntax.LABEL}", "_label"),
    "any label": (rf"(?:{_LINE}|{syntax.INLINE}(?P<inline>)){syntax.LABEL}", "_label"),
    "wrapper": (rf"{_LINE}```\w*+\r?\n", "_drop"),
    "fence": (rf"{syntax.FENCE}(?=.)", "_fence"),
    "input fence": (rf"(?<=[:：*]\s{{0,8}}){syntax.FENCE}", "_fence"),
    "code": (r"`{1,3}+(?=[^`])", "_code"),
    "string": (r"""(?<!\w)(?:"{3}|'{3})""", "_string"),
    "short string": (r""""|(?<!\w)'""", "_string"),
    "brace": ("[{}]", "_brace"),
}
_TAGS = ["mention", "think", "think end", "markup"]
_VALUES = ["input fence", "string", "short string", "brace"]
_BREAKS = "\n>] \t。！？；，}"
# The parts of a reply, as arguments of `_mode`. The rules of "start" add to those of another.
_PARTS: dict[str, tuple[Kind | None, list[str], str, str]] = {
    "start": (None, ["call object", "leaked thought"], "\0", "\0"),
    "thought": ("thought", [*_TAGS, "no action", "label", "wrapper", "code"], "<[`", _BREAKS),
    "call": (None, ["think end", "no action", "any label", *_VALUES], "<[`\"'{}", _BREAKS),
    "answer": ("answer", [*_TAGS, "fence", "code"], "<[`~", "\0"),
    "native": ("answer", [*_TAGS, "leaked action", "fence", "code"], "<[`~", "\n"),
    "hidden": (None, [], "\0", "\0"),
}


class Mode(NamedTuple):
    """How text is treated in one part of a reply."""

    kind: Kind | None  # None hides it
    rules: list[tuple["Pattern[str]", str]]  # the first that matches wins
    stirs: Callable[[str], object]  # whether a piece could set off a rule
    cue: re.Pattern[str]  # where a rule could begin


def _mode(kind: Kind | None, rules: list[tuple[str, str]], at: str, after: str = "\0") -> Mode:
    """A mode whose rules begin at one of the characters `at`, or after one of `after`."""
    import regex

    compiled = [(regex.compile(pattern, syntax.FLAGS), method) for pattern, method in rules]
    at, after = re.escape(at), re.escape(after)
    cue = re.compile(f"[{at}]|(?<=[{after}])(?!(?<= ) )")
    return Mode(kind, compiled, re.compile(f"[{at}{after}]").search, cue)


@cache
def _part(name: str) -> Mode:
    kind, rules, at, after = _PARTS[name]
    return _mode(kind, [_RULES[rule] for rule in rules], at, after)


@cache
def _until(kind: Kind | None, end: str, at: str, method: str = "_close") -> Mode:
    """Inside code, a string or thinking, nothing counts but the end."""
    escape = [(r"\\.", "_keep")] if "\\" in at else []
    return _mode(kind, [*escape, (end, method)], at)


class Live:
    """Deltas are a preview; `read_text` on the whole reply is the truth."""

    def __init__(self, labels: bool) -> None:
        self.overrun = False  # The model has acted and begun to invent the Observation.
        self._labels = labels
        self._mode = self._outer = _part("thought" if labels else "native")
        self._seen = "\n"  # the end of the text already dealt with
        self._held = ""
        self._calm = False  # no rule is under way
        self._start = True  # nothing but thinking and blank space so far
        self._begun: set[Kind] = set()
        self._acted = False
        self._depth = 0
        self._shown: list[tuple[Kind, list[str]]] = []

    def feed(self, piece: str) -> list[Delta]:
        mode = self._mode
        if self._calm and piece and not mode.stirs(piece):
            self._seen = (self._seen + piece)[-CONTEXT:]
            return [Delta(mode.kind, piece)] if mode.kind else []
        text = self._seen + self._held + piece
        position = self._scan(text, len(self._seen))
        self._seen, self._held = text[max(0, position - CONTEXT) : position], text[position:]
        shown, self._shown = self._shown, []
        return [Delta(kind, "".join(parts)) for kind, parts in shown]

    def _scan(self, text: str, position: int) -> int:
        """Deals with as much of `text` as can be decided, and says how far that is."""
        self._calm = False
        while position < len(text):
            rules = self._mode.rules
            if self._start and self._mode is self._outer:
                rules = _part("start").rules + rules
            else:
                cue = self._mode.cue.search(text, position)
                self._show(text[position : cue.start() if cue else None])
                if not cue:
                    self._calm = self._mode.kind is None or self._mode.kind in self._begun
                    return len(text)
                position = cue.start()
            for pattern, method in rules:
                match = pattern.match(text, position, position + WINDOW, partial=True)
                if match and not match.partial:
                    getattr(self, method)(match)
                    position = match.end()
                    break
                if match and len(text) < position + WINDOW:
                    return position
            else:
                self._show(text[position : position + 1])
                position += 1
        return position

    def _show(self, text: str) -> None:
        kind = self._mode.kind
        if self._mode is self._outer and text.strip():
            self._start = False
        if kind and (text := text if kind in self._begun else text.lstrip()):
            self._begun.add(kind)
            if not self._shown or self._shown[-1][0] != kind:
                self._shown.append((kind, []))
            self._shown[-1][1].append(text)

    def _enter(self, part: str) -> None:
        self._mode = self._outer = _part(part)
        self._start = False

    def _label(self, match: "Match[str]") -> None:
        kind = next(
            kind for kind, word in match.groupdict().items() if word and kind in syntax.WORDS
        )
        if match.groupdict().get("inline") is not None and kind == "answer":
            self._keep(match)
        elif self._depth > 0 or kind == "input":
            self._enter("call")
        elif kind == "thought":
            self._enter("thought")
        elif kind == "action":
            self._acted = True
            self._enter("call")
        elif kind == "observation":
            if self._acted or match["inline"] is None:
                self.overrun = self._acted and self._labels
                self._enter("hidden")
        else:
            self._enter("hidden" if self._acted else "answer")

    def _no_action(self, match: "Match[str]") -> None:
        self._enter("call")

    def _hide(self, match: "Match[str]") -> None:
        self._enter("hidden")

    def _keep(self, match: "Match[str]") -> None:
        self._show(match[0])

    def _drop(self, match: "Match[str]") -> None:
        """The fence around a whole reply is not a part of it."""

    def _brace(self, match: "Match[str]") -> None:
        self._depth += 1 if match[0] == "{" else -1

    def _think(self, match: "Match[str]") -> None:
        self._mode = _until("thought", syntax.THINK_END, "<[", "_resume")

    def _restart(self, match: "Match[str]") -> None:
        """A closing tag alone: all so far was thinking."""
        self._enter("thought" if self._labels else "native")
        self._start, self._acted, self._depth = True, False, 0

    def _fence(self, match: "Match[str]") -> None:
        self._keep(match)
        fence = match["fence"]
        self._mode = _until(self._mode.kind, rf"(?<=\n[ \t>]{{0,12}}){fence}", fence[0])

    def _code(self, match: "Match[str]") -> None:
        self._keep(match)
        self._mode = _until(self._mode.kind, rf"{match[0]}|\n", "`\n")

    def _string(self, match: "Match[str]") -> None:
        self._mode = _until(None, match[0], "\\" + match[0][0])

    def _close(self, match: "Match[str]") -> None:
        self._keep(match)
        self._resume(match)

    def _resume(self, match: "Match[str]") -> None:
        self._mode = self._outer
