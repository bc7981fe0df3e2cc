"""Which features a search may add next, and which of them wins."""

from typing import TypeAlias

import numpy as np
import pyarrow as pa

import genoframe as gf

Subset: TypeAlias = tuple[int, ...]
"""The positions of some columns, in the order in which they were chosen."""

# Two routes to one subset give scores that differ by rounding, so a better score must be higher by this fraction.
TOLERANCE = 1e-9


def first_best(values: gf.Array) -> int:
    """The first of the highest values, counting those within rounding of each other as equal."""
    top = values.max()
    return int(np.argmax(values >= top - TOLERANCE * abs(top)))


class Budget:
    """Says which columns may join a subset: those that vary, are new, and keep it within `max_genes`.

    Those that the feature table marks as `forced` must join first.
    """

    def __init__(self, X: gf.Array, features: pa.Table | None, max_genes: int | None) -> None:
        self.varying = gf.varies(X)
        self.max_genes = max_genes
        self.forced = np.empty(0, np.intp)
        if features is not None and "forced" in features.column_names:
            self.forced = np.flatnonzero(np.asarray(features["forced"].fill_null(False)) & self.varying)
        self.has_metagenes = features is not None and "members" in features.column_names
        # Column j holds the genes self.genes[self.starts[j] : self.ends[j]].
        if features is not None and self.has_metagenes:
            members = features["members"].combine_chunks()
            self.genes, self.starts = members.values.to_numpy(), members.offsets.to_numpy()
            self.ends = self.starts + members.sizes.to_numpy()
        else:
            self.genes = self.starts = np.arange(X.shape[1])
            self.ends = self.starts + 1

    def __call__(self, subset: Subset) -> gf.Array:
        allowed: gf.Array = self.varying.copy()
        if len(subset) < len(self.forced):
            allowed &= np.isin(np.arange(len(allowed)), self.forced)
        allowed[list(subset)] = False
        if self.max_genes is not None and not self.has_metagenes:
            allowed &= len(subset) < self.max_genes
        elif self.max_genes is not None:
            taken = np.zeros(self.genes.max() + 1, bool)
            for column in subset:
                taken[self.genes[self.starts[column] : self.ends[column]]] = True
            new_so_far = np.r_[0, np.cumsum(~taken[self.genes])]
            allowed &= taken.sum() + new_so_far[self.ends] - new_so_far[self.starts] <= self.max_genes
        return allowed
