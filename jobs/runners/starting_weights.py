"""Loads those of a saved model's weights that fit another system or head."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from safetensors import SafetensorError, safe_open

from datamodules.errors import InputError, listed
from jobs.models import WEIGHTS, Model
from jobs.systems import Recipe

if TYPE_CHECKING:
    from lightning_modules.resolver import Resolver


class WeightMatch(NamedTuple):
    """How a saved model's weights pair with a resolver's."""

    sources: dict[str, str]
    """For each of the resolver's weights that the model has, its name there."""
    new: list[str]
    unused: list[str]


def restored(model: Model, recipe: Recipe) -> "Resolver[Any, Any]":
    """Return the recipe's resolver with the model's tokenizer or vocabulary, but no weights."""
    theirs, ours = model.recipe.system.name, recipe.system.name
    try:
        return recipe.system.resolver_class.restore(recipe.settings, _folder(model))
    except (OSError, ValueError, KeyError, RuntimeError, InputError) as error:
        if ours != theirs:
            cause = f"the system {ours} cannot start from this model of {theirs}: {error}"
            raise InputError(cause, model.folder) from error
        if isinstance(error, InputError):
            raise
        raise InputError(f"the model is damaged: {error}", model.folder) from error


def match_weights(model: Model, resolver: "Resolver[Any, Any]") -> WeightMatch:
    """Pair weights of one name and shape, and refuse a start that would be none.

    A module that wraps another adds a part to its weights' names, so one part may be left out.
    """
    with _opened(model) as file:
        left = {name: tuple(file.get_slice(name).get_shape()) for name in file.keys()}  # noqa: SIM118
    own, sources = resolver.state_dict(keep_vars=True), {}
    wanted = [(name, name) for name in own]
    wanted += [(name, shorter) for name in own for shorter in _unwrapped(name)]
    for name, source in wanted:
        if name not in sources and left.get(source) == own[name].shape:
            sources[name] = source
            del left[source]
    loaded = {id(own[name]) for name in sources}  # tied weights are saved once
    new = [name for name, weight in own.items() if id(weight) not in loaded]
    if missing := [n for n in new if n.startswith(resolver.pretrained) and ".lora_" not in n]:
        raise InputError(f"it lacks the pretrained weights {listed(missing, 3)}", model.folder)
    if not any(own[name].dim() > 1 for name in sources):
        cause = (
            f"none of its layers fits {type(resolver).__name__}, so it is no model to start from"
        )
        raise InputError(cause, model.folder)
    return WeightMatch(sources, new, sorted(left))


def load_matching(model: Model, resolver: "Resolver[Any, Any]", match: WeightMatch) -> None:
    """Copy the paired weights into the resolver."""
    with _opened(model) as file:
        weights = {name: file.get_tensor(source) for name, source in match.sources.items()}
    resolver.load_state_dict(weights, strict=False)
    if not resolver.has_finite_weights():
        cause = "its training diverged: some weights are not finite"
        raise InputError(cause, _folder(model) / WEIGHTS)


def _unwrapped(name: str) -> Iterator[str]:
    parts = name.split(".")
    for at in range(len(parts) - 1):
        if not parts[at].isdecimal():  # another layer of a stack is another layer
            yield ".".join(parts[:at] + parts[at + 1 :])


def _folder(model: Model) -> Path:
    assert model.folder
    return model.folder


@contextmanager
def _opened(model: Model) -> Iterator[Any]:
    try:
        with safe_open(_folder(model) / WEIGHTS, "pt") as file:
            yield file
    except (OSError, SafetensorError) as error:
        raise InputError(f"the model is damaged: {error}", model.folder) from error
