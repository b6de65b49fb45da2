"""The BiLSTM resolvers: Table 2 of Lu and Ng (2020), and one that fits a laptop."""

from dataclasses import replace

from jobs.systems import SPAN_LIMITS, Recipe, System
from lightning_modules.span.lstm_settings import ElmoSettings, GloveSettings

GLOVE = System(
    name="glove",
    settings=GloveSettings,
    resolver="lightning_modules.span.lstm_resolver:LstmResolver",
    task_name="chains",
    objective="conll",
)
ELMO = replace(GLOVE, name="elmo", settings=ElmoSettings)
SYSTEMS = [GLOVE, ELMO]

GRID: dict[str, list[float]] = {
    "max_span_width": [10, 20, 30],
    "max_top_antecedents": [35, 40, 45, 50],
    "max_training_sentences": [25, 50, 75, 100],
    "task_lr": [5e-4, 1e-3, 2e-3],
    "top_span_ratio": [0.3, 0.35, 0.4, 0.45, 0.5],
}
"""Lu and Ng's search, which is the same for both systems on every corpus."""

_TABLE_2: dict[str, dict[str, float]] = {
    "ace": {},
    "ontonotes": {},
    "kbp": {"max_span_width": 20, "top_span_ratio": 0.35},
}
_LAPTOP = {
    "context_vectors": "google-bert/bert-base-cased",
    "head_vectors": "google-bert/bert-base-cased",
    "stand_in_size": 128,
    "vector_length": 8.0,
    "character_filters": 20,
    "lexical_dropout": 0.2,
    "lstm_size": 96,
    "lstm_layers": 2,
    "lstm_dropout": 0.1,
    "max_span_width": 15,
    "top_span_ratio": 0.2,
    "max_top_antecedents": 500,
    "coref_depth": 1,
    "ffnn_size": 128,
    "ffnn_depth": 1,
    "dropout": 0.0,
    "link_mention_scores": "log-probability",
    "word_match": True,
    "decoding": "best-chain",
    "max_training_sentences": 30,
    "training_windows": "all",
    "task_lr": 2e-3,
    "lr_schedule": "linear",
    "epochs": 3,
}

PRESETS = {
    f"{system.name}-{corpus}": Recipe(system, corpus, system.settings().updated(changes))
    for system in SYSTEMS
    for corpus, changes in _TABLE_2.items()
}
PRESETS["glove-litbank"] = Recipe(
    GLOVE, "litbank", GloveSettings().updated(_LAPTOP), stand_ins=_LAPTOP, from_corpus=SPAN_LIMITS
)
