"""Drawing with Matplotlib, without its global state or a screen."""

from __future__ import annotations

import io

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure


def new_axes(width: float = 5.6, height: float = 3.2) -> Axes:
    axes = Figure((width, height), dpi=96, layout="constrained").add_subplot()
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def png(axes: Axes) -> bytes:
    figure, image = axes.figure, io.BytesIO()
    assert isinstance(figure, Figure)
    figure.savefig(image, format="png", metadata={"Software": None})
    return image.getvalue()


def curves(title: str, counter: str, heights: dict[str, np.ndarray]) -> bytes:
    axes = new_axes()
    for (label, values), style in zip(heights.items(), ["o-", "s--"]):
        axes.plot(
            np.where(np.abs(values) < 1e100, values, np.nan), style, markersize=4, label=label
        )
    axes.set(title=f"{title} on one failing problem", xlabel=counter, ylabel="objective")
    axes.locator_params(axis="x", integer=True)
    axes.legend(frameon=False)
    return png(axes)
