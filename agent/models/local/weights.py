"""Gets a model's GGUF file onto the disk, once, and says beforehand what that takes.

Each repository has a folder in the user's cache. A `.ready` note there names the file to load
for one choice of quantisation. It is written last, so nothing half-made is ever loaded.
"""

import re
import shutil
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from platformdirs import user_cache_path

from agent.errors import StepglassError
from agent.models.local.progress import Progress, Report, format_size
from agent.models.local.source import (
    DEFAULT,
    STRONGER,
    Repository,
    checked,
    choose,
    model_name,
    parse,
    parts_on_disk,
)

if TYPE_CHECKING:
    from agent.models.local.hub import File, Hub

# Known here so that the first screen can state it without a network.
DEFAULT_DOWNLOAD_BYTES = 3_424_887_180
# Q8_0 takes 34 bytes for 32 weights, which came as 64; the rest is room for the tokenizer.
CONVERTED_SHARE = 0.54
SAFETENSORS = re.compile(r"model(-\d+-of-\d+)?\.safetensors")
SETTINGS = ("config.json", "tokenizer.json", "tokenizer_config.json")
TEMPLATE = "chat_template.jinja"


@dataclass(frozen=True)
class Needs:
    """What a model takes. `disk_bytes` is the peak, while it is prepared; memory is an estimate."""

    name: str
    download_bytes: int
    disk_bytes: int
    memory_bytes: int
    ready: bool


def describe(source: str | Path | None = None) -> Needs:
    """What `source` takes. Asks the hub only about a new repository other than the default."""
    place = parse(source)
    if isinstance(place, Path):
        return _needs_on_disk(place)
    if path := _ready(place):
        return _needs_on_disk(path)
    if place == Repository(DEFAULT):
        return _needs(place.name, DEFAULT_DOWNLOAD_BYTES, converted=True)
    from agent.models.local.hub import connect

    with connect(place) as hub:
        return _plan(hub).needs


def prepare(source: str | Path | None = None, progress: Report | None = None) -> Path:
    """The GGUF file of `source`, downloaded and converted if it is not there yet.

    An exception from `progress` cancels the work; the next call goes on from there.
    """
    place = parse(source)
    if isinstance(place, Path):
        return place
    try:
        return _ready(place) or _fetch_once(place, progress or (lambda _: None))
    except OSError as error:
        raise StepglassError(
            f"Cannot save the model in {_folder(place)} ({error.strerror or error}): "
            "make sure that the folder is writable and its disk has room."
        ) from error


def _needs(name: str, download: int, converted: bool) -> Needs:
    size = int(download * CONVERTED_SHARE) if converted else download
    disk = download + size if converted else size
    return Needs(name, download, disk, _memory(size), ready=False)


def _needs_on_disk(path: Path) -> Needs:
    size = sum(part.stat().st_size for part in parts_on_disk(path))
    return Needs(model_name(path.name), 0, size, _memory(size), ready=True)


def _memory(size: int) -> int:
    """The weights, and the context, which grows with a small model but not with a large one."""
    return size + min(6 * size, 2_400_000_000)


def _folder(repository: Repository) -> Path:
    name = f"{repository.id.lower().replace('/', '--')}@{quote(repository.revision, safe='')}"
    return user_cache_path("stepglass") / "models" / name


def _note(repository: Repository) -> Path:
    return _folder(repository) / f"{quote(repository.choice.lower() or 'default', safe='')}.ready"


def _ready(repository: Repository) -> Path | None:
    try:
        path = _folder(repository) / _note(repository).read_text("utf-8")
    except OSError:
        return None
    return path if all(part.is_file() for part in parts_on_disk(path)) else None


@dataclass(frozen=True)
class Plan:
    """The files to download into `folder`, and the GGUF that they are or become."""

    files: "list[File]"
    folder: Path
    target: Path

    @property
    def converted(self) -> bool:
        return self.folder != self.target.parent

    @property
    def needs(self) -> Needs:
        download = sum(file.size for file in self.files)
        return _needs(model_name(self.target.name), download, self.converted)


def _plan(hub: "Hub") -> Plan:
    repository, files = hub.repository, hub.files()
    folder = _folder(repository)
    if names := choose(repository, files):
        chosen = [files[name] for name in names]
        return Plan(chosen, folder, chosen[0].path(folder))
    weights = [name for name in files if SAFETENSORS.fullmatch(name)]
    _check_convertible(hub, weights, files)
    chosen = [files[name] for name in (*SETTINGS, TEMPLATE, *weights) if name in files]
    return Plan(chosen, folder / "safetensors", folder / f"{repository.name}.gguf")


def _check_convertible(hub: "Hub", weights: list[str], files: "dict[str, File]") -> None:
    from agent.models.local.convert import can_convert

    repository = hub.repository
    if not (weights and files.keys() >= set(SETTINGS) and can_convert(hub.json)):
        raise StepglassError(
            f"{repository.id} has no GGUF file, and only SmolLM2 models can be converted: "
            f"use a GGUF repository of it, named like {STRONGER}."
        )
    if TEMPLATE not in files and not hub.json("tokenizer_config.json").get("chat_template"):
        raise StepglassError(f"{repository.id} is not a chat model: use its Instruct version.")
    if repository.choice.upper() not in ("", "Q8_0", *(name.upper() for name in files)):
        raise StepglassError(
            f"{repository.id} can be converted to Q8_0 only: "
            f"leave out :{repository.choice}, or use a GGUF repository."
        )


def _fetch_once(repository: Repository, report: Report) -> Path:
    """Fetch under a lock that the system frees if we are killed. Others wait, then find it done."""
    from filelock import FileLock, Timeout

    from agent.models.local.hub import connect

    folder = _folder(repository)
    folder.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(f"{folder}.lock")
    while True:
        try:
            with lock.acquire(timeout=0.5):
                if path := _ready(repository):
                    return path
                with connect(repository) as hub:
                    return _fetch(hub, report)
        except Timeout:
            report(Progress("Waiting for"))


def _fetch(hub: "Hub", report: Report) -> Path:
    plan = _plan(hub)
    if not (plan.converted and plan.target.exists()):
        _download(hub, plan, report)
        if plan.converted:
            _convert(plan, report)
    if plan.converted:
        shutil.rmtree(plan.folder, ignore_errors=True)
    _note(hub.repository).write_text(checked(plan.target).name, "utf-8")
    return plan.target


def _download(hub: "Hub", plan: Plan, report: Report) -> None:
    plan.folder.mkdir(parents=True, exist_ok=True)
    needs = plan.needs
    wanted = needs.disk_bytes - sum(file.bytes_in(plan.folder) for file in plan.files)
    if wanted > (free := shutil.disk_usage(plan.folder).free):
        raise StepglassError(
            f"{needs.name} needs {format_size(wanted)} in {plan.target.parent}, where "
            f"{format_size(free)} is free: make room or choose a smaller model."
        )

    def advance(earlier: int, done: int) -> None:
        report(Progress("Downloading", earlier + done, needs.download_bytes))

    for index, file in enumerate(plan.files):
        earlier = sum(other.size for other in plan.files[:index])
        hub.download(file, plan.folder, partial(advance, earlier))


def _convert(plan: Plan, report: Report) -> None:
    from agent.models.local.convert import convert

    convert(plan.folder, plan.target, lambda *amount: report(Progress("Converting", *amount)))
