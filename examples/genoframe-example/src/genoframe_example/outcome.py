"""An outcome: ordered classes. It changes in `gf.Classification` only what the order changes."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa

import genoframe as gf

from .metric import CONCORDANCE


@dataclass(frozen=True)
class Ordered(gf.Classification):
    """Classes with an order, such as stages. The call is the median class."""

    @classmethod
    def of(cls, samples: pa.Table, target: str, levels: str | None = None) -> Self:
        found = super().of(samples, target)
        order = tuple(level.strip() for level in levels.split(",")) if levels else found.classes
        if sorted(order) != sorted(found.classes):
            raise gf.GenoframeError(f"levels must name each class of '{target}' once: {gf.listing(found.classes)}.")
        return replace(found, classes=order)

    @property
    def problem(self) -> gf.Problem:
        # A recipe's branch for ordered classes is best, but any classifier will do.
        return gf.Problem(("ordered", *super().problem.names), "classifier")

    @property
    def metrics(self) -> tuple[gf.Metric, ...]:
        return CONCORDANCE, *super().metrics[1:]

    def score(self, probabilities: gf.Array) -> gf.Array:
        return np.asarray(probabilities @ np.arange(len(self.classes)))

    def residuals(self, y: gf.Array, covariates: gf.Array | None = None) -> gf.Array:
        return gf.Regression(self.name).residuals(y.astype(float), covariates)

    def decision_rule(self, y: gf.Array, weights: gf.Array, discrimination: float = 0.0) -> gf.DecisionRule:
        return gf.DecisionRule("median", "The class called is the median of the stated probabilities.")

    def decide(self, probabilities: gf.Array, rule: gf.DecisionRule) -> gf.Array:
        return np.asarray((probabilities.cumsum(axis=1) >= 0.5).argmax(axis=1))
