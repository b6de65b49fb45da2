"""Figures as images that a page can hold inline."""

import base64
import io

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")


def colour(system: int) -> str:
    return _COLOURS[system % len(_COLOURS)]


def new_axes(width: float) -> Axes:
    figure = Figure(figsize=(width, 2.8))
    axes = figure.add_axes((0.7 / width, 0.19, 1 - 0.8 / width, 0.77))
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def inline(axes: Axes) -> str:
    image, figure = io.BytesIO(), axes.get_figure(root=True)
    assert figure is not None
    with rc_context({"svg.hashsalt": "corefgrid"}):  # or its ids would differ from run to run
        figure.savefig(image, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()
