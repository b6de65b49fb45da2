"""Vector files and a random ELMo that are small enough to train with in a second."""

import json

import h5py
import numpy as np

from lightning_modules.encoders.elmo_files import ElmoOptions

WORDS = ["Ann", "Bob", "Eva", "met", "saw", "left", "She", "He", "a", "the", "cook", ".", ". . ."]
UNSEEN = ["Zoe", "baker"]
"""These have vectors, and are in no training document."""
ELMO_OPTIONS = {
    "char_cnn": {
        "embedding": {"dim": 4},
        "filters": [[1, 4], [3, 4]],
        "n_highway": 1,
        "max_characters_per_token": 12,
        "activation": "relu",
    },
    "lstm": {
        "dim": 8,
        "projection_dim": 4,
        "n_layers": 2,
        "cell_clip": 3,
        "proj_clip": 3,
        "use_skip_connections": True,
    },
}
SETTINGS = {
    "character_filters": 4,
    "lstm_size": 12,
    "lstm_layers": 2,
    "ffnn_size": 32,
    "max_span_width": 3,
    "top_span_ratio": 0.6,
    "task_lr": 1e-2,
    "epochs": 1,
}


def write_vectors(path, size):
    words = WORDS + UNSEEN
    vectors = np.random.default_rng(size).normal(size=(len(words), size)).round(4)
    lines = (" ".join(map(str, [word, *row])) for word, row in zip(words, vectors, strict=True))
    path.write_text("\n".join(lines) + "\n")
    return path


def write_elmo(folder, seed=0):
    options, weights = folder / "options.json", folder / "weights.hdf5"
    options.write_text(json.dumps(ELMO_OPTIONS))
    draw = np.random.default_rng(seed)
    with h5py.File(weights, "w") as file:
        for name, shape in ElmoOptions.read(options).shapes().items():
            file[name] = draw.normal(scale=0.4, size=shape).astype(np.float32)
    return options, weights


def settings(system, folder):
    folder.mkdir(parents=True, exist_ok=True)
    files = {
        "context_vectors": write_vectors(folder / "context.txt", 10),
        "head_vectors": write_vectors(folder / "head.txt", 6),
    }
    if system == "elmo":
        files["elmo_options"], files["elmo_weights"] = write_elmo(folder)
    return SETTINGS | {key: path.absolute() for key, path in files.items()}


def flags(system, folder) -> list[str]:
    """Writes the files of "glove" or "elmo" under `folder`, and gives the flags that use them."""
    return [f"--set={key}={value}" for key, value in settings(system, folder).items()]
