"""`corefgrid distill`."""

import json
import random

import pytest

import corefgrid
from datamodules.overlap import HeldOut, letters_of
from jobs.runners import distill
from tests.commands import call, printed, runs
from tests.english.samples import MIX_SETTINGS, TEXT, texts
from tests.tiny import STORIES, WORDS, document, flags, write_corpus


def words(seed, count):
    return random.Random(seed).choices(WORDS[:-1], k=count)


@pytest.mark.parametrize("seed", range(20))
def test_an_excerpt_is_found_in_its_book_however_that_is_set(seed):
    book, start = words(seed, 2000), random.Random(seed).randrange(1900)
    held_out = HeldOut([document("excerpt", " ".join(book[start : start + 80]))])
    assert held_out.overlaps(letters_of(",\r\n".join(book).upper()))
    assert held_out.overlaps(letters_of(" ".join(book[start + 30 : start + 45])))
    assert not held_out.overlaps(letters_of(" ".join(book[:start] + book[start + 80 :])))


@pytest.fixture
def command(of_mix, tiny_encoder, tmp_path, monkeypatch):
    monkeypatch.setenv("COREFGRID_DATA", str(tmp_path / "data"))
    held_out = " ".join(words(0, 60))
    corpus = write_corpus(tmp_path / "gold", test=[document("t", held_out, [[(0, 0)]])])
    (raw := tmp_path / "raw").mkdir()
    for story in STORIES:
        (raw / f"{story.name}.txt").write_text(" ".join(story.words))
    (raw / "repeat.txt").write_text(f'"{TEXT}"')
    (raw / "book.txt").write_text(f"{TEXT} {held_out} {TEXT}")
    changes = flags(tiny_encoder, **MIX_SETTINGS | {"epochs": 1, "adapter_rank": 0})
    options = ["--corpus", corpus, "--labelled-epochs", 15, "--out", tmp_path / "out", *changes]
    return ["distill", of_mix, raw, *options, "--json"]


def test_a_student_learns_the_teachers_chains_and_no_step_is_done_twice(
    command, of_mix, tmp_path, monkeypatch
):
    out, train = tmp_path / "out", distill.train

    def stop_before_gold(recipe, folder, **options):
        if folder == out:
            raise corefgrid.InputError("stopped")
        return train(recipe, folder, **options)

    with monkeypatch.context() as patch:
        patch.setattr(distill, "train", stop_before_gold)
        assert "left out: book" in call(*command, status=2).stderr
    labelled = out / "labelled" / "train.jsonl"
    rows = list(map(json.loads, labelled.read_text().splitlines()))
    teacher = corefgrid.load(of_mix).resolve(" ".join(story.words) for story in STORIES)
    assert [row["clusters"] for row in rows] == json.loads(
        json.dumps([passage.document.spans for passage in teacher])
    )
    before_gold = corefgrid.load(out / "on-labelled").resolve(TEXT)
    assert texts(before_gold) == [["Bob", "Bob"], ["the cook"]]

    written = labelled.stat().st_mtime_ns
    assert printed(call(*command))["model"] == str(out / "model")
    assert (labelled.stat().st_mtime_ns, len(runs(out / "on-labelled"))) == (written, 1)
    settings = json.loads((out / "model" / "model.json").read_bytes())["settings"]
    assert settings["init"] == str(out / "on-labelled" / "model")

    (tmp_path / "raw" / "more.txt").write_text("Eva left .")
    assert "changed: the texts" in call(*command, status=2).stderr
