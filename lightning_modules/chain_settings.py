"""What every resolver of chains can be put through: Lu and Ng's oracles and perturbations."""

from dataclasses import dataclass
from typing import Literal

from datamodules.perturbations.kinds import Kind
from lightning_modules.settings import Settings, setting

Oracle = Literal["gold-mentions", "anaphoricity", "entity-types"]


@dataclass(frozen=True, kw_only=True)
class ChainSettings(Settings):
    oracle: Literal["none", Oracle] = setting("none", role="inference", from_model=False)
    """One kind of perfect information from the key."""
    perturb: Literal["none", Kind] = "none"
    """Which words of the train split are replaced."""

    @property
    def parses(self) -> bool:
        return self.oracle == "entity-types" or self.perturb != "none"

    @property
    def gold_mentions(self) -> bool:
        return self.oracle == "gold-mentions"
