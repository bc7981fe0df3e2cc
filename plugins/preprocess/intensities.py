"""Brings intensities to the log2 scale, sample by sample."""

from typing import Any, Self

import numpy as np

import genoframe as gf

from ..shared.measurements.intensities import LARGEST_LOG, are_linear, detected_logs
from .base import Preprocessor


class LogIntensities(Preprocessor):
    """Takes log2 of intensities that are linear, and leaves logarithms as they are.

    A linear value of 0 or less becomes missing. So does a 0 among logarithms that are all above 2.

    A new sample is taken to be on the training samples' scale, unless that is impossible: logarithms do not exceed 64,
    and linear intensities are neither a quarter negative nor all small where those of training were large.

    Attributes
    ----------
    is_linear_ : bool
        Whether the training values were linear, in every cohort.
    are_large_ : ndarray of bool, shape (n_features,)
        Which features had linear values that were typically above 1,024.
    means_, variances_ : ndarray of shape (n_features,)
        The mean and the variance of each feature's logarithms in the training samples.

    Examples
    --------
    >>> step = gf.create("log-intensities").fit([[4096.0, 2048.0], [8192.0, 1024.0]])
    >>> step.transform([[4096.0, 0.0], [12.0, 11.0]]).tolist()
    [[12.0, nan], [12.0, 11.0]]
    """

    reads_whole_sample = True

    def fit(self, X: Any, y: Any = None, cohort: Any = None, scale: str | None = None) -> Self:
        X = self.training_input(X)
        parts = [X] if cohort is None else [X[np.asarray(cohort) == code] for code in np.unique(cohort)]
        self.is_linear_ = all(are_linear(part, scale) for part in parts)
        self.are_large_ = self.is_linear_ & (gf.column_means(detected_logs(X, True)) > 10)
        moments = gf.as_matrix(self._apply(X)).moments()
        self.means_, self.variances_ = moments.means, moments.variances
        return self

    def units(self) -> gf.Units:
        if self.is_linear_:
            return gf.Units("LN(value)/LN(2)", self.means_, self.variances_)
        return gf.Units("value", self.means_, self.variances_, f"AND(ABS(lowest)>0,highest<={LARGEST_LOG:g})")

    def _apply(self, X: gf.Array) -> gf.Array:
        n_known = (~np.isnan(X)).sum(axis=1)
        n_large = (X > LARGEST_LOG).sum(axis=1)
        are_ratios = 4 * (X < 0).sum(axis=1) > n_known
        if self.is_linear_:
            is_linear = (n_large > 0) | ~(X[:, self.are_large_] > 0).any(axis=1)
        else:
            is_linear = 100 * n_large > n_known
        return detected_logs(X, (is_linear & ~are_ratios)[:, None])

    def method(self) -> gf.Method:
        if self.is_linear_:
            return gf.Method("Intensities were log2-transformed, and zeros were taken as missing.")
        return gf.Method("Intensities were analysed on a log scale.")
