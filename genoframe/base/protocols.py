"""What components and the core pass to each other: keywords, weights and stored state. See also learn/protocol.py."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np

from .arrays import Array

Progress: TypeAlias = Callable[[str, int, int], None]
"""A function `progress(task, done, total)`, which is told a task's name, the work done, and the total."""

PER_SAMPLE_KEYWORDS = ("groups", "families", "batch", "cohort", "sample_weight", "covariates")
"""The keywords of `fit` that have an entry for each sample."""
KEYWORDS = (*PER_SAMPLE_KEYWORDS, "features", "progress", "records", "prevalence", "assay")
"""Every keyword that a run may offer to a step."""


class Versioned:
    """Base of everything that a model file stores, which lets files from older versions load.

    When what a class stores changes, increase its `state_version` and extend `upgrade_state`.

    Attributes
    ----------
    state_version : int
        The version of the class's stored form, from 1.
    """

    state_version: ClassVar[int] = 1

    @classmethod
    def upgrade_state(cls, version: int, parameters: dict[str, Any], state: dict[str, Any] | None) -> None:
        """Convert what an older version stored to the form of the next version, in place.

        Loading runs it once for each version from the stored one up to, but not including, `state_version`.

        Parameters
        ----------
        version : int
            The version that `parameters` and `state` are in.
        parameters : dict
            The constructor's parameters.
        state : dict or None
            What `get_state` gave, or None if the component was not fitted.
        """


class Saveable(Versioned):
    """Mixin that lets a component be stored in a model file, without pickle.

    It stores the component's parameters, and its public attributes that end in an underscore. A value may be None, a
    bool, number or string, a NumPy array of those, an Arrow table, another registered component, a `Pipeline`, or a
    list, tuple or dict of values. Override `get_state` and `set_state` to store something else.

    Attributes
    ----------
    state_version : int
        The version of the stored form, from 1. When that changes, increase this and extend `upgrade_state`.

    Examples
    --------
    >>> class Centre(gf.Saveable):
    ...     def fit(self, values):
    ...         self.mean_, self._count = sum(values) / len(values), len(values)
    ...         return self
    >>> Centre().fit([1, 2, 6]).get_state()
    {'mean_': 3.0}
    """

    follows_protocol = True

    def get_state(self) -> dict[str, Any]:
        """Get the fitted state, to be stored.

        Returns
        -------
        dict
            By name, the attributes that end in an underscore and do not start with one.
        """
        return {name: value for name, value in vars(self).items() if _is_fitted_name(name)}

    def set_state(self, state: Mapping[str, Any]) -> None:
        """Restore the fitted state, on an instance that was built from the stored parameters.

        Parameters
        ----------
        state : mapping
            What `get_state` gave. Names that it would not have given are ignored.
        """
        vars(self).update({name: value for name, value in state.items() if _is_fitted_name(name)})


def _is_fitted_name(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")


class Unbridged(str):
    """A reason to refuse a sample which adapting the model to the sample's laboratory would remove.

    It is a string. A step's `screen` returns it in place of a plain one, so that `Model.adapt` may still use the
    sample.
    """

    __slots__ = ()


@dataclass(frozen=True)
class Weights:
    """How much each input column counts in a prediction.

    Parameters
    ----------
    values : ndarray of shape (k, n_columns)
        The weights: one row, or one for each class.
    used : ndarray of bool of shape (n_columns,)
        Which columns can change a prediction.
    meaning : {"coefficient", "importance", "equal"}, default="coefficient"
        A coefficient's sign gives the direction of the effect, and an importance has no direction. "equal" means that
        the method does not say how much each column counts.
    """

    values: Array
    used: Array
    meaning: str = "coefficient"

    @property
    def magnitudes(self) -> Array:
        """The size of each column's weight, summed over the rows. A negative importance counts as 0."""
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
    """What a fitted step did, for the methods paragraph of the report. A step's `method()` returns it.

    Parameters
    ----------
    text : str
        Whole sentences, as in a paper. Empty if the step did nothing.
    citations : tuple of str, default=()
        The full reference of each work that the text cites. Empty ones are left out.
    """

    text: str
    citations: tuple[str, ...] = ()


class Units(NamedTuple):
    """How a first step transforms each measured value, when that depends on no other value.

    A step's `units()` returns it. A linear model can then be written as a formula of the measured values.

    Parameters
    ----------
    formula : str
        A spreadsheet formula in terms of `value`, such as "LN(value+1)/LN(2)". It must also work on a range of cells.
    means : ndarray of shape (n_features,)
        Each feature's mean in the training samples, after that formula.
    variances : ndarray of shape (n_features,)
        Each feature's variance, likewise.
    check : str, default="TRUE"
        A spreadsheet formula that is true for a sample to which the step does nothing else, such as rescaling it. It is
        in terms of the counts `measured` and `missing`, and of these statistics of the measured, transformed values:
        their `lowest` and `highest`; their variance, `spread`; their mean deviation from the training means, `level`;
        the variance of those means, `profile`; and their mean training variance, `noise`.
    """

    formula: str
    means: Array
    variances: Array
    check: str = "TRUE"


def takes(method: Callable[..., Any], keyword: str) -> bool:
    """Whether `method` names the keyword, or takes them all as `**context`."""
    return names(method, keyword) or names(method, "context")


def call(method: Callable[..., Any], /, *arguments: Any, **context: Any) -> Any:
    """Run a method with only those keywords that it takes.

    Use it in a component that wraps another estimator, to pass on `groups`, `sample_weight` and the like.

    Parameters
    ----------
    method : callable
        The function or bound method. One with a parameter `**context` takes every keyword, but `**kwargs` does not.
    *arguments : tuple
        Positional arguments, which are all passed on.
    **context : dict
        The keywords on offer. Those that are None, or that the method does not name, are dropped.

    Returns
    -------
    object
        What the method returns.

    Examples
    --------
    >>> def fit(X, groups=None):
    ...     return groups
    >>> gf.call(fit, [[1.0], [2.0]], groups=[0, 1], batch=[0, 0])
    [0, 1]
    """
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
    """Cut the keywords of `fit` or `predict` down to some of the samples, as for an inner fold.

    Parameters
    ----------
    context : mapping
        The keywords. `groups`, `families`, `batch`, `cohort`, `sample_weight`, `covariates` and `records` are cut, and
        any other is passed on whole.
    rows : ndarray of int
        The positions of the samples to keep.

    Returns
    -------
    dict
        The same keywords, for those samples.

    Examples
    --------
    >>> gf.context_rows({"groups": [7, 7, 8], "prevalence": 0.1}, [0, 2])
    {'groups': array([7, 8]), 'prevalence': 0.1}
    """
    subset = dict(context)
    for name in PER_SAMPLE_KEYWORDS:
        if context.get(name) is not None:
            subset[name] = np.asarray(context[name])[rows]
    if records := context.get("records"):
        subset["records"] = records.of_samples(rows)
    return subset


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
        # Lists of ids or numbers can be long, and hold no estimator.
        if value and not isinstance(value[0], str | int | float):
            for item in value:
                yield from fitted_steps(item)
    elif hasattr(value, "get_params") and not isinstance(value, type):
        yield value
        # Each gets a list of its own, so that a number in the first place does not hide the others.
        yield from fitted_steps([[item] for name, item in vars(value).items() if _is_fitted_name(name)])
