"""Typed settings, checked when they are made. Nothing heavy is imported, so it is instant."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, Literal, Self, TypeVar, cast, get_args, get_origin, get_type_hints

from datamodules.errors import InputError, unknown_name

Value = TypeVar("Value")
ONLY_SPEED = {"frozen_cache_mb"}
"""Settings that change no score, and so are no part of an experiment."""
_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


def setting(
    default: Value,
    *,
    least: float | None = None,
    above: float | None = None,
    most: float | None = None,
    path: bool = False,
) -> Value:
    """A field with limits. `path` marks a value that may name a local file or folder."""
    limits = {"least": least, "above": above, "most": most, "path": path}
    return cast(Value, field(default=default, metadata=limits))


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What every system has. Fields are flat: bool, int, float, str or a Literal of strings."""

    epochs: int = setting(20, least=1)
    """The most epochs to train. The best one on dev is kept."""
    seed: int = setting(0, least=0, most=2**32 - 1)
    """Fixes the initial weights, the data's order, the training windows and dropout."""
    precision: Literal["32", "bf16-mixed", "16-mixed", "auto"] = "32"
    """`16-mixed` needs a GPU. `auto` is `bf16-mixed` where the processor has instructions for it,
    and `32` elsewhere. A CPU without them evaluates and predicts in 32 bits, whatever is set.
    A GAP system's frozen encoder runs in bf16 or in 32 bits, and each has its own cache."""
    tf32: bool = True
    """On a GPU, round the factors of 32-bit matrix products to TF32, which is much quicker."""
    init: str = setting("", path=True)
    """The model whose weights training starts from, as `--init` names it."""

    def __post_init__(self) -> None:
        for name, value in checked(type(self), self.flat()).items():
            object.__setattr__(self, name, value)

    @property
    def first_stopping_epoch(self) -> int:
        """The first epoch after which a scheduler may compare trials, and stop some."""
        return 1

    @property
    def frozen_cache_bytes(self) -> int:
        """The most that a CPU keeps of the first epoch's work, which makes later epochs quicker."""
        return 0

    def updated(self, changes: Mapping[str, Any]) -> Self:
        """A copy with other values, which may be text from a command line."""
        return replace(self, **checked(type(self), changes))

    def flat(self) -> dict[str, Any]:
        return asdict(self)


def checked(kind: Any, values: Mapping[str, Any]) -> dict[str, Any]:
    """Values for fields of a dataclass, converted to the fields' types and within their limits."""
    specs, types = {spec.name: spec for spec in fields(kind)}, get_type_hints(kind)
    converted = {}
    for name, value in values.items():
        if name not in specs:
            raise unknown_name("setting", name, specs)
        converted[name] = _convert(name, value, types[name])
        _check_limits(name, converted[name], specs[name].metadata)
    return converted


def _convert(name: str, value: Any, kind: Any) -> Any:
    text = str(value).strip()
    if get_origin(kind) is Literal:
        if text.lower() not in get_args(kind):
            raise unknown_name(name, text, get_args(kind))
        return text.lower()
    try:
        converted = _BOOLEANS[text.lower()] if kind is bool else kind(text)
    except (KeyError, ValueError):
        converted = None
    if converted is None or (kind is float and not math.isfinite(converted)):
        raise InputError(f"{name} must be {_KINDS[kind]}, not {text!r}")
    return converted


def _check_limits(name: str, value: Any, limits: Mapping[str, Any]) -> None:
    least, above, most = (limits.get(key) for key in ("least", "above", "most"))
    if least is not None and value < least:
        raise InputError(f"{name} must be at least {least}, not {value}")
    if above is not None and value <= above:
        raise InputError(f"{name} must be above {above}, not {value}")
    if most is not None and value > most:
        raise InputError(f"{name} must be at most {most}, not {value}")
