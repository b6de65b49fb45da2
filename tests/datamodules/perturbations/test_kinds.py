"""Each kind on sentences small enough that the right output can be written down."""

from dataclasses import replace

import pytest

from datamodules.document import Mention
from datamodules.errors import InputError
from datamodules.perturbations import perturb
from datamodules.perturbations.kinds import KINDS, RANDOM_KINDS
from tests.datamodules.perturbations.marked import marked, mentions_of, text_of
from tests.documents import chain_texts
from tests.lightning_modules.gap.conftest import spacy_model  # noqa: F401

STORY = marked(
    "[a:PER:NAM Mrs./NNP Ortega/NNP ] quietly/RB sold/VBD "
    "[b:VEH:NOM [a:PER:PRO her/PRP$ ] painted/VBN boat/NN ] in/IN [c:GPE:NAM Lima/NNP ] . // "
    "Wept/VBD [d:PER:NOM the/DT old/JJ sailor/NN ] , bitter/JJ ."
)


def texts(kind, *documents, seed=0):
    documents = [marked(d, f"d{n}") if isinstance(d, str) else d for n, d in enumerate(documents)]
    return " ## ".join(map(text_of, perturb(documents, kind, seed).documents))


@pytest.mark.parametrize(
    ("kind", "first", "second", "changed"),
    [
        ("nam-unseen", "Mrs. Agetro quietly sold her painted boat in Amil .", None, 2),
        ("nam-diff-type", "Lima quietly sold her painted boat in Mrs. Ortega .", None, 3),
        (
            "nom-unseen",
            "Mrs. Ortega quietly sold her detniap taob in Lima .",
            "Wept eht dlo rolias , bitter .",
            5,
        ),
        (
            "nom-diff-type",
            "Mrs. Ortega quietly sold her painted sailor in Lima .",
            "Wept the old boat , bitter .",
            2,
        ),
        (
            "verb-unseen",
            "Mrs. Ortega quietly dlos her painted boat in Lima .",
            "Tpew the old sailor , bitter .",
            2,
        ),
        (
            "verb-seen",
            "Mrs. Ortega quietly wept her painted boat in Lima .",
            "Sold the old sailor , bitter .",
            2,
        ),
        (
            "adj-adv-unseen",
            "Mrs. Ortega ylteiuq sold her painted boat in Lima .",
            "Wept the old sailor , rettib .",
            2,
        ),
        (
            "adj-adv-seen",
            "Mrs. Ortega bitter sold her painted boat in Lima .",
            "Wept the old sailor , quietly .",
            2,
        ),
    ],
)
def test_a_kind_does_what_table_6_shows(kind, first, second, changed):
    done = perturb([STORY], kind)
    assert text_of(done.documents[0]) == f"{first} // {second or 'Wept the old sailor , bitter .'}"
    assert (done.changed, done.words, done.share) == (changed, 17, changed / 17)


def test_nominals_of_the_same_type_keep_type_number_and_case():
    text = (
        "[a:PER:NOM Uncle/NN ] and/CC [b:PER:NOM a/DT nurse/NN ] drove/VBD "
        "[c:PER:NOM cooks/NNS ] and/CC [d:PER:NOM spies/NNS ] by/IN "
        "[e:VEH:NOM VAN/NN ] to/IN [f:VEH:NOM the/DT ship/NN ]"
    )
    for seed in range(5):
        found = texts("nom-same-type", text, seed=seed)
        assert found == "Nurse and a uncle drove spies and cooks by SHIP to the van"


def test_the_kinds_are_in_the_order_of_table_7():
    rows = "NAM-Unseen NAM-DiffType NOM-Unseen NOM-DiffType NOM-SameType Verb-Unseen Verb-Seen "
    rows += "Adj-Adv-Unseen Adj-Adv-Seen"
    assert list(KINDS) == rows.lower().replace("type", "-type").split()
    assert [KINDS.index(kind) + 2 for kind in RANDOM_KINDS] == [3, 5, 6, 8, 10]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("MR. BROWN", "MR. NWORB"),
        ("Mission Specialist Ride", "Mission Specialist Edir"),
        ("Mission Hill", "Noissim Llih"),
        ("Lady - in - waiting Grey", "Lady - in - waiting Yerg"),
        ("Cemex S.A. de C.V.", "Xemec S.A. de C.V."),
        ("Snake River Airlines Inc.", "Ekans River Airlines Inc."),
        ("St. Ives 's", "Ts. Sevi 's"),
        ("McCoy's -LRB- 1984 -RRB-", "Yoccm's -LRB- 1984 -RRB-"),
        ("Jose\u0301 Ne\u0301ro", "E\u0301soj Ore\u0301n"),
    ],
)
def test_an_unseen_name_keeps_its_affixes_and_its_case(name, expected):
    tagged = " ".join(f"{word}/NNP" for word in name.split())
    assert texts("nam-unseen", f"[a:PER:NAM {tagged} ]") == expected


def test_a_word_of_any_nominal_stays_in_a_name_but_a_nested_name_is_no_such_word():
    names = "[a:FAC:NAM Orchard/NNP Mill/NNP ] of/IN [b:PER:NAM Ruiz/NNP ]"
    nominal = "[c:FAC:NOM [b:PER:NAM Ruiz/NNP ] 's/POS mill/NN ]"
    assert texts("nam-unseen", names) == "Drahcro Llim of Ziur"
    assert texts("nam-unseen", names, nominal) == "Drahcro Mill of Ziur ## Ziur 's mill"
    assert texts("nom-unseen", nominal) == "Ruiz 's llim"


@pytest.mark.parametrize(
    "tags", ["PRP VBZ VBN CC MD RB VB RB CC VBD RB", "PRON AUX VERB X AUX PART VERB ADV X AUX PART"]
)
def test_auxiliaries_change_but_not_modals_clitics_or_negation(tags):
    words = ["It", "'s", "gone", "and", "could", "not", "stay", "long", "or", "had", "n't"]
    text = " ".join(map("/".join, zip(words, tags.split(), strict=True)))
    assert texts("verb-unseen", text) == "It 's enog and could not yats long or dah n't"
    assert texts("adj-adv-unseen", text) == "It 's gone and could not stay gnol or had n't"


def test_pronouns_stay_though_they_are_no_mentions():
    text = "[a:PER:NOM thy/NN ^son/NN who/WP saw/VBD them/PRP ]"
    assert texts("nom-unseen", text) == "thy nos who was them"


def test_a_chain_of_names_becomes_a_chain_of_names_in_every_document():
    first = (
        "[a:PER:NAM Ada/NNP Byron/NNP ] , poor/JJ [a:PER:NAM Ada/NNP ] , [a:PER:NAM ADA/NNP ] , "
        "[a:PER:NAM Ada/NNP ]"
    )
    second = (
        "[a:PER:NAM Ada/NNP ] , [b:GPE:NAM Rome/NNP ] , "
        "[c:GPE:NAM San/NNP Francisco/NNP ] , [c:GPE:NAM Frisco/NNP ]"
    )
    for seed in range(8):
        one, other = texts("nam-diff-type", first, second, seed=seed).split(" ## ")
        assert (one, other.split(" , ")[0]) in (
            ("San Francisco , poor Frisco , FRISCO , Frisco", "Frisco"),
            ("Frisco , poor San Francisco , SAN FRANCISCO , San Francisco", "San Francisco"),
        )


def test_the_entities_of_a_document_stay_apart_and_seeds_differ():
    def cast(entity_type, names):
        return " ".join(f"[{name}:{entity_type}:NAM {name}/NNP ]" for name in names.split())

    crowds = [cast("PER", names) for names in ("Al Bo Cy", "Di Ed Al", "Flo Gus Bo")]
    outputs = {
        texts("nam-diff-type", *crowds, cast("GPE", "Oslo Lima Bern Riga Kyiv"), seed=seed)
        for seed in range(-2, 8)
    }
    assert len(outputs) == 10
    for output in outputs:
        assert [len(set(text.split())) for text in output.split(" ## ")] == [3, 3, 3, 5]


def test_a_string_of_two_types_gets_a_third_everywhere():
    text = (
        "[a:PER:NAM Paris/NNP ] [b:GPE:NAM Paris/NNP ] [a:PER:NAM Paris/NNP ] "
        "[c:GPE:NAM Troy/NNP ] [d:PER:NAM Helen/NNP ] [e:VEH:NAM Argo/NNP ]"
    )
    for seed in range(5):
        assert texts("nam-diff-type", text, seed=seed).startswith("Argo Argo Argo ")


def test_labels_follow_their_words_when_lengths_change():
    before = marked(
        "[k:PER:NOM the/DT ^king/NN of/IN [f:GPE:NAM France/NNP ] ] paid/VBD "
        "[b:ORG:NAM ^Bank/NN of/IN Leeds/NNP ] for/IN [f:GPE:PRO it/PRP ] today/NN",
        speakers=tuple("aaaaabbbccc"),
        parses=(
            *("(TOP(S(NP(NP*", "*)", "(PP*", "(NP*)))", "(VP*"),
            *("(NP(NP*)", "(PP*", "(NP*)))", "(PP*", "(NP*))", "(NP*))))"),
        ),
        named_entities=(Mention(3, 3, "GPE"), Mention(5, 7, "ORG"), Mention(10, 10, "DATE")),
    )
    (after,) = perturb([before], "nam-diff-type").documents
    assert text_of(after) == "the king of Bank of Leeds paid France for it today"
    assert chain_texts(after) == [
        ["the king of Bank of Leeds"],
        ["Bank of Leeds", "it"],
        ["France"],
    ]
    labels = [(m.head, m.entity_type) for m in mentions_of(after)]
    assert labels == [(1, "PER"), (3, "ORG"), (9, "ORG"), (7, "GPE")]
    assert "".join(after.speakers) == "aaaaaaabccc"
    assert " ".join(after.tags) == "DT NN IN NN IN NNP VBD NNP IN PRP NN"
    assert " ".join(after.parses) == (
        "(TOP(S(NP(NP* *) (PP* (NP* * *))) (VP* (NP*) (PP* (NP*)) (NP*))))"
    )
    entities = [(*entity.span, entity.entity_type) for entity in after.named_entities]
    assert entities == [(3, 5, "ORG"), (7, 7, "GPE"), (10, 10, "DATE")]


def test_a_tree_is_dropped_if_a_name_crosses_its_phrases():
    text = "to/IN [a:PER:NAM Ann/NNP Lee/NNP ] saw/VBD [b:GPE:NAM Oslo/NNP ]"
    before = marked(text, parses=("(S(PP*", "*)", "(S*", "*", "*))"))
    (after,) = perturb([before], "nam-diff-type").documents
    assert (text_of(after), after.parses) == ("to Oslo saw Ann Lee", None)


def test_a_nominal_with_a_wrong_head_still_has_its_noun_swapped():
    text = (
        "[a:LOC:NOM the/DT mill/NN stream/NN that/WDT ^ran/VBD dry/JJ ] "
        "[b:PER:NOM boy/NN ] [c:PER:NOM nobody/NN ]"
    )
    assert texts("nom-diff-type", text) == "the mill boy that ran dry stream nobody"


@pytest.mark.parametrize("kind", KINDS)
def test_a_kind_that_can_change_nothing_is_refused(kind):
    for documents in ([], [marked("[a:PER:PRO She/PRP ] !")]):
        with pytest.raises(InputError, match=f"{kind} would change no word: it needs"):
            perturb(documents, kind)


@pytest.mark.parametrize("kind", ["nam-diff-type", "nom-diff-type"])
def test_one_type_is_too_few_for_a_different_one(kind):
    chains = tuple(tuple(replace(m, entity_type="PER") for m in chain) for chain in STORY.chains)
    with pytest.raises(InputError, match="two entity types"):
        perturb([replace(STORY, chains=chains)], kind)


def test_tags_of_an_unknown_set_gain_none_of_spacy_s(spacy_model):  # noqa: F811
    story = replace(STORY, tags=("X",) * len(STORY.words))
    for kind in ("verb-seen", "nam-diff-type"):
        (after,) = perturb([story], kind).documents
        assert after.tags == ("X",) * len(after.words)
