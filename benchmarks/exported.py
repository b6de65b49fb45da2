"""Compares a model with its exports on a dev split: speed, score and whether chains are equal.

python -m benchmarks.exported MODEL [--corpus C] [--documents N]
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.timing import clock, machine
from jobs.models import Model
from jobs.runners.evaluate import load_for_evaluation
from jobs.runners.export import export
from jobs.runners.find_model import find_model
from jobs.runners.predictor import Predictor
from lightning_modules.precision import for_prediction
from lightning_modules.windowing import Windowing


def with_exports(model: Model, folder: Path) -> dict[str, Predictor]:
    models = {"torch": model.for_prediction({"precision": 32})}
    if for_prediction(model.recipe.settings.precision, "cpu") != "32":
        models["torch in bf16"] = model
    for name in ("onnx", "int8"):
        export(model, folder / name, int8=name == "int8")
        models[name] = Model.open(folder / name)
    return {name: Predictor(each, Windowing()) for name, each in models.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--corpus", default="litbank")
    parser.add_argument("--documents", type=int, help="from the dev split; by default all")
    options = parser.parse_args()
    with find_model(options.model) as model, TemporaryDirectory() as folder:
        keys = load_for_evaluation(model, options.corpus, {})[1].split("dev")[: options.documents]
        words, found = sum(len(key.words) for key in keys), {}
        print(f"{len(keys)} documents, {words} words, {machine()}")
        for name, predictor in with_exports(model, Path(folder)).items():
            started = clock()
            found[name] = predictor.resolve_documents(keys)
            speed = words / (clock() - started)
            conll = model.recipe.system.task.score(keys, found[name]).flat()["conll"]
            same = sum(a == b for a, b in zip(found["torch"], found[name], strict=True))
            print(
                f"{name}: {speed:.0f} words a second, CoNLL {100 * conll:.2f}, the source's chains"
                f" in {same} documents",
                flush=True,
            )


if __name__ == "__main__":
    main()
