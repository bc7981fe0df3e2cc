"""How the core and a component talk, beyond scikit-learn's `fit`, `transform` and `predict`.

Every part is optional. A component may have:

`takes_genotypes = True`
    It is given genotypes as int8. Any other step is given floats with NaN.
`takes_matrix = True`
    It may be given a `Matrix` in place of an array, and may return one. It must take missing values.
`reads_whole_sample = True`
    Each output column depends on all of a sample's input columns, as in normalisation.
`label_free = True`
    Its `fit` does not read `y`, so inner folds, permutations and other recipes need not fit it again.
`looked_at_outcome_ = True`
    It is label-free only by what it found in this `y`, so permutations must fit it again.
`calibrated = True`
    For a classifier: its probabilities hold on new samples, at the training prevalence.
`held_out_probabilities() -> array | None`
    For a classifier: each training sample's probabilities from a fit that did not see it, or NaN.
`discrimination`
    For a calibrated classifier that has none of those: the Tjur's coefficient that it expects on new samples.
`wants_inputs_only = True`
    A first step that looks at whichever features a sample has. It is given only the model's inputs.
`needs_batch = False`
    It names `batch` for new samples, but can do without.
`levels_samples = True`
    It removes differences in overall intensity or depth, which the verdict says if the outcome goes with those.
`keeps_samples = True`
    Its fitted state holds training samples' values, of which the user is warned.
`expected_gaps`
    For a first step: a mask of the input columns whose missing values it reads as low ones, and not as unknown.
`describe(features) -> Table`
    The table of its output columns, from that of its input columns.
`trace(weights) -> weights`
    Weights on its output columns, shape (k, n_out), as weights on its input columns, shape (k, n_in).
`weigh() -> Weights`
    For a predictor: how much each input column counts.
`remarks() -> dict[int, str]`
    A few words for the signature on some of its input columns, such as reference genes.
`screen(X) -> list[str | None]`
    For each new sample, the reason why it must get no call, or None.
`predict_details(X) -> dict[str, array]`
    For a predictor: more columns for the table of predictions.
`mean_heritability_`
    For a regressor: the heritability of the training samples' values, by which validation gives an accuracy.
`pedigree_details() -> dict[str, array] | None`
    Just after a fit with a pedigree: `sample_id`, and its `predict_details` of everyone who has no genotypes.
`outputs(...) -> iterable of Note, Table, File, Figure`
    Its own results. It may name `features`, `used` (which of its output columns the predictor rests on; for a
    predictor, which inputs) and `classes` (the labels that y's codes stand for, or None) as keywords.
`get_state()`, `set_state(state)`
    Saving and loading; see `Saveable`.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np

from .arrays import Array, as_floats, is_matrix

Progress: TypeAlias = Callable[[str, int, int], None]
"""Called with the name of a task, the units done and the units in all."""

PER_SAMPLE_KEYWORDS = ("groups", "families", "batch", "cohort", "sample_weight", "covariates")
KEYWORDS = (*PER_SAMPLE_KEYWORDS, "features", "progress", "records", "prevalence")


class Versioned:
    """When what a class stores changes, it raises `state_version` and extends `upgrade_state`, so older models load."""

    state_version: ClassVar[int] = 1

    @classmethod
    def upgrade_state(cls, version: int, parameters: dict[str, Any], state: dict[str, Any] | None) -> None:
        """Turn, in place, what was stored at `version` into that of the next. `state` is None if it was not fitted."""


class Saveable(Versioned):
    """Mixin that saves a component as its parameters and its public attributes that end in an underscore.

    A value may be None, a bool, number or string, a NumPy array of those, an Arrow table, another saveable
    component, or a list, tuple or dict of values. Override both methods to store something else.
    """

    def get_state(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if _is_fitted_name(name)}

    def set_state(self, state: Mapping[str, Any]) -> None:
        vars(self).update({name: value for name, value in state.items() if _is_fitted_name(name)})


def _is_fitted_name(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")


class Unbridged(str):
    """From `screen`: a reason for no call that adapting the model to the sample's laboratory would remove."""

    __slots__ = ()


@dataclass(frozen=True)
class Weights:
    """How much each column counts in a prediction."""

    values: Array
    """Shape (k, n_columns): one row, or one per class."""
    used: Array
    """Shape (n_columns,): the columns that can change a prediction."""
    meaning: str = "coefficient"
    """"coefficient" (the sign is the direction), "importance", or "equal" (the method does not say)."""

    @property
    def magnitudes(self) -> Array:
        """One number per column, at least 0."""
        sizes = np.abs(self.values) if self.meaning == "coefficient" else np.maximum(self.values, 0)
        magnitudes: Array = sizes.sum(axis=0)
        return magnitudes


@lru_cache(maxsize=512)
def _keywords(function: Callable[..., Any]) -> frozenset[str]:
    return frozenset(inspect.signature(function).parameters)


def names(method: Callable[..., Any], keyword: str) -> bool:
    """Whether the keyword is one of `method`'s own parameters."""
    return keyword in _keywords(getattr(method, "__func__", method))


class Method(NamedTuple):
    """What a fitted step did, for the methods paragraph. An empty `text` says that it did nothing."""

    text: str
    citations: tuple[str, ...] = ()


class Units(NamedTuple):
    """How a first step turns each measured value into a logarithm, if that takes no other value."""

    formula: str
    """A spreadsheet's formula of `value`, which must also work on a range."""
    means: Array
    """Of the training samples, after that formula."""
    variances: Array


def takes(method: Callable[..., Any], keyword: str) -> bool:
    """Whether `method` names the keyword, or takes them all as `**context`."""
    return names(method, keyword) or names(method, "context")


def call(method: Callable[..., Any], /, *arguments: Any, **context: Any) -> Any:
    """Call `method` with those keywords that it takes and that are not None."""
    wanted = {name: value for name, value in context.items() if value is not None and takes(method, name)}
    return method(*arguments, **wanted)


def required(function: Callable[..., Any]) -> list[str]:
    """The parameters that have no default."""
    parameters = inspect.signature(function).parameters.values()
    return [
        one.name
        for one in parameters
        if one.default is one.empty and one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)
    ]


def context_rows(context: Mapping[str, Any], rows: Array) -> dict[str, Any]:
    """The keywords of `fit` or `predict`, cut down to some of the samples."""
    found = {
        name: np.asarray(value)[rows] if name in PER_SAMPLE_KEYWORDS and value is not None else value
        for name, value in context.items()
    }
    return found | ({"records": records.of_samples(rows)} if (records := context.get("records")) else {})


def input_for(step: object, X: Any) -> Any:
    """`X` in the form that the step takes."""
    if (
        is_matrix(X)
        and getattr(step, "takes_matrix", False)
        and (getattr(step, "takes_genotypes", False) or not X.holds_calls)
    ):
        return X
    return (np.asarray(X) if is_matrix(X) else X) if getattr(step, "takes_genotypes", False) else as_floats(X)


def walk(value: object) -> Iterator[Any]:
    """An estimator and every estimator among its parameters, at any depth."""
    if isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from walk(item)
    elif hasattr(value, "get_params") and not isinstance(value, type):
        yield value
        yield from walk(value.get_params(deep=False))


def fitted_steps(value: object) -> Iterator[Any]:
    """A fitted estimator and every fitted one that it holds, at any depth."""
    if isinstance(value, list | tuple):
        for item in value if value and not isinstance(value[0], str | int | float) else ():
            yield from fitted_steps(item)
    elif hasattr(value, "get_params") and not isinstance(value, type):
        yield value
        yield from fitted_steps([[item] for name, item in vars(value).items() if _is_fitted_name(name)])
