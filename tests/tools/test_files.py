import os
from dataclasses import replace

import pytest

from agent.errors import NotFound
from agent.events import Attached
from agent.tools.files.tools import MAX_READ_BYTES, list_files, read_file, write_file
from agent.tools.files.workspace import files, overwritten, restore, save
from agent.tools.tool import Preview, ToolError
from tests.support.tooling import context_of, use

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX links and permissions")


@pytest.fixture
def context(tmp_path):
    return context_of(folder=tmp_path / "conversations" / "c")


def preview(context, path, content):
    return write_file.preview({"path": path, "content": content}, context)


def test_write_list_read(context):
    assert use(list_files, context).data == []
    content = "一\r\ntwo\n\nend "
    use(write_file, context, path="./notes\\诗 1.txt", content=content)
    assert (context.workspace / "notes" / "诗 1.txt").read_bytes() == content.encode()
    assert use(list_files, context).data == [{"path": "notes/诗 1.txt", "bytes": 14}]
    assert use(read_file, context, path="notes/诗 1.txt").data == content
    assert [t.risk for t in (list_files, read_file, write_file)] == ["safe", "safe", "risky"]


@pytest.mark.parametrize(
    "path",
    [
        *("../x", "a/../../x", "..\\x", "C:\\x", "C:x", "~/x", "", ".", "a\0b", "a\nb"),
        *("NUL", "con.txt", "a.txt:hidden", "x.", "x ", "a\u202etxt.exe", "x" * 300, "a/" * 400),
    ],
    ids=lambda path: ascii(path[:12]),
)
def test_odd_paths_are_refused(context, tmp_path, path):
    with pytest.raises(ToolError):
        use(write_file, context, path=path, content="x")
    with pytest.raises(ToolError):
        use(read_file, context, path=path)
    assert preview(context, path, "x").summary.startswith("Will fail")
    assert not list(tmp_path.iterdir())


def test_absolute_paths_are_refused(context, tmp_path):
    with pytest.raises(ToolError, match="leaves the workspace"):
        use(write_file, context, path=str(tmp_path / "x"), content="x")


@posix
@pytest.mark.parametrize("path", ["link", "folder/secret", "folder/new", "dangling", "pipe"])
def test_links_and_pipes_are_out_of_reach(context, tmp_path, path):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "secret").write_text("secret")
    plain = save(context, "plain", b"")
    (context.workspace / "link").symlink_to(outside / "secret")
    (context.workspace / "folder").symlink_to(outside)
    (context.workspace / "dangling").symlink_to(outside / "new")
    os.mkfifo(context.workspace / "pipe")
    with pytest.raises(ToolError, match="link or a special file"):
        use(read_file, context, path=path)
    with pytest.raises(ToolError, match="link or a special file"):
        use(write_file, context, path=path, content="x")
    assert "secret\n" not in preview(context, path, "x").body
    assert files(context.workspace) == [plain]
    assert [file.read_text() for file in outside.iterdir()] == ["secret"]


@pytest.mark.parametrize("path", ["a", "b/", "a/file/x"])
def test_files_and_folders_are_not_confused(context, path):
    save(context, "a/file", b"kept")
    with pytest.raises(ToolError, match="folder"):
        use(write_file, context, path=path, content="x")


@posix
def test_everything_is_for_the_owner_only(context, tmp_path):
    save(context, "a/b.txt", b"1")
    save(context, "a/b.txt", b"2")
    modes = {(path.is_dir(), path.stat().st_mode & 0o777) for path in tmp_path.rglob("*")}
    assert modes == {(True, 0o700), (False, 0o600)}


def test_a_failed_write_leaves_the_file_as_it_was(context, monkeypatch):
    file = save(context, "a.txt", b"old")

    def full(handle):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(ToolError, match="No space left"):
        save(context, "a.txt", b"new")
    assert not list(context.folder.rglob("*.draft"))
    assert files(context.workspace) == [file]
    assert file.read_bytes() == b"old"


def test_half_a_character_is_not_written(context):
    with pytest.raises(ToolError, match="half a character"):
        use(write_file, context, path="a.txt", content="\ud83d")


def test_restoring_loses_nothing(context):
    for call, data in [("first", b"1"), ("second", b"2"), ("second", b"2 again"), ("third", b"3")]:
        file = save(replace(context, call=call), "d/a.txt", data)
    assert overwritten(context.folder, "first") == []
    assert restore(context.folder, "second") == file
    assert file.read_bytes() == b"1"
    kept = [(v.path, v.copy.read_bytes()) for v in overwritten(context.folder, "second")]
    assert kept == [("d/a.txt", b"1"), ("d/a.txt", b"2"), ("d/a.txt", b"3")]
    restore(context.folder, "second", 2)
    assert file.read_bytes() == b"3"
    with pytest.raises(NotFound):
        restore(context.folder, "first")


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *[("北京今天天气很好，明天下雨。\r\n", e) for e in ("utf-8", "utf-8-sig", "utf-16", "gbk")],
        ("Le café coûte 3 € – “très” cher.", "cp1252"),
        pytest.param("plain\n" * 50_000 + "é", "utf-8", id="late accent"),
        ("", "utf-8"),
    ],
)
def test_text_is_read_as_people_save_it(context, text, encoding):
    save(context, "a.txt", text.encode(encoding))
    assert use(read_file, context, path="a.txt").data == text


def test_what_cannot_be_read_says_why(context):
    save(context, "a.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR")
    save(context, "big.txt", b"x" * (MAX_READ_BYTES + 1))
    context.conversation.apply(Attached("sales.csv", "a table", "me"))
    reasons = {"a.png": "binary", "big.txt": "10 MB", "no": "list_files", "sales.csv": "attachment"}
    for path, reason in reasons.items():
        with pytest.raises(ToolError, match=reason):
            use(read_file, context, path=path)


def test_preview_of_a_new_file_marks_what_would_be_invisible(context):
    shown = preview(context, "a.txt", "a\u202eb\rc\n")
    assert shown == Preview("Creates a.txt", "a⟨U+202E⟩b␍c\n")
    assert not context.folder.exists()


@pytest.mark.parametrize(
    ("old", "new", "change"),
    [
        ("a\nb\n", "a\nc\n", " a\n-b\n+c\n"),
        ("a\r\n", "a\n", "-a␍\n+a\n"),
        ("a\n", "a", "-a\n+a\n\\ No newline at end of file\n"),
        ("a\n" * 50, "a\n" * 50 + "b\n", " a\n" * 50 + "+b\n"),
    ],
    ids=["line", "line ending", "last newline", "unchanged lines"],
)
def test_preview_of_an_overwrite_is_a_whole_diff(context, old, new, change):
    save(context, "a.txt", old.encode())
    shown = preview(context, "a.txt", new)
    assert (shown.summary, shown.language) == ("Overwrites a.txt", "diff")
    assert shown.body.endswith("@@\n" + change)


@pytest.mark.parametrize(
    ("old", "note"),
    [
        (b"new", "same"),
        ("new".encode("utf-16"), "UTF-16"),
        (b"\0\1\2", "text"),
        (b"a\n" * 9999, "long"),
    ],
    ids=["same", "encoding", "binary", "long"],
)
def test_preview_without_a_diff_shows_the_content(context, old, note):
    save(context, "a.txt", old)
    shown = preview(context, "a.txt", "new")
    assert shown.summary.startswith("Overwrites a.txt")
    assert note in shown.summary
    assert shown.body == "new"
