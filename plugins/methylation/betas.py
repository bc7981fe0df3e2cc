"""The step that brings methylation to beta values."""

from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import OneToOneFeatureMixin

import genoframe as gf

from .scales import BETAS, M_VALUES, OVERSHOOT, PERCENTAGES, RANGES, scale_of, to_betas

_FORMULAS = {BETAS: "value", PERCENTAGES: "value/100", M_VALUES: "1/(1+2^(-value))"}


def _as_betas(matrix: gf.Matrix, scale: str) -> gf.Matrix:
    """The matrix as beta values. It is too large to copy in every fold, so it is converted once for them all."""
    if scale == BETAS:
        return matrix
    whole = matrix.whole

    def converted() -> gf.Matrix:
        betas = np.empty(whole.shape, whole.dtype)
        for rows, columns, values in whole.blocks():
            betas[rows, columns] = to_betas(values, scale)
        return gf.as_matrix(betas)

    return whole.once(("betas", scale), converted).take(*matrix.places)


class BetaValues(gf.Deferring, OneToOneFeatureMixin, gf.Transformer):
    """Gives methylation as beta values, whether it comes as those, as percentages or as M-values.

    Samples are not normalised to each other, since loss of methylation over much of the genome is biology. A new
    sample is refused if over a thousandth of its values lie far outside the range of the training samples' scale.

    Attributes
    ----------
    scale_ : {"beta values", "percentages", "M-values"}
        The scale of the training samples.
    means_, variances_ : ndarray of shape (n_features,)
        Those of their beta values.

    Examples
    --------
    >>> step = gf.create("beta-values").fit([[-3.0, 3.0], [-2.0, 1.0]])
    >>> step.scale_, step.transform([[-2.0, 2.0]]).round(2).tolist()
    ('M-values', [[0.2, 0.8]])
    """

    label_free = True
    takes_gaps = True
    takes_matrix = True

    def fit(self, X: Any, y: Any = None, scale: str | None = None) -> Self:
        matrix = gf.as_matrix(self.training_input(X))
        self.scale_ = scale_of(matrix, scale)
        self.means_: gf.Array
        self.variances_: gf.Array
        betas = _as_betas(matrix, self.scale_)
        for name in ("means", "variances"):
            self.defer(f"{name}_", partial(lambda name: getattr(betas.moments(), name), name))
        return self

    def transform(self, X: Any) -> Any:
        X = self.new_input(X)
        return _as_betas(X, self.scale_) if isinstance(X, gf.Matrix) else to_betas(X, self.scale_)

    def screen(self, X: gf.Array) -> list[str | None]:
        low, high = RANGES[self.scale_]
        reason = "its values are not beta values, percentages or M-values"
        return [reason if np.count_nonzero((row < low) | (row > high)) > len(row) // 1000 else None for row in X]

    def units(self) -> gf.Units:
        are_small = f"AND(lowest>=-{OVERSHOOT},highest<={1 + OVERSHOOT})"
        return gf.Units(_FORMULAS[self.scale_], self.means_, self.variances_, are_small)

    def method(self) -> gf.Method:
        origin = "" if self.scale_ == BETAS else f", converted from {self.scale_}"
        return gf.Method(f"Methylation was analysed as beta values{origin}, with no normalisation between samples.")
