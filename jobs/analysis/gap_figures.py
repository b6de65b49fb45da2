"""Figures 3 and 4 of Payan et al., as images that a page can hold inline."""

import base64
import io
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jobs.analysis.gap_slices import Slicing, f1, resampled_f1

_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")


def colour(system: int) -> str:
    return _COLOURS[system % len(_COLOURS)]


def layer_figure(weights: Mapping[int, float], system: int) -> str:
    axes = _axes(width=8)
    axes.bar(list(map(str, weights)), list(weights.values()), color=colour(system))
    axes.set(xlabel="layer", ylabel="weight")
    return _inline(axes)


def slice_figure(slicing: Slicing, systems: Sequence[np.ndarray]) -> str:
    """`systems` holds each one's `tallies`."""
    axes, width = _axes(width=4.6), 0.8 / len(systems)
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
    return _inline(axes)


def _axes(width: float) -> Axes:
    figure = Figure(figsize=(width, 2.8))
    axes = figure.add_axes((0.7 / width, 0.19, 1 - 0.8 / width, 0.77))
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _inline(axes: Axes) -> str:
    image, figure = io.BytesIO(), axes.get_figure(root=True)
    assert figure is not None
    figure.savefig(image, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()
