"""The lists of genes that a user allows, excludes or forces in."""

from itertools import chain

import numpy as np
import pyarrow as pa

import genoframe as gf

from ..shared.gene_lists import GeneList, gene_names

MOST_CHECKED = 20
"""A longer list may be meant for several platforms. In a shorter one, an unknown name is an error."""


def allowed(features: pa.Table, only: GeneList | None, exclude: GeneList | None) -> gf.Array:
    """A mask of the features that the two lists leave."""
    mask = np.full(len(features), only is None)
    for genes, value in ((only, True), (exclude, False)):
        if genes is not None:
            names = gene_names(features, genes)
            matches = gf.named_features(features, names, len(names) <= MOST_CHECKED)
            mask[list(chain(*matches))] = value
    if not mask.any():
        raise gf.GenoframeError(
            "No feature is left after applying --only-genes and --exclude-genes. "
            "If the lists hold gene symbols and the data have probe ids, give --annotation."
        )
    return mask


def best_probes(features: pa.Table, genes: GeneList | None, merits: gf.Array) -> gf.Array:
    """For each name, the position of its feature with the highest merit."""
    matches = gf.named_features(features, gene_names(features, genes)) if genes else []
    return np.unique([max(positions, key=merits.__getitem__) for positions in matches]).astype(np.intp)
