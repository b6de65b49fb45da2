"""Load, train and extend coreference models.

Every spaCy pipeline and MLflow client imports this package, so it imports the rest at first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from corefgrid.shadowing import refuse_shadowing

if TYPE_CHECKING:
    from corefgrid.api import build, load, save, train
    from datamodules.batching.base import CorpusDataModule
    from datamodules.document import Document, Mention
    from datamodules.errors import InputError
    from datamodules.formats.base import Format
    from datamodules.language.passage import Passage, TextMention
    from jobs.presets import find_preset
    from jobs.runners.predictor import Predictor
    from jobs.systems import Recipe, System
    from lightning_modules.metrics.distributed import ChainMetric
    from lightning_modules.resolver import Resolver
    from lightning_modules.settings import Settings, setting
    from lightning_modules.span.loss import coreference_loss, gold_chains, mention_loss
    from lightning_modules.span.resolver import SpanResolver
    from lightning_modules.span.settings import SpanSettings

_NAMES = {
    "corefgrid.api": ("build", "load", "save", "train"),
    "datamodules.batching.base": ("CorpusDataModule",),
    "datamodules.document": ("Document", "Mention"),
    "datamodules.errors": ("InputError",),
    "datamodules.formats.base": ("Format",),
    "datamodules.language.passage": ("Passage", "TextMention"),
    "jobs.presets": ("find_preset",),
    "jobs.runners.predictor": ("Predictor",),
    "jobs.systems": ("Recipe", "System"),
    "lightning_modules.metrics.distributed": ("ChainMetric",),
    "lightning_modules.resolver": ("Resolver",),
    "lightning_modules.settings": ("Settings", "setting"),
    "lightning_modules.span.loss": ("coreference_loss", "gold_chains", "mention_loss"),
    "lightning_modules.span.resolver": ("SpanResolver",),
    "lightning_modules.span.settings": ("SpanSettings",),
}
_MODULES = {name: module for module, names in _NAMES.items() for name in names}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'corefgrid' has no attribute {name!r}")
    refuse_shadowing()
    globals()[name] = getattr(import_module(_MODULES[name]), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
