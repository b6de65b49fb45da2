from pathlib import Path

import pytest

from datamodules.document import Document, Mention
from datamodules.formats import read_documents
from jobs.scoring.chains import score_files
from lightning_modules.metrics import assignment
from lightning_modules.metrics.chains import MEASURES, score_document
from tests.corefud.samples import CASES, case_files, treebank, with_zero
from tests.ldc_trees import put

MATCHES = ("exact", "head", "partial")
SOUND = [number for number, case in enumerate(CASES, 1) if not case["id_clash"]]


@pytest.mark.parametrize("number", SOUND)
def test_scores_are_the_official_scorers(number):
    case, key, response = case_files(number)
    for match, by_singletons in case["scores"].items():
        for singletons, official in by_singletons.items():
            ours = score_files(key, response, singletons, match=match).as_json()
            for name, figures in official.items():
                wanted = figures if name == "conll" else {part: figures[part] for part in MEASURES}
                assert ours[name] == pytest.approx(wanted, abs=1e-6), (match, singletons, name)


def test_a_book_is_paired_by_components_with_the_same_result(monkeypatch):
    monkeypatch.setattr(assignment, "MAX_DENSE_CELLS", 0)
    for number in range(27, 34):
        case, key, response = case_files(number)
        for match in MATCHES:
            official = case["scores"][match]["keep"]["conll"]
            assert score_files(key, response, "keep", match=match).conll == pytest.approx(official)


def test_zeros_that_trade_ids_still_pair_and_one_with_no_deps_pairs_by_its_id():
    """The official scorer loses a pair in the first, and divides by zero in the second."""
    rows = "1 a 0 (e1--1), 1.1 _ {} (e{}--1), 1.2 _ {} (e{}--1), 2 b 1 (e2--1)"
    key = put(Path("key.conllu"), treebank("d", rows.format(1, 1, 2, 2)))
    swapped = put(Path("swapped.conllu"), treebank("d", rows.format(2, 2, 1, 1)))
    bare = put(Path("bare.conllu"), key.read_text().replace("1:nsubj", "_"))
    assert [score_files(key, response).conll for response in (swapped, bare)] == [1, 1]


@pytest.mark.parametrize("match", MATCHES)
def test_every_command_takes_the_match(match, run):
    case, key, response = case_files(54)
    flags = "--match", match, "--singletons", "drop", "--json"
    official = pytest.approx(case["scores"][match]["drop"]["conll"])
    assert run("score", key, response, *flags)["conll"] == official
    compared = run("compare", key, key, response, *flags)["scores"]["conll"]
    assert (compared["first"]["value"], compared["second"]["value"]) == (1, official)
    assert run("analyze", key, response, *flags)["overall"]["conll"] == official


def test_analysis_takes_a_matched_mention_as_found(run):
    _, key, response = case_files(1)
    exact, head = (run("analyze", key, response, "--match", m, "--json") for m in MATCHES[:2])
    assert exact["errors"]["missed"] == exact["errors"]["invented"] > 0
    assert not any(head["errors"].values())


def test_a_response_of_bare_spans_takes_heads_and_inner_empty_nodes_from_the_key():
    rows = "1 a 3 (e1--4, 1.1 _ 2, 2 b 3, 3 c 0 e1) | 1 d 0 (e1--1)"
    key = put(Path("key.conllu"), treebank("d", rows))
    record = '{{"doc_key": "d", "tokens": ["a", "b", "c", "d"], "clusters": [[{}, [3, 3]]]}}'
    whole, part = (put(Path(f"{a}.jsonl"), record.format([a, 2])) for a in (0, 1))
    assert score_files(key, whole).conll == 1
    assert score_files(key, part).muc.f1 == 0
    assert score_files(key, part, match="head").conll == 1


def test_a_key_without_heads_is_named(caplog):
    key = put(Path("key.conllu"), with_zero("d").replace("--2", ""))
    assert score_files(key, key, match="head").conll == 1
    assert "the key states no head for 1 mention(s)" in caplog.text


def test_another_tokenisation_keeps_heads_and_zeros():
    key = put(Path("key.conllu"), with_zero("d"))
    rows = "1 t 3, 2 he 3, 3 cook 4 (e1--1), 4 saw 0, 5 Bob 4 | 1 left. 0, 1.1 _ 1 (e1--1)"
    response = put(Path("response.conllu"), treebank("d", rows))
    assert score_files(key, response, match="head").conll == 1
    assert score_files(key, response).mentions.recall == 0.5


def test_a_zero_is_not_the_word_beside_it():
    [key] = read_documents(put(Path("key.conllu"), with_zero("d")))
    response = Document("d", key.sentences, ((Mention(0, 1), Mention(4, 4)),))
    assert score_document(key, response).mentions.recall == 0.5
