"""What proteomes and metabolomes share: intensities that have a limit of detection."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

import genoframe as gf

from . import profiles
from .assay import Measurements

LARGEST_LOG = 64.0
"""No logarithm of an intensity exceeds this."""
CLEAR_OF_ZERO = 2.0
LINEAR_SKEW = 0.1


def are_linear(X: gf.Array, named: str | None = None) -> bool:
    """Whether intensities have not been log-transformed.

    Small values may be linear too, as when each feature was divided by its median. A feature's values then have a long
    upper tail (by Bowley's skewness of their deciles), which their logarithms lack.
    """
    if named is not None:
        if named not in ("counts", "linear", "log"):
            raise gf.GenoframeError(f"Intensities are linear or log, not {named}. Check --scale and --assay.")
        return named != "log"
    X = X[:, :: 1 + X.shape[1] // 2000]
    values = X[np.isfinite(X)]
    if not len(values) or np.mean(values < 0) > 0.25:
        return False
    if np.quantile(values, 0.99) > LARGEST_LOG:
        return True
    detected = X[:, (X > 0).mean(axis=0) > 0.9]
    if values.min() < 0 or not detected.size:
        return False
    deciles = np.quantile(np.where(detected > 0, detected, gf.column_means(detected)), [0.1, 0.5, 0.9], axis=0)
    as_given = _bowley_skewness(deciles)
    as_logs = _bowley_skewness(np.log(deciles))
    return bool(as_given - as_logs > LINEAR_SKEW and abs(as_logs) < as_given)


def _bowley_skewness(deciles: gf.Array) -> Any:
    """The median of the features' skewness, from rows of their first, fifth and ninth deciles."""
    low, middle, high = deciles
    return np.median((high + low - 2 * middle) / (high - low + 1e-12))


def without_zeros(X: gf.Array) -> gf.Array:
    """The values, with NaN for the zeros of each sample whose other values all lie well above 0, on any scale."""
    if not (X == 0).any():
        return X
    least = np.where((X != 0) & ~np.isnan(X), X, np.inf).min(axis=1, keepdims=True, initial=np.inf)
    return np.where((X == 0) & (least > CLEAR_OF_ZERO), np.nan, X)


def detected_logs(X: gf.Array, is_linear: bool | gf.Array) -> gf.Array:
    """The log2 values, with NaN for what was not detected. `is_linear` may have a row for each sample."""
    if not np.any(is_linear):
        return np.array(without_zeros(X))
    logs = np.log2(np.where(X > 0, X, np.nan))
    return np.asarray(logs if np.all(is_linear) else np.where(is_linear, logs, without_zeros(X)))


class Intensities(Measurements):
    """The base class of assays whose values are intensities, and whose missing values mostly lie below detection."""

    has_sample_effects = True
    has_detection_limit = True

    def scale(self, data: gf.Dataset) -> str:
        return gf.detect_scale(data.X, self.guessed_scale(data))

    def guessed_scale(self, data: gf.Dataset) -> str:
        return "linear" if are_linear(data.X) else "log"

    def transformer(self) -> Any:
        return gf.create("log-intensities")

    def profiles(self, matrix: gf.Matrix, count: int, cohorts: Collection[gf.Array], scale: str | None) -> gf.Array:
        values = gf.as_floats(matrix.take(columns=slice(None, None, -(-matrix.shape[1] // count))).to_array())
        for rows in cohorts or [np.arange(len(values))]:
            values[rows] = detected_logs(values[rows], are_linear(values[rows], scale))
        return profiles.profiles(gf.as_matrix(values), count, cohorts, "log")

    def technical_measures(self, values: gf.Array, scale: str | None) -> Iterable[tuple[str, gf.Array, bool]]:
        yield "overall intensity", detected_logs(values, are_linear(values, scale)), True
        is_lacking = np.isnan(without_zeros(values))
        if (is_lacking & (values == 0)).any():
            yield f"the number of detected {self.plural}", ~is_lacking, False

    def fit(self, training: gf.TrainingSet) -> None:
        values = without_zeros(gf.as_floats(training.matrix.to_array()))
        super().fit(replace(training, matrix=gf.as_matrix(values)))

    def admit(self, matched: gf.Matched, features: pa.Table, weights: gf.Weights, shares: gf.Array) -> gf.Admission:
        """The core and adapting know a value that was not detected by NaN."""
        X = without_zeros(gf.as_floats(np.asarray(matched.X)))
        reason = f"none of the model's {self.plural} was detected in it"
        return gf.Admission(X, [reason if np.isnan(row).all() else None for row in X])
