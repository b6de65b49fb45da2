"""The 13 resolution classes of Lu and Ng (2020, section 5), and a response's scores in each."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from datamodules.chains import in_order, without_repeats
from datamodules.document import Chain, Document, Mention, Span
from datamodules.language import pronouns
from datamodules.language.english import require_english
from datamodules.language.mention_types import typed
from datamodules.nodes import on_words
from jobs.analysis.verdicts import Judged, Tally, judge, ratio
from jobs.analysis.wording import wording

MEANINGS = {
    "NAM-e": "name, same string as an antecedent",
    "NAM-p": "name, shares a content word with an antecedent",
    "NAM-n": "name, shares no content word",
    "NAM-na": "name, not anaphoric",
    "NOM-e": "nominal, same string as an antecedent",
    "NOM-p": "nominal, shares a content word with an antecedent",
    "NOM-n": "nominal, shares no content word",
    "NOM-na": "nominal, not anaphoric",
    "PRO-1/2": "pronoun, 1st or 2nd person",
    "PRO-G3": "pronoun, gendered 3rd person",
    "PRO-U3": "pronoun, ungendered 3rd person",
    "PRO-oa": "pronoun, any other anaphor",
    "PRO-na": "pronoun, not anaphoric",
}
CLASSES = tuple(MEANINGS)
MEASURES = ("size", "mention_recall", "resolution_accuracy")
_PERSONS = {"1/2": pronouns.FIRST_OR_SECOND, "G3": pronouns.GENDERED, "U3": pronouns.UNGENDERED}


@dataclass(frozen=True)
class ClassScores:
    """The counts of each resolution class."""

    tallies: Mapping[str, Tally]

    @classmethod
    def of(cls, documents: Iterable[tuple[Sequence[Judged], Mapping[Span, str]]]) -> Self:
        """Count each document's verdicts by class."""
        members: dict[str, list[Judged]] = {name: [] for name in CLASSES}
        for mentions, classes in documents:
            for mention in mentions:
                if mention.key:
                    members[classes[mention.span]].append(mention)
        return cls({name: Tally.of(mentions) for name, mentions in members.items()})

    def as_json(self) -> dict[str, dict[str, Any]]:
        total = sum(tally.mentions for tally in self.tallies.values())
        return {
            name: {"size": ratio(tally.mentions, total), **tally.as_json()}
            for name, tally in self.tallies.items()
        }

    def flat(self) -> dict[str, float]:
        return {
            f"{name}/{measure}": row[measure]
            for name, row in self.as_json().items()
            for measure in MEASURES
            if row[measure] is not None
        }


def class_scores(keys: Sequence[Document], responses: Sequence[Document]) -> ClassScores:
    """Score each class, for documents that are already paired, in order."""
    pairs = zip(map(on_words, keys), map(on_words, responses), strict=True)
    return ClassScores.of((judge(key, response), classify(key)) for key, response in pairs)


def classify(key: Document) -> dict[Span, str]:
    """Return each mention's class.

    It takes spaCy only if the key's annotation does not give the types.
    """
    require_english([key], "the sorting of mentions into classes")
    [key] = typed([without_repeats(key)], heads=False)
    return {span: name for chain in in_order(key.chains) for span, name in _classes(key, chain)}


def _classes(key: Document, chain: Chain) -> Iterator[tuple[Span, str]]:
    strings: set[str] = set()
    content: set[str] = set()
    for mention in chain:
        string, own = wording(key, mention.span)
        if not strings:
            kind = "na"
        elif mention.mention_type == "PRO":
            kind = _person(key, mention)
        else:
            kind = "e" if string in strings else "p" if own & content else "n"
        yield mention.span, f"{mention.mention_type}-{kind}"
        strings.add(string)
        content |= own


def _person(key: Document, mention: Mention) -> str:
    word = key.words[mention.start if mention.head is None else mention.head]
    word = word.lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    return next((kind for kind, forms in _PERSONS.items() if word in forms), "oa")
