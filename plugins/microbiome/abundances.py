"""Relative abundances, on a scale on which they can be learned from."""

from collections.abc import Iterator
from io import StringIO
from typing import Any, Self

import numpy as np
import pyarrow as pa
from sklearn.base import OneToOneFeatureMixin

import genoframe as gf

from .shares import ABUNDANCES_ONLY, shares_of

FLOOR = 1e-5
MODERATION = 0.1


def log_shares(X: gf.Array) -> gf.Array:
    """The logarithm of each share plus the floor, less that of the floor. So an absent taxon has 0."""
    return np.asarray(np.log10(1 + shares_of(X) / FLOOR))


class LogAbundances(OneToOneFeatureMixin, gf.Transformer):
    """Takes log10(1 + 100,000 x) of each taxon's share x of its sample, and brings the taxa to a like spread.

    Counts, fractions and percentages give the same result. A sample's total is over all the taxa that were seen in
    training, whichever of them later steps keep. A missing value is a zero.

    Each taxon is then divided by the root of its variance plus a tenth of the median variance. So one that is seldom
    present, as many markers of disease are, can compete with the common ones.

    Attributes
    ----------
    seen_ : ndarray of bool, shape (n_features,)
        Which taxa some training sample had.
    scales_ : ndarray of shape (n_features,)
        What each taxon's logarithm is divided by.

    Examples
    --------
    >>> step = gf.create("log-abundances").fit([[0, 10, 90], [50, 0, 450]])
    >>> step.transform([[0, 10, 90], [0.0, 0.1, 0.9]]).round(2).tolist()
    [[0.0, 1.91, 7.83], [0.0, 1.91, 7.83]]
    """

    label_free = True
    takes_gaps = True
    reads_whole_sample = True
    levels_samples = True

    def fit(self, X: Any, y: Any = None, scale: str | None = None) -> Self:
        X = self.training_input(X)
        if scale not in (None, "counts", "linear"):
            raise gf.GenoframeError(f"The scale is given as {scale}. {ABUNDANCES_ONLY}")
        self.seen_ = (X > 0).any(axis=0)
        variances = log_shares(X).var(axis=0)
        varying = variances[variances > 1e-12]
        self.scales_ = np.sqrt(variances + MODERATION * (np.median(varying) if len(varying) else 1))
        return self

    def transform(self, X: Any) -> gf.Array:
        X = self.new_input(X)
        return np.asarray(log_shares(X * self.seen_) / self.scales_, X.dtype)

    def screen(self, X: gf.Array) -> list[str | None]:
        return [self._objection(row) for row in np.asarray(X)]

    def _objection(self, row: gf.Array) -> str | None:
        if (row < 0).any():
            return "it has negative values, and the model needs counts, fractions or percentages"
        return None if (row[self.seen_] > 0).any() else "it has next to no reads in the taxa that the model knows"

    def method(self) -> gf.Method:
        return gf.Method(
            "Each taxon's share x of its sample was transformed as log10(1 + 100,000 x), and divided by its moderated "
            "standard deviation. A taxon that was not listed counted as zero."
        )

    def outputs(self, features: pa.Table | None = None) -> Iterator[gf.Output]:
        ids = gf.cells_of(gf.feature_table(features, len(self.seen_)).filter(self.seen_), "feature_id")
        caption = "the taxa that make up a sample's total, and what the logarithm of each is divided by"
        stream = StringIO()
        gf.write_table(pa.table({"feature_id": ids, "divisor": self.scales_[self.seen_]}), stream)
        yield gf.File("taxa.tsv", caption, stream.getvalue())
