"""An ensemble's settings. It starts with its first member's values."""

from dataclasses import dataclass
from typing import Literal

from lightning_modules.chain_settings import ChainSettings
from lightning_modules.settings import setting


@dataclass(frozen=True, kw_only=True)
class ChainEnsembleSettings(ChainSettings):
    """The settings that an ensemble of span models applies to all its members."""

    decoding: Literal["best-link", "best-chain", "by-name"] = setting("best-link", role="inference")
    """How the averaged links become chains, as in a span model."""
    scheme: str = setting("", role="inference", stand_in=False)
    """The scheme that every member follows."""
    zeros: bool = setting(False, role="weights")
    """Whether its members read empty nodes as words."""

    @property
    def by_chain(self) -> bool:
        return self.decoding != "best-link"

    @property
    def links_zeros(self) -> bool:
        return self.zeros
