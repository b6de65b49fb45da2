"""Words a second against fastcoref, from split words to chains.

    python -m benchmarks.peers PYTHON [--corpus C] [--documents N] [--repeats R]

PYTHON is the interpreter of an environment that has fastcoref: see docs/results.md. Both sides have
random weights, the same encoder shape and span width, and keep the same number of spans.
"""

import argparse
import json
import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import Any

from transformers import AutoModel

from benchmarks.timing import DEVICE, fastest, machine
from datamodules.batching.segments import subtokens
from datamodules.document import Document
from datamodules.excerpts import excerpts
from jobs.presets import find_preset
from lightning_modules.encoders.loading import load_tokenizer
from lightning_modules.encoders.transformer import TransformerEncoder, load_config
from lightning_modules.inference import Inference
from lightning_modules.span.resolver import SpanResolver
from lightning_modules.windowing import Windowing

ENCODER = "distilbert/distilroberta-base"  # fastcoref's own
SHORT_WORDS = 400


def fastcoref_seconds(python: str, job: dict[str, Any]) -> list[float]:
    done = subprocess.run(
        [python, "-m", "benchmarks.fastcoref_side"],
        input=json.dumps(job),
        capture_output=True,
        text=True,
        cwd=Path(__file__).parent.parent,
    )
    if done.returncode:
        sys.exit(f"fastcoref failed under {python}:\n{done.stderr}")
    return json.loads(done.stdout.splitlines()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", type=Path)
    parser.add_argument("--corpus", default="litbank")
    parser.add_argument("--documents", type=int, default=2, help="from the dev split")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    if not options.python.is_file():
        parser.error(f"{options.python} is not a Python interpreter")

    changes = {"encoder_layers": 0, "frozen_layers": 0, "max_span_width": 30}
    recipe = find_preset("fast-litbank").updated(changes, options.corpus)
    settings: Any = recipe.settings
    whole = recipe.load_corpus().split("dev")[: options.documents]
    collections: dict[str, list[Document]] = {
        "whole documents": list(whole),
        "short texts": [part for document in whole for _, part in excerpts(document, SHORT_WORDS)],
    }
    words, tokenizer = [word for d in whole for word in d.words], load_tokenizer(ENCODER)
    words_a_subtoken = len(words) / sum(map(len, subtokens(tokenizer, words)))
    job = {
        "encoder": ENCODER,
        "head": {
            "top_lambda": settings.top_span_ratio * words_a_subtoken,  # it counts subtokens
            "max_span_length": settings.max_span_width,
            "max_segment_len": settings.max_segment_length,
        },
        "collections": [[d.words for d in documents] for documents in collections.values()],
        "repeats": options.repeats,
    }
    peer = fastcoref_seconds(str(options.python.absolute()), job)

    encoder = TransformerEncoder(AutoModel.from_config(load_config(ENCODER)), tokenizer)
    resolver = SpanResolver(settings, encoder, []).to(DEVICE).eval()
    resolve = Inference(resolver, Windowing(), singletons=True)
    print(f"{len(words)} words, {machine()}")
    for (name, documents), theirs in zip(collections.items(), peer, strict=True):
        ours = fastest(partial(resolve, documents), options.repeats)
        print(
            f"{name} ({len(documents)}): corefgrid {len(words) / ours:.0f} words a second,"
            f" fastcoref {len(words) / theirs:.0f}; {theirs / ours:.2f} times as fast"
        )


if __name__ == "__main__":
    main()
