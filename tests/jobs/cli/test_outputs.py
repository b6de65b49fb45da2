"""Where a command may write."""

from pathlib import Path

import pytest
from typer.testing import CliRunner

from datamodules.errors import InputError
from datamodules.formats import read_documents, write_documents
from jobs.cli import app
from tests.documents import document

MODEL = Path(__file__).parents[2] / "stored" / "span-format-1"


@pytest.fixture(autouse=True)
def _a_corpus_at_home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("COREFGRID_DATA", str(tmp_path / "data"))
    for number, file in enumerate(("train.jsonl", "dev.jsonl", "test/a.jsonl")):
        write_documents(
            [document([[(0, 0), (1, 1)]], 3 + number, f"d{number}")], "mine" / Path(file)
        )
    for link, place in (
        ("links/train.jsonl", "mine/train.jsonl"),
        ("links/test", "mine/test"),
        ("data/ontonotes", "mine"),
        ("links/loop", "links"),
    ):
        Path(link).parent.mkdir(exist_ok=True)
        Path(link).symlink_to(tmp_path / place)


def run(command):
    arguments = [str(MODEL) if word == "MODEL" else word for word in command.split()]
    assert CliRunner().invoke(app, arguments, catch_exceptions=False).exit_code == 0


def files():
    return {file: file.read_bytes() for file in Path().rglob("*") if file.is_file()}


@pytest.mark.parametrize(
    "command",
    [
        "convert ~/mine mine/train.jsonl --split test",
        "convert mine ~/mine/train.jsonl",
        "convert links mine/train.jsonl",
        "convert links mine/test/a.jsonl",
        "perturb nam-unseen links mine/train.jsonl",
        "predict MODEL links -o mine/train.jsonl",
        "predict MODEL ~/mine/dev.jsonl -o mine/dev.jsonl",
    ],
)
def test_an_input_is_not_replaced_under_another_path(command):
    before = files()
    with pytest.raises(InputError, match="also the input"):
        run(command)
    assert files() == before


@pytest.mark.parametrize(
    "command",
    [
        "convert mine mine/new/all.conll",
        "convert links mine/test/b.conll",
        "convert ontonotes mine/test/b.conll --split dev",
        "convert mine/dev.jsonl mine/dev.out.conll --predictions",
        "perturb nam-unseen mine/train.jsonl mine/train.changed.jsonl",
        "predict MODEL mine -o mine/out.jsonl",
        "predict MODEL mine/test -o mine/test.out.jsonl",
        "predict MODEL mine/test/a.jsonl -o links/test/out.jsonl",
    ],
)
def test_nothing_is_written_where_it_would_be_read_as_gold(command):
    before = files()
    with pytest.raises(InputError, match="would be read as"):
        run(command)
    assert files() == before


@pytest.mark.parametrize(
    ("command", "written"),
    [
        ("convert ~/mine/dev.jsonl ~/out.conll", "out.conll"),
        ("convert mine/dev.jsonl mine/dev.conll", "mine/dev.conll"),
        ("convert mine/dev.jsonl mine/out.conll --predictions", "mine/out.conll"),
        ("convert mine/dev.jsonl ~$dev.conll", "~$dev.conll"),
    ],
)
def test_other_places_are_written(command, written):
    run(command)
    assert read_documents(Path(written)) == read_documents(Path("mine/dev.jsonl"))
