"""What a table will cost, before any of it is trained."""

from collections.abc import Sequence
from typing import Any

from jobs.cluster import connection
from jobs.cluster.job_files import JobFiles
from jobs.console import messages
from jobs.reproduce.cells import Cell, Cells
from jobs.reproduce.layouts.base import Layout
from jobs.sheet import Sheet
from jobs.trials.launch import LaunchOptions
from jobs.trials.probes import probe


def describe(studies: Sequence[Cells]) -> str:
    """Return a sentence on the size of these studies, which needs no timing."""
    recipes = [recipe for study in studies for recipe in study.recipes()]
    epochs = sum(recipe.settings.epochs for recipe in recipes)
    return (
        f"This table takes {len(recipes):,} training(s) of at most {epochs:,} epochs in all, less"
        " what is stored. --estimate gives the hours."
    )


def estimate(
    layout: Layout, cells: Sequence[Cell], studies: Sequence[Cells], options: LaunchOptions
) -> tuple[Sheet, dict[str, Any]]:
    """Time each cell, and return the hours of one trial's cores or GPUs that all will take."""
    from jobs.trials.preflight import wait_for_machines

    timings = {}
    with connection.connected():
        for study in studies:
            share = wait_for_machines(options.plan(study))
            files = JobFiles.pack(study.paths())
            for trial in (cell.trials[0] for cell in cells if {*cell.trials} & {*study.trials}):
                messages.print(f"Timing {study.title(trial)}")
                job = study.recipe(trial), study.corpus(trial)
                timings[trial] = probe(*job, share, files, options.storage)
    entries: list[dict[str, Any]] = []
    for cell in cells:
        count, timing = (
            layout.trainings(cell),
            timings[cell.trials[0]] if cell.trials else cell.missing,
        )
        entry = {"system": cell.system, "corpus": cell.recipe.corpus, "trainings": count}
        epochs = count * cell.recipe.settings.epochs
        if isinstance(timing, str):
            entries.append(entry | {"epochs": epochs, "hours": None, "problem": timing})
        else:
            hours = (epochs * timing.epoch + count * (timing.start + timing.upload)) / 3600
            entries.append(entry | {"epochs": epochs, "hours": hours, "problem": None})
    total = sum(entry["hours"] or 0 for entry in entries)
    rows = [
        [
            e["corpus"],
            e["system"],
            f"{e['trainings']:,}",
            f"{e['epochs']:,}",
            "" if e["problem"] else f"{e['hours']:,.2f}",
        ]
        for e in entries
    ]
    notes = [f"In all {total:,.2f} hours of one trial at a time, if every epoch is trained."]
    notes += dict.fromkeys(f"Not timed: {e['problem']}." for e in entries if e["problem"])
    header = ["corpus", "system", "trainings", "epochs", "hours"]
    return Sheet(f"The cost of {layout.name}", header, rows, 2, notes), {
        "hours": total,
        "cells": entries,
    }
