"""What the user has set, in a file that only they can read. Keys live here, not in the database."""

import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import msgspec
from filelock import FileLock
from msgspec import Meta, Struct

from agent import StepglassError
from agent.approval import Policy
from agent.errors import changing
from agent.models.model import default_url

BUILT_IN = "local"
ADMINS_ONLY = "Only an administrator can do that."

Count = Annotated[int, Meta(ge=1)]
Amount = Annotated[float, Meta(ge=0)]


class ModelChoice(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A model at an endpoint or, with no `base_url`, a GGUF file or repository to run here."""

    name: str
    base_url: str = ""
    protocol: str = "auto"
    context_window: Count | None = None
    prices: tuple[Amount, Amount] | None = None  # US dollars for a million tokens in, and out

    @property
    def id(self) -> str:
        return f"{self.name} at {self.base_url}" if self.base_url else self.name

    @property
    def source(self) -> str | None:
        """What `Model.local` takes."""
        return None if self.name == BUILT_IN else self.name


class Rules(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """What administrators set for a team. The limits are for each person."""

    require_approval: bool = False
    forbid_deleting: bool = False
    concurrent_runs: Count | None = None
    daily_tokens: Count | None = None


class Settings(Struct, omit_defaults=True, forbid_unknown_fields=True):
    """A misspelt key is refused, or a rule would be off unseen and lost at the next save."""

    models: list[ModelChoice] = []  # the first is the default
    keys: dict[str, str] = {}  # by base URL, so that a key can go nowhere else
    instructions: str = ""
    policy: dict[str, Policy] = {}  # this and the next by "source/tool"
    switched_off: set[str] = set()
    searxng_url: str = ""
    allowed_hosts: list[str] = []
    review: bool = False
    max_steps: Count = 10
    max_tokens: Count | None = None
    max_cost: Amount | None = None
    max_seconds: Amount | None = None
    rules: Rules = Rules()


class SettingsFile:
    def __init__(self, path: Path, writable: bool = True) -> None:
        self.path = path
        self.writable = writable

    def read(self) -> Settings:
        try:
            return msgspec.convert(json.loads(self.path.read_bytes()), Settings)
        except (FileNotFoundError, NotADirectoryError):
            return Settings()
        except (OSError, ValueError) as error:
            raise StepglassError(f"Mend {self.path}, which cannot be read: {error}.") from None

    @contextmanager
    def change(self) -> Iterator[Settings]:
        """Saves what the block does to the settings."""
        if not self.writable:
            raise StepglassError(ADMINS_ONLY)
        with changing(self.path), FileLock(f"{self.path}.lock", mode=0o600):
            yield (settings := self.read())
            write_privately(self.path, msgspec.json.format(msgspec.json.encode(settings)))


def write_privately(path: Path, content: bytes) -> None:
    """Replaces a file in one step, so that a crash leaves the old one."""
    with changing(path):
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as draft:
            draft.write(content)
            draft.flush()
            os.fsync(draft.fileno())
        Path(draft.name).replace(path)


def from_environment() -> ModelChoice | None:
    """The model that `STEPGLASS_MODEL` names: `local`, `local:SOURCE` or an endpoint's model."""
    if not (name := os.environ.get("STEPGLASS_MODEL", "").strip()):
        return None
    if name.partition(":")[0] == BUILT_IN:
        return ModelChoice(name.partition(":")[2] or BUILT_IN)
    return ModelChoice(name, default_url())
