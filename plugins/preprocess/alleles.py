"""Makes later steps independent of which allele a file counts."""

from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import genoframe as gf

from ..shared.ploidy import stated_ploidy
from .base import Preprocessor


class MinorAllele(Preprocessor):
    """Recodes genotypes or dosages to count the allele that is rarer in the training samples.

    Later steps then cannot depend on which allele a file counts. At a frequency of exactly one half, the first
    homozygous sample gets 0. Markers coded 0/1 throughout stay 0/1. Other kinds of data pass through.

    Attributes
    ----------
    flipped_ : ndarray of bool, shape (n_features,)
        Which markers are recoded.
    ploidy_ : int
        A recoded value is this minus the original.

    Examples
    --------
    >>> import numpy as np
    >>> calls = np.array([[2, 0], [2, 1], [0, 0]], np.int8)
    >>> gf.create("minor-allele").fit_transform(calls).tolist()
    [[0, 0], [0, 1], [2, 0]]
    """

    takes_genotypes = True
    takes_matrix = True

    def fit(self, X: Any, y: Any = None, features: Any = None) -> Self:
        X = self.training_input(X)
        self._learn(X, stated_ploidy(features, X))
        return self

    def _learn(self, X: gf.Array, stated: gf.Array | None = None) -> None:
        self.flipped_ = np.zeros(X.shape[1], bool)
        """Decide which markers to recode. `stated` has the ploidies that the feature table gives, if it gives any."""
        self.ploidy_ = 1
        if stated is None and not gf.are_markers(X):
            return
        X = np.asarray(X)
        # `ploidy_` is the sum of the two alleles' counts, which is 0 for markers coded -1, 0 and 1.
        if stated is not None:
            self.ploidy_ = int(stated.max())
        elif X.dtype.kind == "f" and np.nanmin(X) < 0:
            self.ploidy_ = 0
        elif (highest := np.nanmax(X)) > 1:
            self.ploidy_ = int(2 * np.ceil(highest / 2))
        for block in gf.blocks(X.shape[1], len(X)):
            calls = X[:, block]
            excess = np.where(gf.is_missing(calls), 0, 2 * calls - self.ploidy_)
            # Where both alleles are equally common, the first homozygous sample decides.
            first_homozygous = (excess != 0).argmax(axis=0)
            tie_breaks = excess[first_homozygous, np.arange(calls.shape[1])]
            total = excess.sum(axis=0, dtype=float)
            self.flipped_[block] = np.where(total == 0, tie_breaks, total) > 0

    def _apply(self, X: gf.Array) -> gf.Array:
        if not self.flipped_.any():
            return X
        X = np.asarray(X)
        return np.where(self.flipped_ & ~gf.is_missing(X), self.ploidy_ - X, X)

    def method(self) -> gf.Method:
        return gf.Method("Genotypes counted the allele that was rarer in training." if self.flipped_.any() else "")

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
