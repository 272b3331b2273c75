import stat
import threading

import pytest

from benchmarks.history import fill
from storage import Filter, Store
from storage.tables import Row
from tests.storage.test_search import ask
from tests.storage.test_store import sql
from ui.cli import main
from ui.home import Home


@pytest.fixture
def home(database_url, monkeypatch):
    monkeypatch.setenv("STEPGLASS_DATABASE_URL", database_url)
    home = Home()
    home.store.delete(fill(home.store, 6, turns=2)[0], by="ada")
    ask(home.store, "私密\0")
    home.store.indexer.catch_up()
    home.store.memories.save("ada", "Lives in Bergen")
    for name in ("settings.json", "tools/mine.py", "workspaces/c/notes.txt"):
        (home.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (home.folder / name).write_text("{}")
    return home


def test_a_backup_made_amid_writes_opens_as_a_home(home, tmp_path, monkeypatch):
    target, stop, checkpoint = (
        tmp_path / "backup",
        threading.Event(),
        home.store.verify().checkpoint,
    )

    def work():
        while not stop.wait(0.005):
            fill(home.store, 1)

    (thread := threading.Thread(target=work)).start()
    try:
        assert main(["backup", str(target)]) == 0
    finally:
        stop.set()
        thread.join()
    assert not any(stat.S_IMODE(p.stat().st_mode) & 0o077 for p in [target, *target.rglob("*")])
    monkeypatch.delenv("STEPGLASS_DATABASE_URL")
    monkeypatch.setenv("STEPGLASS_HOME", str(target))
    assert main(["verify", "--checkpoint", checkpoint]) == 0
    assert Home().store.search(Filter("私密"))[0].run.message == "私密\0"
    assert Home().store.memories.of("ada")[0].text == "Lives in Bergen"
    for name in ("settings.json", "tools/mine.py", "workspaces/c/notes.txt"):
        assert (target / name).read_text() == "{}"


def test_a_backup_overwrites_nothing(home, tmp_path, capsys, sqlite_only):
    (tmp_path / "used").mkdir()
    (tmp_path / "used" / "file").write_text("kept")
    for target in ("used", "used/file", "used/file/below", "home/inside"):
        assert main(["backup", str(tmp_path / target)]) == 1
        assert len(capsys.readouterr().err.splitlines()) == 1
    assert [path.name for path in (tmp_path / "used").iterdir()] == ["file"]
    assert (tmp_path / "used" / "file").read_text() == "kept"


def test_a_copy_has_every_row_and_can_be_written_on(home, postgres_server, capsys, sqlite_only):
    with postgres_server.database() as url:
        assert main(["copy", url]) == 0
        assert home.store.verify().checkpoint in capsys.readouterr().out
        copied = Store(url, home.folder)
        for name in Row.metadata.tables:
            query = f"SELECT * FROM {name}"
            assert set(sql(copied, query)) == set(sql(home.store, query)), name
        assert len(copied.search(Filter("私密"))) == 1
        fill(copied, 1)
        assert main(["copy", url]) == 1
        assert "in use already" in capsys.readouterr().err
        assert copied.verify().ok


def test_a_damaged_record_is_not_passed_as_sound(home, tmp_path, capsys):
    sql(home.store, "UPDATE tool_calls SET decided_by = 'eve'")
    assert main(["backup", str(tmp_path / "backup")]) == 1
    assert "does not verify" in capsys.readouterr().out


def test_a_record_that_lost_its_key_is_still_backed_up(home, tmp_path, capsys):
    home.store.database.key_file.unlink()
    assert main(["backup", str(tmp_path / "backup")]) == 1
    assert "is missing" in capsys.readouterr().out
    assert Store(tmp_path / "backup" / "stepglass.db").runs() == home.store.runs()


def test_an_empty_folder_is_filled_and_not_replaced(home, tmp_path, sqlite_only):
    (volume := tmp_path / "volume").mkdir()
    before = volume.stat().st_ino
    assert main(["backup", str(volume)]) == 0
    assert (volume.stat().st_ino, list(volume.glob("unfinished*"))) == (before, [])


def test_a_mistyped_home_folder_is_not_backed_up(tmp_path, capsys):
    assert main(["backup", str(tmp_path / "backup")]) == 1
    assert "no database" in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == []
