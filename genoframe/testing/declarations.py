"""Checks that what a step declares is true, since the core relies on it, and that it is spelt as the core reads it."""

import inspect
from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any

import numpy as np
from sklearn.base import clone

from ..base.arrays import MISSING_CALL, Array, as_floats, is_genotypes, varies
from ..base.boundary import name_of
from ..base.protocols import KEYWORDS, Saveable, call, fitted_steps, walk
from ..data.dataset import Dataset
from ..learn import running
from ..learn.columns import ColumnMap, reads_only
from ..learn.pipeline import Pipeline
from ..learn.protocol import ANSWERING, MEMBERS, Hook, Properties, input_for, methods_of
from ..matrix.dense import as_matrix
from ..model.model import Model
from ..model.spreadsheet import compute
from ..stats import shapley
from .checking import require

NAMES = (*MEMBERS, "takes_gaps", "state_version", "upgrade_state", "expected_failed_checks")
ALIKE = 0.86
"""From this similarity, a name is taken for a misspelling of another."""


def check_names(pipeline: Pipeline) -> None:
    """No step has a name or a keyword that is nearly one of the protocol's, and so would never be read."""
    for step in (*walk(pipeline.steps), *fitted_steps(pipeline.steps_)):
        if isinstance(step, Pipeline) or type(step).__module__.startswith("sklearn."):
            continue
        for name in sorted(set(dir(step)) - {*NAMES, *step.get_params(deep=False)}):
            if name.startswith("_"):
                continue
            for meant in get_close_matches(name.lower(), NAMES, 1, ALIKE):
                # A fitted attribute, or a second method, may well be named after a method of the protocol.
                is_own = isinstance(vars(Properties).get(meant), Hook) and (name.endswith("_") or hasattr(step, meant))
                require(is_own, f"{name_of(step)} has `{name}`, which genoframe does not read. Did you mean `{meant}`?")
        for method in methods_of([step], ("fit", *ANSWERING)):
            for name in inspect.signature(method).parameters.keys() - KEYWORDS:
                for meant in get_close_matches(name, KEYWORDS, 1, 0.8):
                    require(False, f"{name_of(step)} names the keyword `{name}`, which no run gives. Is it `{meant}`?")


def check_declarations(model: Model, data: Dataset) -> None:
    """Try each step of a model that was trained on `data`, on the values that reach it."""
    pipeline, fit = model.pipeline, model.fit
    rows = np.argsort(data.sample_ids)
    X = model.match(data).X[rows]
    y = model.outcome.encode(data.samples)[0][rows]
    keywords = fit.keywords(fit.coding.read(data.samples.take(rows)))
    context = {"features": keywords["features"]}
    for position, (step, given, _) in enumerate(pipeline._inputs(X, keywords)):
        given = np.asarray(given)
        _check_inputs(step, given, context)
        if not model.privacy_notes:
            _check_keeps_no_samples(step, given)
        if position == len(pipeline.steps_) - 1:
            _check_forest(step, given, context)
            continue
        _check_label_free(step, given, running.outcome_for(step, y, model.outcome.problem), context)
        _check_columns(step, pipeline.column_maps_[position], given, context)
        _check_levelling(step, given, context)
        _check_units(step, given, context)
        context = {"features": pipeline._described(position, context["features"])}


def _output(step: Any, X: Any, context: dict[str, Any]) -> Array:
    """What the step transforms `X` into, or else its probabilities or predictions, as doubles."""
    method = methods_of([step], ("transform", "predict_proba", "predict"))[0]
    return np.asarray(as_floats(call(method, X, **context)), float)


def _are_same(first: Array, second: Array) -> bool:
    return first.shape == second.shape and np.allclose(first, second, 1e-4, 1e-4, equal_nan=True)


def _check_inputs(step: Any, X: Array, context: dict[str, Any]) -> None:
    """A step answers alike for each form of input that it accepts: a Matrix or an array, and calls or floats."""
    properties, name = Properties(step), name_of(step)
    if properties.takes_matrix:
        lazy = _output(step, input_for(step, as_matrix(X)), context)
        require(_are_same(lazy, _output(step, X, context)), f"{name} `takes_matrix`, but answers otherwise for one")
    if is_genotypes(X) and properties.allows_nan:
        X = np.where(np.eye(len(X), X.shape[1]) > 0, MISSING_CALL, X).astype(np.int8)
    if is_genotypes(X):
        is_same = _are_same(_output(step, X, context), _output(step, as_floats(X), context))
        require(is_same, f"{name} `takes_genotypes`, but answers otherwise for int8 calls than for floats")


def _check_label_free(step: Any, X: Array, y: Array, context: dict[str, Any]) -> None:
    """A step that declares `label_free` gives the same output when it is fitted to shuffled outcomes."""

    def output(outcomes: Array) -> Array | None:
        """The output of a new fit to these outcomes. None if that fit does not claim to be label-free."""
        again, given = clone(step), X.copy()
        running.fit_step(again, given, outcomes, **context)
        properties = Properties(again)
        if not properties.label_free or properties.looked_at_outcome_:
            return None
        found = _output(again, given, context)
        is_intact = np.array_equal(given, X, equal_nan=True)
        require(is_intact, f"{name_of(step)} is `label_free`, so it must not modify its input")
        return found

    usual = output(y)
    if usual is None:
        return
    shuffled = output(np.random.default_rng(0).permutation(y))
    if shuffled is not None:
        require(_are_same(usual, shuffled), f"{name_of(step)} is `label_free`, but its fit depends on the outcome")


def _check_columns(step: Any, column_map: str, X: Array, context: dict[str, Any]) -> None:
    """Unless a step declares `reads_whole_sample`, each output depends only on the inputs that it is traced to."""
    properties, name = Properties(step), name_of(step)

    def transform(rows: Array) -> Array:
        return _output(step, rows, context)

    if properties.reads_whole_sample:
        return
    if properties.trace:
        _check_trace(step, properties.trace, as_floats(X).astype(float), transform)
    elif column_map in (ColumnMap.SAME, ColumnMap.MIXED) and properties.follows_protocol:
        is_alone = reads_only(step, X, np.arange(X.shape[1]), transform)
        require(is_alone, f"An output of {name} depends on other columns, so it must declare `reads_whole_sample`")


def _check_trace(step: Any, trace: Any, X: Array, transform: Any) -> None:
    """Weights must reach each input that moves an output and, where that is linear, keep their direction."""
    centre = np.nanmean(X, axis=0)
    moves = np.eye(X.shape[1]) / 64
    level = transform(centre[None])
    raised = transform(centre + moves) - level
    lowered = level - transform(centre - moves)
    traced = trace(np.eye(level.shape[1])).T
    is_moved = np.abs(raised) > 1e-5
    is_linear = np.allclose(raised, lowered, atol=1e-6)
    is_right = np.sign(traced) == np.sign(raised) if is_linear else traced != 0
    require(is_right[is_moved].all(), f"`trace` of {name_of(step)} must lead to the inputs that move each output")


def _check_levelling(step: Any, X: Array, context: dict[str, Any]) -> None:
    """A step that declares `levels_samples` undoes either a shift or a scaling of all of a sample's values."""
    if Properties(step).levels_samples and not is_genotypes(X):
        usual = _output(step, X, context)
        changes = [np.nanmean(np.abs(_output(step, other, context) - usual)) for other in (X + 1, X * 2)]
        require(min(changes) < 0.1, f"{name_of(step)} declares `levels_samples`, but keeps a sample's overall level")


def _check_units(step: Any, X: Array, context: dict[str, Any]) -> None:
    """The formula in a step's `units` gives what its transform gives."""
    properties = Properties(step)
    if properties.units is None or (units := properties.units()) is None:
        return
    differences = compute(units.formula, {"value": as_floats(X).astype(float)}) - _output(step, X, context)
    # A formula says nothing of a missing value.
    differences[~np.isfinite(differences)] = np.nan
    if properties.trace:
        # Reference genes shift all of a sample's values alike, and a panel holds some columns constant.
        differences = differences - np.nanmedian(differences, axis=1, keepdims=True)
        differences = differences[:, varies(_output(step, X, context))]
    # A few samples may fail the units' own check.
    agrees = np.mean((np.isnan(differences) | (np.abs(differences) < 1e-4)).all(axis=1)) > 0.75
    agrees &= not np.isnan(differences).all()
    require(agrees, f"The formula in the `units` of {name_of(step)} must give what its transform gives")


def _check_forest(step: Any, X: Array, context: dict[str, Any]) -> None:
    """The Shapley values of the trees that a step gives in `forest` go with its own predictions."""
    own = Properties(step).forest
    if own is None or (forest := own()) is None:
        return
    values = as_floats(X)
    totals = shapley.of_trees(forest, values, values[0], np.full(len(X), -1)).sum(axis=1)
    answers = np.c_[_output(step, X, context)][:, -1]
    agrees = np.ptp(answers) == 0 or (np.ptp(totals) > 0 and np.corrcoef(totals, answers)[0, 1] > 0.7)
    require(agrees, f"The trees that {name_of(step)} gives in `forest` must be those that it predicts with")


def _stored_arrays(value: Any) -> Iterator[Array]:
    """Every array of numbers in a step's saved state, at any depth."""
    if isinstance(value, Saveable):
        value = value.get_state()
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from _stored_arrays(item)
    elif isinstance(value, np.ndarray) and value.dtype.kind in "iuf":
        yield value


def _check_keeps_no_samples(step: Any, X: Array) -> None:
    """No stored row is a training sample, as it came or after centring and scaling."""
    X, width = as_floats(X).astype(float), X.shape[1]
    stored = [
        np.moveaxis(array, axis, -1).reshape(-1, width)
        for array in _stored_arrays(step)
        for axis in range(array.ndim)
        if array.shape[axis] == width
    ]
    if not stored or width < 5:
        return
    means, spreads, rows = np.nanmean(X, axis=0), np.nanstd(X, axis=0), np.vstack(stored)
    for samples in (X, X - means, (X - means) / np.where(spreads > 0, spreads, 1)):
        is_stored = [np.isclose(rows, sample, 1e-4, 1e-6).all(axis=1).any() for sample in samples[:50]]
        # A few samples of whole numbers may equal a column's median or mode by chance.
        is_chance = np.array_equal(samples, np.rint(samples), equal_nan=True) and np.mean(is_stored) < 0.25
        promise = f"{name_of(step)} stores a training sample's values, so it must declare `keeps_samples`"
        require(is_chance or not any(is_stored), promise)
