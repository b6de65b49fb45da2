"""Which files GUM's corpora download, and what they hold."""

import pytest

from datamodules.corpora import CORPORA, corpus_folders, load_corpus, pinned

SIX = {"academic", "bio", "court", "interview", "news", "voyage"}
OPEN = SIX | {"conversation", "speech", "textbook", "vlog"}
ALL = OPEN | {"essay", "fiction", "letter", "podcast", "whow"}


@pytest.mark.parametrize(
    ("name", "genres", "folder"),
    [
        ("gum", SIX, "dep"),
        ("gum-open", OPEN, "dep"),
        ("gum-full", ALL, "dep"),
        ("ontogum-open", OPEN, "coref/ontogum/conllu"),
        ("ontogum", ALL, "coref/ontogum/conllu"),
    ],
)
def test_a_corpus_downloads_its_own_genres_alone(name, genres, folder, monkeypatch, tmp_path):
    asked = []
    monkeypatch.setattr(pinned, "fetch", lambda _, __, files, ___: asked.extend(files.values()))
    CORPORA[name].downloads[0].download(tmp_path)
    documents = [path for path, _ in asked if path.endswith(".conllu")]
    assert {path.rpartition("/")[0] for path in documents} == {folder}
    assert {path.split("_")[1] for path in documents} == genres


def test_open_english_is_made_of_open_corpora():
    assert [f.name for f in corpus_folders("open-english")] == [
        "gum-open",
        "ontogum-open",
        "litbank",
    ]


@pytest.mark.parametrize("name", ["gum-full", "ontogum"])
def test_gum_has_its_published_size(name, public_data, monkeypatch):
    monkeypatch.setenv("COREFGRID_DATA", str(public_data(name).parent))
    corpus = load_corpus(name)
    words = {split: sum(len(d.words) for d in part) for split, part in corpus.splits.items()}
    assert words == {"train": 177_410, "dev": 28_119, "test": 28_397}
    assert corpus.singletons == (name == "gum-full")
