"""Draws a Figure in the report's style, without pyplot, and leaves matplotlib's settings as they were."""

import io
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

import matplotlib
import matplotlib.figure
from cycler import cycler
from matplotlib.backends.backend_svg import FigureCanvasSVG

from .locations import Location
from .writing import atomic_path

Draw: TypeAlias = Callable[[matplotlib.figure.Figure], object]
"""A function that draws on an empty matplotlib Figure."""

# Okabe and Ito's colours, which people with colour blindness can tell apart, and two more.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#5f6b76", "#882255", "#999933")
STYLE: dict[Any, Any] = {
    "axes.edgecolor": "#8a949e",
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 9,
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Verdana", "sans-serif"],
    "font.size": 9,
    "legend.fontsize": 8,
    "legend.frameon": False,
    "savefig.dpi": 160,
    "svg.fonttype": "none",
    "svg.hashsalt": "genoframe",
    # A label such as "$5 to $10" is text, not a formula.
    "text.parse_math": False,
    "text.usetex": False,
}


@contextmanager
def _styled() -> Iterator[None]:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        # The browser has the glyphs that matplotlib's font lacks, and a crowded figure is still worth showing.
        warnings.filterwarnings("ignore", "Glyph|constrained_layout")
        yield


def render(draw: Draw, size: tuple[float, float]) -> matplotlib.figure.Figure:
    with _styled():
        canvas = matplotlib.figure.Figure(size, layout="constrained")
        draw(canvas)
    return canvas


def svg(draw: Draw, size: tuple[float, float]) -> str:
    text = io.StringIO()
    with _styled():
        canvas = render(draw, size)
        canvas.set_dpi(STYLE["savefig.dpi"])
        # `savefig` would draw it twice, first for the layout alone.
        writer: Any = FigureCanvasSVG(canvas)
        writer.print_svg(text, metadata={"Date": None, "Creator": None})
    return text.getvalue()


def save(draw: Draw, size: tuple[float, float], path: Location) -> None:
    with _styled(), atomic_path(path) as temporary:
        render(draw, size).savefig(temporary)
