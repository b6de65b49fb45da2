"""What each kind does, and what it needs of a corpus."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from datamodules.document import Document
from datamodules.perturbations import seen, unseen
from datamodules.perturbations.edits import Edit
from datamodules.perturbations.kinds import Kind
from datamodules.perturbations.words import MODIFIERS, VERBS


@dataclass(frozen=True)
class Perturbation:
    plan: Callable[[Sequence[Document], int], list[list[Edit]]]
    """The function that gives each document's edits, from the documents and a seed."""
    needs: str


PERTURBATIONS: dict[Kind, Perturbation] = {
    "nam-unseen": Perturbation(
        lambda documents, _: unseen.names(documents),
        "a mention that is a name, with a word that no nominal mention has",
    ),
    "nam-diff-type": Perturbation(
        seen.names, "mentions that are names of two entity types or more"
    ),
    "nom-unseen": Perturbation(
        lambda documents, _: unseen.nominals(documents), "a nominal mention"
    ),
    "nom-diff-type": Perturbation(
        partial(seen.nominals, same_type=False), "nominal mentions of two entity types or more"
    ),
    "nom-same-type": Perturbation(
        partial(seen.nominals, same_type=True),
        "nominal mentions with two different heads and one known entity type",
    ),
    "verb-unseen": Perturbation(
        lambda documents, _: unseen.context(documents, VERBS), "a verb outside the mentions"
    ),
    "verb-seen": Perturbation(
        partial(seen.context, classes=VERBS), "two different verbs outside the mentions"
    ),
    "adj-adv-unseen": Perturbation(
        lambda documents, _: unseen.context(documents, MODIFIERS),
        "an adjective or adverb outside the mentions",
    ),
    "adj-adv-seen": Perturbation(
        partial(seen.context, classes=MODIFIERS),
        "two different adjectives or adverbs outside the mentions",
    ),
}
