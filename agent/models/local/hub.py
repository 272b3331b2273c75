"""Reads the Hugging Face hub. A file gets its real name only when it is whole and checked.

huggingface_hub starts a file afresh after its process is killed, which on a slow line can mean
never finishing, so the download is a plain range request of our own.
"""

import hashlib
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

import httpx2

from agent.errors import StepglassError
from agent.models.local.source import Repository

# Attempts in a row that bring no new byte before a download gives up.
ATTEMPTS = 3


@dataclass(frozen=True)
class File:
    """`version` changes with the content. The hub gives `sha256` for large files only."""

    name: str
    size: int
    version: str
    sha256: str | None

    def path(self, folder: Path) -> Path:
        # Flattened and escaped, so that no name can lead out of the folder.
        return folder / quote(self.name.replace("/", "--"), safe="")

    def partial(self, folder: Path) -> Path:
        # Named by version: bytes of a file that has since been replaced are never continued.
        return Path(f"{self.path(folder)}.{quote(self.version[:12], safe='')}.partial")

    def bytes_in(self, folder: Path) -> int:
        paths = (self.path(folder), self.partial(folder))
        return next((path.stat().st_size for path in paths if path.exists()), 0)


class Hub:
    """One repository, on the hub at HF_ENDPOINT, read with HF_TOKEN if that is set."""

    def __init__(self, repository: Repository, client: httpx2.Client) -> None:
        self.repository = repository
        self._client = client
        self._revision = quote(repository.revision, safe="")

    def files(self) -> dict[str, File]:
        entries = []
        url = f"/api/models/{self.repository.id}/tree/{self._revision}?recursive=true"
        while url:
            response = self._client.get(url).raise_for_status()
            entries += response.json()
            url = response.links.get("next", {}).get("url", "")
        return {
            entry["path"]: File(
                entry["path"], entry["size"], entry["oid"], entry.get("lfs", {}).get("oid")
            )
            for entry in entries
            if entry["type"] == "file"
        }

    def json(self, name: str) -> Any:
        return self._client.get(self._url(name)).raise_for_status().json()

    def download(self, file: File, folder: Path, report: Callable[[int], object]) -> None:
        """Bring `file` into `folder`, going on from whatever is there. Reports bytes so far."""
        if file.path(folder).exists():
            return
        partial = file.partial(folder)
        for stale in set(folder.glob(f"{file.path(folder).name}.*.partial")) - {partial}:
            stale.unlink()
        partial.touch()
        failures = 0
        while (start := partial.stat().st_size) < file.size:
            try:
                self._append(file, partial, start, report)
            except httpx2.TransportError:
                failures = 0 if partial.stat().st_size > start else failures + 1
                if failures == ATTEMPTS:
                    raise
                time.sleep(failures)
        if not _is_intact(file, partial):
            partial.unlink()
            raise StepglassError(f"{file.name} arrived damaged and was discarded: try again.")
        partial.replace(file.path(folder))

    def _append(
        self, file: File, partial: Path, start: int, report: Callable[[int], object]
    ) -> None:
        headers = {"Range": f"bytes={start}-", "Accept-Encoding": "identity"} if start else {}
        with self._client.stream("GET", self._url(file.name), headers=headers) as response:
            resumed = response.raise_for_status().status_code == httpx2.codes.PARTIAL_CONTENT
            with partial.open("ab" if resumed else "wb") as out:
                for chunk in response.iter_bytes():
                    out.write(chunk)
                    out.flush()
                    report(min(out.tell(), file.size))
                os.fsync(out.fileno())
        if partial.stat().st_size < file.size:
            raise httpx2.ReadError("The reply ended before the file did.")

    def _url(self, name: str) -> str:
        return f"/{self.repository.id}/resolve/{self._revision}/{quote(name)}"


def _is_intact(file: File, path: Path) -> bool:
    with path.open("rb") as content:
        digest = hashlib.file_digest(content, "sha256").hexdigest()
    return path.stat().st_size == file.size and file.sha256 in (None, digest)


@contextmanager
def connect(repository: Repository) -> Iterator[Hub]:
    """Open the hub. Whatever goes wrong with it inside the block becomes one sentence."""
    endpoint = os.environ.get("HF_ENDPOINT") or "https://huggingface.co"
    token = os.environ.get("HF_TOKEN", "").strip()
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    try:
        # The client drops the token when a redirect leads to another host.
        with httpx2.Client(
            base_url=endpoint, headers=headers, follow_redirects=True, timeout=30
        ) as client:
            yield Hub(repository, client)
    except httpx2.HTTPStatusError as error:
        raise StepglassError(_refusal(repository, endpoint, error.response)) from error
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise StepglassError(
            f"Cannot reach {endpoint} to download {repository.id}: check the network and try "
            "again, and the download will go on where it stopped."
        ) from error
    except (ValueError, KeyError) as error:
        raise StepglassError(
            f"What {endpoint} sent for {repository.id} is not a readable model: "
            "check that the network needs no sign-in, or choose a GGUF repository."
        ) from error


def _refusal(repository: Repository, endpoint: str, response: httpx2.Response) -> str:
    if response.headers.get("X-Error-Code") == "GatedRepo":
        return (
            f"{repository.id} is gated: accept its terms at {endpoint}/{repository.id} "
            "and set HF_TOKEN to your access token."
        )
    # The hub answers 401 for a missing repository, so as not to reveal private ones.
    if response.status_code in (401, 403, 404):
        return (
            f"{repository.id} was not found at {endpoint}: check the name, "
            "or set HF_TOKEN if the repository is private."
        )
    return f"{endpoint} answered {response.status_code} for {repository.id}: try again later."
