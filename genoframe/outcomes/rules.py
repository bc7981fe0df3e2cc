"""The rule that turns a model's probabilities into the class that it calls."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..base.arrays import Array
from ..base.errors import listing


@dataclass(frozen=True)
class DecisionRule:
    """Plain data, which is stored with a model. The model's outcome applies it."""

    name: str
    """"midpoint", "predictor", or one that a plugin's outcome knows."""
    text: str
    """The rule as a sentence, for the terminal and the report."""
    thresholds: tuple[float, ...] = ()
    """For "midpoint", one per class: the call is the class whose probability is the largest multiple of its own."""
    parameters: dict[str, Any] = field(default_factory=dict)
    """Further numbers, or lists of them, that a plugin's outcome needs."""

    def __str__(self) -> str:
        return self.text


PREDICTORS_OWN = DecisionRule("predictor", "The class is the one that the predictor itself calls.")


def midpoint_rule(classes: tuple[str, ...], shares: Array, discrimination: float) -> DecisionRule:
    """The rule that cuts midway between the classes' mean probabilities on held-out samples.

    That is at the prevalence for a model that knows nothing, so a rare class is not ignored, and at one half for a
    perfect one, so it is not called too often either. Several classes get the same mixture of shares and equal parts.
    """
    place = "midway between the two classes' mean probabilities"
    return threshold_rule(classes, shares, toward_equal(shares, discrimination), place)


def toward_equal(shares: Array, part: float) -> Array:
    """That part of the way from the classes' shares to equal ones."""
    return np.asarray((shares + part * (1 / np.count_nonzero(shares) - shares)) * (shares > 0))


def threshold_rule(classes: tuple[str, ...], shares: Array, thresholds: Array, place: str) -> DecisionRule:
    """The rule with these thresholds, for classes with these shares. `place` says where the one of two lies."""
    if len(classes) == 2:
        text = (
            f"A sample is called {classes[1]} if its probability of that is above {thresholds[1]:.3g}, which is "
            f"{place}. It expects {shares[1]:.1%} of samples to be {classes[1]}."
        )
    else:
        parts = listing((f"{label} {value:.3g}" for label, value in zip(classes, thresholds, strict=True)), 12)
        text = f"The class called is the one with the highest ratio of probability to threshold ({parts})."
    return DecisionRule("midpoint", text, tuple(thresholds.tolist()))


def most_raised(probabilities: Array, thresholds: tuple[float, ...]) -> Array:
    """The class whose probability is the largest multiple of its threshold. Of equals, the more probable."""
    multiples = np.divide(probabilities, thresholds, out=np.zeros_like(probabilities), where=np.array(thresholds) > 0)
    return np.asarray((multiples + 1e-12 * probabilities).argmax(axis=1))
