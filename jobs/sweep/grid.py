"""The points that a sweep visits."""

import math
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations, product
from typing import Any, Self

from datamodules.corpus import Corpus
from datamodules.errors import InputError
from jobs.systems import Recipe
from lightning_modules.settings import marks_of

Axes = Mapping[str, Sequence[Any]]
_DIGITS = 3


@dataclass(frozen=True)
class Range:
    """An axis of all values between two ends, included. They are whole if the setting is."""

    low: Any
    high: Any
    log: bool

    @classmethod
    def parse(cls, key: str, text: str, recipe: Recipe) -> Self:
        parts = [part.strip().lower() for part in text.split(":")]
        if len(parts) < 2 or parts[2:] not in ([], ["log"]):
            raise InputError(f"--range takes KEY=LOW:HIGH or KEY=LOW:HIGH:log, not {key}={text}")
        if type(recipe.flat().get(key, 0)) not in (int, float):
            raise InputError(f"{key} is not a number, so it has no range: use --grid")
        low, high = (recipe.updated({key: end}).flat()[key] for end in parts[:2])
        if low >= high:
            raise InputError(f"the range of {key} must rise, but {low} is not below {high}")
        if parts[2:] and low <= 0:
            raise InputError(f"the log range of {key} must start above 0")
        return cls(low, high, bool(parts[2:]))

    def __str__(self) -> str:
        return f"{self.low} to {self.high}" + " (log)" * self.log

    @property
    def whole(self) -> bool:
        return isinstance(self.low, int)

    def share(self, value: float) -> float:
        """Return how far along a value lies, from 0 to 1."""
        low, high, at = (math.log(x) if self.log else x for x in (self.low, self.high, value))
        return float((at - low) / (high - low))

    def rounded(self, value: Any) -> Any:
        """Return a value with few digits, inside the range."""
        short = round(value) if self.whole else float(f"{value:.{_DIGITS}g}")
        return min(max(short, self.low), self.high)


@dataclass(frozen=True)
class Grid:
    """A recipe, and the values that some of its settings take."""

    base: Recipe
    axes: dict[str, list[Any]]
    published: Axes
    """The script's own grid. A value from it does not make a trial a stand-in."""
    ranges: Mapping[str, Range] = field(default_factory=dict)
    """The axes that are ranges. `axes` holds their two ends."""

    @classmethod
    def build(
        cls,
        preset: Recipe,
        published: Axes,
        *,
        corpus: str | None = None,
        fixed: Mapping[str, Any] | None = None,
        replaced: Axes | None = None,
        ranges: Mapping[str, str] | None = None,
        preset_only: bool = False,
    ) -> Self:
        """Return the script's grid with the user's changes, every value checked."""
        fixed, replaced = fixed or {}, replaced or {}
        spans = {key: Range.parse(key, text, preset) for key, text in (ranges or {}).items()}
        flags = {"--set": fixed, "--grid": replaced, "--range": spans}
        for one, other in combinations(flags, 2):
            if both := sorted(flags[one].keys() & flags[other].keys()):
                raise InputError(f"{both[0]} is given to both {one} and {other}")
        replaced = {**replaced, **{key: [span.low, span.high] for key, span in spans.items()}}
        wanted = {k: [preset.flat()[k]] if preset_only else v for k, v in published.items()}
        wanted |= {key: [fixed[key]] for key in published if key in fixed} | dict(replaced)
        base = preset.updated({k: v for k, v in fixed.items() if k not in wanted}, corpus)
        axes = {}
        for key, values in wanted.items():
            axes[key] = list(dict.fromkeys(base.updated({key: v}).flat()[key] for v in values))
            if key not in base.settings.flat():
                raise InputError(
                    f"{key} changes the corpus, so trials would not compare: use --set"
                    + (", or --folds" if key == "fold" else "")
                )
        grid = cls(base, axes, published, spans)
        # The user's settings may leave one of the script's own axes with nothing to do.
        idle = [key for key in grid.varying if key not in replaced and grid._why_idle(key)]
        return replace(grid, axes=axes | {key: [base.flat()[key]] for key in idle})

    def refuse_idle_axes(self) -> None:
        """Refuse an axis whose values would all train the same model."""
        for key in self.varying:
            if cause := self._why_idle(key):
                raise InputError(f"{key} cannot be an axis, as {cause}: use --set")

    def _why_idle(self, key: str) -> str:
        settings = self.common().settings
        if (marks := marks_of(type(settings))[key]).role == "speed":
            return "it changes no score"
        deciding = [other for other in self.varying if other in marks.ignored_when]
        cases = product(*(self.axes[other] for other in deciding))
        changes = (dict(zip(deciding, values, strict=True)) for values in cases)
        conditions = [settings.updated(change).why_ignored(key) for change in changes]
        return f"it has no effect with {conditions[0]}" if all(conditions) else ""

    def fitted_to(self, *corpora: Corpus[Any]) -> Self:
        """Fit the span limits to the corpora, but for those that are axes."""
        base = replace(self.base, from_corpus=self.base.from_corpus.difference(self.axes))
        return replace(self, base=base.fitted_to(*corpora))

    def __len__(self) -> int:
        return math.prod(map(len, self.axes.values()))

    @property
    def capacity(self) -> float:
        """How many points there are, those inside its ranges included."""
        inside = (r.high - r.low + 1 if r.whole else math.inf for r in self.ranges.values())
        return float(len(self) // 2 ** len(self.ranges) * math.prod(inside))

    def values(self, key: str) -> str:
        """Return an axis's values as text for people."""
        return str(self.ranges.get(key) or ", ".join(map(str, self.axes[key])))

    def point(self, index: int) -> dict[str, Any]:
        """Return the point at an index, where the last axis changes fastest."""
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
        """Return the recipe that all trials share."""
        return self.recipe({k: v[0] for k, v in self.axes.items() if k not in self.varying})

    def nearest_to_preset(self) -> dict[str, Any]:
        """Return the point that is nearest to the preset's own."""

        def nearest(key: str, own: Any) -> Any:
            if span := self.ranges.get(key):
                return min(max(own, span.low), span.high)
            if isinstance(own, str):
                return own if own in self.axes[key] else self.axes[key][0]
            return min(self.axes[key], key=lambda value: abs(value - own))

        return {key: nearest(key, self.base.flat()[key]) for key in self.axes}

    def draw(self, key: str, draws: random.Random) -> Any:
        """Return a random value of an axis."""
        if not (span := self.ranges.get(key)):
            return draws.choice(self.axes[key])
        if span.log:
            value = math.exp(draws.uniform(math.log(span.low), math.log(span.high)))
        else:
            value = draws.uniform(span.low, span.high)
        return span.rounded(value)

    def share(self, key: str, value: Any) -> float:
        """Return how far along its axis a value lies, from 0 to 1."""
        if span := self.ranges.get(key):
            return span.share(value)
        return sorted(self.axes[key]).index(value) / max(len(self.axes[key]) - 1, 1)

    def label(self, point: Mapping[str, Any]) -> str:
        return " ".join(f"{key}={point[key]}" for key in self.varying)
