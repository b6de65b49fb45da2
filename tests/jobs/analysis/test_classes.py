import random
from collections import Counter
from dataclasses import replace

import pytest

from datamodules.chains import without_singletons
from datamodules.document import Document, Mention
from datamodules.formats import read_documents
from jobs.analysis.classes import CLASSES, class_scores, classify
from jobs.analysis.verdicts import judge
from tests.jobs.analysis.worked import KEY, RESPONSE, marked
from tests.lightning_modules.gap.conftest import spacy_model  # noqa: F401

# The class of the last mention.
WORKED = [
    ("NAM-e", "[1:NAM Ann Lee ] sang . [1:NAM Lee ] bowed . [1:NAM ANN LEE ] left"),
    ("NAM-p", "[1:NAM Ann Lee ] sang , and we thanked [1:NAM Mrs. Lee ]"),
    ("NAM-p", "[1:NOM the harbour ] is called [1:NAM Grey Harbour ]"),
    ("NAM-p", "[1:NAM the US ] signed , as [1:NAM US ] law allows"),
    ("NAM-n", "[1:NAM the Isle of Man ] is also [1:NAM the Rock of Mona ]"),
    ("NAM-n", "[2:NAM Lee ] saw [1:PRO her ] , the other [1:NAM Lee ]"),
    ("NAM-na", "[2:NAM Paris ] never saw [1:NAM Paris ]"),
    ("NOM-e", "[1:NOM The dog ] barked until we fed [1:NOM the dog ]"),
    ("NOM-p", "[1:NOM a dog ] barked until we fed [1:NOM the dog ]"),
    ("NOM-n", "[1:NOM the cook 's big , old dog ] is [1:NOM the town 's fat , lazy pet ]"),
    ("NOM-n", "[1:NOM his dog ] barked until he fed [1:NOM his pet ]"),
    ("NOM-na", "we fed [1:NOM a dog ]"),
    ("PRO-1/2", "[1:NAM Ann ] said : ask [1:PRO me ]"),
    ("PRO-1/2", "[1:NAM Ann ] , know [1:PRO thyself ]"),
    ("PRO-1/2", "[1:NOM Boys ] , come here , [1:PRO you two ]"),
    ("PRO-G3", "[1:PRO She ] sang , and [1:PRO she ] bowed"),
    ("PRO-G3", "[1:NAM Tom ] cut [1:PRO himself ]"),
    ("PRO-U3", "[1:NOM the mill ] lost [1:PRO its ] roof"),
    ("PRO-U3", "[1:NOM the women ] said that [1:PRO they ] knew"),
    ("PRO-oa", "[1:NOM the cook ] [1:PRO who ] left"),
    ("PRO-oa", "[1:NOM the cooks ] left , [1:PRO both of them ]"),
    ("PRO-na", "[1:PRO It ] rained"),
    ("PRO-na", "[2:NAM Ann ] saw [1:PRO me ]"),
]


@pytest.mark.parametrize(("expected", "text"), WORKED)
def test_each_class(expected, text):
    classes = classify(marked(text))
    assert classes[max(classes)] == expected


def test_the_classes_are_table_5_s():
    assert tuple(dict.fromkeys(name for name, _ in WORKED)) == CLASSES


def test_of_two_mentions_that_start_together_the_shorter_is_first():
    key = marked("[1:NAM [1:NAM Ann ] herself ]")
    assert classify(key) == {(0, 0): "NAM-na", (0, 1): "NAM-p"}


def test_scores_worked_by_hand():
    scores = class_scores([marked(KEY)], [marked(RESPONSE)])
    rows = scores.as_json()
    counts = {name: (row["mentions"], row["found"], row["resolved"]) for name, row in rows.items()}
    assert {name: row for name, row in counts.items() if any(row)} == {
        "NAM-na": (2, 1, 1),
        "NAM-p": (1, 1, 1),
        "NOM-na": (2, 2, 1),
        "NOM-p": (1, 1, 1),
        "PRO-G3": (4, 4, 2),  # `him` is right: the invented `Rain` is passed over
    }
    assert list(rows["NAM-na"].values())[:3] == [0.2, 0.5, 1]
    assert list(rows["NAM-e"].values())[:3] == [0, None, None]
    flat = scores.flat()
    assert (flat["PRO-G3/resolution_accuracy"], flat["PRO-1/2/size"]) == (0.5, 0)
    assert len(flat) == 13 + 5 * 2


@pytest.mark.parametrize(
    ("response", "verdicts"),
    [
        ("[1 x ] [1 a ] b c d", "invented false_link missed missed missed"),
        ("[1 x ] a b [1 c ] d", "invented missed missed wrong_link missed"),
        ("x [1 a ] [1 b ] [1 c ] [1 d ]", "right false_link wrong_link wrong_link"),
        ("x [1 a ] [2 b ] [3 c ] [4 d ]", "right right no_link no_link"),
    ],
    ids=["first mention to an invention", "anaphor to an invention", "one chain", "no links"],
)
def test_verdicts(response, verdicts):
    key = marked("x [1 a ] [2 b ] [1 c ] [2 d ]")
    assert [mention.verdict for mention in judge(key, marked(response))] == verdicts.split()


@pytest.mark.parametrize(
    ("last", "antecedent"),
    [("ann lee", (0, 1)), ("Mrs. Lee", (2, 3)), ("the cook", (4, 4))],
    ids=["the same string", "a content word", "the nearest"],
)
def test_which_earlier_mention_of_its_chain_a_mention_is_linked_to(last, antecedent):
    key = marked(f"[1 Ann Lee ] [2 Tom Lee ] [3 it ] [1 {last} ]")
    response = marked(f"[1 Ann Lee ] [1 Tom Lee ] [1 it ] [1 {last} ]")
    judged = judge(key, response)[-1]
    assert judged.response.antecedent == antecedent
    assert (judged.verdict == "right") == (antecedent == (0, 1))


def test_a_dropped_singleton_costs_recall_and_not_accuracy():
    row = class_scores([marked(KEY)], [without_singletons(marked(KEY))]).as_json()["NOM-na"]
    assert (row["mention_recall"], row["resolution_accuracy"]) == (0.5, 1)


def random_key(draw):
    """Its mentions nest, cross and repeat, in chains that are in no order."""
    words = draw.choices(["the", "Ann", "ann", "dog", "I", "she", "it", "who", ",", ""], k=30)
    chains = [[] for _ in range(draw.randint(1, 6))]
    for start in draw.choices(range(28), k=draw.randrange(25)):
        kind = draw.choice(["NAM", "NOM", "PRO"])
        draw.choice(chains).append(Mention(start, start + draw.choice([0, 0, 1, 2]), None, kind))
    return Document("d", (tuple(words[:9]), tuple(words[9:])), tuple(map(tuple, chains)))


def assert_partitioned_and_perfect(keys):
    shuffled = [replace(key, chains=tuple(c[::-1] for c in key.chains[::-1])) for key in keys]
    rows = class_scores(keys, shuffled).as_json()
    spans = sum(len({span for chain in key.spans for span in chain}) for key in keys)
    assert sum(row["mentions"] for row in rows.values()) == spans
    assert sum(row["size"] for row in rows.values()) == pytest.approx(1)
    assert all(row["mentions"] == row["found"] == row["resolved"] for row in rows.values())
    return Counter({name: row["mentions"] for name, row in rows.items()})


def test_random_keys_are_partitioned_and_perfect_against_themselves():
    draw = random.Random(0)
    sizes = assert_partitioned_and_perfect([random_key(draw) for _ in range(300)])
    assert all(sizes.values())


@pytest.mark.usefixtures("spacy_model")
@pytest.mark.parametrize(("corpus", "files"), [("litbank", "*.ann"), ("gum", "*.conllu")])
def test_real_keys_are_partitioned_and_perfect_against_themselves(public_data, corpus, files):
    keys = [read_documents(path)[0] for path in sorted(public_data(corpus).rglob(files))[:4]]
    sizes = assert_partitioned_and_perfect(keys)
    firsts = sizes["NAM-na"] + sizes["NOM-na"] + sizes["PRO-na"]
    assert firsts == sum(len(key.chains) for key in keys)
    assert len(+sizes) >= 12
