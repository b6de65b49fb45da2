"""coref-hoi's `model_*.bin`: a state dict, with no settings and no tokenizer."""

import copy
from pathlib import Path
from typing import Any

import torch

from datamodules.errors import InputError
from jobs.importers.tensors import Imported, Tensors, Weights, imported_settings
from lightning_modules.encoders.loading import load_tokenizer
from lightning_modules.encoders.transformer import load_config
from lightning_modules.span.settings import SpanSettings

GENRES = ("bc", "bn", "mz", "nw", "pt", "tc", "wb")
LICENCE = (
    "{}'s repository is under the Apache-2.0 licence. Weights that were trained from SpanBERT are"
    " also under SpanBERT's, CC BY-NC 4.0, which forbids commercial use."
)
_ENCODERS = {768: "google-bert/bert-base-cased", 1024: "google-bert/bert-large-cased"}
_UNSUPPORTED = {"span_attn_ffnn": "span clustering", "cluster_score_ffnn": "cluster merging"}
_EMBEDDINGS = {
    "mentions.width": "emb_span_width",
    "mentions.prior_width": "emb_span_width_prior",
    "coarse.distance": "emb_antecedent_distance_prior",
    "fine.genre": "emb_genre",
    "fine.same_speaker": "emb_same_speaker",
    "fine.distance": "emb_top_antecedent_distance",
    "fine.segment_distance": "emb_segment_distance",
}
_LAYERS = {
    "mentions.attention": "mention_token_attn",
    "coarse.bilinear": "coarse_bilinear",
    "coarse.prior": "antecedent_distance_score_ffnn",
}
_SCORERS = {
    "mentions.scorer": "span_emb_score_ffnn",
    "mentions.prior": "span_width_score_ffnn",
    "fine.scorer": "coref_score_ffnn",
}


def read(path: Path, encoder: str | None) -> Imported:
    """Read coref-hoi's checkpoint.

    Of `encoder`, only the tokenizer and the architecture are used.
    """
    tensors = Tensors.read(path)
    for module, method in _UNSUPPORTED.items():
        if any(name.startswith(module) for name in tensors.left):
            raise InputError(
                f"its tensors {module}.* are for {method}, which corefgrid lacks: take the model"
                " with no higher-order inference, or the one with attended antecedents",
                path,
            )
    with tensors.converting():
        head = _head(tensors)
        width = head["mentions.attention.weight"].shape[1]
        if not (encoder := encoder or _ENCODERS.get(width)):
            cause = f"its encoder is {width} wide, unlike BERT-base or -large: name it by --encoder"
            raise InputError(cause, path)
        config = load_config(encoder)
        return Imported(
            name="coref-hoi",
            licence=LICENCE.format("coref-hoi"),
            settings=settings_of(head, config, "coref-hoi", path.absolute().parent.name),
            config=config,
            tokenizer=copy.copy(load_tokenizer(encoder)),
            genres=GENRES,
            encoder=tensors.encoder("bert."),
            head=with_unknown_genre(head),
            source=tensors,
        )


def scorer_layers(depth: int) -> list[str]:
    """Return a `Scorer`'s linear layers."""
    return ["first", *(f"rest.{3 * hidden + 2}" for hidden in range(depth))]


def with_unknown_genre(head: Weights) -> Weights:
    """Add the unknown genre, which both tools treat as the first."""
    genres = head["fine.genre.weight"]
    return head | {"fine.genre.weight": torch.cat([genres[:1], genres])}


def settings_of(head: Weights, config: Any, rows: str, experiment: str) -> SpanSettings:
    """Infer the settings. No tensor gives a segment's length, so that is the released model's.

    BERT-large and SpanBERT-large have one shape, and are told apart by the experiment's name.
    """
    widths, features = head["mentions.width.weight"].shape
    segments, large = len(head["fine.segment_distance.weight"]), config.hidden_size >= 1024
    bert_large = "bert_large" in experiment and "span" not in experiment
    length = 128 if segments == 11 else 512 if large and not bert_large else 384
    return imported_settings(
        rows=rows,
        max_span_width=widths,
        feature_size=features,
        ffnn_size=len(head["fine.scorer.first.bias"]),
        ffnn_depth=sum(name.startswith("fine.scorer.rest") for name in head) // 2,
        coref_depth=1 + ("gate.bias" in head),
        max_training_segments=segments,
        max_segment_length=min(length, config.max_position_embeddings),
        encoder_lr=1e-5 if large else 2e-5,
        task_lr=3e-4 if large else 1e-4,
    )


def _head(tensors: Tensors) -> Weights:
    head = {f"{ours}.weight": tensors.take(f"{its}.weight") for ours, its in _EMBEDDINGS.items()}
    gate = {"gate": "gate_ffnn"} if "gate_ffnn.bias" in tensors.left else {}
    for ours, its in (_LAYERS | gate).items():
        head |= tensors.layer(its, ours)
    for ours, its in _SCORERS.items():
        depth = sum(name.startswith(f"{its}.") for name in tensors.left) // 2 - 1
        for place, layer in enumerate(scorer_layers(depth)):
            head |= tensors.layer(f"{its}.{3 * place}", f"{ours}.{layer}")
    # Its pair features end in segments apart and spans apart, and ours the other way round.
    weight, size = head["fine.scorer.first.weight"], head["fine.distance.weight"].shape[1]
    rest, segments, spans = weight.split([weight.shape[1] - 2 * size, size, size], dim=1)
    return head | {"fine.scorer.first.weight": torch.cat([rest, spans, segments], dim=1)}
