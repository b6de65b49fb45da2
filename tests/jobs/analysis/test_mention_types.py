from dataclasses import replace

import pytest

from datamodules.document import Document, Mention
from datamodules.language import mention_types
from datamodules.language.mention_types import typed, with_entity_types
from tests.documents import document
from tests.lightning_modules.gap.conftest import spacy_model  # noqa: F401

TREEBANK = """
The DT (TOP(S(NP(NP*
mayor NN *)
of IN (PP*
Leeds NNP (NP*)))
thanked VBD (VP*
Captain NNP (NP(NP*
Ada NNP *
Byrne NNP *
's POS *)
crew NN *)
last JJ (NP*
week NN *))
. . *))
She PRP (TOP(S(NP*)
liked VBD (VP*
that DT (NP*)))
"""
MAYOR, LEEDS, BYRNE, CREW, WEEK = (0, 3), (3, 3), (5, 8), (5, 9), (10, 11)
THANKED, SHE, THAT = (4, 4), (13, 13), (15, 15)


@pytest.fixture
def treebank(monkeypatch):
    """A document annotated as OntoNotes is, where parsing would fail."""
    monkeypatch.delattr(mention_types, "parse_sentences")
    words, tags, parses = zip(*map(str.split, TREEBANK.strip().split("\n")), strict=True)
    chains = document([[MAYOR], [LEEDS], [THANKED, THAT], [BYRNE, SHE], [CREW], [WEEK]]).chains
    entities = Mention(3, 3, "GPE"), Mention(6, 7, "PERSON"), Mention(10, 11, "DATE")
    sentences = words[:13], words[13:]
    return Document("d", sentences, chains, tags=tags, parses=parses, named_entities=entities)


def labels(document, label):
    return {m.span: label(m) for chain in document.chains for m in chain}


def heads_and_types(document):
    return labels(document, lambda m: (document.words[m.head], m.mention_type))


def entity_types(document):
    return {span: kind for span, kind in labels(document, lambda m: m.entity_type).items() if kind}


def test_a_treebank_gives_heads_and_types_without_spacy(treebank):
    [result] = typed([treebank])
    assert heads_and_types(result) == {
        MAYOR: ("mayor", "NOM"),
        LEEDS: ("Leeds", "NAM"),
        THANKED: ("thanked", "NOM"),
        THAT: ("that", "PRO"),
        BYRNE: ("Byrne", "NAM"),
        SHE: ("She", "PRO"),
        CREW: ("crew", "NOM"),
        WEEK: ("week", "NOM"),
    }
    assert entity_types(result) == {}


def test_the_corpus_s_own_labels_win(treebank):
    [result] = typed([replace(treebank, chains=((Mention(*MAYOR, "PER", "NAM", head=3),),))])
    assert heads_and_types(result) == {MAYOR: ("Leeds", "NAM")}
    assert entity_types(with_entity_types([result], guess=True)[0]) == {MAYOR: "PER"}


def test_a_name_lends_its_entity_type_to_its_chain(treebank):
    [result] = with_entity_types([treebank], guess=True)
    assert entity_types(result) == {LEEDS: "GPE", BYRNE: "PERSON", SHE: "PERSON", WEEK: "DATE"}


@pytest.mark.usefixtures("spacy_model")
def test_spacy_stands_in_for_missing_annotation():
    text = "Mary Smith said that she met the mayor of London ."
    bare = document([[(0, 1), (4, 4)], [(6, 9)]], text)
    assert heads_and_types(typed([bare])[0]) == {
        (0, 1): ("Smith", "NAM"),
        (4, 4): ("she", "PRO"),
        (6, 9): ("mayor", "NOM"),
    }
    assert entity_types(with_entity_types([bare])[0]) == {}
    [guessed] = with_entity_types([bare], guess=True)
    assert entity_types(guessed) == {(0, 1): "PERSON", (4, 4): "PERSON"}
