"""The order of features along the genome, and the distances between them."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import genoframe as gf

USUAL_KB_PER_CM = 1000.0
UNPLACED = (None, "", "0", "un", "unknown", "na")


@dataclass(frozen=True)
class Layout:
    """Features in genome order. Each one without a place comes last, as a chromosome of its own."""

    order: gf.Array
    """The input column of each."""
    chromosomes: gf.Array
    """A number for each one's chromosome."""
    places: gf.Array
    """In `unit`, along the chromosome; NaN without a place."""
    unit: str

    @property
    def starts(self) -> gf.Array:
        """Which features have no neighbour before them."""
        return np.diff(self.chromosomes, prepend=-1).astype(bool)

    def keep(self, wanted: gf.Array) -> "Layout":
        """Only the input columns in a mask."""
        kept = wanted[self.order]
        return Layout(self.order[kept], self.chromosomes[kept], self.places[kept], self.unit)


def numbers(features: pa.Table, name: str) -> gf.Array:
    """A column as floats, with NaN where it or a value is absent."""
    if name not in features.column_names:
        return np.full(len(features), np.nan)
    return np.array(features[name].cast(pa.float64()).to_numpy(), float)


def chromosome_names(features: pa.Table) -> list[str | None]:
    if "chromosome" not in features.column_names:
        return [None] * len(features)
    return list(features["chromosome"].cast(pa.string()).to_pylist())


def _bare(name: str | None) -> str | None:
    return None if name is None else name.lower().removeprefix("chr")


def _columns_by_chromosome(features: pa.Table) -> dict[str, gf.Array]:
    """In natural order: 2 before 10 before X. A table that names no chromosomes is taken for a single one."""
    if "chromosome" not in features.column_names:
        return {"": np.arange(len(features))}
    columns: dict[str | None, list[int]] = {}
    for column, name in enumerate(chromosome_names(features)):
        columns.setdefault(_bare(name), []).append(column)
    names = [name for name in columns if name is not None and name not in UNPLACED]
    names.sort(key=lambda name: (re.sub(r"\d+", lambda digits: digits[0].zfill(12), name), name))
    return {name: np.array(columns[name]) for name in names}


def _span(values: gf.Array) -> float:
    known = values[~np.isnan(values)]
    return float(np.ptp(known)) if len(known) else 0.0


def lay_out(features: pa.Table, *, physical: bool = False) -> Layout:
    """Places in cM where there is a map, unless `physical` asks for kb.

    A chromosome that has only the other unit is converted at the ratio of those that have both.
    """
    kb, cm = numbers(features, "position") / 1000, numbers(features, "cm")
    members = _columns_by_chromosome(features)
    spans = np.array([(_span(kb[columns]), _span(cm[columns])) for columns in members.values()]).reshape(-1, 2)
    both = spans[spans.all(axis=1)].sum(axis=0)
    kb_per_cm = both[0] / both[1] if both[1] else USUAL_KB_PER_CM
    in_cm = not physical and bool(spans[:, 1].any())

    chromosomes, places = np.full(len(features), len(members)), np.full(len(features), np.nan)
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
    unplaced = np.isnan(places[order])
    return Layout(order, chromosomes[order] + np.cumsum(unplaced), places[order], "cM" if in_cm else "kb")
