"""What the regressors share: linear scores and unshrunk covariates."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
from sklearn.base import RegressorMixin

import genoframe as gf

from . import calls
from .plink import plink_weights


def linear_scores(X: Any, means: gf.Array, coefficients: gf.Array, n_jobs: int | None = 1) -> gf.Array:
    """`centred(X, means) @ coefficients`, with no temporary of the size of `X`."""
    used = np.flatnonzero(np.c_[coefficients].any(axis=1))
    columns = used if 2 * len(used) < len(coefficients) else slice(None)
    means, coefficients = means[columns], coefficients[columns]
    if calls.are_packable(X):
        return calls.times(X if isinstance(columns, slice) else X.take(columns=columns), means, coefficients, n_jobs)
    scores = np.empty((len(X), *coefficients.shape[1:]))
    for rows in gf.blocks(len(X), len(means), 1 << 20):
        scores[rows] = gf.centred(X[rows][:, columns], means) @ coefficients
    return scores


class FixedEffects:
    """The intercept and the covariates, which are never shrunk. Redundant covariates are harmless."""

    def __init__(self, n_samples: int, covariates: gf.Array | None = None, weights: gf.Array | None = None) -> None:
        self.covariates = np.empty((n_samples, 0)) if covariates is None else covariates
        self.weights = np.ones(n_samples) if weights is None or not weights.any() else weights / weights.mean()
        self.roots = np.sqrt(self.weights)
        self.means = self.weights @ self.covariates / n_samples
        left, singular, right = np.linalg.svd((self.covariates - self.means) * self.roots[:, None], full_matrices=False)
        kept = singular > 1e-9 * np.linalg.norm(self.covariates)
        self.basis: gf.Array = np.column_stack([self.roots * n_samples**-0.5, left[:, kept]])
        self._to_slopes = right[kept].T / singular[kept]

    def take(self, rows: gf.Array) -> "FixedEffects":
        return FixedEffects(len(rows), self.covariates[rows], self.weights[rows])

    def remove(self, values: gf.Array) -> gf.Array:
        """What least squares leaves of a vector, or of each column of a matrix, times the roots of the weights."""
        scaled = (values.T * self.roots).T
        scaled -= self.basis @ (self.basis.T @ scaled)
        return np.asarray(scaled)

    def solve(self, values: gf.Array) -> tuple[float, gf.Array]:
        """The least-squares level at the covariates' means, and the slopes."""
        slopes = self._to_slopes @ (self.basis[:, 1:].T @ (self.roots * values))
        return float(self.weights @ values / len(values)), slopes

    def explains(self, y: gf.Array) -> bool:
        """Whether nothing but rounding is left of `y` for the features to explain."""
        return bool(np.linalg.norm(self.remove(y)) <= 1e-12 * np.linalg.norm(y))


class LinearModel(RegressorMixin, gf.Step):
    """Predicts `level_ + (X - means_) @ coef_`, plus the covariates' part. A missing value counts as the mean.

    A subclass's `fit` sets `coef_`, and `error_variance_`: the squared error to expect of a new sample.
    """

    takes_genotypes = True
    takes_gaps = True
    coef_: gf.Array
    error_variance_: float
    expected_failed_checks: ClassVar[dict[str, str]] = {
        "check_sample_weight_equivalence_on_dense_data": "A weight is a precision, and not a count of copies."
    }

    def _begin_fit(
        self, X: Any, y: Any, covariates: Any, sample_weight: Any
    ) -> tuple[gf.Array, gf.Array, FixedEffects]:
        """Check the inputs, set `means_`, and return X, y and the fixed effects."""
        X, y = self.training_input(X, y, y_numeric=True)
        X = calls.compact(X) if self.takes_matrix else X
        self.means_ = gf.column_means(X)
        fixed = FixedEffects(len(X), gf.covariate_matrix(covariates, len(X)), gf.sample_weights(sample_weight, len(X)))
        return X, y.astype(float), fixed

    def _fit_fixed(self, fixed: FixedEffects, remainder: gf.Array) -> None:
        """Fit the intercept and covariates to what the features leave of the outcome."""
        self.level_, self.covariate_coef_ = fixed.solve(remainder)
        self.covariate_means_ = fixed.means

    @property
    def intercept_(self) -> float:
        """The constant to add to `X @ coef_`, with the covariates at their training means."""
        return float(self.level_ - self.means_ @ self.coef_)

    def _genetic_values(self, X: gf.Array) -> gf.Array:
        return self.level_ + linear_scores(X, self.means_, self.coef_)

    def predict(self, X: Any, covariates: Any = None) -> gf.Array:
        """Predict the trait.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The samples to predict. A missing value counts as the training mean.
        covariates : array-like of shape (n_samples, n_covariates), optional
            The samples' covariates. By default they are held at their training means.

        Returns
        -------
        ndarray of shape (n_samples,)
            The expected value of the trait.
        """
        X = self.new_input(X)
        offsets = gf.covariate_matrix(covariates, len(X), self.covariate_means_) - self.covariate_means_
        return np.asarray(self._genetic_values(X) + offsets @ self.covariate_coef_)

    def outputs(self, features: pa.Table | None = None) -> Iterator[gf.Output]:
        yield from plink_weights(features, self.coef_, self.means_, "predictions")
