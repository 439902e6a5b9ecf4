"""The look that all figures share."""

import contextlib
import io
from collections.abc import Iterator
from typing import TypedDict

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

# Okabe and Ito's colours, which stay distinct with every common colour blindness.
COLOURS = ["#0072B2", "#009E73", "#D55E00", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999"]
_DASHES = ["-", "--", ":", "-."]
_SETTINGS = {
    "axes.grid": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "grid.alpha": 0.25,
    "legend.frameon": False,
    "savefig.dpi": 120,
    "svg.hashsalt": "incentiva",
    # A user's "$3 or $5" is not mathematics.
    "text.parse_math": False,
}


class LineStyle(TypedDict):
    color: str
    linestyle: str


def line_style(index: int) -> LineStyle:
    return {
        "color": COLOURS[index % len(COLOURS)],
        "linestyle": _DASHES[index // len(COLOURS) % len(_DASHES)],
    }


@contextlib.contextmanager
def new_figure(width: float, height: float) -> Iterator[Figure]:
    """Draw and save inside this block. It leaves pyplot and the user's settings alone."""
    with matplotlib.rc_context(_SETTINGS):  # type: ignore[arg-type]
        yield Figure(figsize=(width, height), layout="constrained")


def figure_bytes(figure: Figure, kind: str) -> bytes:
    """Without a date, so that the same figure always gives the same bytes."""
    content, undated = io.BytesIO(), {"pdf": {"CreationDate": None}, "svg": {"Date": None}}
    # TrueType, because publishers refuse Matplotlib's default, Type 3.
    with matplotlib.rc_context({"pdf.fonttype": 42, "ps.fonttype": 42}):
        figure.savefig(content, format=kind, metadata=undated.get(kind))
    return content.getvalue()


def plain_log_ticks(axes: Axes) -> None:
    """Label logarithmic axes with ordinary numbers, since mathematics is switched off."""
    for axis in (axes.xaxis, axes.yaxis):
        if axis.get_scale() == "log":
            low, high = axis.get_view_interval()
            axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
            axis.set_major_formatter(lambda value, _: f"{value:,.0f}" if value >= 1 else f"{value:g}")
            axis.set_minor_formatter("")
