"""Taking a whole installation elsewhere: into a backup folder, or into PostgreSQL."""

import os
import shutil
import tempfile
from contextlib import closing, suppress
from pathlib import Path

from agent.errors import StepglassError
from storage import Store
from storage.chain import KEY_VARIABLE, KeyProblem, key_of, save_key
from storage.databases.copying import copy
from storage.databases.database import DATABASE_FILE, KEY_FILE, is_postgres, open_database
from storage.verify import Report, check
from ui.home import Home


def back_up(home: Home, target: Path) -> Report:
    """Makes `target` a home folder of its own, on SQLite, whole or not at all."""
    target, folder = target.expanduser().resolve(), home.folder.resolve()
    if target.is_relative_to(folder):
        raise StepglassError(f"Name a folder outside {folder}, which is what is backed up.")
    store = home.existing_store()
    try:
        if target.exists() and (not target.is_dir() or any(target.iterdir())):
            raise StepglassError(f"{target} exists already. Name a new or empty folder.")
        target.mkdir(parents=True, exist_ok=True)
        target.chmod(0o700)
        # The draft is inside, since the target may be a volume, which nothing can be renamed to.
        with tempfile.TemporaryDirectory(dir=target, prefix="unfinished-") as draft:
            report = _draft(store, folder, Path(draft))
            for entry in sorted(Path(draft).iterdir(), key=lambda e: e.name == DATABASE_FILE):
                entry.rename(target / entry.name)
    except OSError as error:
        cause = f"{error.strerror}: {error.filename}" if error.filename else error.strerror
        raise StepglassError(f"No backup was made in {target} ({cause or error}).") from None
    return report


def move_to_postgres(home: Home, url: str) -> Report:
    """The source stays as it is. The key is left where replicas look for it."""
    if not is_postgres(url):
        raise StepglassError("Give the new database as postgresql://user@host/name.")
    source = home.existing_store()
    if not isinstance(source.database.path, Path):
        raise StepglassError("This is on PostgreSQL already. Unset STEPGLASS_DATABASE_URL to copy.")
    key, path = _key(source), home.folder / KEY_FILE
    with closing(open_database(url, home.folder)) as database:
        if not (os.environ.get(KEY_VARIABLE) or path.exists()):
            save_key(path, key)
        if key_of(database) != key:
            raise StepglassError(f"{path} is another database's key. Use another STEPGLASS_HOME.")
        copy(source.database, database)
        return check(database)


def _draft(store: Store, folder: Path, draft: Path) -> Report:
    lost_key = Report()
    try:
        save_key(draft / KEY_FILE, _key(store))
    except KeyProblem as error:  # The record is then all the more worth keeping.
        lost_key.add(str(error))
    with closing(open_database(draft / DATABASE_FILE)) as database:
        copy(store.database, database)
        report = check(database) if lost_key.ok else lost_key
    # Files come second, so that each one which the record speaks of is there.
    for entry in folder.iterdir() if folder.exists() else ():
        if not _is_of_a_database(entry, store):
            _copy_privately(entry, draft / entry.name)
    return report


def _key(store: Store) -> bytes:
    _ = store.chain  # Loading it checks the key, or makes one for a store that is still empty.
    return key_of(store.database)


def _is_of_a_database(entry: Path, store: Store) -> bool:
    """A SQLite file, or the log, locks or key beside it."""
    files = (entry.with_name(DATABASE_FILE), store.database.path)
    return any(f"{entry}-".startswith(f"{file}-") for file in files)


def _copy_privately(source: Path, target: Path) -> None:
    """Links are kept as links, and pipes and sockets are left out."""
    with suppress(FileNotFoundError):  # The app is running, and may just have removed it.
        if source.is_symlink():
            target.symlink_to(source.readlink())
        elif source.is_dir():
            target.mkdir(mode=0o700)
            for entry in source.iterdir():
                _copy_privately(entry, target / entry.name)
        elif source.is_file():
            shutil.copy2(source, target)  # Forks go by a file's time.
            target.chmod(target.stat().st_mode & 0o700)
