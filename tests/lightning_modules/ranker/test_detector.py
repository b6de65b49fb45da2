from dataclasses import replace

import pytest

from benchmarks.detector import measure
from datamodules.document import Mention
from datamodules.language import syntax
from lightning_modules.ranker.detector import candidates, find_mentions
from lightning_modules.ranker.settings import RankerSettings
from lightning_modules.ranker.speakers import find_speakers, quotations
from lightning_modules.ranker.tree import trees
from tests.tiny import document

pytestmark = pytest.mark.usefixtures("spacy_model")


def tree_of(text, **more):
    (tree,) = trees([document("d", text, **more)])
    return tree


def texts(tree, mentions):
    return [" ".join(tree.document.words[m.start : m.end + 1]) for m in mentions]


def detected(text, **settings):
    tree = tree_of(text)
    return texts(tree, find_mentions(tree, RankerSettings(**settings)))


FOUND = {
    "nouns and pronouns": ("The old sailor mended his nets .", "The old sailor|his nets|his"),
    "a lone determiner, but no modifier": ("The kitchen door hit this .", "The kitchen door|this"),
    "names": ("Mary 's brother visited New York .", "Mary 's brother|Mary 's|New York"),
    "no amount": ("They arrived with twelve .", "They"),
    "nothing inside a name": ("The Bank of England hired them .", "The Bank of England|them"),
    "a relative clause": (
        "The man who sold the boat smiled .",
        "The man who sold the boat|the boat",
    ),
    "a list and its members": (
        "The cook , the maid and the gardener left .",
        "The cook , the maid and the gardener|The cook|the maid|the gardener",
    ),
    "a pronoun in a list": (
        "She and the gardener left .",
        "She and the gardener|She|the gardener",
    ),
    "a pronoun with all": ("They all left .", "They all"),
    "no edge of punctuation": ("Yes , the captain , she said .", "the captain|she"),
    "the wider of two with one head": ("She met Captain John Smith .", "She|Captain John Smith"),
    "the narrower too, before a comma": (
        "Mr. Brown , the baker , smiled .",
        "Mr. Brown , the baker|Mr. Brown|the baker",
    ),
    "a nationality as a noun": ("She met the French .", "She|the French"),
    "a bare noun of time": ("He slept until morning .", "He|morning"),
    "it with no clause": ("It is red .", "It"),
    "it with an ordinary verb": ("It began to roll .", "It"),
}


@pytest.mark.parametrize(("text", "expected"), FOUND.values(), ids=FOUND)
def test_what_is_a_mention(text, expected):
    assert detected(text) == expected.split("|")


@pytest.mark.parametrize(
    ("text", "rejected", "is_basic"),
    [
        ("Ahem , the doctor said .", "Ahem", True),
        ("She is French .", "French", True),
        ("He visited U.S. and Canada .", "U.S.", True),
        ("It is clear that she left .", "It", True),
        ("It was said that she left .", "It", True),
        ("It would be a mistake to leave .", "It", True),
        ("It seems that she left .", "It", True),
        ("It turns out that she left .", "It", True),
        ("No sailor saw nothing .", "No sailor", False),
        ("She bought dozens of apples .", "apples", False),
        ("She drank water with fresh bread until midnight .", "water", False),
        ("She drank water with fresh bread until midnight .", "fresh bread", False),
        ("The price rose 5 % .", "5 %", False),
        ("She paid ten dollars .", "ten dollars", False),
    ],
)
def test_each_filter(text, rejected, is_basic):
    tree = tree_of(text)
    assert rejected in texts(tree, candidates(tree, possessive_endings=True))
    assert rejected not in detected(text)
    assert (rejected not in detected(text, mention_filters="basic")) == is_basic


def test_possessive_endings_can_be_left_out():
    found = detected("Mary 's brother visited New York .", possessive_endings=False)
    assert found == ["Mary 's brother", "Mary", "New York"]


def test_gold_mentions_bring_their_boundaries_alone():
    tree = tree_of("The old sailor mended his nets .")
    chains = ((Mention(4, 4), Mention(0, 2, "PER", "NOM", head=0)), (Mention(4, 5),))
    tree.document = replace(tree.document, chains=chains)
    found = find_mentions(tree, RankerSettings(mentions="gold"))
    assert [(*m.span, m.head, m.entity_type) for m in found] == [
        (0, 2, 2, None),
        (4, 5, 5, None),
        (4, 4, 4, None),
    ]


def test_head_recall_counts_a_detected_mention_once():
    # Detected: "The old sailor", "his nets", "his". The key's first two mentions share a head.
    key = document("d", "The old sailor mended his nets .", [[(1, 2), (2, 2)], [(4, 4)], [(3, 3)]])
    detection = measure([key], RankerSettings())
    assert (detection.heads.recall, detection.heads.precision) == (2 / 4, 2 / 3)
    assert (detection.spans.recall, detection.spans.precision) == (1 / 4, 1 / 3)


def test_given_words_and_sentences_are_kept_and_parsed_once(monkeypatch):
    monkeypatch.setattr(syntax, "_LONGEST_SENTENCE", 7)
    sentences = [["Ann", "left", ".", "Bob", "came", "."], [], ["", "do n't", " "], ["go"] * 9]
    (parse,) = syntax.parse_sentences([sentences])
    assert parse.sentences == [0] * 6 + [2] * 3 + [3] * 9
    assert [parse.sentences[head] for head in parse.heads] == parse.sentences
    assert parse.tags[:3] == ["NNP", "VBD", "."]
    monkeypatch.setattr(syntax, "_pipeline", None)
    assert list(syntax.parse_sentences([sentences])) == [parse]


@pytest.mark.parametrize("marks", ['" "', "\u201c \u201d", "\u2018 \u2019", "`` ''", "' '"])
def test_a_quotation_has_its_own_speaker(marks):
    text = (
        "{0} I know you , {1} said Mary , {0} and I trust you . {1} | {0} I do not . {1} | I left"
    )
    speakers = find_speakers(tree_of(text.format(*marks.split())))
    first, mary, second, reply, narrator = (speakers.of_word[at] for at in (1, 7, 11, 17, 22))
    assert first == second == speakers.named_by[7]
    assert len({first, reply, narrator}) == 3
    assert mary == narrator


def test_a_quotation_that_is_never_closed_does_not_turn_the_rest_inside_out():
    tree = tree_of('" One . | " Two . " | She left . | " Three . "')
    assert quotations(tree) == [range(7), range(10, 14)]


def test_a_name_is_matched_to_the_corpus_speakers():
    labels = ("Bob_Stone",) * 4 + ("Ann_Lee",) * 3
    speakers = find_speakers(tree_of("I thank Ann . | I agree .", speakers=labels))
    assert speakers.named_by == {2: speakers.of_word[4]}
    assert speakers.of_word[0] != speakers.of_word[4]
