"""Measures a training step of a preset: its count of operations, and its time inside `fit`."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from pytorch_lightning import Callback
from torch.autograd import DeviceType
from torch.profiler import profile
from torch.utils._python_dispatch import TorchDispatchMode

from benchmarks.random_model import random_document, random_resolver, whole_window
from benchmarks.timing import clock
from datamodules.corpus import Corpus
from jobs.presets import find_preset
from jobs.runners.loops import fit
from lightning_modules.span.settings import SpanSettings

_WARM_UP = 2  # steps, which load kernels and make the optimiser's state


class Operations(NamedTuple):
    encoder: int
    head: int
    backward: int


class _Counter(TorchDispatchMode):
    """Counts the operations that reach torch's kernels. A view launches none."""

    count = 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.count += not func.is_view
        return func(*args, **kwargs or {})


def operations(preset: str) -> Operations:
    """Count a forward and a backward pass over 3 full segments.

    The encoder has 24 layers and no dropout. Sizes do not change the count, so they are tiny.
    """
    settings = find_preset(preset).settings.updated({"ffnn_size": 8, "encoder_dropout": False})
    assert isinstance(settings, SpanSettings)
    resolver = random_resolver(settings, layers=24, width=12)
    window = whole_window(resolver, random_document(int(2.55 * settings.max_segment_length)))
    assert len(window.tokens.token_ids) == 3
    encoded = []
    with _Counter() as counter:
        resolver.encoder.register_forward_hook(lambda *_: encoded.append(counter.count))
        loss = resolver.loss(window, 0)
        forward = counter.count
        loss.backward()
    return Operations(encoded[0], forward - encoded[0], counter.count - forward)


class _Measured(Exception):
    pass


class _StepTimer(Callback):
    """Times some steps, and then profiles as many, since the profiler slows the host."""

    def __init__(self, steps: int) -> None:
        self.steps, self.starts, self.profiler = steps, list[float](), profile()

    def on_train_batch_start(self, trainer: Any, resolver: Any, batch: Any, index: int) -> None:
        self.starts.append(clock())
        if index == _WARM_UP + self.steps:
            self.profiler.start()
        if index == _WARM_UP + 2 * self.steps:
            self.profiler.stop()
            raise _Measured

    def figures(self) -> tuple[float, float]:
        timed = range(_WARM_UP, _WARM_UP + self.steps)
        seconds = median(self.starts[step + 1] - self.starts[step] for step in timed)
        kernels = (
            event
            for event in self.profiler.events()
            if event.device_type == DeviceType.CUDA and not event.is_user_annotation
        )
        busy = sum(kernel.time_range.elapsed_us() for kernel in kernels) / 1e6 / self.steps
        return seconds, busy / seconds


def fit_step(preset: str, words: int, layers: int, width: int, steps: int) -> tuple[float, float]:
    """Return a whole step's median seconds, and the share of them in which the GPU ran kernels.

    It is a trial's own loop: making the window, its move, both passes, clipping and the optimiser.
    """
    document, timer = random_document(words), _StepTimer(steps)
    train = [replace(document, part=part) for part in range(_WARM_UP + 2 * steps + 1)]
    corpus = Corpus("random", {"train": train, "dev": [document]}, "")
    with TemporaryDirectory(prefix="corefgrid-") as folder:
        _write_encoder(Path(folder, "encoder"), layers, width)
        recipe = find_preset(preset).updated({"encoder": f"{folder}/encoder"})
        with suppress(_Measured):
            fit(recipe, corpus, Path(folder), lambda _: None, callbacks=[timer])
    return timer.figures()


def _write_encoder(folder: Path, layers: int, width: int) -> None:
    encoder = random_resolver(SpanSettings(ffnn_size=1), layers, width).encoder.cpu()
    encoder.model.save_pretrained(folder)
    encoder.tokenizer.save_pretrained(folder)
