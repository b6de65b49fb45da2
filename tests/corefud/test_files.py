from dataclasses import replace
from pathlib import Path

import pytest
from udapi.block.corefud.movehead import MoveHead

from datamodules.errors import InputError
from datamodules.formats import read_documents, write_documents
from datamodules.language.trees import with_heads
from datamodules.nodes import from_empty_words, head_of, with_empty_words
from jobs.scoring.chains import score_chains
from tests.corefud.samples import (
    CASES,
    by_udapi,
    case_files,
    treebank,
    udapi_document,
    with_zero,
    without_coreference,
)
from tests.documents import chain_texts
from tests.ldc_trees import put

OUT = Path("out.conllu")


@pytest.mark.parametrize("number", range(21, len(CASES) + 1))
def test_udapi_reads_a_converted_file_as_the_original(number):
    _, *files = case_files(number)
    for file in files:
        write_documents(read_documents(file), OUT)
        assert by_udapi(OUT) == by_udapi(file)
        assert without_coreference(OUT) == without_coreference(file)


@pytest.mark.parametrize(
    ("corpus", "mentions"), [("es_ancora", 7161), ("ru_rucor", 2297), ("ko_ecmt", 11103)]
)
def test_corefud_converts_whole_and_scores_100(corpus, mentions, public_data):
    file = next(public_data("corefud").rglob(f"{corpus}-corefud-dev.conllu"))
    keys = read_documents(file)
    assert {key.language for key in keys} == {corpus[:2]}
    write_documents(keys, OUT)
    chains, converted = by_udapi(OUT), read_documents(OUT)
    assert chains == by_udapi(file)
    assert sum(map(len, chains)) == sum(len(c) for key in keys for c in key.chains) == mentions
    assert without_coreference(OUT) == without_coreference(file)
    for match in ("exact", "head", "partial"):
        assert score_chains(keys, converted, match=match).conll == 1


def test_heads_from_the_tree_are_those_of_udapi():
    for number in range(21, 41):
        _, file, _ = case_files(number)
        moved = udapi_document(file)
        MoveHead(keep_head_if_possible=False).run(moved)
        moved.store_conllu("moved.conllu")
        [expected] = read_documents(Path("moved.conllu"))
        chains = tuple(tuple(replace(m, head=None) for m in chain) for chain in expected.chains)
        ours = with_heads(replace(expected, chains=chains))
        assert [list(map(head_of, c)) for c in ours.chains] == [
            list(map(head_of, c)) for c in expected.chains
        ]


def test_a_model_reads_empty_nodes_as_words_and_its_chains_come_back():
    [key] = read_documents(put(Path("a.conllu"), with_zero("d")))
    read = with_empty_words(key)
    assert read.sentences == (("the", "cook", "saw", "Bob"), ("_nsubj", "left", "."))
    assert chain_texts(read) == [["the cook", "_nsubj"]]
    assert from_empty_words(key, read.chains) == key.chains


@pytest.mark.parametrize("suffix", [".jsonl", ".conll"])
def test_other_formats_count_what_they_cannot_hold(suffix, caplog):
    rows = "1 a 0 (e1[1/2]--1), 1.1 _ 1 (e1--1), 2 b 1, 3 c 1 (e1[2/2]--1)"
    write_documents(read_documents(put(OUT, treebank("d", rows))), Path(f"out{suffix}"))
    assert read_documents(Path(f"out{suffix}"))[0].spans == [[(0, 2)]]
    assert "1 zero mention(s) were left out" in caplog.text
    assert "1 mention(s) with a gap" in caplog.text


def test_an_untidy_file_is_written_as_the_tidy_one():
    tidy = with_zero("a") + with_zero("b")
    untidy = "\ufeff" + tidy.replace("\n\n", "\n").replace("\t", " ").replace("\n", " \r\n")
    write_documents(read_documents(put(Path("a.conllu"), untidy)), OUT)
    assert OUT.read_text() == tidy.replace("ea1", "e1").replace("eb1", "e2")


def test_links_between_the_old_ids_go_and_a_one_word_mention_precedes_a_closer(caplog):
    text = treebank("d", "1 a 2 (e1--2, 2 b 0 e1)(e2--1)").replace("--1)", "--1)|Bridge=ed1<ed2")
    write_documents(read_documents(put(Path("a.conllu"), text)), OUT)
    assert OUT.read_text().endswith("\tEntity=(e2--1)e1)\n\n")
    assert "1 Bridge or SplitAnte" in caplog.text


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("1 a 0, 2.1 _ 1", ":5: the empty node 2.1 is out of order"),
        ("1 a 0, 1.1 _ 1, 1.1 _ 1", ":6: the empty node 1.1 is out of order"),
        ("1 a 0, 1.0 _ 1", ":5: the empty node 1.0 is out of order"),
        ("1 a 0 | 0.1 _ 1", ":7: no word follows"),
    ],
)
def test_a_misplaced_empty_node_is_named(rows, message):
    with pytest.raises(InputError, match=message):
        read_documents(put(OUT, treebank("d", rows)))
