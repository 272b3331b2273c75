"""What a person typed to name a model, and which GGUF files that means. No network here."""

import os
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from agent.errors import StepglassError

DEFAULT = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
STRONGER = "unsloth/Qwen3-4B-Instruct-2507-GGUF"
# Best first: four bits a weight is the usual balance of quality, memory and speed.
QUANTISATIONS = ("Q4_K_M", "Q4_K_S", "Q4_0", "Q5_K_M", "Q6_K", "Q8_0", "MXFP4", "F16", "BF16")

_HOST = re.compile(r"(https?://)?(www\.)?(huggingface|hf)\.co/|hf://", re.IGNORECASE)
_REPOSITORY = re.compile(
    r"(?P<id>\w[\w.-]*/\w[\w.-]*)"
    r"(:(?P<tag>.+)|/(tree|blob|resolve)/(?P<revision>[^/]+)(/(?P<file>.+))?)?",
    re.ASCII,
)
_PART = re.compile(r"-\d{5}-of-(\d{5})(?=\.gguf$)", re.IGNORECASE)


@dataclass(frozen=True)
class Repository:
    """A hub repository. `choice` is a quantisation, a file name or empty."""

    id: str
    choice: str = ""
    revision: str = "main"

    @property
    def name(self) -> str:
        return self.id.partition("/")[2]


def parse(source: str | Path | None) -> Path | Repository:
    """The repository that `source` names, or its GGUF file on this computer."""
    text = str(source or "").strip().strip("\"'“”‘’") or DEFAULT
    if host := _HOST.match(text):
        return _repository(re.split(r"[?#]", text[host.end() :])[0])
    # A file dragged into a terminal arrives with its spaces escaped.
    path = Path(os.path.expanduser(text.replace("\\ ", " ")))  # noqa: PTH111 (never raises)
    if os.path.isfile(path):  # noqa: PTH113 (never raises)
        return checked(path.resolve())
    if _REPOSITORY.fullmatch(text) and (":" in text or not text.lower().endswith(".gguf")):
        return _repository(text)
    raise StepglassError(
        f"There is no model file at {text}: give the path of a GGUF file, "
        f"or a Hugging Face repository such as {STRONGER}."
    )


def _repository(text: str) -> Repository:
    match = _REPOSITORY.fullmatch(text.rstrip("/"))
    if not match:
        raise StepglassError(f"{text} is not a Hugging Face repository: write it as owner/name.")
    choice = unquote(match["tag"] or match["file"] or "").strip()
    return Repository(match["id"], choice, unquote(match["revision"] or "main"))


def checked(path: Path) -> Path:
    """The file to load, which is the first of a split model, once every part proves a GGUF."""
    for part in parts_on_disk(path):
        try:
            with part.open("rb") as file:
                magic = file.read(4)
        except OSError as error:
            raise StepglassError(f"Cannot read {part}: {error.strerror}.") from error
        if magic != b"GGUF":
            raise StepglassError(f"{part} is not a GGUF file: choose a model in GGUF format.")
    return parts_on_disk(path)[0]


def parts(name: str) -> list[str]:
    """All the files of the model that the file `name` belongs to, in order."""
    count = int(match[1]) if (match := _PART.search(name)) else 0
    return [_PART.sub(f"-{n:05}-of-{count:05}", name) for n in range(1, count + 1)] or [name]


def parts_on_disk(path: Path) -> list[Path]:
    return [path.with_name(name) for name in parts(path.name)]


def model_name(file: str) -> str:
    return PurePosixPath(_PART.sub("", file)).stem


def choose(repository: Repository, files: Collection[str]) -> list[str]:
    """The files of the GGUF model that is wanted; none if the repository has no GGUF."""
    models = sorted({parts(file)[0] for file in files if _is_model(file)}, key=_plainest)
    if not models:
        return []
    for wanted in [repository.choice] if repository.choice else QUANTISATIONS:
        if found := [model for model in models if _matches(model, parts(wanted)[0])]:
            return parts(found[0])
    if len(models) == 1 and not repository.choice:
        return parts(models[0])
    raise StepglassError(
        f"{repository.id} has no {repository.choice or 'usual quantisation'}: after a colon, "
        f"name one of {', '.join(model_name(model) for model in models[:30])}."
    )


def _is_model(file: str) -> bool:
    """Vision projectors and calibration data come as GGUF too, but cannot talk."""
    name = PurePosixPath(file).name.lower()
    return name.endswith(".gguf") and "mmproj" not in name and not name.startswith("imatrix")


def _plainest(file: str) -> tuple[int, str]:
    """Variants add words to a name, so the shortest match is the plain model."""
    return len(model_name(file)), file


def _matches(file: str, wanted: str) -> bool:
    """Whether `wanted` is whole words of the path: F16 is not found in BF16."""
    return bool(re.search(rf"(?<![a-z\d]){re.escape(wanted)}(?!\w)", file, re.IGNORECASE))
