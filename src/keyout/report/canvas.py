"""What all plots share: their style, and how a figure becomes an image in a page."""

import base64
import io
import warnings
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

P = ParamSpec("P")
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",  # the browser's fonts cover every script
    "svg.hashsalt": "keyout",
    "text.parse_math": False,
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
}


def svg(draw: Callable[P, Figure]) -> Callable[P, str]:
    """Make a function that draws a figure return it as an SVG image, at a `data:` address."""

    @wraps(draw)
    def plot(*args: P.args, **kwargs: P.kwargs) -> str:
        stream = io.BytesIO()
        with rc_context(_STYLE), warnings.catch_warnings(action="ignore"):  # of missing glyphs
            draw(*args, **kwargs).savefig(stream, format="svg", metadata={"Date": None})
        return "data:image/svg+xml;base64," + base64.b64encode(stream.getvalue()).decode()

    return plot


def with_legend(axes: Axes) -> Figure:
    """The figure, with its legend beside the axes."""
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), fontsize=9)
    return figure_of(axes)


def figure_of(axes: Axes) -> Figure:
    """The figure that holds `axes`."""
    figure = axes.get_figure(root=True)
    assert figure is not None
    return figure


def rank_colours(count: int) -> list[Any]:
    """Highest rank first: the deeper, the darker."""
    return list(colormaps["YlGnBu"](np.linspace(0.85, 0.25, max(count, 3))[:count][::-1]))
