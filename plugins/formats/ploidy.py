"""Genotypes of samples that differ in ploidy.

A marker's ploidy is the highest among its samples, and at least 2. A sample with fewer copies is scaled up to it, as
PLINK does with haploid calls. So the other allele's dosage is the marker's ploidy less this one's, in every sample.

A plain table states no ploidy: its counts are taken for a polyploid's only if they reach both ends of 0 to 4, 6 or 8. A
table of 0, 2, 3 and 4 is refused, since 3 and 4 may be phased heterozygotes. New dosages of another stated ploidy are
scaled to a model's, but diploid calls with named alleles are refused by a model of a higher one.
"""

from typing import Any

import numpy as np
import pyarrow as pa

import genoframe as gf

UNSTATED = 0


def scaled(copies: gf.Array, own: gf.Array, ploidy: Any) -> gf.Array:
    """Dosages from 0 to `ploidy`, of samples whose own ploidy is `own`."""
    dosages: gf.Array = (copies * (ploidy / np.maximum(own, 1))).astype(np.float32)
    return dosages


def with_ploidy(features: pa.Table, ploidies: Any, X: gf.Array) -> pa.Table:
    """Add the column `ploidy`, unless the markers and their values `X` are those of diploids."""
    ploidies = np.asarray(ploidies, np.int16)
    if ploidies.max() <= 2 and (gf.is_genotypes(X) or not np.fmax.reduce(X, axis=None) > 2):
        return features
    return features.append_column("ploidy", pa.array(ploidies, mask=ploidies == UNSTATED))
