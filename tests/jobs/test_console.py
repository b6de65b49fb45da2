"""How a command ends, and what reaches the terminal."""

import logging
import resource
import shutil
import signal
import sqlite3
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import pyarrow.fs
import pytest
import torch
from rich.table import Table
from safetensors.torch import save_file

from datamodules.errors import InputError
from datamodules.files.storage import staged
from datamodules.formats import write_documents
from jobs.console import results, run_command
from tests.documents import document

ROOM = 2**20
CODES = "a\x1b]0;title\x07\x9b2J\rb"
SPELT = r"a\x1b]0;title\x07\x9b2J\rb"


@pytest.fixture(autouse=True)
def _restore_what_a_command_sets(monkeypatch):
    logger, handler = logging.getLogger("corefgrid"), signal.getsignal(signal.SIGTERM)
    for owner, name in ((logger, "handlers"), (logger, "propagate"), (sys, "excepthook")):
        monkeypatch.setattr(owner, name, getattr(owner, name))
    yield
    signal.signal(signal.SIGTERM, handler)


@contextmanager
def little_room():
    """A limit on a file's size stops a write midway, as a full disk does."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (ROOM, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def with_sqlite(path):
    with closing(sqlite3.connect(path)) as database:
        database.execute("pragma max_page_count = 4")
        database.execute("create table t as select zeroblob(100000)")


def with_pyarrow(path):
    with pyarrow.fs.LocalFileSystem().open_output_stream(str(path)) as stream:
        stream.write(bytes(2 * ROOM))


def with_numpy(path):
    with path.open("wb") as file:
        np.save(file, np.zeros(ROOM))


WRITERS = {
    "python": lambda path: path.write_bytes(bytes(2 * ROOM)),
    "numpy": with_numpy,
    "torch": lambda path: torch.save(torch.zeros(ROOM), path),
    "safetensors": lambda path: save_file({"a": torch.zeros(ROOM)}, path),
    "sqlite": with_sqlite,
    "pyarrow": with_pyarrow,
    "copytree": lambda path: shutil.copytree("big", path),
}


@pytest.mark.parametrize("through_a_draft", [False, True])
@pytest.mark.parametrize("library", WRITERS)
def test_a_full_disk_is_one_line_that_names_the_folder(
    library, through_a_draft, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    for folder in ("big", "out"):
        Path(folder).mkdir()
    WRITERS["python"](Path("big/file"))
    monkeypatch.setattr(sys, "argv", ["corefgrid", "train"] + ["--out=out"] * (not through_a_draft))

    def command():
        with little_room():
            if not through_a_draft:
                WRITERS[library](Path("out/file"))
            with staged(Path("out/model")) as draft:
                draft.mkdir()
                WRITERS[library](draft / "file")

    with pytest.raises(SystemExit, match="2"):
        run_command(command)
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith(f"error: {tmp_path / 'out'}: ")
    assert "make room" in line
    assert not (through_a_draft and any(Path("out").iterdir()))


def test_a_file_that_found_no_room_names_its_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=f"make room in {tmp_path}$"), little_room():
        write_documents([document([], "x" * ROOM)], Path("out.jsonl"))


def test_another_failure_is_not_taken_for_a_full_disk():
    with pytest.raises(RuntimeError, match="size"):
        run_command(lambda: torch.zeros(2) + torch.zeros(3))


def test_escape_codes_print_as_text(capsys):
    def command():
        table = Table("name")
        table.add_row(CODES)
        results.print(table)
        logging.getLogger("corefgrid").warning("about %s", CODES)
        raise InputError("bad", CODES)

    with pytest.raises(SystemExit):
        run_command(command)
    sys.excepthook(ValueError, ValueError(CODES), None)
    out, err = capsys.readouterr()
    assert SPELT in out
    assert len(set(map(len, out.splitlines()))) == 1
    assert err == f"warning: about {SPELT}\nerror: {SPELT}: bad\nValueError: {SPELT}\n"
