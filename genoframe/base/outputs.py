"""What components and reports hand to the user: notes, tables, files and figures."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    import matplotlib.figure
    import pyarrow as pa


@dataclass(frozen=True)
class Note:
    """A sentence for the user. A warning is shown with the verdict."""

    text: str
    warning: bool = False


@dataclass(frozen=True)
class Table:
    """Written as `<name>.tsv`. The report shows its first rows."""

    name: str
    title: str
    table: pa.Table
    caption: str = ""
    written: bool = True
    """False for one that is only shown."""
    whole: bool = False
    """True to show every row and all of each cell."""


@dataclass(frozen=True)
class File:
    """A text file for another program. `name` includes the ending."""

    name: str
    title: str
    text: str = field(repr=False)


@dataclass(frozen=True)
class Figure:
    """A figure for the report. `draw` is given an empty matplotlib Figure of `size` inches."""

    name: str
    title: str
    draw: Callable[[matplotlib.figure.Figure], object]
    caption: str = ""
    size: tuple[float, float] = (7.0, 3.5)

    def render(self) -> matplotlib.figure.Figure:
        """A new matplotlib Figure, drawn in the report's style."""
        from .drawing import render

        return render(self.draw, self.size)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it in the format that the name's ending asks for."""
        from .drawing import save

        save(self.draw, self.size, path)

    def svg(self) -> str:
        """It as vector graphics."""
        return self._svg

    @cached_property
    def _svg(self) -> str:
        from .drawing import svg

        return svg(self.draw, self.size)

    _repr_svg_ = svg


Output: TypeAlias = Note | Table | File | Figure


@dataclass(frozen=True)
class Section:
    """A part of a report. One with no items is not shown."""

    title: str
    items: list[Output]


SQUARE = (3.3, 3.1)
"""The size of a figure of which three stand side by side."""
GUIDE: dict[str, Any] = {"color": "#8a949e", "linestyle": ":", "linewidth": 1}
"""The style of a line that marks chance or the ideal."""


def short(labels: Iterable[object], width: int = 22) -> list[str]:
    """Labels cut to fit an axis."""
    return [label if len(label) <= width else f"{label[: width - 1]}…" for label in map(str, labels)]
