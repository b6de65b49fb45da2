"""Only what corefgrid wrote, and nobody has changed since, is replaced."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import pytest

from datamodules.errors import InputError
from datamodules.files import owned


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("COREFGRID_CACHE", str(tmp_path_factory.mktemp("cache")))


def write(path, text, **options):
    with owned.writing(path, **options) as draft:
        draft.write_text(text)


def fill(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def write_folder(folder, files, **options):
    with owned.writing(folder, **options) as draft:
        fill(draft, files)


def contents(folder):
    ours = (owned.RECORD, ".draft-")  # a kill leaves its draft
    files = (p for p in folder.rglob("*") if p.is_file() and not p.name.startswith(ours))
    return {str(path.relative_to(folder)): path.read_text() for path in files}


@pytest.mark.parametrize("lone", [False, True])
def test_a_file_is_replaced_until_the_user_changes_it(tmp_path, lone):
    path = tmp_path / "out.jsonl"
    write(path, "one", lone=lone)
    write(path, "two", lone=lone)
    owned.check(path, tmp_path / "absent", lone=lone)
    path.write_text("TWO")
    for refused in (lambda: owned.check(path, lone=lone), lambda: write(path, "3", lone=lone)):
        with pytest.raises(InputError, match=r"out\.jsonl: it was changed after corefgrid wrote"):
            refused()
    assert contents(tmp_path) == {"out.jsonl": "TWO"}
    assert (tmp_path / owned.RECORD).exists() != lone


@pytest.mark.parametrize("lone", [False, True])
@pytest.mark.parametrize("there", ["", "new", "mine"])
def test_a_file_with_no_record_is_replaced_only_if_nothing_is_lost(tmp_path, there, lone):
    path = fill(tmp_path, {"out": there}) / "out"
    if there == "mine":
        with pytest.raises(InputError, match="no record of writing it"):
            write(path, "new", lone=lone)
    else:
        write(path, "new", lone=lone)
        write(path, "newer", lone=lone)
    assert contents(tmp_path) == {"out": "mine" if there == "mine" else "newer"}


def test_a_folder_loses_our_old_files_and_keeps_the_users(tmp_path):
    folder = tmp_path / "model"
    write_folder(folder, {"a": "1", "old/b": "1", "encoder/c": "1", "edited": "1"})
    mine = {"encoder/notes": "x", ".git/HEAD": "y", "DONE": "", "edited": "z"}
    fill(folder, mine)
    (folder / "empty").mkdir()
    (folder / "link").symlink_to(tmp_path / "nowhere")
    write_folder(folder, {"a": "2", "encoder/c": "2"})
    assert contents(folder) == {"a": "2", "encoder/c": "2", **mine}
    assert (folder / "empty").is_dir()
    assert (folder / "link").is_symlink()
    assert not (folder / "old").exists()
    assert list(tmp_path.iterdir()) == [folder]


def test_a_changed_file_refuses_the_whole_folder_unless_it_may_be_kept(tmp_path, caplog):
    folder = tmp_path / "model"
    write_folder(folder, {"README": "1", "weights": "1"})
    (folder / "README").write_text("mine")
    source = fill(tmp_path / "source", {"README": "2", "weights": "2"})
    with pytest.raises(InputError, match="README: it was changed"):
        owned.check(folder)
    for keep in (False, ["weights"]):
        with pytest.raises(InputError, match="README: it was changed"):
            owned.put(source, folder, keep=keep)
    assert contents(folder) == {"README": "mine", "weights": "1"}
    assert owned.put(source, folder, keep=["README"]) == [folder / "README"]
    assert "README was left as it is: it was changed" in caplog.text
    assert not source.exists()
    write_folder(folder, {"README": "3", "weights": "3"}, keep=True)
    write(folder / "README", "4", keep=True)
    assert contents(folder) == {"README": "mine", "weights": "3"}


@pytest.mark.parametrize("mine", ["model", "model/encoder", "model/a/inner"])
def test_a_file_and_a_folder_do_not_replace_each_other(tmp_path, mine):
    fill(tmp_path, {mine: "mine"})
    with pytest.raises(InputError, match="no record"):
        write_folder(tmp_path / "model", {"a": "1", "encoder/b": "1"})
    assert contents(tmp_path) == {mine: "mine"}


def test_an_equal_folder_is_left_alone_and_recorded(tmp_path):
    folder = fill(tmp_path / "model", {"a": "1"})
    before = folder.stat().st_ino, (folder / "a").stat().st_ino
    write_folder(folder, {"a": "1"})
    assert (folder.stat().st_ino, (folder / "a").stat().st_ino) == before
    assert owned.is_replaceable(folder / "a")


@pytest.mark.parametrize("lone", [False, True])
def test_a_moved_or_copied_folder_is_still_ours(tmp_path, lone):
    write(tmp_path / "a" / "out", "1", lone=lone)
    shutil.copytree(tmp_path / "a", tmp_path / "b", copy_function=shutil.copyfile)
    (tmp_path / "a").rename(tmp_path / "c")
    write(tmp_path / "b" / "out", "2", lone=lone)
    write(tmp_path / "c" / "out", "3", lone=lone)
    assert contents(tmp_path) == {"b/out": "2", "c/out": "3"}


def test_only_our_unchanged_files_are_deleted(tmp_path):
    folder = tmp_path / "out"
    write_folder(folder, {"a": "1", "b": "1", "c": "1", "inner/d": "1"})
    fill(folder, {"b": "edited", "mine": ""})
    assert owned.delete(folder / "a") == owned.delete(folder / "absent") == []
    assert owned.delete(folder / "b") == [folder / "b"]
    assert owned.delete(folder) == [folder / "b", folder / "mine"]
    assert not (folder / "inner").exists()
    owned.adopt(folder)
    assert owned.delete(folder) == [folder / "b"]


@pytest.mark.parametrize("damage", ["", "[]", '{"a": 1}', '{"a": [{}]}'])
def test_a_damaged_record_makes_files_the_users(tmp_path, damage):
    write(tmp_path / "a", "1")
    (tmp_path / owned.RECORD).write_text(damage)
    assert not owned.is_replaceable(tmp_path / "a")


@pytest.mark.parametrize("name", ["", "a"])
def test_a_kill_at_any_rename_loses_nothing_and_blocks_nothing(tmp_path, name):
    def die_at(step):
        steps = count()
        for call in ("rename", "replace"):
            real = getattr(os, call)
            setattr(
                os, call, lambda *a, real=real: os._exit(1) if next(steps) == step else real(*a)
            )

    for step in count():
        folder = tmp_path / str(step) / "model"
        write_folder(folder, {"a": "1", "b": "1"})
        fill(folder, {"notes": "mine"})
        source = fill(folder.with_name("source"), {"a": "2", "b": "2"})
        if not (child := os.fork()):
            try:
                die_at(step)
                owned.put(source / name, folder / name)
            finally:
                os._exit(0)
        killed = os.waitpid(child, 0)[1]
        if not name and folder.exists():
            assert contents(folder)["a"] == contents(folder)["b"]
        write_folder(folder, {"a": "3", "b": "3"})
        assert contents(folder) == {"a": "3", "b": "3", "notes": "mine"}
        if not killed:
            break
    assert step >= 2


def test_writers_in_one_folder_keep_each_others_records(tmp_path):
    paths = [tmp_path / str(number) for number in range(40)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write, paths, map(str, paths)))
    assert all(map(owned.is_replaceable, paths))


def test_large_files_are_read_once(tmp_path, monkeypatch):
    read, sha256 = [], owned._sha256.__wrapped__
    monkeypatch.setattr(owned, "_LARGE", 4)
    monkeypatch.setattr(owned, "_sha256", lambda file, *_: read.append(file) or sha256(file))
    write_folder(tmp_path / "epoch", {"weights": "12345"})
    owned.put(tmp_path / "epoch", tmp_path / "model")
    owned.check(tmp_path / "model")
    assert len(read) == 1
    weights = Path(tmp_path, "model", "weights")
    os.utime(weights, (1, 1))
    assert owned.is_replaceable(weights)
    weights.write_text("54321")
    assert not owned.is_replaceable(weights)
