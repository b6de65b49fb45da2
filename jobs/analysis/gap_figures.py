"""Figures 3 and 4 of Payan et al., as images that a page can hold inline."""

from collections.abc import Mapping, Sequence

import numpy as np

from jobs.analysis.figures import colour, inline, new_axes
from jobs.analysis.gap_slices import Slicing, f1, resampled_f1


def layer_figure(weights: Mapping[int, float], system: int) -> str:
    axes = new_axes(width=8)
    axes.bar(list(map(str, weights)), list(weights.values()), color=colour(system))
    axes.set(xlabel="layer", ylabel="weight")
    return inline(axes)


def slice_figure(slicing: Slicing, systems: Sequence[np.ndarray]) -> str:
    """Draw one slicing. `systems` holds each system's `tallies`."""
    axes, width = new_axes(width=4.6), 0.8 / len(systems)
    centres = np.arange(len(slicing.parts))
    for system, rows in enumerate(systems):
        places = centres + (system + 0.5) * width - 0.4
        parts = [rows[part] for part in slicing.parts.values()]
        if slicing.resampled:
            axes.boxplot(
                [resampled_f1(part) for part in parts],
                positions=places,
                widths=0.8 * width,
                whis=(2.5, 97.5),
                showfliers=False,
                patch_artist=True,
                boxprops={"facecolor": colour(system)},
                medianprops={"color": "black"},
            )
        else:
            bars = axes.bar(places, [f1(part) for part in parts], width, color=colour(system))
            axes.bar_label(bars, fmt="%.2f", fontsize=7)
            axes.set_ylim(0, 1.05)
    axes.set_xticks(centres, [f"{name}\nn={len(part)}" for name, part in slicing.parts.items()])
    axes.set_ylabel("F1")
    return inline(axes)
