"""How an outcome asks a fitted estimator for its answers."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import softmax

from ..base.arrays import Array, class_scores
from ..base.boundary import returned_numbers, wrong_return
from ..base.protocols import call
from ..base.registry import current_registry
from ..stats.recalibration import Correction, Recalibration
from .protocol import Properties


@dataclass(frozen=True)
class Problem:
    """What an outcome asks of a pipeline: which branch of a recipe, and which kind of predictor.

    Parameters
    ----------
    names : tuple of str
        The branches of a `ByOutcome` that would do, the best first, such as `("many_classes", "classes")`.
    estimator_type : str
        The type that the predictor's scikit-learn tags must state, if they state any: "classifier", "regressor" or a
        plugin's own. A run calibrates a "classifier".
    needs_scores : bool, default False
        Whether the outcome's `decision_rule` needs `scores`: the predictor's, for held-out training samples.
    stand_in : callable, optional
        For a `y` that ordinary steps cannot read, such as survival times. `stand_in(y, as_classes)` gives the
        surrogate outcome that genoframe's steps before the predictor get: numbers, or two classes if `as_classes`.

    Examples
    --------
    >>> gf.Problem(("ordered", "classes"), "classifier").names
    ('ordered', 'classes')
    """

    names: tuple[str, ...]
    estimator_type: str
    needs_scores: bool = False
    stand_in: Callable[[Array, bool], Array] | None = None


TWO_CLASSES = Problem(("classes",), "classifier")
"""The `Problem` of two classes: a classifier, from the branch `classes` of a `ByOutcome`."""
MANY_CLASSES = Problem(("many_classes", "classes"), "classifier")
"""The `Problem` of three classes or more: a classifier, from the branch `many_classes`, or else from `classes`."""
NUMBER = Problem(("number",), "regressor")
"""The `Problem` of one quantity: a regressor, from the branch `number` of a `ByOutcome`."""


def problems_of(y: Array) -> list[Problem]:
    """What a Pipeline that is given `y` alone may be meant to predict, the likeliest first."""
    if y.dtype.names:
        return [one for record in current_registry().registered("outcome") for one in record.load().problems_of(y)]
    classes = MANY_CLASSES if len(np.unique(y)) > 2 else TWO_CLASSES
    return [NUMBER, classes] if y.dtype.kind == "f" else [classes, NUMBER]


def are_probabilities(rows: Array) -> bool:
    return bool((rows > -1e-9).all() and (np.abs(rows.sum(axis=1) - 1) < 1e-4).all())


@dataclass(frozen=True)
class Predictor:
    """A fitted last step together with the samples to predict. It checks what the step returns.

    genoframe makes it, and passes it to `Outcome.predict`.

    Parameters
    ----------
    step : estimator
        The fitted last step of a pipeline.
    X : ndarray of shape (n_samples, n_columns)
        The samples, after the earlier steps have transformed them.
    keywords : dict, optional
        Keywords such as `covariates`. Each method of the step is given those that it names.
    classes : ndarray, optional
        For a classifier, the sorted labels that it was fitted to.
    recalibration : Recalibration, optional
        The calibration of a classifier's probabilities, which was learned on inner folds.
    correction : Correction, optional
        A last correction of the probabilities or numbers: for the laboratory that the model was adapted to, and for
        samples that lie far from the training samples.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> step = LinearRegression().fit([[0], [1]], [1, 3])
    >>> gf.Predictor(step, [[2], [3]]).values().round(1).tolist()
    [5.0, 7.0]
    """

    step: Any
    X: Array
    keywords: dict[str, Any] = field(default_factory=dict)
    classes: Array | None = None
    recalibration: Recalibration | None = None
    correction: Correction | None = None

    def ask(self, method: str, *arguments: Any) -> Any:
        """Run any method of the step on the samples.

        Parameters
        ----------
        method : str
            Its name, such as "predict".
        *arguments
            Passed to it after the samples.

        Returns
        -------
        object
            Whatever it returns, unchecked and uncorrected.
        """
        return call(getattr(self.step, method), self.X, *arguments, **self.keywords)

    def values(self) -> Array:
        """Give the step's own predictions, without a decision rule.

        Returns
        -------
        ndarray of shape (n_samples,)
            A classifier's labels, or a regressor's numbers after any correction.

        Raises
        ------
        GenoframeError
            If the step does not return one finite number, or one of its classes, per sample.
        """
        found = np.asarray(self.ask("predict"))
        found = found[:, 0] if found.shape == (len(self.X), 1) else found
        if self.classes is None:
            found = returned_numbers(self.step, "predict", found, (len(self.X),), "one finite number per sample")
            return found if self.correction is None else self.correction.numbers(found)
        if found.shape != (len(self.X),):
            raise wrong_return(self.step, "predict", found, "one class per sample")
        if len(strays := found[~np.isin(found, self.classes)]):
            raise wrong_return(self.step, "predict", f"'{strays[0]}'", "only classes that it was fitted to")
        return found

    def probabilities(self) -> Array:
        """Give a classifier's probabilities, after any recalibration and correction.

        For a step with no `predict_proba` they start from the softmax of its decision values, or else from 0 and 1.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            A column for each of `classes`. Each row sums to 1.

        Raises
        ------
        GenoframeError
            If the step returns the wrong shape, or values that are not probabilities.
        """
        found = self._own_probabilities(np.asarray(self.classes))
        found = found if self.recalibration is None else self.recalibration.apply(found)
        return found if self.correction is None else self.correction.probabilities(found)

    def _own_probabilities(self, classes: Array) -> Array:
        step, shape = self.step, (len(self.X), len(classes))
        if not np.array_equal(getattr(step, "classes_", classes), classes):
            raise wrong_return(step, "fit", f"the classes {np.asarray(step.classes_).tolist()}", "those of y, sorted")
        if hasattr(step, "predict_proba"):
            wanted = "one row per sample and one column per class, each row of probabilities that sum to 1"
            found = returned_numbers(step, "predict_proba", self.ask("predict_proba"), shape, wanted).astype(float)
            if not are_probabilities(found):
                raise wrong_return(step, "predict_proba", "values that are not probabilities", wanted)
            return found.clip(0, 1)
        if hasattr(step, "decision_function"):
            scores = np.asarray(self.ask("decision_function"))
            scores = class_scores(scores) if scores.ndim else scores
            wanted = "a score for each sample and class, or for two classes one per sample"
            scores = returned_numbers(step, "decision_function", scores, shape, wanted)
            return np.asarray(softmax(scores, axis=1), float)
        return np.asarray(self.values()[:, None] == classes, float)

    def details(self) -> dict[str, Array]:
        """Give the further columns that the step's `predict_details` offers for the table of predictions.

        Returns
        -------
        dict of str to ndarray
            A value per sample in each. Empty if the step has no such method.

        Raises
        ------
        GenoframeError
            If a column has the wrong length, or a name that the table already uses.
        """
        found = self.ask("predict_details") if Properties(self.step).predict_details else {}
        wanted = "a dict from new column names to arrays of one value per sample"
        if not isinstance(found, dict):
            raise wrong_return(self.step, "predict_details", found, wanted)
        for name, values in found.items():
            is_taken = not isinstance(name, str) or name.startswith("probability_")
            if is_taken or name in ("sample_id", "prediction", "no_call_reason") or np.shape(values) != (len(self.X),):
                raise wrong_return(self.step, "predict_details", f"'{name}' with the shape {np.shape(values)}", wanted)
        return {name: np.asarray(values) for name, values in found.items()}
