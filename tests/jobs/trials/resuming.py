"""Trains whole, and again from each epoch's checkpoint."""

import shutil
from contextlib import suppress

import pytest
import torch

from jobs.events import Epoch
from jobs.runners.loops import fit

EXACT = not torch.cuda.is_available()
"""A real GPU adds in no fixed order. Its losses differ a little, and a near tie may turn."""


class _Enough(Exception):
    pass


def trained(recipe, folder, start_from=None, until=None):
    """The epochs' scores. Each epoch's checkpoint is left beside the model."""
    epochs, checkpoint = {}, folder / "last.ckpt"
    folder.mkdir()
    if start_from:
        shutil.copy(start_from, checkpoint)

    def report(event):
        if isinstance(event, Epoch):
            assert event.device.startswith("cuda" if torch.cuda.is_available() else "cpu")
            epochs[event.number] = (event.metrics | {"train/seconds": 0}, event.best, event.last)
            if not event.last:
                shutil.copy(checkpoint, folder / f"{event.number}.ckpt")
            if event.number == until:
                raise _Enough

    with suppress(_Enough):
        fit(recipe, recipe.load_corpus(), folder, report, checkpoint)
    return epochs


def losses(epochs):
    return {number: metrics["train/loss"] for number, (metrics, *_) in epochs.items()}


def check_resuming(recipe, folder):
    whole = trained(recipe, folder / "whole")
    assert len(set(losses(whole).values())) == len(whole) > 2
    for done in range(1, len(whole)):
        rest = trained(recipe, folder / str(done), folder / "whole" / f"{done}.ckpt")
        expected = {number: epoch for number, epoch in whole.items() if number > done}
        if EXACT:
            assert rest == expected
        else:
            assert losses(rest) == pytest.approx(losses(expected), rel=0.02, abs=1e-3)
    return whole
