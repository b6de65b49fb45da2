"""Lu and Ng's nine changes to a training set. Importing this loads neither spaCy nor numpy."""

from collections.abc import Sequence
from dataclasses import dataclass

from datamodules.document import Document
from datamodules.errors import InputError
from datamodules.language.english import require_english
from datamodules.nodes import on_words
from datamodules.perturbations.kinds import kind_named


@dataclass(frozen=True)
class Perturbed:
    """A perturbed training set, with how much of it changed."""

    documents: list[Document]
    changed: int
    """How many words of the original were replaced."""
    words: int
    """How many words the original has."""

    @property
    def share(self) -> float:
        return self.changed / self.words


def perturb(documents: Sequence[Document], kind: str, seed: int = 0) -> Perturbed:
    """Apply one kind of perturbation to a whole training set.

    Replacements are drawn from these documents, and are the same in all of them.
    """
    from datamodules.perturbations.definitions import PERTURBATIONS
    from datamodules.perturbations.edits import edited

    kind = kind_named(kind)
    require_english(documents, f"the perturbation {kind}")
    perturbation, documents = PERTURBATIONS[kind], list(map(on_words, documents))
    plans = perturbation.plan(documents, seed)
    changed = sum(len(edit.place) for edits in plans for edit in edits)
    if not changed:
        raise InputError(f"{kind} would change no word: it needs {perturbation.needs}")
    words = sum(len(document.words) for document in documents)
    return Perturbed(list(map(edited, documents, plans)), changed, words)
