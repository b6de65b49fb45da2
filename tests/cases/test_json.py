"""JSON as other corpora and tools write it."""

import json

import pytest

from datamodules.errors import InputError
from tests.cases.samples import FERRY, FILES, MILL

WORDS = [word for sentence in MILL["sentences"] for word in sentence]
PRECO = {
    "id": "train_00007",
    "sentences": MILL["sentences"],
    "mention_clusters": [[[2, 2, 3], [0, 2, 4]], [[0, 2, 3], [2, 0, 1]]],
}
WL = {"document_id": "mill", "part_id": 2, "cased_words": WORDS, "sent_id": [4] * 4 + [5, 6, 6, 6]}
WL_SPANS = [[[2, 3], [5, 6]], [[2, 4], [7, 8]]]
TICKET = {"sentences": [["I", "lost", "my", "ticket", "."]], "clusters": [[[0, 0], [2, 2]]]}


def hugging_face(*spans):
    rows = zip(MILL["sentences"], ["Bo", "", "Al"], spans, strict=True)
    return {
        "document_id": "mill",
        "sentences": [
            {"part_id": 2, "words": w, "speaker": s, "coref_spans": c} for w, s, c in rows
        ],
    }


def test_03_preco(records, write):
    assert records("convert", FILES / "03-preco.jsonl") == [{"doc_key": "dev_00001", **FERRY}]
    assert records("convert", write("a.json", PRECO)) == [{"doc_key": "train_00007", **MILL}]


def test_11_wl_coref(records):
    expected = {"doc_key": "nw/harbour_0", "genre": "nw", **FERRY}
    assert records("convert", FILES / "11-wl-coref.jsonl") == [expected]


@pytest.mark.parametrize("field", ["clusters", "span_clusters"])
def test_11_ends_are_left_out_beside_cased_words(records, write, field):
    path = write("in/a.json", WL | {field: WL_SPANS, "speaker": list("aaaabccc")})
    speakers = [list("aaaa"), ["b"], list("ccc")]
    assert records("convert", path.parent) == [{"doc_key": "mill_2", "speakers": speakers, **MILL}]


def test_11_a_response_is_the_span_clusters_beside_the_gold_ones(records, write):
    path = write("a.jsonl", WL | {"clusters": WL_SPANS, "span_clusters": [[[0, 1], [4, 5]]]})
    assert records("convert", path)[0]["clusters"] == MILL["clusters"]
    assert records("convert", "--predictions", path)[0]["clusters"] == [[[0, 0], [4, 4]]]


def test_12_hugging_face_gives_a_document_a_part(records, write):
    assert records("convert", FILES / "12-hugging-face.jsonl") == [
        {"doc_key": "nw/demo/00/harbour_0", "genre": "nw", **FERRY},
        {"doc_key": "nw/demo/00/harbour_1", "genre": "nw", "speakers": [["Speaker#1"] * 5]}
        | TICKET,
    ]
    path = write("a.jsonl", hugging_face([[31, 2, 3], [8, 2, 2]], [], [[8, 0, 0], [31, 2, 2]]))
    speakers = [["Bo"] * 4, ["-"], ["Al"] * 3]
    assert records("convert", path) == [{"doc_key": "mill_2", "speakers": speakers, **MILL}]


@pytest.mark.parametrize(
    ("record", "message"),
    [
        (PRECO | {"mention_clusters": [[[1, 0, 2]]]}, r"\[1, 0, 2\] .* no span of its sentence"),
        (PRECO | {"mention_clusters": [[[0, 1, 1]]]}, "the end is left out"),
        (PRECO | {"mention_clusters": [[[-1, 0, 1]]]}, "no span of its sentence"),
        (PRECO | {"mention_clusters": [[[0, 1]]]}, r"must be \[sentence, start, end\]"),
        (WL | {"clusters": MILL["clusters"]}, "the end is left out"),
        (WL | {"sent_id": [0]}, "'sent_id' has 1 entries for 8 words"),
        (WL | {"part_id": [0, 1]}, "'part_id' must be one whole number"),
        (hugging_face([], [[0, 0, 1]], []), "the end is included"),
    ],
)
def test_a_fault_is_told_in_the_files_own_terms(records, write, record, message):
    with pytest.raises(InputError, match=rf"a\.jsonl:2: .*{message}"):
        records("convert", write("a.jsonl", MILL, record))


def test_chains_in_an_unknown_field_are_not_lost_in_silence(records, write, caplog):
    records("convert", write("a.jsonl", {"tokens": WORDS, "coref_chains": MILL["clusters"]}))
    assert "their 'coref_chains' is not read" in caplog.text


def test_13_a_genre_as_every_key(records, conll_f1):
    first, second = records("convert", path := FILES / "13-genre-as-key.jsonl")
    assert first == {"doc_key": "nw", "genre": "nw", **FERRY}
    assert second == {"doc_key": "nw~2", "genre": "nw", **TICKET}
    assert conll_f1(path, path) == 1


def test_13_only_genres_may_repeat(records, conll_f1, write, tmp_path):
    same_words = MILL | {"clusters": [[[0, 0], [4, 4]]]}
    documents = [("tc", MILL), ("pt", FERRY), ("tc", same_words), *[("PT", TICKET)] * 2]
    path = write("a.jsonl", *({"doc_key": key, **document} for key, document in documents))
    assert len({record["doc_key"] for record in records("convert", path)}) == 5
    assert conll_f1(path, path) == conll_f1(path, tmp_path / "out.jsonl") == 1
    with pytest.raises(InputError, match="twice in this file"):
        records("convert", write("a.jsonl", MILL | {"doc_key": "xy"}, FERRY | {"doc_key": "xy"}))


def test_18_allennlp(conll_f1, write):
    assert conll_f1(FILES / "10-key.conll", FILES / "18-allennlp.jsonl") == 1
    output = json.dumps({"document": WORDS, "clusters": MILL["clusters"]}, indent=2)
    assert conll_f1(write("key.jsonl", MILL | {"doc_key": "m"}), write("a.json", output)) == 1


def test_19_treebank_quotes(conll_f1):
    assert conll_f1(FILES / "19-key.jsonl", FILES / "19-treebank-quotes.jsonl") == 1


@pytest.mark.parametrize("theirs", ["`` ''", "'' ``", '" "', "\u201c \u201d"])
@pytest.mark.parametrize("ours", ["`` ''", '" "', "\u201c \u201d"])
def test_19_every_double_quote_is_the_same_word(conll_f1, write, caplog, ours, theirs):
    def quoting(name, marks):
        words = "{} Bo {} is his name".format(*marks.split()).split()
        return write(name, {"doc_key": "d", "tokens": words, "clusters": [[[0, 2], [4, 5]]]})

    assert conll_f1(quoting("key.jsonl", ours), quoting("a.jsonl", theirs)) == 1
    assert not caplog.text
    with pytest.raises(InputError, match="other words"):
        conll_f1(quoting("key.jsonl", ours), quoting("a.jsonl", "' '"))
