"""Makes any later step blind to which allele a file counts."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import genoframe as gf

from .base import Preprocessor


class MinorAllele(Preprocessor):
    """Recodes genotypes to count the allele that is rarer in training. Floats pass through.

    At a frequency of one half, the first homozygous sample gets 0. Markers coded 0/1 throughout stay 0/1.
    """

    takes_genotypes = True

    def _learn(self, X: gf.Array) -> None:
        self.flipped_ = np.zeros(X.shape[1], bool)
        self.ploidy_ = 2 if X.max() > 1 else 1
        for block in gf.blocks(X.shape[1], len(X)) if gf.is_genotypes(X) else ():
            calls = X[:, block]
            leaning = np.where(calls == gf.MISSING_CALL, 0, 2 * calls - self.ploidy_)
            first = leaning[(leaning != 0).argmax(axis=0), np.arange(calls.shape[1])]
            total = leaning.sum(axis=0, dtype=np.int64)
            self.flipped_[block] = np.where(total == 0, first, total) > 0

    def _apply(self, X: gf.Array) -> gf.Array:
        if not self.flipped_.any():
            return X
        return np.where(self.flipped_ & ~gf.is_missing(X), self.ploidy_ - X, X)

    def trace(self, weights: gf.Array) -> gf.Array:
        return np.where(self.flipped_, -weights, weights)

    def describe(self, features: pa.Table) -> pa.Table:
        if not {"allele", "other_allele"} <= set(features.column_names):
            return features
        counted, other = features["allele"], features["other_allele"]
        return (
            features.drop_columns(["allele", "other_allele"])
            .append_column("allele", pc.if_else(self.flipped_, other, counted))
            .append_column("other_allele", pc.if_else(self.flipped_, counted, other))
        )
