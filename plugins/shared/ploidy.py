"""The ploidy that a file stated for its markers."""

from typing import Any

import numpy as np
import pyarrow as pa

import genoframe as gf


def stated_ploidy(features: Any, X: Any) -> gf.Array | None:
    """Each marker's ploidy, or None if the features have no such column. Where it is null, the values bound it."""
    if not isinstance(features, pa.Table) or "ploidy" not in features.column_names:
        return None
    ploidy = np.asarray(features["ploidy"].cast(pa.float64()))
    if np.isnan(ploidy).any():
        highest = np.nanmax(gf.as_matrix(X).moments().highs, initial=2)
        ploidy = np.nan_to_num(ploidy, nan=np.ceil(highest))
    return ploidy
