"""Follows a step's output columns back to its inputs: their names, and the weights on them."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from ..base.boundary import returned_numbers, wrong_return
from ..base.errors import GenoframeError
from ..base.protocols import Weights
from .columns import ColumnMap, keeps_columns, origins
from .protocol import Properties


def numbered_features(count: int, prefix: str = "x") -> pa.Table:
    """Make a feature table for columns that have no names.

    Parameters
    ----------
    count : int
        The number of columns.
    prefix : str, default="x"
        What each id starts with.

    Returns
    -------
    pyarrow.Table
        The one column `feature_id`, which holds x0, x1 and so on.
    """
    return pa.table({"feature_id": pa.array([f"{prefix}{index}" for index in range(count)], pa.string())})


def feature_table(given: Any, count: int) -> pa.Table:
    """Check the keyword `features`, and supply a table if there is none.

    Parameters
    ----------
    given : pyarrow.Table, dict, data frame or None
        What the method was given: a row for each column of `X`.
    count : int
        The number of columns of `X`.

    Returns
    -------
    pyarrow.Table
        The table or, for None, that of `numbered_features`.

    Raises
    ------
    GenoframeError
        If it has another number of rows.
    """
    if given is None:
        return numbered_features(count)
    table = given if isinstance(given, pa.Table) else pa.table(given)
    if len(table) != count:
        raise GenoframeError(
            f"X has {count:,} columns, but the feature table has {len(table):,} rows. "
            "Give the table of the columns that reach this step, after any filter."
        )
    return table


def describe_outputs(step: Any, column_map: str, features: pa.Table, n_out: int) -> pa.Table:
    """The table of a fitted step's output columns."""
    if describe := Properties(step).describe:
        table = describe(features)
        if not (isinstance(table, pa.Table) and len(table) == n_out and "feature_id" in table.column_names):
            found = f"a table of {len(table):,} rows" if isinstance(table, pa.Table) else table
            wanted = f"a pyarrow Table with `feature_id`, and a row for each of its {n_out:,} output columns"
            raise wrong_return(step, "describe", found, wanted)
        return table
    if keeps_columns(column_map, len(features), n_out):
        return features
    if (kept := origins(step, column_map, len(features))) is None:
        return numbered_features(n_out, type(step).__name__.lower())
    return features.take(kept)


def trace_back(step: Any, column_map: str, weights: Weights, n_in: int) -> Weights:
    """Weights on a fitted step's output columns, as weights on its `n_in` input columns."""
    # The marks of the used columns are all different, so that those of a - b and b - c do not cancel at b.
    marks, used = np.zeros(len(weights.used)), np.flatnonzero(weights.used)
    marks[used] = 2 + np.cos(used)
    rows, trace = np.vstack([weights.values, marks]), Properties(step).trace
    if trace:
        traced = returned_numbers(step, "trace", trace(rows), (len(rows), n_in), f"weights on its {n_in:,} inputs")
    elif (kept := origins(step, column_map, n_in)) is not None:
        traced = np.array([np.bincount(kept, row, n_in) for row in rows])
    elif column_map == ColumnMap.PROJECTED:
        traced = rows @ step.components_
    else:
        return _equal(n_in)
    values = traced[:-1]
    if weights.meaning != "coefficient" and trace:
        # An importance has no direction, so a step that flips a column must not flip it.
        values = np.abs(trace(np.maximum(weights.values, 0)))
    return replace(weights, values=values, used=(traced[-1] != 0) | values.any(axis=0))


def weigh(predictor: Any, n_in: int) -> Weights:
    """Find how much each input column counts in any fitted predictor.

    It uses the first of these that the predictor has: its own `weigh()`, the `best_estimator_` of a search, `coef_` and
    `feature_importances_`. With none of them, all columns count equally.

    Parameters
    ----------
    predictor : estimator
        A fitted classifier or regressor.
    n_in : int
        The number of columns that it was fitted to.

    Returns
    -------
    Weights
        Its coefficients or importances.

    Raises
    ------
    GenoframeError
        If its own `weigh()` returns anything but valid `Weights` for `n_in` columns.
    """
    if own := Properties(predictor).weigh:
        weights, wanted = own(), f"a gf.Weights for its {n_in:,} input columns"
        if not isinstance(weights, Weights) or weights.meaning not in ("coefficient", "importance", "equal"):
            raise wrong_return(
                predictor, "weigh", weights, f"{wanted}, whose meaning is coefficient, importance or equal"
            )
        values = returned_numbers(predictor, "weigh", weights.values, (None, n_in), wanted, finite=False)
        used = returned_numbers(predictor, "weigh", weights.used, (n_in,), wanted)
        return Weights(values, used.astype(bool), weights.meaning)
    if hasattr(predictor, "best_estimator_"):
        return weigh(predictor.best_estimator_, n_in)
    for attribute, meaning in (("coef_", "coefficient"), ("feature_importances_", "importance")):
        if hasattr(predictor, attribute):
            values = np.atleast_2d(np.asarray(getattr(predictor, attribute), float))
            if values.shape[1] == n_in:
                # A column of no measured importance may still be read.
                return Weights(values, np.asarray(values.any(axis=0) | (meaning == "importance")), meaning)
    return _equal(n_in)


def _equal(count: int) -> Weights:
    return Weights(np.ones((1, count)), np.ones(count, bool), "equal")
