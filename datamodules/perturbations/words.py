"""Which words of a document a perturbation may touch, and which mention each belongs to."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate

from datamodules.document import Document, Mention, MentionType, Span
from datamodules.language import pronouns
from datamodules.language.mention_types import parse_documents
from datamodules.spelling import plain

# The Penn Treebank's tags, then those of Universal Dependencies.
VERBS = frozenset(("VB", "VBD", "VBG", "VBN", "VBP", "VBZ", "VERB", "AUX"))
MODIFIERS = frozenset(("JJ", "JJR", "JJS", "RB", "RBR", "RBS", "ADJ", "ADV"))
PROPER_NOUNS = frozenset(("NNP", "NNPS", "PROPN"))
COMMON_NOUNS = frozenset(("NN", "NNS", "NOUN"))
NOUNS = COMMON_NOUNS | PROPER_NOUNS
PLURALS = frozenset(("NNS", "NNPS"))
_PRONOUNS = frozenset(("PRP", "PRP$", "WP", "WP$", "WDT", "PRON"))
_KNOWN = VERBS | MODIFIERS | NOUNS | _PRONOUNS

_ALSO_NOUNS = frozenset(("US", "IT", "I", "mine", "Mine"))
_CLITIC = re.compile("['\u2019](s|d|m|t|ll|re|ve|em)|n['\u2019]t", re.IGNORECASE)
# Universal Dependencies gives modals the tag of `be`, and the Treebank calls `not` an adverb.
_MODAL = re.compile("can|ca|could|may|might|must|shall|sha|should|will|wo|would", re.IGNORECASE)


class Words:
    """A document's words, with their tags and the mentions that own them."""

    def __init__(self, document: Document, tags: Sequence[str]) -> None:
        self.document, self.tags = document, tags
        self.mentions = [mention for chain in document.chains for mention in chain]

    def __getitem__(self, at: int) -> str:
        return self.document.words[at]

    def own(self, mention: Mention) -> set[int]:
        """A mention's words, less those of the mentions nested in it."""
        return self._own[mention.span]

    def owned_by(self, mention_type: MentionType) -> set[int]:
        return {at for m in self.mentions if m.mention_type == mention_type for at in self.own(m)}

    def may_change(self, at: int) -> bool:
        """Whether a word may be changed: it is no pronoun, clitic, number or punctuation."""
        word = plain(self[at])
        return any(map(str.isalpha, word)) and not (_CLITIC.fullmatch(word) or self.is_pronoun(at))

    def is_pronoun(self, at: int) -> bool:
        """Whether its mention, its tag or its spelling makes a word a pronoun.

        Taggers miss some.
        """
        word, tag = self[at], self.tags[at]
        listed = word.lower() in pronouns.PERSONAL and not (word in _ALSO_NOUNS and tag in NOUNS)
        return listed or tag in _PRONOUNS or at in self._pronouns

    def context(self, classes: frozenset[str]) -> Iterator[int]:
        """The words with one of these tags that no mention covers."""
        covered = {at for mention in self.mentions for at in range(mention.start, mention.end + 1)}
        for at, tag in enumerate(self.tags):
            if tag in classes and at not in covered and self.may_change(at):
                modal = tag == "AUX" and _MODAL.fullmatch(self[at])
                if not modal and self[at].lower() != "not":
                    yield at

    @cached_property
    def sentence_starts(self) -> set[int]:
        return set(accumulate(map(len, self.document.sentences), initial=0))

    @cached_property
    def edges(self) -> set[int]:
        """The words just before which a mention, a sentence or a speaker's turn starts or ends."""
        speakers = self.document.speakers or ()
        turns = (at for at in range(1, len(speakers)) if speakers[at] != speakers[at - 1])
        bounds = (at for mention in self.mentions for at in (mention.start, mention.end + 1))
        return {*self.sentence_starts, *turns, *bounds}

    @cached_property
    def _pronouns(self) -> set[int]:
        return self.owned_by("PRO")

    @cached_property
    def _own(self) -> dict[Span, set[int]]:
        own: dict[Span, set[int]] = {}
        around: list[Span] = []
        for start, end in sorted({m.span for m in self.mentions}, key=lambda s: (s[0], -s[1])):
            own[start, end] = set(range(start, end + 1))
            around = [outer for outer in around if outer[1] >= start]
            for outer in around:
                if outer[1] >= end:
                    own[outer] -= own[start, end]
            around.append((start, end))
        return own


def has_known_tags(document: Document) -> bool:
    return not _KNOWN.isdisjoint(document.tags or ())


def tagged(documents: Sequence[Document]) -> list[Words]:
    """Pair each document with its own tags, or with spaCy's where it has none of a known set."""
    own = [d.tags if has_known_tags(d) else None for d in documents]
    untagged = [document for document, tags in zip(documents, own, strict=True) if not tags]
    parses = parse_documents(untagged) if untagged else iter(())
    return [Words(d, tags or next(parses).tags) for d, tags in zip(documents, own, strict=True)]


def in_case_of(original: str, word: str) -> str:
    """Spell `word` in capitals, with one capital or with none, as `original` is."""
    letters = list(filter(str.isalpha, original))
    if len(letters) > 1 and original.isupper():
        return word.upper()
    word = word.lower()
    if letters and letters[0].isupper():
        return re.sub(r"[^\W\d_]", lambda letter: letter[0].title(), word, count=1)
    return word
