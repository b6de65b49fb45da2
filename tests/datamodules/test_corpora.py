import os
from dataclasses import replace

import pytest

from datamodules.corpora import load_corpus
from datamodules.corpora.options import CorpusOptions
from datamodules.corpora.recognise import ACE_SIZES
from datamodules.corpora.splits import by_seed
from datamodules.errors import InputError
from datamodules.formats import read_documents, write_documents
from tests.documents import chain_texts, document
from tests.ldc_trees import (
    CATALOGUE_RELEASES,
    TASK_RELEASES,
    put,
    write_ace,
    write_kbp,
    write_ontonotes,
)

PAIR, ALONE = [(0, 0), (1, 1)], [(2, 2)]


def load(source, **options):
    return load_corpus(str(source), CorpusOptions(**options))


def sizes(corpus):
    return {split: len(documents) for split, documents in corpus.splits.items()}


def names(corpus):
    return {split: [d.name for d in documents] for split, documents in corpus.splits.items()}


def own(folder, *files, chains=(PAIR, ALONE)):
    for number, file in enumerate(files):
        write_documents([document(chains, 3 + number, f"d{number}")], folder / file)
    return folder


@pytest.fixture(scope="module")
def ace(tmp_path_factory):
    return write_ace(tmp_path_factory.mktemp("ace"))


def test_the_sample_is_fully_labelled():
    corpus = load_corpus("sample")
    assert (sizes(corpus), corpus.singletons) == ({"train": 24, "dev": 7, "test": 7}, True)
    for documents in corpus.splits.values():
        assert {d.genre for d in documents} == {"news", "story", "talk"}
        assert all(bool(d.speakers) == (d.genre == "talk") for d in documents)
        for chain in (chain for d in documents for chain in d.chains):
            assert len({mention.entity_type for mention in chain}) == 1
            assert all(mention.entity_type and mention.mention_type for mention in chain)


def test_ontonotes_reads_english_gold_files_once(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("COREFGRID_DATA", str(tmp_path))
    write_ontonotes(tmp_path / "ontonotes")
    for corpus in (load("ontonotes"), load(tmp_path / "ontonotes/conll-2012/v4")):
        assert (sizes(corpus), corpus.singletons) == ({"train": 12, "dev": 4, "test": 4}, False)
    assert {d.genre for d in corpus.split("train")} == {"bc", "nw", "wb"}
    assert {line.partition(":")[0] for line in caplog.messages} == {
        "left out 10 file(s) not in English"
    }


def test_skeletons_alone_say_what_to_do_once(tmp_path):
    for file in write_ontonotes(tmp_path).rglob("*_conll"):
        file.unlink()
    with pytest.raises(InputError, match="10 bad file") as fault:
        load(tmp_path)
    assert str(fault.value).count("skeleton2conll") == 1


def test_ace_reads_one_pass_and_draws_a_split(ace, caplog):
    corpus = load(ace)
    assert sizes(corpus) == {"train": 6, "dev": 2, "test": 2}
    assert corpus.tags == {"split": "seeded", "split_seed": "0", "mention_spans": "extents"}
    assert all(["Bob"] in chain_texts(d) for part in corpus.splits.values() for d in part)
    assert [line.partition(":")[0] for line in caplog.messages] == [
        "left out 1 file(s) not in English"
    ]
    assert load(ace).fingerprint == corpus.fingerprint
    assert load(ace, split_seed=1).fingerprint != corpus.fingerprint
    assert load(ace, mention_spans="heads").fingerprint != corpus.fingerprint


def test_a_drawn_split_has_the_papers_sizes():
    splits = by_seed([document([], 1, f"d{n}") for n in range(599)], ACE_SIZES, 0)
    assert [len(splits[split]) for split in ("train", "dev", "test")] == [365, 117, 117]


def test_a_saved_split_is_read_back_as_lists(ace, tmp_path):
    drawn = load(ace, split_seed=5)
    for name, text in drawn.records.items():
        put(tmp_path / name, text)
    listed = load(ace, split_lists=str(tmp_path))
    assert (listed.fingerprint, listed.tags["split"]) == (drawn.fingerprint, "lists")


def test_lists_may_give_paths_and_must_be_right(ace, tmp_path, caplog):
    put(tmp_path / "train.lst", "bc/timex2norm/DEMO_20030000.00.sgm\n\nDEMO_20030001.01\n")
    put(tmp_path / "TEST.txt", "DEMO_20030002.02.apf.xml\n")
    assert sizes(load(ace, split_lists=str(tmp_path))) == {"train": 2, "test": 1}
    assert "7 document(s) are in no list" in caplog.text
    for name, message in (("DEMO_20030001.01", "is in both"), ("nope", "not found: nope")):
        put(tmp_path / "dev.txt", name)
        with pytest.raises(InputError, match=message):
            load(ace, split_lists=str(tmp_path))


@pytest.mark.parametrize("releases", [TASK_RELEASES, CATALOGUE_RELEASES], ids=["task", "catalogue"])
def test_kbp_tests_on_the_2017_release(tmp_path, releases):
    corpus = load(write_kbp(tmp_path, releases))
    assert sizes(corpus) == {"train": 8, "dev": 2, "test": 3}
    assert names(corpus)["test"] == ["ENG_DF_2017_0", "ENG_NW_2017_1", "ENG_NW_2017_2"]
    assert [d.genre for d in corpus.split("test")] == ["df", "nw", "nw"]
    assert chain_texts(corpus.split("test")[1]) == [
        ["Eva", "Eva", "She"],
        ["a judge", "him"],
        ["Lima"],
    ]


@pytest.mark.parametrize(
    ("name", "release"), [("ace", "LDC2006T06"), ("kbp", "LDC2015E29"), ("ontonotes", "LDC2013T19")]
)
def test_a_missing_licensed_corpus_says_what_to_obtain(name, release, tmp_path, monkeypatch):
    monkeypatch.setenv("COREFGRID_DATA", str(tmp_path))
    with pytest.raises(InputError, match=f"{release}.*{tmp_path / name}"):
        load(name)


def test_the_fingerprint_ignores_paths_and_formats(tmp_path):
    first = load(own(tmp_path / "a", "train.english.jsonlines", "dev.conll", "test.jsonl"))
    second = load(own(tmp_path / "b", "Train/x.conllu", "development/y.jsonl", "en-test.conll"))
    assert names(first) == names(second) == {"train": ["d0"], "dev": ["d1"], "test": ["d2"]}
    assert first.fingerprint == second.fingerprint
    assert (
        load(own(tmp_path / "c", "train.jsonl", "test.jsonl", "dev.jsonl")).fingerprint
        != first.fingerprint
    )


@pytest.mark.parametrize(
    ("chains", "policy", "flag", "kept"),
    [
        ([PAIR, ALONE], "auto", True, 2),
        ([PAIR], "auto", False, 1),
        ([PAIR], "keep", True, 1),
        ([PAIR, ALONE], "drop", False, 1),
    ],
)
def test_singleton_policy(tmp_path, chains, policy, flag, kept):
    corpus = load(own(tmp_path, "train.jsonl", chains=chains), singletons=policy)
    assert (corpus.singletons, len(corpus.split("train")[0].chains)) == (flag, kept)


def test_a_document_in_two_splits_is_an_error(tmp_path):
    for split in ("train", "test"):
        write_documents([document([])], tmp_path / f"{split}.jsonl")
    with pytest.raises(InputError, match=r"train\.jsonl: the document 'd_0' is also in .*test"):
        load(tmp_path)


def test_a_short_text_in_two_splits_is_an_error_unless_it_has_two_names(tmp_path):
    for split in ("train", "test"):
        put(tmp_path / "unnamed" / split / "a.jsonl", '{"tokens": ["a"], "clusters": []}')
        write_documents([document([PAIR], 19, split)], tmp_path / "named" / f"{split}.jsonl")
    with pytest.raises(InputError, match="in two splits"):
        load(tmp_path / "unnamed")
    assert len({d.key for d in read_documents(tmp_path / "unnamed")}) == 2
    assert sizes(load(tmp_path / "named")) == {"train": 1, "test": 1}


@pytest.mark.parametrize("split", ["train", "dev"])
def test_a_split_to_train_or_choose_on_needs_a_mention(tmp_path, split):
    own(tmp_path, "train.jsonl", "dev.jsonl")
    write_documents([document([], 9, "blind")], tmp_path / "test.jsonl")
    assert sizes(load(tmp_path)) == {"train": 1, "dev": 1, "test": 1}
    for chains, policy in (([], "auto"), ([ALONE], "drop")):
        write_documents([document(chains, 8, "bare")], tmp_path / f"{split}.jsonl")
        with pytest.raises(InputError, match=f"the {split} split has no mention"):
            load(tmp_path, singletons=policy)


def test_skipped_files_are_tagged(tmp_path):
    put(own(tmp_path, "train/a.jsonl") / "train/b.jsonl", "{")
    assert load(tmp_path, skip_bad=True).tags == {"skipped_files": "1"}


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("litbnak", {}, "did you mean 'litbank'"),
        ("no/such", {}, "no such file or folder"),
        ("sample", {"fold": 1}, "only LitBank"),
        ("sample", {"mention_spans": "heads"}, "only ACE and Rich ERE"),
    ],
)
def test_what_cannot_be_meant_is_refused(source, options, message):
    with pytest.raises(InputError, match=message):
        load(source, **options)


def test_a_folder_with_no_splits_says_how_to_name_them(tmp_path):
    with pytest.raises(InputError, match="train, dev and test"):
        load(own(tmp_path, "all.jsonl"))


def totals(documents):
    mentions = sum(len(chain) for d in documents for chain in d.chains)
    return len(documents), sum(len(d.words) for d in documents), mentions


def test_litbank_has_its_published_size_in_both_forms(public_data):
    tsv, conll = (
        read_documents(public_data("litbank") / "coref" / form) for form in ("tsv", "conll")
    )
    assert totals(tsv) == totals(conll) == (100, 210_532, 29_103)
    differing = [ours.name for ours, theirs in zip(tsv, conll, strict=True) if ours != theirs]
    assert differing == ["1400_great_expectations_brat"]


def test_litbank_folds(public_data):
    folder = public_data("litbank")
    corpus = load(folder, fold=3)
    assert (sizes(corpus), corpus.tags) == ({"train": 80, "dev": 10, "test": 10}, {"fold": "3"})
    listed = (folder / "splits/3/test.ids").read_text().split()
    assert {f"{name}.tsv" for name in names(corpus)["test"]} == set(listed)


def test_gum_has_a_mention_for_every_opening_bracket(public_data):
    folder = public_data("gum")
    corpus = load(folder)
    documents = [d for part in corpus.splits.values() for d in part]
    assert "GUM_bio_byron" in names(corpus)["dev"]
    files = list(folder.glob("dep/*.conllu"))
    cells = (cell for file in files for cell in file.read_text().replace("\t", "|").split("|"))
    opened = sum(cell.split("\n")[0].count("(") for cell in cells if cell.startswith("Entity="))
    assert totals(documents)[::2] == (len(files), opened)


@pytest.mark.parametrize(
    ("corpus", "files"), [("litbank", "coref/tsv/*.ann"), ("gum", "dep/*"), ("winobias", "*_conll")]
)
def test_public_corpora_survive_each_writable_format(public_data, corpus, files, tmp_path):
    """Every tenth file, for speed. Set ALL_FILES=1 for every one."""
    chosen = sorted(public_data(corpus).glob(files))[:: 1 if os.environ.get("ALL_FILES") else 10]
    documents = [d for file in chosen for d in read_documents(file)]
    for suffix in (".conll", ".jsonl", ".conllu"):
        write_documents(documents, tmp_path / f"out{suffix}")
        read = read_documents(tmp_path / f"out{suffix}")
        assert [replace(d, tags=None) for d in read] == [replace(d, tags=None) for d in documents]
