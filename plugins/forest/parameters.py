"""Checks a forest's parameters and the arrays that come with `X`."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np

import genoframe as gf

RULES = ("auto", "sqrt", "log2")


def _is_whole(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def whole_number(name: str, value: Any, least: int) -> int:
    """A parameter checked to be a whole number of at least `least`, and capped at what the kernels' integers hold."""
    return int(min(gf.check_number(name, value, least, whole=True), 2**30 - 1))


def sample_count(name: str, value: Any, least: int, n_samples: int) -> int:
    """The number of samples that a parameter stands for, given as a count or as a share of the samples."""
    if isinstance(value, float) and 0 < value <= 1:
        return max(least, math.ceil(value * n_samples))
    return whole_number(name, value, least)


def features_per_node(value: Any, X: gf.Array, is_regression: bool) -> list[int]:
    """The distinct counts that `max_features`, a setting or a list of them, stands for."""
    n_features = X.shape[1]
    if isinstance(value, str) and value == "tune":
        # Linked SNPs are proxies for one another, so the choice matters little and is not worth three forests.
        value = "auto" if gf.is_genotypes(X) else [math.isqrt(factor**2 * n_features) for factor in (1, 3, 9)]
    settings = value if isinstance(value, list | tuple) and value else [value]
    return sorted({max(1, _feature_count(setting, n_features, is_regression)) for setting in settings})


def _feature_count(value: Any, n_features: int, is_regression: bool) -> int:
    """The number of features that one setting of `max_features` stands for. It may be 0."""
    if value is None:
        return n_features
    if isinstance(value, str) and value in RULES:
        if value == "auto" and is_regression:
            return min(n_features // 3, math.isqrt(100 * n_features))
        return int(math.log2(n_features)) if value == "log2" else math.isqrt(n_features)
    if _is_whole(value) and value >= 1:
        return min(int(value), n_features)
    if isinstance(value, Real) and not isinstance(value, Integral) and 0 < float(value) <= 1:
        return int(float(value) * n_features)
    raise gf.GenoframeError(
        f"max_features is {value!r}. Give a count, a share in (0, 1], None for all, one of {gf.listing(RULES)}, "
        "a list of these to choose from, or 'tune'."
    )


def relative_weights(weights: gf.Array) -> gf.Array:
    """The checked sample weights, scaled so that the largest is 1."""
    weights = gf.sample_weights(weights, len(weights))
    return np.asarray(weights / weights.max())
