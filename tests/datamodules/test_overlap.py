import hashlib
import json
from dataclasses import replace

import pytest

from datamodules.corpora import load_corpus
from datamodules.corpora.gap import GapOptions, load_gap
from datamodules.errors import InputError
from datamodules.formats import write_documents
from datamodules.gap_example import GapExample
from tests.documents import document
from tests.ldc_trees import put

RAW = 'Ann met Zoë (a cook) in 1990. She said: "I can\'t stay long, as the last train leaves soon."'
TOKENS = (
    "ann met zoe -LRB- a cook -RRB- in 1990 /. she said : `` i ca n't stay long , as the last "
    "train leaves soon . ''"
)
PAIR = [(0, 0), (1, 1)]
HEADER = "ID\tText\tPronoun\tPronoun-offset\tA\tA-offset\tA-coref\tB\tB-offset\tB-coref\n"


def row(name, text=RAW):
    return f"{name}\t{text}\tShe\t{text.index('She')}\tAnn\t0\tTRUE\tZoë\t8\tFALSE\n"


def test_the_digest_is_of_the_letters_and_digits_alone():
    from datamodules.overlap import text_digest

    letters = b"annmetzoeacookin1990shesaidicantstaylongasthelasttrainleavessoon"
    whole = document([], TOKENS)
    cut = replace(whole, name="other", sentences=(whole.words[:10], whole.words[10:]))
    forms = whole, cut, GapExample("x", RAW, (0, 3), (8, 11), (30, 33))
    assert set(map(text_digest, forms)) == {hashlib.sha256(letters).hexdigest()[:16]}
    assert text_digest(document([], 19)) is text_digest(document([], "_ " * 30)) is None
    assert text_digest(document([], 20)) is not None


def test_a_text_in_two_splits_is_refused_under_any_name_and_tokens(tmp_path):
    write_documents([document([PAIR], TOKENS, "a")], tmp_path / "train.conll")
    put(tmp_path / "test.jsonl", json.dumps({"doc_key": "b", "text": RAW, "clusters": []}))
    with pytest.raises(InputError, match=r"in two splits: a_0 \(train\) and b_0 \(test\)"):
        load_corpus(str(tmp_path))


def test_gap_may_ask_twice_about_a_text_but_in_one_split(tmp_path):
    put(tmp_path / "train.tsv", HEADER + row("a") + row("b"))
    assert len(load_gap(str(tmp_path), GapOptions()).split("train")) == 2
    put(tmp_path / "dev.tsv", HEADER + row("c", RAW.replace("(", "[")))
    with pytest.raises(InputError, match=r"in two splits: a \(train\) and c \(dev\)"):
        load_gap(str(tmp_path), GapOptions())


@pytest.mark.parametrize(("words", "name"), [(4, None), (20, None), (20, "gold")])
def test_predictions_among_the_gold_files_are_refused(tmp_path, words, name):
    answer = document([PAIR], words, "answer")
    gold = {"doc_key": name, "sentences": answer.sentences, "clusters": answer.spans}
    put(tmp_path / "test/gold.jsonl", json.dumps(gold))
    write_documents([answer], tmp_path / "test/out.conll")
    assert len(load_corpus(str(tmp_path)).split("test")) == 2
    write_documents([document([[(0, 0), (2, 2)]], words, "answer")], tmp_path / "test/out.conll")
    with pytest.raises(InputError, match=r"different chains: gold_0 \(test\) and answer_0"):
        load_corpus(str(tmp_path))
