"""A person's corrections to what `predict` wrote are read, or refused, and never dropped."""

import json
from dataclasses import replace

import pytest

from datamodules.errors import InputError
from datamodules.formats import jsonl, read_documents
from datamodules.language.passage import Passage
from tests.documents import chain_texts, document

TEXT = "Ann met Bob's cook.  She left him."
WORDS = "Ann met Bob's cook . She left him ."
WRITTEN = replace(document([[(0, 0), (5, 5)]], WORDS), speakers=tuple("aaaaabbbb"))
HERS = ["Ann", "She"]


@pytest.fixture
def record():
    return json.loads(next(jsonl.write_passages([Passage(TEXT, WRITTEN)])))


@pytest.fixture
def read(tmp_path):
    def read_record(record, *without):
        kept = {name: value for name, value in record.items() if name not in without}
        (tmp_path / "out.jsonl").write_text("\n" + json.dumps(kept))
        return read_documents(tmp_path / "out.jsonl", role="key")[0]

    return read_record


def mention(text):
    return {"start": TEXT.index(text), "end": TEXT.index(text) + len(text), "text": text}


@pytest.mark.parametrize("without", [[], ["clusters"], ["clusters", "sentences", "speakers"]])
def test_a_chain_that_is_added_to_chains_is_read(record, read, without):
    record["chains"].append([mention("cook"), mention("him")])
    assert chain_texts(read(record, *without)) == [HERS, ["cook", "him"]]


def test_all_chains_can_be_removed(record, read):
    assert not read(record | {"chains": []}).chains


def test_a_mention_may_end_inside_a_word(record, read):
    record["chains"].append([mention("Bob"), mention("him")])
    found = read(record)
    assert chain_texts(found) == [HERS, ["Bob", "him"]]
    assert (found.words[2:4], "".join(found.speakers)) == (("Bob", "'s"), "aaaaaabbbb")


def test_a_correction_to_clusters_or_to_the_words_is_read(record, read):
    assert chain_texts(read(record | {"clusters": [[[3, 3], [7, 7]]]})) == [["cook", "him"]]
    record["sentences"][0][1] = "saw"
    for without in ([], ["chains_checksum"]):
        assert chain_texts(read(record, *without)) == [HERS]


def test_a_disagreement_that_nothing_explains_is_refused(record, read):
    assert read(record, "chains_checksum") == WRITTEN
    record["chains"].append([mention("him")])
    for changes, without in (({"clusters": []}, []), ({}, ["chains_checksum"])):
        with pytest.raises(InputError, match=r"out\.jsonl:2: 'chains' and 'clusters' disagree"):
            read(record | changes, *without)
    record["clusters"].append([[7, 7]])
    assert chain_texts(read(record)) == [HERS, ["him"]]


@pytest.mark.parametrize(
    ("slip", "message"),
    [
        ({"start": 29, "end": 32, "text": "him"}, "is ' hi', not 'him', which is from 30 to 33"),
        ({"start": 30, "end": 32}, "'hi' in 'chains' is not made of whole words"),
        ({"start": 30, "end": 99}, "no slice of 'text'"),
        ({"text": "him"}, "must have whole numbers"),
    ],
)
def test_a_slip_in_a_mention_is_named(record, read, slip, message):
    record["chains"].append([slip])
    with pytest.raises(InputError, match=message):
        read(record)


def test_a_correction_is_not_dropped_with_a_changed_text(record, read):
    assert read(record, "text") == WRITTEN
    record["chains"].append([mention("him")])
    with pytest.raises(InputError, match="'chains' cannot be read without 'text'"):
        read(record, "text")
    with pytest.raises(InputError, match="'sentences' does not spell 'text'"):
        read(record | {"text": TEXT.lower()})


def test_another_tools_field_of_that_name_is_passed_over(record, read):
    assert read(record | {"chains": ["x"]}, "chains_checksum") == WRITTEN
