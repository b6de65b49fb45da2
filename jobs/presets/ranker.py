"""The Stanford resolver: section 2 of Lu and Ng (2020), and one that fits a laptop."""

from jobs.systems import Recipe, System
from lightning_modules.ranker.settings import RankerSettings

STANFORD = System(
    name="stanford",
    settings=RankerSettings,
    resolver="lightning_modules.ranker.resolver:MentionRanker",
    task_name="chains",
    objective="conll",
)
SYSTEMS = [STANFORD]

_TENTHS = [tenths / 10 for tenths in range(1, 16)]
GRID = {"alpha_wl": [1.0], "alpha_fa": _TENTHS, "alpha_fn": _TENTHS}
"""Lu and Ng's search, which is the same on every corpus."""

_LAPTOP = {
    "vectors": "sentence-transformers/all-MiniLM-L6-v2",
    "tuned_words": 2000,
    "possessive_endings": False,
    "max_top_antecedents": 50,
    "first_layer_size": 128,
    "ffnn_size": 64,
    "dropout": 0.0,
    "embedding_dropout": 0.2,
    "epochs": 12,
    "top_pairs_share": 0.33,
    "top_pairs_lr": 1e-3,
    "ranking_lr": 2e-4,
    "reward_lr": 2e-4,
    "rms_epsilon": 1e-8,
    "pairs_per_step": 5000,
    "shortlist": True,
}

PRESETS = {
    "stanford-ace": Recipe(STANFORD, "ace", RankerSettings(alpha_fn=1.0)),
    "stanford-ontonotes": Recipe(STANFORD, "ontonotes", RankerSettings()),
    "stanford-kbp": Recipe(STANFORD, "kbp", RankerSettings()),
    "stanford-litbank": Recipe(
        STANFORD, "litbank", RankerSettings().updated(_LAPTOP), stand_ins=_LAPTOP
    ),
}
