"""Putting streamed tool calls together, when ids and indexes may be missing, reused or shared."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from agent.events import Arguments, ToolCall
from agent.models.reading import read_call
from agent.tools.arguments import Schema

STRUCTURE = re.compile(r'\\.?|["{}]', re.S)


@dataclass
class Draft:
    """A call whose fragments are still arriving."""

    index: int | None
    id: str = ""
    name: str = ""
    parts: list[Any] = field(default_factory=list)
    echo: dict[str, Any] = field(default_factory=dict)
    depth: int = 0  # of the braces that are open
    _in_string: bool = False
    _escape: str = ""

    def add(self, part: Any) -> None:
        self.parts.append(part)
        if isinstance(part, str):
            text, self._escape = self._escape + part, ""
            for mark in STRUCTURE.findall(text):
                if mark == "\\":
                    self._escape = mark
                elif mark == '"':
                    self._in_string = not self._in_string
                elif not self._in_string:
                    self.depth += (mark == "{") - (mark == "}")


class Fragments:
    def __init__(self, schemas: Mapping[str, Schema]) -> None:
        self.schemas = schemas
        self.drafts: list[Draft] = []

    def add(self, fragment: dict[str, Any]) -> None:
        function = fragment.get("function") or {}
        index, id, name = fragment.get("index"), fragment.get("id"), function.get("name")
        part = function.get("arguments")
        draft = self._nearest(index, id, any_index=not name)
        if not draft or (name and self._opens_another(draft, id, name, part)):
            self.drafts.append(draft := Draft(index))
        draft.id = draft.id or str(id or "")
        if name and name != draft.name:
            draft.name = name if name in self.schemas else draft.name + name
        if part not in (None, ""):
            draft.add(part)
        if extra := fragment.get("extra_content"):
            draft.echo["extra_content"] = extra

    def calls(self) -> list[ToolCall]:
        return [self._call(draft) for draft in self.drafts if draft.name or draft.parts]

    def _nearest(self, index: int | None, id: Any, any_index: bool) -> Draft | None:
        """The latest call with this index and id, or failing that, with either."""
        latest_first = self.drafts[::-1]
        here = [draft for draft in latest_first if index in (None, draft.index)]
        if not here and any_index:
            here = [draft for draft in latest_first if draft.id == id or (not id and draft.depth)]
        return next((draft for draft in here if draft.id == id), here[0] if here else None)

    def _opens_another(self, draft: Draft, id: Any, name: str, part: Any) -> bool:
        if not draft.name:
            return False
        another_id = bool(id and draft.id and id != draft.id)
        if name != draft.name:  # either the next call, or the rest of this one's name
            return another_id or draft.name in self.schemas or bool(draft.parts)
        at_start = not isinstance(part, str) or part.lstrip()[:1] in ("", "{")
        if another_id:
            return at_start or not draft.depth
        repeated_id_alone = id and not part
        return at_start and bool(draft.parts) and not draft.depth and not repeated_id_alone

    def _call(self, draft: Draft) -> ToolCall:
        parts = draft.parts
        if len(parts) > 1 and parts[0] in ("{}", {}):  # a placeholder for the real arguments
            parts = parts[1:]
        raw = parts[0] if len(parts) == 1 else "".join(parts)
        call = read_call(draft.name, raw, self.schemas)
        if call.problem and len(parts) > 1 and _cumulative(parts):
            call = read_call(draft.name, parts[-1], self.schemas)
        odd = call.problem or not (isinstance(raw, str) and _is_json(raw, call.arguments))
        return replace(call, provider_id=draft.id, echo=draft.echo, raw=str(raw) if odd else "")


def _is_json(raw: str, arguments: Arguments) -> bool:
    try:
        return bool(json.loads(raw) == arguments)
    except ValueError:
        return False


def _cumulative(parts: list[str]) -> bool:
    """Whether the last part repeats all that came before it."""
    *earlier, last = parts
    return last == "".join(earlier) or all(last.startswith(part) for part in earlier)
