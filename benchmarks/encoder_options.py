"""Times other ways to run the encoder against the way that corefgrid runs it.

python -m benchmarks.encoder_options [--layers L] [--words N] [--repeats R] [--only NAME...]
"""

import argparse
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from benchmarks.random_model import random_document, random_resolver, whole_window
from benchmarks.timing import DEVICE, fastest, machine
from datamodules.batching.segments import Tokens
from lightning_modules.encoders.transformer import TransformerEncoder
from lightning_modules.span.settings import SpanSettings


def usual(encoder: TransformerEncoder, tokens: Tokens) -> Callable[[], Tensor]:
    return partial(encoder, tokens)


def padded(encoder: TransformerEncoder, tokens: Tokens) -> Callable[[], Tensor]:
    return lambda: encoder.model(tokens.token_ids, tokens.attention_mask).last_hidden_state


def unfused(encoder: TransformerEncoder, tokens: Tokens) -> Callable[[], Tensor]:
    encoder.can_fuse_attention = False
    encoder.model.set_attn_implementation("eager")
    return usual(encoder, tokens)


def bf16(encoder: TransformerEncoder, tokens: Tokens) -> Callable[[], Tensor]:
    return torch.autocast(DEVICE, torch.bfloat16)(usual(encoder, tokens))


def compiled(encoder: TransformerEncoder, tokens: Tokens) -> Callable[[], Tensor]:
    encoder.model.compile(dynamic=True)
    return usual(encoder, tokens)


def int8(encoder: TransformerEncoder, tokens: Tokens) -> Callable[[], Tensor]:
    encoder.quantize()
    return usual(encoder, tokens)


def frozen(encoder: TransformerEncoder, tokens: Tokens) -> Callable[[], Tensor]:
    encoder.freeze(encoder.model.config.num_hidden_layers * 2 // 3)
    return usual(encoder, tokens)


WAYS = {
    "inference": {
        "usual": usual,
        "padded": padded,
        "unfused": unfused,
        "bf16": bf16,
        "compiled": compiled,
        **({"int8": int8} if DEVICE == "cpu" else {}),
    },
    "training": {
        "usual": usual,
        "padded": padded,
        "unfused": unfused,
        "dropout": usual,
        "frozen": frozen,
    },
}


def measure(mode: str, way: str, options: argparse.Namespace) -> tuple[float, float]:
    """The seconds of the first pass, which compiles, and of the fastest after it."""
    training = mode == "training"
    settings = SpanSettings(
        head="start-to-end", ffnn_size=2, max_segment_length=512, encoder_dropout=way == "dropout"
    )
    resolver = random_resolver(settings, options.layers).train(training)
    tokens = whole_window(resolver, random_document(options.words)).tokens
    encode = WAYS[mode][way](resolver.encoder, tokens)
    work = (lambda: encode().sum().backward()) if training else torch.no_grad()(encode)
    return fastest(work, 1), fastest(work, options.repeats)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layers", type=int, default=3)
    parser.add_argument("--words", type=int, default=1100)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=[*(WAYS["inference"] | WAYS["training"])])
    options = parser.parse_args()
    print(f"{options.words} words, {options.layers} layers of base size, {machine()}")
    for mode, ways in WAYS.items():
        others = [way for way in ways if way != "usual" and way in (options.only or ways)]
        seconds = {}
        for way in ["usual", *others] if others else []:
            first, seconds[way] = measure(mode, way, options)
            print(
                f"{mode}, {way}: {seconds[way]:.3f} s, {seconds[way] / seconds['usual']:.2f} of the"
                f" usual time; first pass {first:.1f} s",
                flush=True,
            )


if __name__ == "__main__":
    main()
