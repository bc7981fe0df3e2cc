"""The order of features along the genome, and the distances between them."""

import math
import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..base.arrays import Array
from ..base.columns import as_text

USUAL_KB_PER_CM = 1000.0
UNPLACED = ("", "0", "un", "unknown", "na")
"""The names, in lower case and without "chr", that stand for an unknown chromosome."""
_MOST_TICKS = 30


@dataclass(frozen=True)
class Layout:
    """Features in the order of the genome, as `gf.lay_out` returns them.

    A feature with no known position comes last, as a chromosome of its own. `order`, `chromosomes` and `places` are in
    genome order; the other fields are in the order of the input columns.

    Parameters
    ----------
    order : ndarray of int
        The input column of each feature.
    chromosomes : ndarray of int
        A number for each feature's chromosome, which never decreases.
    places : ndarray of float
        Each feature's position along its chromosome, in `unit`, or NaN.
    unit : {"cM", "kb"}
        The unit of `places`.
    names : list of str or None
        The name of each input column's chromosome.
    positions : ndarray of float
        Each input column's position in base pairs, or NaN.
    cm : ndarray of float
        Each input column's position in centimorgans, or NaN.
    """

    order: Array
    chromosomes: Array
    places: Array
    unit: str
    names: list[str | None]
    positions: Array
    cm: Array

    @property
    def starts(self) -> Array:
        """A mask, in genome order, of the first feature of each chromosome."""
        return np.diff(self.chromosomes, prepend=-1).astype(bool)

    def keep(self, wanted: Array) -> "Layout":
        """Leave some features out.

        Parameters
        ----------
        wanted : ndarray of bool
            A mask of the input columns to keep.

        Returns
        -------
        Layout
            The layout of those features. Its `order` still refers to the original columns.
        """
        kept = wanted[self.order]
        return replace(self, order=self.order[kept], chromosomes=self.chromosomes[kept], places=self.places[kept])

    def draw(self, axes: Any, values: Array) -> None:
        """Draw a Manhattan plot: a point for each feature, with the chromosomes side by side.

        Parameters
        ----------
        axes : matplotlib.axes.Axes
            Where to draw.
        values : ndarray of float
            The height of each input column.
        """
        placed = ~np.isnan(self.places)
        parts = [np.flatnonzero(self.chromosomes == number) for number in np.unique(self.chromosomes[placed])]
        tracks = [((self.names[self.order[snps[0]]] or "")[:18], snps, self.places[snps]) for snps in parts]
        length = sum(float(np.ptp(places)) for _, _, places in tracks)
        unplaced = np.flatnonzero(~placed)
        if len(unplaced):
            width = length / 20 or len(unplaced)
            tracks.append(("unplaced", unplaced, np.linspace(0, width, len(unplaced))))
        offset, ticks = 0.0, []
        for number, (_, snps, places) in enumerate(tracks):
            x = places - places[0] + offset if len(tracks) > 1 else places
            colour = ("C0", "0.55")[number % 2]
            axes.plot(x, values[self.order[snps]], ".", color=colour, markersize=3, rasterized=len(placed) > 2000)
            ticks.append((x[0] + x[-1]) / 2)
            offset = x[-1] + length / 200
        if len(tracks) > 1:
            step = math.ceil(len(tracks) / _MOST_TICKS)
            axes.set_xticks(ticks[::step], [name for name, _, _ in tracks[::step]], fontsize=7, parse_math=False)
            axes.set_xlabel("Chromosome")
        else:
            axes.set_xlabel(f"Position ({self.unit})" if parts else "SNP")


def _numbers(features: pa.Table, name: str) -> Array:
    """A column as floats, with NaN where it or a value is absent."""
    if name not in features.column_names:
        return np.full(len(features), np.nan)
    return np.array(features[name].cast(pa.float64()).to_numpy(), float)


def _columns_by_chromosome(names: list[str | None]) -> dict[str, Array]:
    """The input columns of each known chromosome, with the chromosomes in natural order: 2 before 10 before X."""
    columns: dict[str, list[int]] = {}
    for column, name in enumerate(names):
        columns.setdefault((name or "").lower().removeprefix("chr"), []).append(column)
    placed = [name for name in columns if name not in UNPLACED]
    placed.sort(key=lambda name: (re.sub(r"\d+", lambda digits: digits[0].zfill(12), name), name))
    return {name: np.array(columns[name]) for name in placed}


def _span(values: Array) -> float:
    """The range of the known values, or 0 if there are none."""
    known = values[~np.isnan(values)]
    return float(np.ptp(known)) if len(known) else 0.0


def lay_out(features: pa.Table, *, physical: bool = False) -> Layout:
    """Order features along the genome, and give their positions in one unit.

    The unit is cM if any chromosome has a genetic map, and else kb. A chromosome that has only the other unit is
    converted at the ratio of those that have both, or at 1,000 kb per cM if none has.

    Parameters
    ----------
    features : pyarrow.Table
        A feature table with any of `chromosome`, `position` and `cm`. Without `chromosome`, all features are taken to
        be on one.
    physical : bool, default False
        Whether to use kb even if there is a map.

    Returns
    -------
    Layout
        The features by chromosome, in natural order (2, 10, X), and then by position.

    Examples
    --------
    >>> import pyarrow as pa
    >>> layout = gf.lay_out(pa.table({"chromosome": ["10", "2", "2", "10"], "position": [1000, 9000, 4000, 3000]}))
    >>> layout.order.tolist(), layout.places.tolist(), layout.unit
    ([2, 1, 0, 3], [4.0, 9.0, 1.0, 3.0], 'kb')
    """
    positions, cm = _numbers(features, "position"), _numbers(features, "cm")
    kb = positions / 1000
    has_names = "chromosome" in features.column_names
    names = as_text(features["chromosome"] if has_names else pa.nulls(len(features)))
    # A table that names no chromosomes is taken for a single one.
    members = _columns_by_chromosome(names) if has_names else {"": np.arange(len(names))}
    spans = np.array([(_span(kb[columns]), _span(cm[columns])) for columns in members.values()]).reshape(-1, 2)
    has_both_units = spans.all(axis=1)
    total_kb, total_cm = spans[has_both_units].sum(axis=0)
    kb_per_cm = total_kb / total_cm if total_cm else USUAL_KB_PER_CM
    in_cm = not physical and bool(spans[:, 1].any())

    # A feature with no place keeps a number after those of all chromosomes.
    chromosomes = np.full(len(features), len(members))
    places = np.full(len(features), np.nan)
    for number, (columns, (kb_span, cm_span)) in enumerate(zip(members.values(), spans, strict=True)):
        if cm_span and (in_cm or not kb_span):
            places[columns] = cm[columns] * (1 if in_cm else kb_per_cm)
        elif kb_span:
            places[columns] = kb[columns] / (kb_per_cm if in_cm else 1)
        chromosomes[columns[~np.isnan(places[columns])]] = number
    keys = {"chromosome": chromosomes, "place": places, "kb": kb, "cm": cm}
    if "feature_id" in features.column_names:
        keys["id"] = features["feature_id"]
    order = pc.sort_indices(pa.table(keys), [(name, "ascending") for name in keys]).to_numpy().astype(np.intp)
    # Each of those then becomes a chromosome of its own.
    numbers = chromosomes[order] + np.cumsum(np.isnan(places[order]))
    return Layout(order, numbers, places[order], "cM" if in_cm else "kb", names, positions, cm)
