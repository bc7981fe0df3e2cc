"""Tells a table of yes-or-no findings, such as mutated genes, from one of genotypes."""

import re

import numpy as np
import pyarrow as pa

from ..base.arrays import Array
from ..base.columns import cells_of

MOST_ONES = 0.2
FEWEST_NAMES = 10


def are_indicators(calls: Array, features: pa.Table) -> bool:
    """Whether values that could be calls are all 0 or 1, seldom 1, and of features that have names of their own.

    Markers are numbered instead (rs123, 1:456, wPt.789), or come with their places or alleles.
    """
    if not {"position", "cm", "allele"}.isdisjoint(features.column_names):
        return False
    names = cells_of(features[:: 1 + len(features) // 200], "feature_id")
    stems = {re.split("[^A-Za-z]", name or "")[0] for name in names}
    if len(stems) < max(FEWEST_NAMES, len(names) / 2):
        return False
    return not (calls == 2).any() and bool(np.mean(calls == 1) < MOST_ONES)
