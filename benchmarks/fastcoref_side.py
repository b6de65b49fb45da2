"""fastcoref's half of `benchmarks.peers`, for an environment that has it.

Its arguments are a model's folder and, to write random weights there first, an encoder's name.
Each line of standard input is a list of calls, each a list of texts. For each it prints a line
with the seconds, and each text's clusters of subtokens.
"""

import json
import sys

import torch
from fastcoref import FCoref
from fastcoref.coref_models.modeling_fcoref import FCorefModel
from transformers import AutoConfig, AutoTokenizer

from benchmarks.timing import DEVICE, clock

_DEFAULTS = {"max_span_length": 30, "top_lambda": 0.4, "ffnn_size": 1024, "dropout_prob": 0.3}


def write_random_weights(folder: str, encoder: str) -> None:
    torch.manual_seed(0)
    config = AutoConfig.from_pretrained(encoder)
    config.coref_head = _DEFAULTS | {"max_segment_len": 512}
    FCorefModel(config).save_pretrained(folder)
    AutoTokenizer.from_pretrained(encoder).save_pretrained(folder)


def main(folder: str, encoder: str = "") -> None:
    if encoder:
        write_random_weights(folder, encoder)
    model = FCoref(folder, DEVICE, nlp=None, enable_progress_bar=False)
    for calls in map(json.loads, sys.stdin):
        started = clock()
        results = [one for texts in calls for one in model.predict(texts, is_split_into_words=True)]
        answer = clock() - started, [result.clusters for result in results]
        print(json.dumps(answer, default=int), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
