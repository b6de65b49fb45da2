"""Joshi et al.'s folders: a TensorFlow checkpoint, `bert_config.json` and `vocab.txt`."""

import json
import re
from pathlib import Path

import torch
from huggingface_hub.errors import StrictDataclassError
from transformers import BertConfig, BertTokenizer

from datamodules.errors import InputError
from datamodules.files.text import read_text
from jobs.importers.coref_hoi import GENRES, LICENCE, scorer_layers, settings_of, with_unknown_genre
from jobs.importers.tensorflow_checkpoint import read_checkpoint
from jobs.importers.tensors import Imported, Tensors, Weights

_OPTIMISER = re.compile(r"global_step|beta[12]_power(_\d+)?|.*/(Adam(_1)?|adam_[mv])")
_EMBEDDINGS = {
    "mentions.width": "span_width_embeddings",
    "mentions.prior_width": "span_width_prior_embeddings",
    "coarse.distance": "antecedent_distance_emb",
    "fine.genre": "genre_embeddings",
    "fine.same_speaker": "coref_layer/same_speaker_emb",
    "fine.distance": "coref_layer/antecedent_distance_emb",
    "fine.segment_distance": "coref_layer/segment_distance/segment_distance_embeddings",
}
_LAYERS = {
    "mentions.attention": "mention_word_attn/",
    "coarse.bilinear": "src_projection/",
    "coarse.prior": "",
    "gate": "coref_layer/f/",
}
_SCORERS = {
    "mentions.scorer": "mention_scores/",
    "mentions.prior": "width_scores/",
    "fine.scorer": "coref_layer/slow_antecedent_scores/",
}
_BERT_NAMES = {
    "/layer_": "/layer/",
    "/kernel": "/weight",
    "/gamma": "/weight",
    "/beta": "/bias",
    "_embeddings": "_embeddings/weight",
    "/": ".",
}


def read(index: Path) -> Imported:
    folder = index.absolute().parent
    for name in ("bert_config.json", "vocab.txt"):
        if not (folder / name).is_file():
            raise InputError(f"the checkpoint needs {name} beside it", folder)
    settings, vocabulary = folder / "bert_config.json", folder / "vocab.txt"
    try:
        config = BertConfig.from_dict(json.loads(read_text(settings)))
    except (ValueError, TypeError, StrictDataclassError) as error:
        raise InputError(" ".join(str(error).split()), settings) from None
    subtokens = read_text(vocabulary).rstrip().split("\n")
    if len(subtokens) != config.vocab_size:
        cause = f"it has {len(subtokens):,} lines, but the model embeds {config.vocab_size:,}"
        raise InputError(cause, vocabulary)
    ids = {subtoken.strip(): number for number, subtoken in enumerate(subtokens)}
    tokenizer = BertTokenizer(ids, do_lower_case=False)
    arrays = read_checkpoint(index, lambda name: not _OPTIMISER.fullmatch(name))
    tensors = Tensors({name: torch.from_numpy(array) for name, array in arrays.items()}, index)
    with tensors.converting():
        for name in [name for name in tensors.left if name.startswith("bert/")]:
            tensor = tensors.take(name)
            tensors.left[_bert_name(name)] = tensor.T if name.endswith("/kernel") else tensor
        head = _head(tensors)
        return Imported(
            name="joshi",
            licence=LICENCE.format("Joshi et al."),
            settings=settings_of(head, config, "joshi", folder.name),
            config=config,
            tokenizer=tokenizer,
            genres=GENRES,
            encoder=tensors.encoder("bert."),
            head=with_unknown_genre(head),
            source=tensors,
        )


def _bert_name(name: str) -> str:
    for google, hugging_face in _BERT_NAMES.items():
        name = name.replace(google, hugging_face)
    return name


def _head(tensors: Tensors) -> Weights:
    def layer(ours: str, pattern: str) -> Weights:
        weight, bias = (tensors.take(pattern.format(part)) for part in ("weights", "bias"))
        return {f"{ours}.weight": weight.T, f"{ours}.bias": bias}

    head = {f"{ours}.weight": tensors.take(its) for ours, its in _EMBEDDINGS.items()}
    for ours, scope in _LAYERS.items():
        head |= layer(ours, scope + "output_{}")
    for ours, scope in _SCORERS.items():
        depth = max(sum(name.startswith(f"{scope}hidden_bias") for name in tensors.left), 1)
        patterns = [*(f"hidden_{{}}_{hidden}" for hidden in range(depth)), "output_{}"]
        for name, pattern in zip(scorer_layers(depth), patterns, strict=True):
            head |= layer(f"{ours}.{name}", scope + pattern)
    return head
