"""The systems of ensembles. They have no presets, as `corefgrid ensemble` makes their models."""

from jobs.systems import Recipe, System
from lightning_modules.ensemble.settings import ChainEnsembleSettings
from lightning_modules.settings import Settings

SYSTEMS = [
    System(
        name="ensemble",
        settings=ChainEnsembleSettings,
        resolver="jobs.runners.saved_ensembles:SavedChainEnsemble",
        task_name="chains",
        objective="conll",
    ),
    System(
        name="gap-ensemble",
        settings=Settings,
        resolver="jobs.runners.saved_ensembles:SavedGapEnsemble",
        task_name="gap",
        objective="log_loss",
        minimise=True,
    ),
]
PRESETS: dict[str, Recipe] = {}
