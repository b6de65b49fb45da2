"""Times the papers' model with one thing changed at a time: the head, TF32 or the precision.

Then it times whole steps of `fit`, with the GPU's busy share, and counts their operations.

python -m benchmarks.gpu [--words N] [--layers L] [--width W] [--repeats R]
"""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import torch

from benchmarks.random_model import random_document, random_resolver, whole_window
from benchmarks.span_head import one_pass
from benchmarks.steps import fit_step, operations
from benchmarks.timing import machine, time_and_memory
from datamodules.batching.coref import Window
from datamodules.errors import InputError
from lightning_modules.precision import using_tf32
from lightning_modules.span.resolver import SpanResolver
from lightning_modules.span.settings import SpanSettings

HEADER = ("", "result", "ratio", "peak memory", "ratio")
PRESETS = ("spanbert-large-kbp", "spanbert-large-ontonotes")
Cells = tuple[str, ...]


@dataclass(frozen=True)
class Variant:
    head: str = "split"
    tf32: bool = True
    half: torch.dtype | None = None


VARIANTS = {
    "defaults": Variant(),
    "tf32=false": Variant(tf32=False),
    "precision=bf16-mixed": Variant(half=torch.bfloat16),
    "precision=16-mixed": Variant(half=torch.float16),
    "plain head": Variant(head="plain"),
}


def measure(
    resolver: SpanResolver, window: Window, variant: Variant, repeats: int
) -> tuple[float, int] | None:
    """One pass's seconds and peak bytes, or None if it does not fit in memory."""
    work = partial(one_pass, resolver, variant.head, window, half=variant.half)
    try:
        with using_tf32(variant.tf32, resolver.device.type):
            work()  # the first pass loads kernels, and makes workspaces that stay
            return time_and_memory(work, repeats)
    except torch.OutOfMemoryError:
        resolver.zero_grad()
        return None


def rows(options: argparse.Namespace) -> Iterator[Cells]:
    yield from pass_rows(options)
    yield from step_rows(options)


def step_rows(options: argparse.Namespace) -> Iterator[Cells]:
    for preset in PRESETS:
        sizes = options.words, options.layers, options.width, options.repeats
        try:
            seconds, busy = fit_step(preset, *sizes)
        except InputError as error:
            if not isinstance(error.__cause__, torch.OutOfMemoryError):
                raise
            yield f"fit step, {preset}", "out of memory"
        else:
            yield f"fit step, {preset}", f"{seconds * 1e3:,.1f} ms"
            yield f"GPU busy, {preset}", f"{busy:.0%}" if busy else "not measured"
        counts = operations(preset)
        yield f"operations, {preset} ({' + '.join(map(str, counts))})", f"{sum(counts):,}"


def pass_rows(options: argparse.Namespace) -> Iterator[Cells]:
    resolver = random_resolver(SpanSettings(), options.layers, options.width)
    window = whole_window(resolver, random_document(options.words))
    for mode in ("inference", "training"):
        resolver.train(mode == "training")
        found = {
            name: measure(resolver, window, variant, options.repeats)
            for name, variant in VARIANTS.items()
        }
        default_seconds, default_peak = found["defaults"] or (0, 0)
        for name, figures in found.items():
            if figures is None:
                yield f"{mode}, {name}", "out of memory"
                continue
            seconds, peak = figures
            time = f"{seconds * 1e3:,.1f} ms", _ratio(seconds, default_seconds)
            yield f"{mode}, {name}", *time, f"{peak / 1e6:,.0f} MB", _ratio(peak, default_peak)


def _ratio(value: float, default: float) -> str:
    return f"{value / default:.2f}" if default > 0 else ""


def table(options: argparse.Namespace, body: Sequence[Cells]) -> str:
    lines = [(*row, *[""] * (len(HEADER) - len(row))) for row in (HEADER, *body)]
    first, *others = (max(map(len, column)) for column in zip(*lines, strict=True))
    title = (
        f"{machine()}, torch {torch.__version__}; {options.words} words, {options.layers} layers"
        f" {options.width} wide; ratios are to the defaults"
    )
    shown = (
        "  ".join([name.ljust(first), *map(str.rjust, cells, others)]) for name, *cells in lines
    )
    return "\n".join([title, *map(str.rstrip, shown)])


def parse(arguments: Sequence[str] | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--words", type=int, default=960, help="the default fills 3 segments")
    parser.add_argument("--layers", type=int, default=12)
    parser.add_argument("--width", type=int, default=768, help="a multiple of 12 or of 64")
    parser.add_argument("--repeats", type=int, default=5)
    return parser.parse_args(arguments)


def main() -> None:
    options = parse()
    print(table(options, list(rows(options))))


if __name__ == "__main__":
    main()
