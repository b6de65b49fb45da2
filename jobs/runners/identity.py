"""What makes two launches the same experiment, so that one may resume from the other's state."""

import json
from collections.abc import Iterable
from dataclasses import fields
from pathlib import Path
from typing import Any

from datamodules.corpus import Corpus
from datamodules.document import Document, Mention, Scoring
from datamodules.files.cache import digest
from datamodules.perturbations.kinds import KINDS
from jobs.cluster.job_files import local_paths
from jobs.cluster.shared_file import content_digest
from jobs.systems import Recipe
from lightning_modules.encoders.released import place_of
from lightning_modules.settings import Settings

# Each setting's default when it was released. A sweep's name leaves these values out.
_FIRST_DEFAULTS = json.loads(Path(__file__).with_name("first_defaults.json").read_bytes())
_FIRST_FIELDS = {Mention: 5, Document: 11}


def identity(recipe: Recipe) -> list[Any]:
    """A setting that a later release adds changes nothing. A default that it changes does."""
    system, values = recipe.system, by_content(recipe.settings)
    defaults = system.settings().flat() | _FIRST_DEFAULTS.get(system.name, {})
    return [system.name, sorted(item for item in values.items() if item[1] != defaults[item[0]])]


def annotation(corpus: Corpus[Any], values: Iterable[Any]) -> list[str]:
    """A digest of the types and tags that a fingerprint leaves out, if any of `values` reads them.

    `values` are those that the settings take. A way of scoring other than the usual is named too.
    """
    if {"entity-types", *KINDS}.isdisjoint(values):
        return _scoring(corpus)
    documents = (*corpus.split("train"), *corpus.split("dev"))
    labels = ((d.chains, d.tags, d.parses, d.named_entities) for d in documents)
    return [digest(sorted(map(stable_repr, labels))), *_scoring(corpus)]


def _scoring(corpus: Corpus[Any]) -> list[str]:
    dev = [one for one in corpus.splits.get("dev", ()) if isinstance(one, Document)]
    rule = dev[0].scoring if dev else Scoring()
    names = [] if rule.counts_singletons else ["no_singletons"]
    if rule.match != "exact":  # it reads the heads, which a fingerprint leaves out
        names += [rule.match, digest(sorted(stable_repr(one.chains) for one in dev))[:16]]
    return names


def stable_repr(value: Any) -> str:
    """Stored work is named by digests of this, so a later field shows only where it is set."""
    if count := _FIRST_FIELDS.get(type(value)):
        shown = (
            f"{spec.name}={stable_repr(getattr(value, spec.name))}"
            for place, spec in enumerate(fields(value))
            if place < count or (spec.repr and getattr(value, spec.name) != spec.default)
        )
        return f"{type(value).__name__}({', '.join(shown)})"
    if not isinstance(value, list | tuple):
        return repr(value)
    items = ", ".join(map(stable_repr, value))
    return f"[{items}]" if isinstance(value, list) else f"({items}{',' * (len(value) == 1)})"


def by_content(settings: Settings) -> dict[str, Any]:
    """A local file counts by what it holds, not by its path. A model's card is free to edit."""
    files = {
        key: content_digest(place_of(name), without=["README.md"] * (key == "init"))
        for key, name in local_paths(settings).items()
    }
    return {
        k: v for k, v in settings.flat().items() if k not in settings.named(role="speed")
    } | files
