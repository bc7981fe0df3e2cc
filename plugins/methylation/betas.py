"""The three scales of methylation, and the step that brings each to beta values."""

from functools import partial
from typing import Any, Self

import numpy as np
from scipy.special import expit, logit
from sklearn.base import OneToOneFeatureMixin

import genoframe as gf

BETAS, PERCENTAGES, M_VALUES = "beta values", "percentages", "M-values"
OVERSHOOT = 0.25
"""How far past 0 and 1 normalisation may push a beta value."""
LARGEST_M = 20.0
FEWEST_TO_TELL = 10
_RANGES = {
    BETAS: (-OVERSHOOT, 1 + OVERSHOOT),
    PERCENTAGES: (-100 * OVERSHOOT, 100 * (1 + OVERSHOOT)),
    M_VALUES: (-5 * LARGEST_M, 5 * LARGEST_M),
}
_FORMULAS = {BETAS: "value", PERCENTAGES: "value/100", M_VALUES: "1/(1+2^(-value))"}


def scale_of(X: Any, named: str | None = None) -> str:
    """The scale of an array or a Matrix. `named` is the run's setting."""
    if named not in (None, "beta", "log"):
        raise gf.GenoframeError(
            f"Methylation is given as beta values (--scale beta) or M-values (--scale log), not as {named}. "
            "For other values, give --assay generic."
        )
    if named == "log":
        return M_VALUES
    values = gf.sample_values(X[:: 1 + len(X) // 50, :: 1 + X.shape[1] // 2000])
    low, high = np.quantile(values, [0.001, 0.999]) if len(values) else (0, 1)
    if high <= 1 + OVERSHOOT and (low >= -OVERSHOOT or named):
        return BETAS
    if high <= LARGEST_M and not named:
        return M_VALUES
    if low >= -100 * OVERSHOOT and high <= 100 * (1 + OVERSHOOT):
        return PERCENTAGES
    raise gf.GenoframeError(
        f"Values from {low:g} to {high:g} are not beta values, percentages or M-values. Give the share of methylation "
        "at each CpG or, to use these values as they are, --assay generic."
    )


def to_betas(values: gf.Array, scale: str) -> gf.Array:
    if scale == M_VALUES:
        return np.asarray(expit(values * values.dtype.type(np.log(2))))
    return values / 100 if scale == PERCENTAGES else values


def _scale_of_sample(row: gf.Array, usual: str) -> str:
    """The `usual` scale, unless the sample's values show another."""
    row = row[~np.isnan(row)]

    def lies_within(low: float, high: float) -> bool:
        return int(np.count_nonzero((row < low) | (row > high))) <= len(row) // 1000

    if lies_within(-OVERSHOOT, 1 + OVERSHOOT):
        # A few M-values or percentages may all be that small.
        return BETAS if len(row) >= FEWEST_TO_TELL else usual
    if not lies_within(-LARGEST_M, LARGEST_M):
        return PERCENTAGES if lies_within(*_RANGES[PERCENTAGES]) else usual
    # One stray beta value does not make M-values of the others.
    are_m_values = np.mean((row < -OVERSHOOT) | (row > 1 + OVERSHOOT)) > 0.2 and row.min() < -OVERSHOOT
    return M_VALUES if are_m_values else usual


def on_scale(row: gf.Array, scale: str, sample: gf.Array) -> gf.Array:
    """Some of a `sample`'s values, on another scale."""
    if (own := _scale_of_sample(sample[:: 1 + len(sample) // 20_000], scale)) == scale:
        return row
    betas = to_betas(row, own)
    if scale == M_VALUES:
        return np.asarray(logit(betas.clip(1e-6, 1 - 1e-6)) / np.log(2))
    return betas * 100 if scale == PERCENTAGES else betas


def _as_betas(matrix: gf.Matrix, scale: str) -> gf.Matrix:
    """A study's matrix is too large to copy in every fold, so it is converted once for them all."""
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
        low, high = _RANGES[self.scale_]
        reason = "its values are not beta values, percentages or M-values"
        return [reason if np.count_nonzero((row < low) | (row > high)) > len(row) // 1000 else None for row in X]

    def units(self) -> gf.Units:
        are_small = f"AND(lowest>=-{OVERSHOOT},highest<={1 + OVERSHOOT})"
        return gf.Units(_FORMULAS[self.scale_], self.means_, self.variances_, are_small)

    def method(self) -> gf.Method:
        origin = "" if self.scale_ == BETAS else f", converted from {self.scale_}"
        return gf.Method(f"Methylation was analysed as beta values{origin}, with no normalisation between samples.")
