"""The points that a sweep visits."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from datamodules.corpus import Corpus
from datamodules.errors import InputError
from jobs.systems import Recipe

Axes = Mapping[str, Sequence[Any]]


@dataclass(frozen=True)
class Grid:
    base: Recipe
    axes: dict[str, list[Any]]
    published: Axes
    """The script's own grid. A value from it does not make a trial a stand-in."""

    @classmethod
    def build(
        cls,
        preset: Recipe,
        published: Axes,
        *,
        corpus: str | None = None,
        fixed: Mapping[str, Any] | None = None,
        replaced: Axes | None = None,
        preset_only: bool = False,
    ) -> Self:
        """The script's grid with the user's changes, every value checked."""
        fixed, replaced = fixed or {}, replaced or {}
        if both := sorted(fixed.keys() & replaced.keys()):
            raise InputError(f"{both[0]} is given to both --set and --grid")
        wanted = {k: [preset.flat()[k]] if preset_only else v for k, v in published.items()}
        wanted |= {key: [fixed[key]] for key in published if key in fixed} | dict(replaced)
        base = preset.updated({k: v for k, v in fixed.items() if k not in wanted}, corpus)
        axes = {}
        for key, values in wanted.items():
            axes[key] = list(dict.fromkeys(base.updated({key: v}).flat()[key] for v in values))
            if key not in base.settings.flat():
                raise InputError(
                    f"{key} changes the corpus, so trials would not compare: use --set"
                    + ", or --folds" * (key == "fold")
                )
        return cls(base, axes, published)

    def fitted_to(self, *corpora: Corpus[Any]) -> Self:
        """As `Recipe.fitted_to`. A limit that is an axis is set by hand."""
        base = replace(self.base, from_corpus=self.base.from_corpus.difference(self.axes))
        return replace(self, base=base.fitted_to(*corpora))

    def __len__(self) -> int:
        return math.prod(map(len, self.axes.values()))

    def point(self, index: int) -> dict[str, Any]:
        """In order, the last axis changing fastest."""
        point = {}
        for key, values in reversed(self.axes.items()):
            index, place = divmod(index, len(values))
            point[key] = values[place]
        return dict(reversed(point.items()))

    @property
    def varying(self) -> list[str]:
        return [key for key, values in self.axes.items() if len(values) > 1]

    def recipe(self, point: Mapping[str, Any]) -> Recipe:
        recipe = self.base.updated(point)
        stand_ins = {
            k: v for k, v in recipe.stand_ins.items() if v not in self.published.get(k, ())
        }
        return replace(recipe, stand_ins=stand_ins)

    def common(self) -> Recipe:
        """What all trials share."""
        return self.recipe({k: v[0] for k, v in self.axes.items() if k not in self.varying})

    def label(self, point: Mapping[str, Any]) -> str:
        return " ".join(f"{key}={point[key]}" for key in self.varying)
