from pathlib import Path

import pytest

from datamodules.corpora import load_corpus
from datamodules.corpora.options import CorpusOptions
from datamodules.corpus import split_digest
from datamodules.errors import InputError
from datamodules.formats import read_documents
from datamodules.language.english import is_foreign, require_english
from datamodules.language.mention_types import parse_documents, typed
from datamodules.language.tokenizer import split_text
from datamodules.perturbations import perturb
from jobs.presets import find_preset
from lightning_modules.ranker.resolver import MentionRanker
from tests.corefud.samples import with_zero
from tests.documents import document
from tests.ldc_trees import put
from tests.stored.release import stored_model

SPANISH = "La cocinera compró pan en el mercado y lo cortó. " * 6


def test_raw_text_is_cut_by_its_languages_rules(run):
    source = put(Path("a.txt"), "L'homme voit Mme. Roy.")
    run("predict", stored_model("span").folder, source, "-o", "a.jsonl", "--language", "FR")
    assert read_documents(Path("a.jsonl"))[0].sentences[0][:2] == ("L'", "homme")
    assert split_text(source.read_text())[0][0] == "L'homme"
    with pytest.raises(InputError, match=r"no rules for the language 'qq'.*xx"):
        split_text("a", "qq")


def test_english_rules_on_other_text_warn_once(caplog):
    split_text("The cook bought bread at the market and cut it. " * 6)
    split_text(SPANISH, "es")
    assert caplog.text == ""
    split_text(SPANISH), split_text(SPANISH)
    assert caplog.text.count("--language") == 1


@pytest.mark.parametrize(
    "use",
    [
        typed,
        parse_documents,
        lambda documents: perturb(documents, "nam-unseen"),
    ],
)
def test_what_is_english_only_refuses_a_stated_language(use):
    documents = read_documents(put(Path("es_a-corefud-dev.conllu"), with_zero("d")))
    with pytest.raises(InputError, match="for English only, and the text's language is es"):
        use(documents)


def test_so_does_stanford():
    corpus = load_corpus("sample", CorpusOptions(language="nl"))
    with pytest.raises(InputError, match="the Stanford system is for English only"):
        MentionRanker.create(find_preset("stanford-ace").settings, corpus)


def test_a_language_that_is_only_guessed_gets_a_warning(caplog):
    require_english([document([], SPANISH)], "this")
    assert "this is for English only, and some text does not look like English" in caplog.text


def test_the_analysis_of_another_language_has_no_classes(run, caplog):
    key = put(Path("es_a-corefud-dev.conllu"), with_zero("d"))
    assert run("analyze", key, key, "--json")["classes"] is None
    assert "English only" in caplog.text


@pytest.mark.parametrize(("corpus", "foreign"), [("gum/dep", False), ("openboek", True)])
def test_real_texts_are_told_apart(corpus, foreign, public_data):
    files = sorted(public_data(corpus).rglob("*.conll*"))[::8]
    assert {is_foreign(d) for file in files for d in read_documents(file)} == {foreign}


def test_a_script_with_no_spaces_does_not_pass_for_english(caplog):
    split_text("\u53a8\u5e08\u4e70\u4e86\u9762\u5305\uff0c\u5979\u5207\u4e86\u5b83\u3002" * 6)
    assert "--language" in caplog.text


def test_a_corpus_of_raw_text_is_cut_by_its_stated_language():
    record = '{"doc_key": "d", "text": "L\'homme voit Roy.", "clusters": [[[13, 16]]]}'
    put(Path("french/test.jsonl"), record)
    (read,) = load_corpus("french", CorpusOptions(language="fr")).split("test")
    assert read.words[:2] == ("L'", "homme")


def test_two_ways_of_matching_are_not_tested_against_each_other():
    put(Path("mine/test.conllu"), with_zero("d"))
    keys = (load_corpus("mine", CorpusOptions(match=m)).split("test") for m in ("exact", "head"))
    assert len(set(map(split_digest, keys))) == 2
