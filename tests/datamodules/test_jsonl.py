import json

import pytest

from datamodules.errors import InputError
from datamodules.formats import write_documents
from tests.datamodules.samples import SUBTOKENS, WORDS
from tests.documents import chain_texts


@pytest.fixture
def parse(read):
    return lambda record, **options: read("a.jsonl", json.dumps(record), **options)[0]


def test_the_usual_form(parse):
    document = parse(WORDS)
    assert (document.name, document.part, document.genre) == ("nw/demo", 3, "nw")
    assert (chain_texts(document), document.speakers) == ([["Ann", "She"]], ("Bo", "Bo", "-", "-"))


def test_subtokens_become_words(parse):
    document = parse(SUBTOKENS)
    assert document.sentences == (("Ann", "fell"), ("She", "wept"))
    assert (document.spans, document.speakers) == ([[(0, 0), (2, 2)]], ("Bo", "Bo", "Al", "Al"))


def test_coref_hoi_predictions_run_together(read):
    record = SUBTOKENS | {
        "tokens": ["Änn", "fell", "She", "wept"],
        "predicted_clusters": [[[7, 8]]],
    }
    text = json.dumps(record) + json.dumps(record | {"doc_key": "nw/other_0"})
    assert [chain_texts(d) for d in read("a.jsonl", text, role="response")] == [[["wept"]]] * 2
    assert [chain_texts(d) for d in read("a.jsonl", text, role="key")] == [[["Änn", "She"]]] * 2


def test_no_predictions_is_not_the_gold(parse):
    assert parse(WORDS | {"predicted_clusters": []}, role="response").chains == ()


def test_fastcoref_characters_leave_out_their_end(parse, caplog):
    text = "Zoë's  dog 🐕 saw her."
    record = {
        "text": text,
        "clusters": [[[0, 3], None, [17, 20]]],
        "clusters_strings": [["Zoë", "her"]],
    }
    assert chain_texts(parse(record)) == [["Zoë", "her"]]
    assert "1 mention(s) are null" in caplog.text


def test_fastcoref_given_words_slices_them(parse):
    record = {"text": ["a", "b", "c"], "clusters": [[[0, 2]]], "clusters_strings": [[["a", "b"]]]}
    assert chain_texts(parse(record)) == [["a b"]]


@pytest.mark.parametrize("field", ["clusters", "clusters_token_offsets"])
def test_flat_tokens_include_their_end(parse, field):
    assert chain_texts(parse({"text": "a b c", "tokens": list("abc"), field: [[[0, 1]]]})) == [
        ["a b"]
    ]


def test_whole_numbers_may_have_a_point(parse):
    assert parse(WORDS | {"clusters": [[[0.0, 0.0], [2.0, 2.0]]]}) == parse(WORDS)


def test_an_indented_array_reads_like_lines(read):
    assert read("a.json", json.dumps([WORDS], indent=2)) == read("a.jsonl", json.dumps(WORDS))


def test_chains_are_optional_only_in_text_to_resolve(parse):
    assert parse({"sentences": [["a"]]}).chains == ()
    with pytest.raises(InputError, match="needs 'clusters'"):
        parse({"sentences": [["a"]], "chains": []}, role="response")


@pytest.mark.parametrize(
    ("record", "message"),
    [
        (WORDS | {"clusters": [[[0, 4]]]}, "outside the text"),
        (WORDS | {"clusters": [[[-1, 0]]]}, "outside the text"),
        (WORDS | {"clusters": [[[2, 1]]]}, "ends before it starts"),
        (WORDS | {"clusters": [[0, 1]]}, r"must be \[start, end\]"),
        (WORDS | {"clusters": [[[True, 1.5]]]}, r"must be \[start, end\]"),
        (WORDS | {"sentences": ["Ann left"]}, "'sentences' must be a list of lists"),
        (WORDS | {"speakers": [["a"]]}, "1 entries for 4 words"),
        (WORDS | {"mention_labels": [[0, 0, "PER", "X", None]]}, "mention_labels"),
        (SUBTOKENS | {"subtoken_map": [0]}, "1 entries for 10 subtokens"),
        (SUBTOKENS | {"subtoken_map": [10**12] * 10}, "upwards from 0"),
        (SUBTOKENS | {"subtoken_map": None}, "no 'subtoken_map'"),
        ({"text": "a b", "clusters": [[[0, 1]]], "clusters_strings": [["b"]]}, "does not slice"),
        ({"text": ["a", "b"], "clusters": [[[0, 1]]]}, "inclusive"),
        ({"words": []}, "needs 'sentences'"),
        ('{"sentences": [', "not valid JSON"),
        ('{"sentences": [], "sentences": []}', "same field twice"),
        ('{"sentences": ' + "[" * 100_000, "nested too deeply"),
        ("3", "expected a JSON object"),
    ],
    ids=range(18),
)
def test_faults_are_named(read, record, message):
    line = record if isinstance(record, str) else json.dumps(record)
    with pytest.raises(InputError, match=rf"a\.jsonl:3: .*{message}"):
        read("a.jsonl", json.dumps(WORDS | {"doc_key": "first"}) + f"\n\n{line}\n")


@pytest.mark.parametrize("rest", [{}, {"predicted_clusters": None}])
def test_a_document_without_predictions_is_never_scored_by_its_gold(read, rest):
    records = [WORDS | {"predicted_clusters": []}, WORDS | {"doc_key": "other"} | rest]
    with pytest.raises(InputError, match=":2: this file has 'predicted_clusters'"):
        read("a.jsonl", "\n".join(map(json.dumps, records)), role="response")


def test_inclusive_character_offsets_are_refused(parse):
    with pytest.raises(InputError, match="end inside a word"):
        parse({"text": "Ann left. She ran.", "clusters": [[[0, 2], [10, 12]]]})


@pytest.mark.parametrize("key", ["story", "story_0", "story_007"])
def test_a_doc_key_is_written_back_as_it_came(parse, tmp_path, key):
    write_documents([parse(WORDS | {"doc_key": key})], tmp_path / "out.jsonl")
    assert json.loads((tmp_path / "out.jsonl").read_text())["doc_key"] == key
