"""The ploidy that a file stated for its markers."""

from typing import Any

import numpy as np
import pyarrow as pa

import genoframe as gf
from genoframe.io import stated_ploidy as ploidy_column


def stated_ploidy(features: Any, X: Any) -> gf.Array | None:
    """Each marker's ploidy, or None if the features have no such column. Where it is null, the values bound it."""
    if not isinstance(features, pa.Table) or (ploidy := ploidy_column(features)) is None:
        return None
    if np.isnan(ploidy).any():
        highest = np.nanmax(gf.as_matrix(X).moments().highs, initial=2)
        ploidy = np.nan_to_num(ploidy, nan=np.ceil(highest))
    return ploidy
