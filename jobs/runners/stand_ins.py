"""How a run differs from the paper's experiment, beyond its settings."""

from dataclasses import replace
from typing import Any

from datamodules.corpus import Corpus
from jobs.systems import Recipe


def with_stand_ins(recipe: Recipe, corpus: Corpus[Any], workers: int) -> Recipe:
    """Mark a drawn split as a stand-in, and several workers too: each adds to the batch."""
    stand_ins = dict(recipe.stand_ins)
    if corpus.tags.get("split") == "seeded":
        stand_ins["split"] = "drawn"
    if workers > 1:
        stand_ins["workers"] = workers
    return replace(recipe, stand_ins=stand_ins)
