"""The report's charts, as SVG. Names from a user's file never come here: the page sets them."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from streamlearn.simulations.section import Series

Style = Mapping[str, Any]

# From Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, GREEN, ORANGE, PINK = "#0072b2", "#009e73", "#e69f00", "#cc79a7"
INK, GREY = "#1f2933", "#7b8794"

_THEME: dict[Any, Any] = {
    "axes.edgecolor": "#cbd2d9",
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.limits": (-4, 7),
    "axes.formatter.useoffset": False,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.size": 9,
    "grid.color": "#eef1f4",
    "legend.frameon": False,
    "lines.linewidth": 1.5,
    "lines.markersize": 3.5,
    "svg.hashsalt": "streamlearn",
    "text.color": INK,
    "xtick.color": "#52606d",
    "ytick.color": "#52606d",
}


def chart(
    series: Series,
    styles: Mapping[str, Style],
    *,
    log_x: bool = False,
    log_y: bool = False,
    counts: bool = False,
    notes: Sequence[tuple[int, str]] = (),
) -> bytes:
    """Draw each series that has points in its style. With `counts`, x is in whole numbers."""
    series = {name: points for name, points in series.items() if len(points[0])}
    with matplotlib.rc_context(matplotlib.rcParamsDefault | _THEME):
        figure = Figure((5.6, 3.4), layout="constrained")
        axes = figure.subplots()
        for name, (x, y) in series.items():
            lone = {"marker": "o"} if len(x) == 1 else {}
            axes.plot(x, y, label=name, **{**lone, **styles[name]})
        for position, text in notes:
            axes.axvline(position, color=GREY, linewidth=0.8, linestyle=":")
            place = axes.get_xaxis_transform()
            axes.text(position, 1.01, text, transform=place, ha="center", va="bottom", color=GREY)
        if counts:
            axes.xaxis.set_major_locator(MaxNLocator(7, integer=True, steps=[1, 2, 5, 10]))
        if log_x:
            axes.set_xscale("log")
            _plain_numbers(axes.xaxis)
        if log_y and all(np.min(y) > 0 for _, y in series.values()):
            axes.set_yscale("log")
            _plain_numbers(axes.yaxis)
        columns = len(series) if sum(len(name) + 6 for name in series) < 82 else 2
        figure.legend(loc="outside upper left", ncols=columns, columnspacing=1.2, handlelength=1.8)
        drawn = io.BytesIO()
        figure.savefig(drawn, format="svg", metadata={"Date": None, "Creator": None})
    return drawn.getvalue()


def _plain_numbers(axis: Axis) -> None:
    """Label a logarithmic axis 0.2, 0.5, 1, where the default has powers of ten."""
    low, high = axis.get_view_interval()
    if high < 5 * low:
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    else:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 500 * low else (1,)))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,g}"))
    axis.set_minor_formatter(NullFormatter())
    axis.set_tick_params(which="minor", length=0)
