"""fastcoref's half of `benchmarks.peers`, for an environment that has it.

Reads the job as JSON on standard input, and prints each collection's seconds.
"""

import json
import sys
from functools import partial
from tempfile import TemporaryDirectory

from fastcoref import FCoref
from fastcoref.coref_models.modeling_fcoref import FCorefModel
from transformers import AutoConfig, AutoTokenizer

from benchmarks.timing import DEVICE, fastest


def main() -> None:
    job = json.load(sys.stdin)
    config = AutoConfig.from_pretrained(job["encoder"])
    config.coref_head = {"ffnn_size": 1024, "dropout_prob": 0.3, **job["head"]}  # its defaults
    with TemporaryDirectory() as folder:
        FCorefModel(config).save_pretrained(folder)
        AutoTokenizer.from_pretrained(job["encoder"]).save_pretrained(folder)
        model = FCoref(folder, DEVICE, nlp=None, enable_progress_bar=False)
        predict = partial(model.predict, is_split_into_words=True)
        seconds = [fastest(partial(predict, texts), job["repeats"]) for texts in job["collections"]]
    print(json.dumps(seconds))


if __name__ == "__main__":
    main()
