"""The step protocol: all that a step may declare beyond scikit-learn's methods, and the one place that reads it."""

from collections.abc import Callable, Iterable
from numbers import Real
from typing import Any, Generic, TypeVar

import numpy as np
import pyarrow as pa
from sklearn.utils import get_tags

from ..base.arrays import Array, as_floats, is_matrix
from ..base.boundary import PluginFault, name_of
from ..base.outputs import Output
from ..base.protocols import Method, Units, Weights
from ..stats.shapley import Forest

Value = TypeVar("Value")

LABEL_FREE_MODULES = tuple(
    f"sklearn.{name}"
    for name in ("preprocessing", "decomposition", "impute", "random_projection", "feature_selection._variance")
)


class Member(Generic[Value]):
    """One name of the protocol. It is read when it is asked for, since most exist only once the step is fitted."""

    def __init__(self, default: Value, types: tuple[type, ...], wanted: str) -> None:
        self.default, self.types, self.wanted = default, types, wanted

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, properties: "Properties", owner: type) -> Value:
        if properties is None:
            return self
        step = properties.step
        if isinstance(getattr(type(step), self.name, None), property):
            # A default would hide an AttributeError in the step's own code.
            found = getattr(step, self.name)
        else:
            found = getattr(step, self.name, None)
        if found is None:
            return self.default
        if isinstance(found, self.types):
            return found  # type: ignore[return-value]
        # Many estimators have a parameter called `method`, which declares nothing.
        if self.name in step.get_params(deep=False):
            return self.default
        raise PluginFault(
            f"The component {name_of(step)} has a {type(found).__name__} as `{self.name}`, which must be {self.wanted}."
        )


class Flag(Member[bool]):
    """A member that is true or false."""

    def __init__(self, default: bool = False) -> None:
        super().__init__(default, (bool, np.bool_, int), "True or False")


class Hook(Member[Callable[..., Value] | None]):
    """A member that is a method, typed by what it returns. It is None for a step that lacks it."""

    def __init__(self) -> None:
        super().__init__(None, (Callable,), "a method")  # type: ignore[arg-type]


class Properties:
    """What a step declares about itself, with the default for all that it does not.

    Every member is optional. One of the wrong type stops a run, and the test kit checks that each is true.

    Parameters
    ----------
    step : estimator
        Any step of a pipeline. It must be fitted, except to ask what it takes as input.

    Attributes
    ----------
    takes_genotypes : bool
        It is given genotypes as int8. Any other step is given floats with NaN.
    takes_matrix : bool
        It may be given a `Matrix` in place of an array, and may return one. It must take missing values.
    reads_whole_sample : bool
        Each output depends on all of a sample's inputs, as in normalisation.
    wants_inputs_only : bool
        As a first step, it works with whichever features a sample has, and is given only the model's inputs.
    expected_gaps : ndarray of bool or None
        The input columns in which it reads a missing value as a low one.
    needs_batch : bool
        True by default: if it names `batch` for new samples, they must have one.
    follows_protocol : bool
        It was written for genoframe, as a `Saveable` is. So if it names `groups` it keeps them whole itself, and as a
        transformer it gets a stand-in for an outcome such as survival.
    label_free : bool
        Its `fit` does not read `y`.
    looked_at_outcome_ : bool
        It read this `y` to decide that it could be label-free.
    describe : callable or None
        `describe(features)` gives the table of its output columns.
    trace : callable or None
        `trace(weights)` turns weights on its output columns into weights on its input columns.
    weigh : callable or None
        For a predictor, `weigh()` gives its `Weights`.
    calibrated : bool
        For a classifier: its probabilities are calibrated for new samples, at the training prevalence.
    discrimination : float
        For a calibrated classifier: the Tjur's coefficient that it expects on new samples.
    neutral_probabilities : ndarray or None
        For a calibrated classifier: its class probabilities where it favours no class. They replace the default rule's.
    held_out_probabilities, held_out_scores : callable or None
        Each gives every training sample's answer from a fit that did not see it, with NaN for some, or else None.
    screen : callable or None
        `screen(X)` gives, for each new sample, the reason why it must not be predicted, or None.
    predict_details : callable or None
        For a predictor, `predict_details(X)` gives more columns for the table of predictions.
    pedigree_details : callable or None
        After a fit with a pedigree, it gives `sample_id` and those columns for everyone who has no genotypes.
    training_details : callable or None
        Just after a fit, it gives any of those columns that it knows better for the training samples, or None.
    forest : callable or None
        For a predictor, `forest()` gives its trees, or None.
    outputs : callable or None
        It yields notes, tables, files and figures. It may name `features`, `used` and `classes`.
    method : callable or None
        It gives the `Method` for the methods paragraph, or None. It may name `features`.
    remarks : callable or None
        It gives a few words for the signature on some of its input columns.
    units : callable or None
        For a first step that transforms each value alone, `units()` gives the `Units`, or None.
    scores_by_size : callable or None
        For a predictor, `scores_by_size(X)` gives a column of scores for each length of its list, or None.
    mean_heritability_ : float or None
        For a regressor: the heritability of the training samples' values.
    error_variance_ : float or None
        For a regressor: the squared error to expect of a new sample.
    levels_samples : bool
        It removes differences in overall intensity or depth.
    keeps_samples : bool
        Its fitted state holds training samples' values.

    Raises
    ------
    GenoframeError
        On reading a member that the step gives with the wrong type, such as a method in place of a flag.

    Examples
    --------
    >>> properties = gf.Properties(gf.create("quantile"))
    >>> properties.reads_whole_sample, properties.keeps_samples, properties.trace
    (True, False, None)
    """

    takes_genotypes = Flag()
    takes_matrix = Flag()
    reads_whole_sample = Flag()
    wants_inputs_only = Flag()
    expected_gaps = Member[Array | None](None, (np.ndarray, list), "a mask of its input columns")
    needs_batch = Flag(True)
    follows_protocol = Flag()

    label_free = Flag()
    looked_at_outcome_ = Flag()

    describe = Hook[pa.Table]()
    trace = Hook[Array]()
    weigh = Hook[Weights]()

    calibrated = Flag()
    discrimination = Member[float](0.0, (Real,), "a number from 0 to 1")
    neutral_probabilities = Member[Array | None](None, (np.ndarray,), "an array with a probability for each class")
    held_out_probabilities = Hook[Array | None]()
    held_out_scores = Hook[Array | None]()

    screen = Hook[Iterable[str | None]]()
    predict_details = Hook[dict[str, Array]]()
    pedigree_details = Hook[dict[str, Array] | None]()
    training_details = Hook[dict[str, Array] | None]()
    forest = Hook[Forest | None]()

    outputs = Hook[Iterable[Output]]()
    method = Hook[Method | None]()
    remarks = Hook[dict[int, str]]()
    units = Hook[Units | None]()
    scores_by_size = Hook[Array | None]()
    mean_heritability_ = Member[float | None](None, (Real,), "a number")
    error_variance_ = Member[float | None](None, (Real,), "a number")
    levels_samples = Flag()
    keeps_samples = Flag()

    def __init__(self, step: Any) -> None:
        self.step = step

    @property
    def allows_nan(self) -> bool:
        """Whether its scikit-learn tags say that it takes missing values."""
        return hasattr(self.step, "__sklearn_tags__") and bool(get_tags(self.step).input_tags.allow_nan)

    @property
    def ignores_outcome(self) -> bool:
        """Whether it is `label_free`, or is one of scikit-learn's transformers that need no outcome."""
        if type(self.step).__module__.startswith(LABEL_FREE_MODULES):
            return not get_tags(self.step).target_tags.required
        return self.label_free


MEMBERS = tuple(name for name, member in vars(Properties).items() if isinstance(member, Member))
ANSWERING = ("transform", "predict", "predict_proba", "decision_function", "predict_details", "screen")
"""The methods that are given new samples."""


def methods_of(steps: Iterable[Any], wanted: Iterable[str]) -> list[Any]:
    """Those of the wanted methods that the steps have."""
    members = (getattr(step, name, None) for step in steps for name in wanted)
    return [member for member in members if callable(member)]


def input_for(step: object, X: Any) -> Any:
    """Convert a matrix to the form that a step takes, as a `Pipeline` does.

    Parameters
    ----------
    step : estimator
        The step. Its attributes `takes_matrix` and `takes_genotypes` decide, and are False if absent.
    X : ndarray or Matrix
        int8 genotypes or floats.

    Returns
    -------
    ndarray or Matrix
        A `Matrix` stays one only if the step takes it as it is. Genotypes stay int8 only if the step `takes_genotypes`,
        and otherwise become float32 with NaN.
    """
    properties = Properties(step)
    takes_genotypes = properties.takes_genotypes
    if is_matrix(X):
        if properties.takes_matrix and (takes_genotypes or not X.holds_calls):
            return X
        X = np.asarray(X)
    return X if takes_genotypes else as_floats(X)
