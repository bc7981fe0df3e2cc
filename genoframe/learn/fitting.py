"""Fits the steps of a Pipeline in turn, taking label-free ones from a memo where it can."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from ..base.arrays import Array, as_floats, column_means, is_genotypes
from ..base.errors import GenoframeError
from ..base.protocols import takes
from ..matrix.dense import as_matrix
from ..matrix.protocol import Matrix
from . import running
from .columns import keeps_columns
from .memo import Memo
from .predictor import Problem
from .protocol import Properties, input_for
from .tracing import feature_table


class Supervised(NamedTuple):
    """The first step that reads the outcome, and what it was given. Inner folds refit only from there."""

    position: int
    X: Any
    context: dict[str, Any]


class FittedSteps(NamedTuple):
    """The outcome of `fit_steps`. `Pipeline` stores the first six as its attributes of the same names."""

    steps: list[Any]
    widths: list[int]
    column_maps: list[str]
    fills: list[Array | None]
    spreads: Array
    n_appended: int
    prepared: Array
    """The training samples after the leading steps that keep every column."""
    supervised: Supervised


def fit_steps(
    unfitted: Sequence[Any],
    X: Any,
    y: Array,
    problem: Problem,
    context: dict[str, Any],
    memo: Memo | None = None,
    key: Hashable = None,
) -> FittedSteps:
    """Fit copies of a flat list of transformers and a predictor. `key` names these samples in the `memo`."""
    steps = [clone(step) for step in unfitted]
    running.check_keywords(steps, context)
    running.check_roles(steps, context)
    n_features = X.shape[1]
    prepared, supervised = None, None
    widths: list[int] = []
    column_maps: list[str] = []
    fills: list[Array | None] = []
    is_filled = False
    context = context | {"features": feature_table(context.get("features"), n_features)}

    for position, step in enumerate(steps[:-1]):
        given = Supervised(position, X, dict(context))
        widths.append(X.shape[1])
        # The key is None from the first step that cannot be shared.
        key = memo.key(key, step) if memo else None
        fitted = memo.get(key) if memo and key else None
        if fitted is None:
            X = input_for(step, X)
            fill = None if is_filled else _fill_for(step, X)
            fitted = running.fit_transformer(step, X, fill, running.outcome_for(step, y, problem), context)
            if not Properties(step).ignores_outcome or Properties(step).looked_at_outcome_:
                key = None
            if memo and key:
                memo.put(key, fitted)
        step, width = fitted.step, fitted.X.shape[1]
        steps[position] = step
        fills.append(fitted.fill)
        # Missing calls are not filled, so they may reach a later step.
        is_filled |= fitted.fill is not None and not (is_genotypes(X) and Properties(step).takes_genotypes)
        column_maps.append(fitted.column_map)
        if prepared is None and not keeps_columns(fitted.column_map, n_features, width):
            prepared = input_for(step, X)
        # Some steps know only once they are fitted whether they had to read the outcome.
        if supervised is None and not Properties(step).ignores_outcome:
            supervised = given
        context["records"] = running.with_kin_transformed(step, context.get("records"), width, context["features"])
        context["features"] = fitted.features
        # A later step may work in place, which must not change the memo's copy.
        X = fitted.X.copy() if key and isinstance(fitted.X, np.ndarray) else fitted.X

    predictor, covariates = steps[-1], context.get("covariates")
    given = Supervised(len(steps) - 1, X, dict(context))
    widths.append(X.shape[1])
    X = input_for(predictor, X)
    fills.append(None if is_filled else _fill_for(predictor, X))
    spreads = _standard_deviations(X)
    # A predictor that has no keyword for the covariates gets them as further columns.
    n_appended = 0
    if covariates is not None and not takes(predictor.fit, "covariates"):
        n_appended = np.c_[covariates].shape[1]
    context["features"] = running.with_covariate_names(context["features"], n_appended)
    running.fit_step(predictor, running.with_covariates(X, covariates, n_appended), y, **context)
    prepared = X if prepared is None else prepared
    return FittedSteps(steps, widths, column_maps, fills, spreads, n_appended, prepared, supervised or given)


def _fill_for(step: Any, X: Array) -> Array | None:
    """Training means for a step that cannot take NaN, which new samples may have, also as dosages in place of calls."""
    if Properties(step).allows_nan or not isinstance(X, np.ndarray):
        return None
    if is_genotypes(X):
        return column_means(X)
    means: Array = X.mean(axis=0, dtype=np.float64)
    if np.isnan(means).any():
        raise GenoframeError(
            f"The data have missing values, which {type(step).__name__} cannot take. "
            'Put gf.create("impute") before it in the pipeline.'
        )
    return means


def _standard_deviations(X: Any) -> Array:
    """Each column's standard deviation. For an array, at most 256 evenly spaced rows are enough."""
    measured = X if isinstance(X, Matrix) else np.asarray(as_floats(X[:: 1 + len(X) // 256]), float)
    return np.asarray(np.sqrt(as_matrix(measured).moments().variances), np.float32)
