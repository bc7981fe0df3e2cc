"""What components and reports hand to the user: notes, tables, files and figures."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeAlias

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
        from .drawing import svg

        return svg(self.draw, self.size)

    _repr_svg_ = svg


Output: TypeAlias = Note | Table | File | Figure


@dataclass(frozen=True)
class Section:
    title: str
    items: list[Output]
