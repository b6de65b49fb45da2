"""BERT + GBDT: shallow boosted trees over the three markers' vectors. An epoch adds trees."""

from collections.abc import Sequence

import lightgbm
import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import nll_loss

from datamodules.batching.gap import Features
from datamodules.gap_example import GapAnswer, GapExample, Label
from lightning_modules.encoders.frozen_source import EncoderSource
from lightning_modules.gap import inputs
from lightning_modules.gap.settings import TreeSettings, layer_index
from lightning_modules.gap.system import Assets, WholeBatchSystem


class BoostedTrees(WholeBatchSystem):
    """A LightGBM classifier over the markers' vectors in one layer of a frozen encoder."""

    settings: TreeSettings

    def __init__(self, settings: TreeSettings, assets: Assets) -> None:
        super().__init__(settings, assets)
        self.layer = layer_index(settings.layer, self.source.layers)
        self.trees = ""
        """The trees so far, in LightGBM's own text format."""

    @classmethod
    def check(cls, settings: TreeSettings) -> None:
        layer_index(settings.layer, EncoderSource.find(settings.encoder).layers)

    def features(self, examples: Sequence[GapExample]) -> list[Features]:
        outputs = self.encoded(examples, ["markers"])
        return [{"vectors": inputs.loaded(output["markers"][self.layer])} for output in outputs]

    def loss(self, batch: Features, batch_index: int) -> Tensor:
        settings, labels = self.settings, batch["label"].cpu()
        options = {
            "objective": "multiclass",
            "num_class": len(Label),
            "learning_rate": settings.task_lr,
            "max_depth": settings.depth,
            "num_leaves": 2**settings.depth,
            "max_bin": 63,
            "bagging_fraction": settings.example_fraction,
            "bagging_freq": 1,
            "feature_fraction": settings.feature_fraction,
            "seed": (settings.seed * 1009 + self.current_epoch) % 2**31,
            "deterministic": True,
            "force_col_wise": True,
            "num_threads": torch.get_num_threads(),
            "verbosity": -1,
        }
        self.trees = lightgbm.train(
            options,
            lightgbm.Dataset(_matrix(batch), labels.numpy()),
            settings.trees_per_epoch,
            init_model=lightgbm.Booster(model_str=self.trees) if self.trees else None,
        ).model_to_string()
        return nll_loss(self(batch).log(), labels).to(self.device)

    def forward(self, batch: Features) -> Tensor:
        """The probabilities of A, B and neither: [batch, 3]."""
        if not self.trees:  # as in a Trainer's sanity check
            return torch.full((len(batch["vectors"]), len(Label)), 1 / len(Label))
        booster = lightgbm.Booster(model_str=self.trees)
        return torch.tensor(booster.predict(_matrix(batch), num_threads=torch.get_num_threads()))

    def resolve(self, examples: Sequence[GapExample], inputs: Features) -> list[GapAnswer]:
        return [GapAnswer.weighing(row) for row in self(inputs).tolist()]

    def get_extra_state(self) -> Tensor:
        """The trees as bytes, which are stored among the weights so every checkpoint holds them."""
        return torch.tensor(np.frombuffer(self.trees.encode(), dtype=np.uint8))

    def set_extra_state(self, state: Tensor) -> None:
        self.trees = state.cpu().numpy().tobytes().decode()


def _matrix(batch: Features) -> np.ndarray:
    return batch["vectors"].flatten(1).float().cpu().numpy()
