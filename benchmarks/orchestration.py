"""What a sweep costs beside bare Lightning, and whether a large grid is slower to start.

    python -m benchmarks.orchestration [--trials 6] [--workers 1]

Each side is a new process, timed from launch to exit. The model is tiny, so nearly all of the
difference is orchestration: Ray, checkpoints, storage, MLflow, the report and the winner's test.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

PRESET, CORPUS = "spanbert-base-kbp", "sample"
SETTINGS = {"ffnn_size": "16", "epochs": "3"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=6)
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--skip-start", action="store_true", help="Leave out the two grids.")
    parser.add_argument("--bare", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.bare:
        return bare(json.loads(options.bare), options.trials)
    with TemporaryDirectory() as folder:
        settings = SETTINGS | {"encoder": str(write_encoder(Path(folder, "encoder")))}
        sweep = [sys.executable, "-m", "tune.spanbert_kbp", f"--corpus={CORPUS}"]
        sweep += [f"--set={key}={value}" for key, value in settings.items()]
        sweep += ["--max-concurrent=1", f"--workers={options.workers}"]

        def seeds(count: int) -> list[str]:
            return ["--table2", f"--grid=seed={','.join(map(str, range(count)))}"]

        own = [sys.executable, "-m", __spec__.name, f"--trials={options.trials}"]
        plain = seconds([*own, f"--bare={json.dumps(settings)}"])
        swept = seconds([*sweep, *seeds(options.trials), f"--out={folder}/whole"])
        print(f"bare Lightning {plain:.1f} s, sweep {swept:.1f} s ({swept / plain:.1f}x)")
        print(f"orchestration: {(swept - plain) / options.trials:.1f} s a trial, start-up included")
        if not options.skip_start:
            small = seconds([*sweep, *seeds(4), f"--out={folder}/small"], until="epoch 1 ")
            large = seconds([*sweep, f"--out={folder}/large"], until="epoch 1 ")
            print(
                f"first epoch: 4 points {small:.1f} s, 4,320 {large:.1f} s ({large / small:.2f}x)"
            )


def bare(settings: dict[str, str], trials: int) -> None:
    """Run the same trainings and evaluations in one process, with nothing saved or logged."""
    from pytorch_lightning import Trainer, seed_everything

    from jobs.presets import find_preset

    recipe = find_preset(PRESET).updated(settings, CORPUS)
    corpus = recipe.load_corpus()
    for seed in range(trials):
        seed_everything(seed)
        chosen = recipe.updated({"seed": seed}).settings
        resolver = recipe.system.resolver_class.create(chosen, corpus)
        Trainer(
            max_epochs=chosen.epochs,
            devices=1,
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            num_sanity_val_steps=0,
        ).fit(resolver, datamodule=resolver.datamodule(corpus))


def seconds(command: list[str], until: str | None = None) -> float:
    """Time a command to its end, or to a line of its output, at which it is interrupted."""
    environment = os.environ | {"RAY_ADDRESS": "local", "MLFLOW_TRACKING_URI": ""}
    started, lines = time.monotonic(), []
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, env=environment
    ) as process:
        for line in process.stdout or ():
            lines.append(line)
            if until and until in line:
                elapsed = time.monotonic() - started
                process.send_signal(signal.SIGTERM)
                process.communicate()
                return elapsed
    if process.returncode or until:
        raise SystemExit("".join(lines))
    return time.monotonic() - started


def write_encoder(folder: Path) -> Path:
    """Write a random one-layer BERT that knows the sample corpus's words."""
    from transformers import BertConfig, BertModel

    from datamodules.corpora import load_corpus

    words = {word for document in load_corpus(CORPUS).split("train") for word in document.words}
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *sorted(words)]
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 1}
    config = BertConfig.from_dict({"vocab_size": len(vocabulary), "num_hidden_layers": 1, **sizes})
    BertModel(config).save_pretrained(folder)
    (folder / "vocab.txt").write_text("\n".join(vocabulary) + "\n", encoding="utf-8")
    return folder


if __name__ == "__main__":
    main()
