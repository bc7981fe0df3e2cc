"""Steps that change the scale of the values."""

import numpy as np

import genoframe as gf

from .base import Preprocessor, variances

# A sample's library size is estimated only from genes that held at least this share of the training counts.
LEAST_MEASURED_SHARE = 0.05


def floored_log(X: gf.Array, offset: float, base: float = 2.0) -> gf.Array:
    """log(max(x, 0) + offset): a background-corrected value below zero means that nothing was there."""
    logs: gf.Array = np.maximum(X, 0)
    logs += X.dtype.type(offset)
    np.log2(logs, out=logs)
    logs /= X.dtype.type(np.log2(base))
    return logs


class Log(Preprocessor):
    """Takes the logarithm of each value plus a pseudo-count. Negative values count as 0.

    Parameters
    ----------
    base : float, default 2.0
        The base of the logarithm, above 1.
    offset : float, default 1.0
        The pseudo-count, above 0.

    Examples
    --------
    >>> gf.create("log").fit_transform([[0.0, 1.0, 7.0]]).tolist()
    [[0.0, 1.0, 3.0]]
    """

    def __init__(self, base: float = 2.0, offset: float = 1.0) -> None:
        self.base = base
        self.offset = offset

    def _learn(self, X: gf.Array) -> None:
        gf.check_number("base", self.base, 1, above=True)
        gf.check_number("offset", self.offset, above=True)

    def _apply(self, X: gf.Array) -> gf.Array:
        return floored_log(X, self.offset, self.base)


class Scale(Preprocessor):
    """Standardises each feature by its mean and standard deviation in the training samples.

    Parameters
    ----------
    with_std : bool, default True
        False only centres the features.

    Attributes
    ----------
    mean_, scale_ : ndarray of shape (n_features,)
        What is subtracted from each feature, and what it is then divided by (1 for a constant feature).

    Examples
    --------
    >>> gf.create("scale").fit([[1.0], [5.0]]).transform([[3.0], [7.0]]).tolist()
    [[0.0], [2.0]]
    """

    def __init__(self, with_std: bool = True) -> None:
        self.with_std = with_std

    def method(self) -> gf.Method:
        return gf.Method(f"Features were {'standardised' if self.with_std else 'centred'}.")

    def _learn(self, X: gf.Array) -> None:
        self.mean_ = gf.column_means(X)
        deviations = np.sqrt(variances(X)) if self.with_std else np.ones(X.shape[1])
        self.scale_ = np.where(deviations > 0, deviations, 1.0)

    def _apply(self, X: gf.Array) -> gf.Array:
        scaled: gf.Array = X - self.mean_.astype(X.dtype)
        scaled /= self.scale_.astype(X.dtype)
        return scaled


class CountsPerMillion(Preprocessor):
    """Scales each sample to a total of one million counts.

    If a sample lacks some genes, its library size is estimated as though they held their training share of the counts.

    Attributes
    ----------
    shares_ : ndarray of shape (n_features,)
        Each gene's share of all the counts in the training samples.

    Examples
    --------
    >>> gf.create("cpm").fit_transform([[10.0, 30.0], [5.0, 5.0]]).round().tolist()
    [[250000.0, 750000.0], [500000.0, 500000.0]]
    """

    reads_whole_sample = True

    def _learn(self, X: gf.Array) -> None:
        means = gf.column_means(np.maximum(X, 0))
        self.shares_ = means / means.sum() if means.any() else np.full(len(means), 1 / len(means))

    def _apply(self, X: gf.Array) -> gf.Array:
        totals = np.nansum(np.maximum(X, 0), axis=1, dtype=np.float64)
        known_shares = np.array([self.shares_[~np.isnan(row)].sum() for row in X])
        factors = np.divide(1e6 * known_shares, totals, out=np.zeros(len(X)), where=totals > 0)
        scaled: gf.Array = X * factors[:, None].astype(X.dtype)
        return scaled

    def screen(self, X: gf.Array) -> list[str | None]:
        return [self._objection(row) for row in X]

    def _objection(self, row: gf.Array) -> str | None:
        """The reason why a sample's counts cannot be scaled, or None."""
        if (row < 0).any():
            return "it has negative values, and the model needs counts"
        if not (row > 0).any():
            return "it has no counts"
        if self.shares_[~np.isnan(row)].sum() < LEAST_MEASURED_SHARE:
            return "too few genes were measured to estimate its library size"
        return None
