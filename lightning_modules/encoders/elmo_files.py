"""ELMo's released files: `options.json`, and weights in HDF5."""

import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, Self

import h5py

from datamodules.errors import InputError, quoted
from datamodules.files.text import read_text


@dataclass(frozen=True, kw_only=True)
class ElmoOptions:
    """The architecture that an `options.json` describes."""

    character_size: int
    max_characters: int
    filters: tuple[tuple[int, int], ...]
    """Each character filter's width and count."""
    activation: str
    highways: int
    layers: int
    cell_size: int
    size: int
    cell_clip: float
    state_clip: float
    residual: bool

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            options = json.loads(read_text(path))
            cnn, lstm = options["char_cnn"], options["lstm"]
            activation = str(cnn["activation"]).strip().lower()
            if activation not in ("relu", "tanh"):
                raise ValueError(f"the activation {quoted(cnn['activation'])} is not relu or tanh")
            if not isinstance(lstm["use_skip_connections"], bool):
                raise ValueError("use_skip_connections is not true or false")
            filters = tuple((_count(width), _count(count)) for width, count in cnn["filters"])
            widest = max(3, *(width for width, _ in filters))
            return cls(
                character_size=_count(cnn["embedding"]["dim"]),
                max_characters=_count(cnn["max_characters_per_token"], least=widest),
                filters=filters,
                activation=activation,
                highways=_count(cnn["n_highway"], least=0),
                layers=_count(lstm["n_layers"]),
                cell_size=_count(lstm["dim"]),
                size=_count(lstm["projection_dim"]),
                cell_clip=_clip(lstm.get("cell_clip")),
                state_clip=_clip(lstm.get("proj_clip")),
                residual=lstm["use_skip_connections"],
            )
        except json.JSONDecodeError as error:
            raise InputError(f"not valid JSON: {error.msg}", path, error.lineno) from None
        except KeyError as error:
            raise InputError(f"not ELMo's options: it lacks {error}", path) from None
        except (TypeError, ValueError, AttributeError) as error:
            raise InputError(f"not ELMo's options: {error}", path) from None

    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The shape of every dataset that these options call for. Matrices are [in, out]."""
        features, gates = sum(count for _, count in self.filters), 4 * self.cell_size
        shapes: dict[str, tuple[int, ...]] = {
            "char_embed": (261, self.character_size),
            "CNN_proj/W_proj": (features, self.size),
            "CNN_proj/b_proj": (self.size,),
        }
        for index, (width, count) in enumerate(self.filters):
            shapes[f"CNN/W_cnn_{index}"] = 1, width, self.character_size, count
            shapes[f"CNN/b_cnn_{index}"] = (count,)
        for index, part in product(range(self.highways), ("carry", "transform")):
            shapes[f"CNN_high_{index}/W_{part}"] = features, features
            shapes[f"CNN_high_{index}/b_{part}"] = (features,)
        for direction, layer in product(range(2), range(self.layers)):
            cell = cell_group(direction, layer)
            shapes[f"{cell}/W_0"] = 2 * self.size, gates
            shapes[f"{cell}/B"] = (gates,)
            shapes[f"{cell}/W_P_0"] = self.cell_size, self.size
        return shapes


def cell_group(direction: int, layer: int) -> str:
    return f"RNN_{direction}/RNN/MultiRNNCell/Cell{layer}/LSTMCell"


@contextmanager
def open_weights(path: Path, options: ElmoOptions) -> Iterator[h5py.File]:
    """Open the file, and check that its datasets fit the options. The check reads no weight."""
    try:
        with h5py.File(path, "r", locking=False) as file:  # network disks often have no locks
            for name, shape in options.shapes().items():
                if (found := getattr(file.get(name), "shape", "missing")) != shape:
                    raise InputError(f"{name} is {found}, but the options call for {shape}", path)
            for name in (f"CNN_high_{options.highways}", cell_group(0, options.layers)):
                if name in file:
                    raise InputError(f"it has {name}, which the options leave out", path)
            yield file
    except OSError as error:
        raise InputError(f"not ELMo's weights in HDF5, or cut short: {error}", path) from None


def _count(value: Any, least: int = 1) -> int:
    if not isinstance(value, int) or value < least:
        raise ValueError(f"{quoted(value)} is not a whole number of at least {least}")
    return value


def _clip(value: Any) -> float:
    if value is not None and not float(value) > 0:
        raise ValueError(f"the clip {quoted(value)} is not above 0")
    return math.inf if value is None else float(value)
