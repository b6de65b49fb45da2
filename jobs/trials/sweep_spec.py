"""What a sweep is, written down. A command finds its state by it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from datamodules.files.cache import digest
from jobs.runners.spec import TrainingSpec, differences


@dataclass(frozen=True)
class SweepSpec:
    preset: str
    label: str
    """The value of `--name`."""
    common: TrainingSpec
    """What all trials share, on the first fold. Of an axis it has the preset's value."""
    axes: Mapping[str, list[Any]]
    """The values of each axis that varies, with local files by content. A range has its ends."""
    choices: Mapping[str, Any]
    """How points are chosen and repeated, by the flags' names."""

    @classmethod
    def stored(cls, values: Mapping[str, Any]) -> Self:
        return cls(**{**values, "common": TrainingSpec.stored(values["common"])})

    @property
    def prefix(self) -> str:
        return "".join(f"{part}-" for part in (self.preset, self.label) if part)

    @property
    def name(self) -> str:
        """The name of a new state's folder. Two launches that start together pick the same."""
        return self.prefix + digest(sorted(self._flat().items()))[:12]

    def could_name(self, folder: str) -> bool:
        """Return whether a launch of this preset and label could have given a folder its name."""
        return bool(re.fullmatch(re.escape(self.prefix) + "[0-9a-f]{12}", folder))

    def is_related(self, other: "SweepSpec") -> bool:
        """Return whether either may reuse the other's trials."""
        return (self.preset, self.label) == (other.preset, other.label)

    def differences(self, now: "SweepSpec") -> list[str]:
        return differences(self._flat(), now._flat())

    def _flat(self) -> dict[str, Any]:
        return {**self.common.flat(), **self.axes, **self.choices}
