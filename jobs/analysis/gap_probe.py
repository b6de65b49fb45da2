"""What the analysis knows of one system: its answers, and what its model can tell beyond them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from datamodules.corpus import Corpus
from datamodules.gap_example import GapAnswer, GapExample
from jobs.analysis.gap_pairs import minimal_pairs

if TYPE_CHECKING:
    from jobs.models import Model


@dataclass(frozen=True)
class Analysed:
    """A system's answers, and what else the page shows of it."""

    name: str
    answers: Sequence[GapAnswer]
    pair_answers: Sequence[GapAnswer] = ()
    layer_weights: Mapping[int, float] | None = None
    token_counts: Sequence[int] = ()
    """Each example's length as the system's encoder reads it."""


def probe(model: "Model", examples: Sequence[GapExample], answers: Sequence[GapAnswer]) -> Analysed:
    import torch

    from datamodules.batching.gap import collate
    from jobs.analysis.subject import model_name
    from lightning_modules.gap.system import GapSystem

    pairs = [pair.example for pair in minimal_pairs()]
    system = model.load(Corpus("minimal pairs", {"test": pairs}, fingerprint="")).eval()
    assert isinstance(system, GapSystem)
    with torch.inference_mode():
        pair_answers = system.resolve(pairs, collate(system.features(pairs)))
    counts = system.token_counts(examples) if "encoder" in system.assets else []
    return Analysed(model_name(model.recipe), answers, pair_answers, system.layer_weights(), counts)
