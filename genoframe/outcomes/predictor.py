"""How an outcome asks a fitted estimator for its answers."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import softmax

from ..base.arrays import Array, class_scores
from ..base.boundary import returned_numbers, wrong_return
from ..base.protocols import call
from ..stats.recalibration import Correction, Recalibration


@dataclass(frozen=True)
class Problem:
    """What an outcome asks of a pipeline."""

    names: tuple[str, ...]
    """The branches of a `ByOutcome` that would do, the best first."""
    estimator_type: str
    """What scikit-learn's tags must call the predictor, if they call it anything."""
    needs_scores: bool = False
    """Whether the outcome's `decision_rule` rests on `scores`: the predictor's for held-out training samples."""
    stand_in: Callable[[Array, bool], Array] | None = None
    """For a `y` that ordinary steps cannot read: gives them numbers or, if they ask, two classes in its place."""


TWO_CLASSES = Problem(("classes",), "classifier")
MANY_CLASSES = Problem(("many_classes", "classes"), "classifier")
NUMBER = Problem(("number",), "regressor")


def are_probabilities(rows: Array) -> bool:
    return bool((rows > -1e-9).all() and (np.abs(rows.sum(axis=1) - 1) < 1e-4).all())


@dataclass(frozen=True)
class Predictor:
    """A fitted last step, with some samples as it is given them. Whatever it returns is checked."""

    step: Any
    X: Array
    keywords: dict[str, Any] = field(default_factory=dict)
    classes: Array | None = None
    """For a classifier, the labels that it was fitted to."""
    recalibration: Recalibration | None = None
    correction: Correction | None = None

    def ask(self, method: str, *arguments: Any) -> Any:
        """The unchecked result of any of the step's methods, which is given the samples and then `arguments`."""
        return call(getattr(self.step, method), self.X, *arguments, **self.keywords)

    def values(self) -> Array:
        """What the step's own `predict` gives: a number or a label for each sample."""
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
        """A column for each of `classes`. A step without its own gives squashed decision values, or else 0 and 1."""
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
                raise wrong_return(step, "predict_proba", "values that are no probabilities", wanted)
            return found.clip(0, 1)
        if hasattr(step, "decision_function"):
            scores = np.asarray(self.ask("decision_function"))
            scores = class_scores(scores) if scores.ndim else scores
            wanted = "a score for each sample and class, or for two classes one per sample"
            return np.asarray(
                softmax(returned_numbers(step, "decision_function", scores, shape, wanted), axis=1), float
            )
        return np.asarray(self.values()[:, None] == classes, float)

    def details(self) -> dict[str, Array]:
        """Any further columns that the step offers for the table of predictions."""
        found = self.ask("predict_details") if hasattr(self.step, "predict_details") else {}
        wanted = "a dict from new column names to arrays of one value per sample"
        if not isinstance(found, dict):
            raise wrong_return(self.step, "predict_details", found, wanted)
        for name, values in found.items():
            is_taken = not isinstance(name, str) or name.startswith("probability_")
            if is_taken or name in ("sample_id", "prediction", "no_call_reason") or np.shape(values) != (len(self.X),):
                raise wrong_return(self.step, "predict_details", f"'{name}' with the shape {np.shape(values)}", wanted)
        return {name: np.asarray(values) for name, values in found.items()}
