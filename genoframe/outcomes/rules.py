"""The rule that turns a model's probabilities into a predicted class.

By default the threshold lies midway between the two classes' mean probabilities on the inner folds:

    threshold = prevalence + D (1/2 - prevalence)

D is the distance between those means (Tjur's coefficient). For a weak model it is near 0, so a rare class is not
ignored; for a strong one it is near 1, and the more probable class is predicted. With k classes, 1/k replaces 1/2, and
the class with the highest ratio of probability to threshold is predicted. A predictor with a dict as its
`class_weight`, or one of scikit-learn's threshold classifiers, keeps its own predicted classes.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..base.arrays import Array
from ..base.errors import listing


@dataclass(frozen=True)
class DecisionRule:
    """How a model's probabilities or scores become its predictions.

    It is plain data, which is stored with the model and applied by the model's outcome. Printing it shows `text`.

    Parameters
    ----------
    name : str
        "midpoint" for the default threshold, "locked" for one that the user chose, "predictor" for the predictor's own
        classes, or a name that a plugin's outcome knows, such as "index" for several traits.
    text : str
        The rule in whole sentences, for the terminal and the report.
    thresholds : tuple of float, optional
        For "midpoint", one per class: the predicted class has the highest ratio of probability to threshold.
    parameters : dict, optional
        Further numbers, or lists of them, that the outcome needs. A "locked" rule has its one or two thresholds on the
        positive class's probability in `cuts`.

    Examples
    --------
    >>> print(gf.DecisionRule("median", "The median class is predicted."))
    The median class is predicted.
    """

    name: str
    text: str
    thresholds: tuple[float, ...] = ()
    parameters: dict[str, Any] = field(default_factory=dict)

    def __str__(self) -> str:
        return self.text


PREDICTORS_OWN = DecisionRule("predictor", "The predicted class is the predictor's own choice.")


def midpoint_rule(classes: tuple[str, ...], shares: Array, discrimination: float) -> DecisionRule:
    """The rule that cuts midway between the classes' mean probabilities on held-out samples.

    That is at the prevalence for a model that knows nothing, so a rare class is not ignored, and at one half for a
    perfect one, so it is not predicted too often either. More than two classes are treated in the same way.
    """
    place = "midway between the two classes' mean probabilities"
    return threshold_rule(classes, shares, toward_equal(shares, discrimination), place)


def toward_equal(shares: Array, part: float) -> Array:
    """The classes' shares, moved this `part` of the way toward equal ones. An absent class stays at 0."""
    return np.asarray((shares + part * (1 / np.count_nonzero(shares) - shares)) * (shares > 0))


def threshold_rule(classes: tuple[str, ...], shares: Array, thresholds: Array, place: str) -> DecisionRule:
    """The rule with these thresholds, for classes with these shares. `place` says where the one of two lies."""
    if len(classes) == 2:
        text = (
            f"A sample is classified as {classes[1]} if its probability of that is above {thresholds[1]:.3g}, "
            f"which is {place}. The model expects {shares[1]:.1%} of samples to be {classes[1]}."
        )
    else:
        parts = listing((f"{label} {value:.3g}" for label, value in zip(classes, thresholds, strict=True)), 12)
        text = f"The predicted class is the one with the highest ratio of probability to threshold ({parts})."
    return DecisionRule("midpoint", text, tuple(thresholds.tolist()))


def most_raised(probabilities: Array, thresholds: tuple[float, ...]) -> Array:
    """The class whose probability is the largest multiple of its threshold. Of equals, the more probable."""
    multiples = np.divide(probabilities, thresholds, out=np.zeros_like(probabilities), where=np.array(thresholds) > 0)
    return np.asarray((multiples + 1e-12 * probabilities).argmax(axis=1))
