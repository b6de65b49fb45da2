"""The GAP systems: Table 3 of Payan et al., and one that scores higher.

Where the paper gives no value, the one here was chosen on the validation set.
"""

from dataclasses import replace
from typing import Any

from jobs.systems import Recipe, System
from lightning_modules.gap import settings as kinds
from lightning_modules.gap.settings import BERT_BASE, NO_ENCODER, ROBERTA_LARGE
from lightning_modules.settings import Settings


def _system(name: str, settings: type[Settings], resolver: str, objective: str) -> System:
    return System(
        name=f"gap-{name}",
        settings=settings,
        resolver=f"lightning_modules.gap.{resolver}",
        task_name="gap",
        objective=objective,
        minimise=objective == "log_loss",
        trained=settings is not kinds.HeuristicSettings,
    )


SYSTEMS = [
    _system("heuristic", kinds.HeuristicSettings, "heuristics:Heuristic", "gap_f1"),
    _system("lstm-dot", kinds.LstmSettings, "lstm_dot:LstmDot", "gap_f1"),
    replace(  # LightGBM trains on a core, and only the frozen encoder's one pass takes the GPU
        _system("trees", kinds.TreeSettings, "trees:BoostedTrees", "log_loss"), trials_per_gpu=4
    ),
    _system("mlp", kinds.MlpSettings, "mlp:MentionMlp", "log_loss"),
    _system("probe", kinds.ProbeSettings, "probe:AttentionProbe", "log_loss"),
]

_BERT_LSTM = kinds.LstmSettings(encoder=BERT_BASE, epochs=3)
# As the Kaggle kernel that the paper's model follows: the markers only locate the mentions.
_PLAIN_TEXT: dict[str, Any] = {"encode_markers": False, "precision": "auto"}
_SYNTAX = kinds.MlpSettings(
    syntax=True, batch_size=64, hidden_size=256, epochs=10, patience=0, lr_decay=True
)
_DEPARTURES: dict[str, Any] = {"pooling": "mentions", "products": True, "dropout": 0.7}
_SETTINGS: dict[str, Settings] = {
    "random": kinds.HeuristicSettings(heuristic="random"),
    "token-distance": kinds.HeuristicSettings(heuristic="token-distance"),
    "syntactic-distance": kinds.HeuristicSettings(heuristic="syntactic-distance"),
    "parallelism": kinds.HeuristicSettings(heuristic="parallelism"),
    "lstm-dot": kinds.LstmSettings(encoder=NO_ENCODER, epochs=5),
    "bert-lstm-dot": _BERT_LSTM,
    "bert-lstm-dot-syntax": replace(_BERT_LSTM, syntax=True),
    "bert-mlp": kinds.MlpSettings(encoder=BERT_BASE, layer="-1"),
    "bert-gbdt": kinds.TreeSettings(),
    "weighted-bert": kinds.MlpSettings(task_lr=3e-4, **_PLAIN_TEXT),
    "weighted-bert-syntax-paper": replace(_SYNTAX, **_PLAIN_TEXT),
    "weighted-bert-syntax": replace(_SYNTAX, **_DEPARTURES),
    "best": kinds.ProbeSettings(encoder=ROBERTA_LARGE, other_names=True, **_PLAIN_TEXT),
}
_BY_SETTINGS = {system.settings: system for system in SYSTEMS}
PRESETS = {
    f"gap-{name}": Recipe(_BY_SETTINGS[type(settings)], "gap", settings)
    for name, settings in _SETTINGS.items()
}
PRESETS["gap-weighted-bert-syntax"] = replace(
    PRESETS["gap-weighted-bert-syntax"], stand_ins=_DEPARTURES
)
