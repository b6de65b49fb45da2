"""Trains whole, and again from each epoch's checkpoint."""

import shutil

from jobs.events import Epoch
from jobs.loops import fit


def trained(recipe, folder, start_from=None):
    """The epochs' scores. Each epoch's checkpoint is left beside the model."""
    epochs, checkpoint = {}, folder / "last.ckpt"
    folder.mkdir()
    if start_from:
        shutil.copy(start_from, checkpoint)

    def report(event):
        if isinstance(event, Epoch):
            epochs[event.number] = (event.metrics | {"train/seconds": 0}, event.best, event.last)
            if not event.last:
                shutil.copy(checkpoint, folder / f"{event.number}.ckpt")

    fit(recipe, recipe.load_corpus(), folder, report, checkpoint)
    return epochs


def check_resuming(recipe, folder):
    whole = trained(recipe, folder / "whole")
    assert len({metrics["train/loss"] for metrics, *_ in whole.values()}) == len(whole) > 2
    for done in range(1, len(whole)):
        rest = trained(recipe, folder / str(done), folder / "whole" / f"{done}.ckpt")
        assert rest == {number: epoch for number, epoch in whole.items() if number > done}
    return whole
