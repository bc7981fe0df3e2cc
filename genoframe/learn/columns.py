"""How a fitted step's output columns come from its inputs. What a step does not declare is tried, not assumed."""

import re
from collections.abc import Callable
from enum import StrEnum
from typing import Any

import numpy as np
from sklearn.base import OneToOneFeatureMixin
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import SelectorMixin

from ..base.arrays import Array
from ..base.boundary import wrong_return
from ..base.registry import current_registry
from ..matrix.dense import as_matrix
from .protocol import Properties
from .steps import Selector

Transform = Callable[[Array], Array]


class ColumnMap(StrEnum):
    """How a step's output columns relate to its inputs. Stored models hold these values."""

    SAME = "same"
    """Each output is the input at its position, transformed."""
    MIXED = "mixed"
    """Each output stands for the input at its position, but depends on the sample's other inputs too."""
    SELECTED = "selected"
    """The outputs are the inputs that `get_support` marks."""
    PICKED = "picked"
    """Each output is the input that a ColumnTransformer's names give."""
    PROJECTED = "projected"
    """The outputs are the products with `components_`."""
    NEW = "new"
    """The outputs have no known relation to the inputs. Unless the step has `trace`, it is opaque."""


def keeps_columns(column_map: str, n_in: int, n_out: int) -> bool:
    """Whether the outputs still stand for the inputs, in order."""
    return n_in == n_out and column_map in (ColumnMap.SAME, ColumnMap.MIXED, ColumnMap.SELECTED)


def origins(step: Any, column_map: str, n_in: int) -> Array | None:
    """The input column behind each output column, if each has just one."""
    if column_map == ColumnMap.SELECTED:
        return np.flatnonzero(step.get_support())
    if column_map == ColumnMap.PICKED:
        found = [re.fullmatch(r"(?:.*__)?x(\d+)", name) for name in step.get_feature_names_out()]
        return np.array([int(one[1]) for one in found if one]) if all(found) else None
    return np.arange(n_in) if column_map in (ColumnMap.SAME, ColumnMap.MIXED) else None


def find_column_map(step: Any, X: Any, n_out: int, transform: Transform) -> ColumnMap:
    """The map of a step that was just fitted to `X`. `transform` applies it to other rows."""
    n_in, properties = X.shape[1], Properties(step)
    if hasattr(step, "get_support"):
        _check_selector(step, X, n_out, transform)
        return ColumnMap.SELECTED
    if isinstance(step, ColumnTransformer):
        columns = _named_origins(step)
        is_picked = columns is not None and reads_only(step, X, columns, transform)
        return ColumnMap.PICKED if is_picked else ColumnMap.NEW
    if np.shape(getattr(step, "components_", ())) == (n_out, n_in):
        return ColumnMap.PROJECTED if _projects(step, X, transform) else ColumnMap.NEW
    if n_in != n_out:
        return ColumnMap.NEW
    if properties.follows_protocol and isinstance(step, OneToOneFeatureMixin):
        return ColumnMap.SAME
    if reads_only(step, X, np.arange(n_in), transform):
        return ColumnMap.SAME
    if not _names_its_inputs(step, n_in):
        return ColumnMap.NEW
    return ColumnMap.SAME if properties.trace else ColumnMap.MIXED


def _check_selector(step: Any, X: Any, n_out: int, transform: Transform) -> None:
    mask, n_in = np.asarray(step.get_support()), X.shape[1]
    if mask.shape != (n_in,) or mask.dtype.kind not in "biu" or mask.sum() != n_out or mask.max() > 1:
        wanted = f"a mask of its {n_in:,} input columns, true for the {n_out:,} that transform keeps"
        raise wrong_return(step, "get_support", mask, wanted)
    owner = next(base for base in type(step).__mro__ if "transform" in vars(base))
    if owner in (Selector, SelectorMixin) or Properties(step).reads_whole_sample:
        return
    if not reads_only(step, X, np.flatnonzero(mask), transform):
        raise wrong_return(
            step, "transform", "other columns", "those that get_support marks, in the order of that mask"
        )


def _named_origins(step: ColumnTransformer) -> Array | None:
    is_named = all(
        isinstance(part, str) or hasattr(part, "get_feature_names_out") for part in step.named_transformers_.values()
    )
    return origins(step, ColumnMap.PICKED, step.n_features_in_) if is_named else None


def _names_its_inputs(step: Any, n_in: int) -> bool:
    """Whether a step says in some way that its outputs stand for its inputs, as a normalisation's do."""
    record, properties = current_registry().record_of(step), Properties(step)
    if isinstance(step, OneToOneFeatureMixin) or (record and record.kind == "preprocessor"):
        return True
    if hasattr(step, "get_feature_names_out"):
        return list(step.get_feature_names_out()) == [f"x{column}" for column in range(n_in)]
    return properties.reads_whole_sample and properties.describe is None


def _pairs_of_rows(X: Any, with_gaps: bool) -> list[tuple[Array, Array]]:
    """Pairs of rows from the training values. The first pair, the columns' bounds, differs wherever a column varies."""
    moments = as_matrix(X).moments()
    lows, highs = (np.nan_to_num(bounds).astype(X.dtype) for bounds in (moments.lows, moments.highs))
    pairs = [(lows, highs), (X[0], X[len(X) - 1])]
    if with_gaps and X.dtype.kind == "f":
        pairs.append((np.where(np.arange(len(lows)) % 2, lows, np.nan).astype(X.dtype), highs))
    return pairs


def _masks(n_columns: int) -> Array:
    """The bits of each column's position, and their opposites. In some row, any two columns differ either way."""
    places = np.arange(n_columns.bit_length() + 1)[:, None]
    bits = ((np.arange(n_columns) >> places) & 1).astype(bool)
    return np.vstack([bits, ~bits])


def _agree(found: Array, expected: Array) -> bool:
    size = np.abs(np.nan_to_num(expected, posinf=0, neginf=0)).max(axis=0, initial=0)
    return bool(np.isclose(found, expected, 1e-5, 1e-5 * size, equal_nan=True).all())


def reads_only(step: Any, X: Any, columns: Array, transform: Transform) -> bool:
    """Whether each output depends on its one of `columns` alone, in rows that mix the values of two others."""
    masks = _masks(X.shape[1])
    for first, second in _pairs_of_rows(X, Properties(step).allows_nan):
        found = np.asarray(transform(np.where(masks, second, first)), float)
        # The highest bit is never set, so these two rows are the pair itself.
        of_first, of_second = found[len(masks) // 2 - 1], found[-1]
        if not _agree(found, np.where(masks[:, columns], of_second, of_first)):
            return False
    return True


def _projects(step: Any, X: Any, transform: Transform) -> bool:
    """Whether the outputs are the products with `components_`, up to a constant."""
    rows = np.vstack([np.where(_masks(X.shape[1]), second, first) for first, second in _pairs_of_rows(X, False)])
    found = np.asarray(transform(rows), float)
    expected = (rows - rows[0].astype(float)) @ step.components_.T
    return bool(np.abs(found - found[0] - expected).max() <= 1e-3 * np.abs(expected).max())
