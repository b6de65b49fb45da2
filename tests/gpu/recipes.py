"""Every trained system at the stored models' size, with the settings that take other code."""

import json

from jobs.presets import find_preset
from tests.stored.release import stored_model

_NETWORK = {
    "encoder": "tests/tiny-bert",
    "hidden_size": 16,
    "task_lr": 0.02,
    "dropout": 0.05,
    "patience": 0,
}
_STORED = {
    "span": {"max_training_segments": 1, "max_segment_length": 8, "encoder_dropout": True},
    "span-start-to-end": {"gradient_checkpointing": True},
    "glove": {"lstm_dropout": 0.2},
    "elmo": {},
    "stanford": {"dropout": 0.1},
    "stanford:rewards": {"ranking_loss": "reward-rescaled", "shortlist": True},
    "gap-lstm-dot": {},
    "gap-trees": {},
    "gap-mlp": {"mask_rate": 0.2, "batch_size": 96},
    "gap-probe": {},
}
_PRESETS = {"gap-bert-lstm-dot": _NETWORK, "gap-bert-mlp": _NETWORK}  # these need no parser
NAMES = [*_STORED, *_PRESETS]


def tiny_recipe(name, **changes):
    if name in _PRESETS:
        return find_preset(name).updated(_PRESETS[name] | changes, "pronouns")
    card = json.loads((stored_model(name.partition(":")[0]).folder / "model.json").read_bytes())
    settings = card["settings"] | _STORED[name] | changes  # any newer one is at the preset's value
    return find_preset(card["preset"]).updated(settings, card["corpus"]["name"])
