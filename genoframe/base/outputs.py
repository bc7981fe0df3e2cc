"""What components and reports hand to the user: notes, tables, files and figures."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias

from .locations import Location

if TYPE_CHECKING:
    import matplotlib.figure
    import pyarrow as pa


@dataclass(frozen=True)
class Note:
    """A sentence or two for the user.

    Parameters
    ----------
    text : str
        The words, as plain text.
    warning : bool, default=False
        Whether it is a warning, which is shown with the verdict.
    """

    text: str
    warning: bool = False


@dataclass(frozen=True)
class Table:
    """A table for the report, which is also written to the results folder.

    Parameters
    ----------
    name : str
        The name of its file, to which ".tsv" is added.
    title : str
        Its heading in the report.
    table : pyarrow.Table
        The rows and columns.
    caption : str, default=""
        A sentence or two on how to read it.
    written : bool, default=True
        If False, it is only shown in the report, and gets no file.
    whole : bool, default=False
        If True, the report shows every row and the full text of each cell. Otherwise it shows the first rows.
    printed : tuple of str, default=()
        For a table of a step or a mapper: the columns that `genoframe train` or `genoframe map` also prints.
    """

    name: str
    title: str
    table: pa.Table
    caption: str = ""
    written: bool = True
    whole: bool = False
    printed: tuple[str, ...] = ()


@dataclass(frozen=True)
class File:
    """A file for another program, which is written to the results folder.

    Parameters
    ----------
    name : str
        The name of the file, with its ending.
    title : str
        What the report calls it.
    text : str or bytes
        Its contents.
    holds_weights : bool, default False
        Whether it has the weight of every feature of the signature. For a model of over 100,000 features, it then takes
        the place of signature.tsv.
    """

    name: str
    title: str
    text: str | bytes = field(repr=False)
    holds_weights: bool = False


@dataclass(frozen=True)
class Figure:
    """A figure for the report, which is drawn only when it is shown or saved.

    A notebook displays it. Drawing does not use pyplot, and leaves matplotlib's settings as they were.

    Parameters
    ----------
    name : str
        A short name. In the results folder its file is `figures/<name>.svg`.
    title : str
        Its heading in the report.
    draw : callable
        A function that is given an empty `matplotlib.figure.Figure`, and draws on it.
    caption : str, default=""
        A sentence or two on how to read it.
    size : tuple of float, default=(7.0, 3.5)
        The width and the height, in inches.

    Examples
    --------
    >>> def draw(canvas):
    ...     canvas.subplots().bar(["ABL1", "YES1"], [0.7, 0.3])
    >>> figure = gf.Figure("shares", "Each gene's share of the weight", draw)
    >>> figure.save("shares.png")
    >>> "ABL1" in figure.svg()
    True
    """

    name: str
    title: str
    draw: Callable[[matplotlib.figure.Figure], object]
    caption: str = ""
    size: tuple[float, float] = (7.0, 3.5)

    def render(self) -> matplotlib.figure.Figure:
        """Draw the figure in the report's style, so that you can change it further.

        Returns
        -------
        matplotlib.figure.Figure
            A new figure each time, which pyplot does not manage.
        """
        from .drawing import render

        return render(self.draw, self.size)

    def save(self, path: Location) -> None:
        """Draw the figure and write it to a file.

        Parameters
        ----------
        path : str or path-like
            The file, which is replaced if it exists. Its ending chooses the format, such as .png, .pdf or .svg.
        """
        from .drawing import save

        save(self.draw, self.size, path)

    def svg(self) -> str:
        """Draw the figure as vector graphics.

        Returns
        -------
        str
            An SVG document. It is drawn once, and then kept.
        """
        return self._svg

    @cached_property
    def _svg(self) -> str:
        from .drawing import svg

        return svg(self.draw, self.size)

    _repr_svg_ = svg


Output: TypeAlias = Note | Table | File | Figure
"""Anything that a component or a report section hands to the user: a `Note`, `Table`, `File` or `Figure`."""


@dataclass(frozen=True)
class Section:
    """A part of a report.

    Parameters
    ----------
    title : str
        Its heading.
    items : list of Output
        Its notes, tables, files and figures, in order. A section with none is not shown.
    folded : bool, default=False
        If True, the page shows only its heading until the reader opens it. It is printed all the same.
    """

    title: str
    items: list[Output]
    folded: bool = False


SQUARE = (3.3, 3.1)
"""The size of a figure of which three stand side by side."""
GUIDE: dict[str, Any] = {"color": "#8a949e", "linestyle": ":", "linewidth": 1}
"""matplotlib keywords for the dotted line that marks chance or the ideal, as in `axes.axhline(0.5, **gf.GUIDE)`."""


def short(labels: Iterable[object], width: int = 22) -> list[str]:
    """Labels cut to fit an axis."""
    return [label if len(label) <= width else f"{label[: width - 1]}…" for label in map(str, labels)]


def cell_text(value: object) -> str:
    """A table's value as a page or a terminal shows it."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:z.3g}"
    if isinstance(value, list):
        return ", ".join(map(cell_text, value))
    return str(value)
