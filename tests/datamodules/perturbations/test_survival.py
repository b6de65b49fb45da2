"""Chains survive every kind: on random documents, real ones and the LDC's layouts."""

from collections import defaultdict
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from datamodules.chains import in_order
from datamodules.corpora import load_corpus
from datamodules.document import Document, Mention
from datamodules.excerpts import excerpts
from datamodules.formats import read_documents, write_documents
from datamodules.perturbations import perturb
from datamodules.perturbations.kinds import KINDS
from tests import ldc_trees
from tests.datamodules.perturbations.marked import assert_chains_survive, marked, mentions_of

TOKENS = [
    tuple(token.split("/"))
    for token in (
        *("Ann/NNP", "Lee/NNP", "Oslo/NNP", "ACME/NNP", "Mr./NNP", "of/IN", "the/DT", "'s/POS"),
        *("her/PRP$", "she/PRP", "cook/NN", "ships/NNS", "ran/VBD", "red/JJ", "soon/RB", ",/,"),
    )
]
# With this in the set, every kind has something to change and long names to put in.
DONORS = marked(
    "[a:PER:NAM Eva/NNP Maria/NNP Ruiz/NNP ] [b:GPE:NAM La/NNP Paz/NNP ] [c:ORG:NAM Fiat/NNP ] "
    "[d:PER:NOM aunt/NN ] [e:PER:NOM pilot/NN ] [f:GPE:NOM town/NN ] "
    "sang/VBD fell/VBD blue/JJ often/RB",
    "donors",
)


@st.composite
def documents(draw):
    """Mentions lie anywhere, so they nest, cross and run over the ends of sentences."""
    words, tags = zip(
        *draw(st.lists(st.sampled_from(TOKENS), min_size=4, max_size=16)), strict=True
    )
    places = st.integers(0, len(words) - 1)
    starts = sorted({0, *draw(st.sets(places, max_size=2)), len(words)})
    chains = defaultdict(list)
    spans = st.tuples(places, st.integers(0, 5)).map(
        lambda span: (span[0], min(sum(span), len(words) - 1))
    )
    for start, end in sorted(draw(st.sets(spans, min_size=2, max_size=8))):
        entity_type = draw(st.sampled_from(["PER", "GPE", "ORG"]))
        mention_type = draw(st.sampled_from(["NAM", "NOM", "NAM", "PRO"]))
        mention = Mention(start, end, entity_type, mention_type, draw(st.integers(start, end)))
        chains[draw(st.integers(0, 3))].append(mention)
    turn = draw(places)
    return Document(
        "random",
        tuple(words[a:b] for a, b in pairwise(starts)),
        in_order(chains.values()),
        speakers=tuple("ab"[at < turn] for at in range(len(words))),
        tags=tags,
    )


def covered(document):
    return {at for m in mentions_of(document) for at in range(m.start, m.end + 1)}


def outside(document):
    inside = covered(document)
    return [word for at, word in enumerate(document.words) if at not in inside]


def pronouns_in(document, mention):
    words = document.words[mention.start : mention.end + 1]
    return [word for word in words if word.lower() in ("her", "she", "he", "him", "i", "they")]


def assert_sound(before, after, kind):
    assert_chains_survive(before, after)
    if kind.startswith(("nam", "nom")):
        assert outside(after) == outside(before)
    else:
        assert after.spans == before.spans
        assert all(after.words[at] == before.words[at] for at in covered(before))
    for was, now in zip(mentions_of(before), mentions_of(after), strict=True):
        assert pronouns_in(after, now) == pronouns_in(before, was)
        if was.mention_type == "PRO" and was.start == was.end:
            assert after.words[now.start : now.end + 1] == (before.words[was.start],)
        if before.speakers:
            speakers = [after.speakers[at] for at in now.span]
            assert speakers == [before.speakers[at] for at in was.span]


@settings(max_examples=120, derandomize=True, deadline=None, database=None)
@given(st.lists(documents(), min_size=1, max_size=2), st.integers(0, 9))
def test_chains_survive_every_kind(drawn, seed):
    before = [*drawn, DONORS]
    for kind in KINDS:
        for pair in zip(before, perturb(before, kind, seed).documents, strict=True):
            assert_sound(*pair, kind)


def assert_written_and_read_back(before, kind, folder):
    after = perturb(before, kind).documents
    assert after != before
    for pair in zip(before, after, strict=True):
        assert_sound(*pair, kind)
    for suffix in ("jsonl", "conll", "conllu"):
        write_documents(after, folder / f"out.{suffix}")
        read = read_documents(folder / f"out.{suffix}")
        assert [(d.sentences, d.spans) for d in read] == [(d.sentences, d.spans) for d in after]
    return after


@pytest.mark.parametrize(
    ("corpus", "pattern"), [("litbank", "*.ann"), ("litbank", "*.conll"), ("gum", "*.conllu")]
)
def test_real_documents(corpus, pattern, public_data, tmp_path):
    """LitBank's CoNLL files have no types, so there spaCy's are used and must not be kept."""
    files = sorted(public_data(corpus).rglob(pattern))[:3]
    before = [next(excerpts(read_documents(file)[0], 700))[1] for file in files]
    for kind in KINDS:
        assert_written_and_read_back(before, kind, tmp_path)


@pytest.mark.parametrize("write", [ldc_trees.write_ace, ldc_trees.write_kbp])
def test_ace_and_kbp(write, tmp_path):
    train = load_corpus(str(write(tmp_path / "release"))).split("train")
    before = [*train, DONORS]  # they have few adjectives
    for kind in KINDS:
        assert_written_and_read_back(before, kind, tmp_path)


def test_ontonotes_keeps_whole_trees(tmp_path):
    before = [*read_documents(ldc_trees.write_ontonotes(tmp_path / "release")), DONORS]
    for kind in KINDS:
        after = assert_written_and_read_back(before, kind, tmp_path)
        for was, now in zip(before[:-1], after, strict=False):
            assert "".join(now.parses).replace("*", "") == "".join(was.parses).replace("*", "")
            assert len(now.named_entities) == 2 - (kind == "nam-diff-type")  # DONORS has none
        if kind in ("nam-unseen", "nam-diff-type"):
            assert all(now.words[0] != was.words[0] for was, now in zip(before, after, strict=True))
