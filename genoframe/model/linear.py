"""A model's score as a linear function, found by asking the model, so that it holds whatever the steps are."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from ..base.arrays import Array, as_floats, blocks
from ..learn.predictor import Predictor
from ..study.fit import Fit
from ..study.roles import Roles

MOST_PROBED, MOST_PROBED_VALUES = 300, 200_000_000
N_CHECKS = 8
TOLERANCE = 1e-5
PROBE_STEP = 1 / 8
"""How far a value is moved to find its slope. A power of two divides without rounding."""


@dataclass(frozen=True)
class Linear:
    """The score is `level + (values - centre) @ slopes + coded covariates @ effects`.

    Unless `is_exact`, that is only the additive part of the model.
    """

    level: float
    slopes: Array
    effects: Array
    is_exact: bool


class Scorer:
    """Scores prepared values as those of a new batch and cohort, without the shrinkage of outlying samples."""

    def __init__(self, fit: Fit) -> None:
        self.fit, self.pipeline = fit, fit.pipeline
        self.weights = self.pipeline.weigh(prepared=True)
        self.used = np.flatnonzero(self.weights.used)
        self.n_covariates = len(fit.coding.covariates.means)

    @cached_property
    def centre(self) -> Array:
        """The prepared values of a typical training sample."""

        def prepare(values: Array) -> Array:
            prepared = as_floats(self.pipeline.prepared(values[None], **self.keywords(1)))
            return np.asarray(np.nan_to_num(prepared[0]), float)

        return self.fit.assay.typical(len(self.fit.features), prepare)

    def roles(self, n_samples: int) -> Roles:
        """The roles of samples about which nothing is known."""
        return self.fit.coding.read(pa.table({"sample_id": np.arange(n_samples).astype(str)}))

    def keywords(self, n_samples: int, covariates: Array | None = None) -> dict[str, Any]:
        """What the steps are told about samples that have no roles, and at most these coded covariates."""
        keywords = self.fit.keywords(self.roles(n_samples))
        if covariates is not None and covariates.size:
            keywords["covariates"] = covariates
        return keywords

    def predictor(self, values: Array, covariates: Array | None = None) -> Predictor:
        return self.fit.predictor_of_prepared(values, self.keywords(len(values), covariates))

    def __call__(self, values: Array, covariates: Array | None = None) -> Array:
        """The scores of prepared values, of shape (n_samples, n_scores)."""
        return np.asarray(np.c_[self.fit.predict(self.predictor(values, covariates)).scores], float)

    def _moves(self, rng: np.random.Generator, count: int = N_CHECKS) -> Array:
        """Random steps from the centre, in the features that are used."""
        moves = rng.normal(size=(count, len(self.centre)))
        return np.asarray(moves * self.weights.used * rng.uniform(0.05, 0.5, (count, 1)))

    @cached_property
    def exact(self) -> Linear | None:
        """`linear`, if it is the whole model."""
        if self.weights.meaning != "coefficient":
            return None
        # Three points of a line show a curved score, which saves probing each feature.
        moves = self._moves(np.random.default_rng(0), 2)
        base, halfway, ends = (self(self.centre + steps) for steps in (0 * moves[:1], moves / 2, moves))
        if np.abs(base - 2 * halfway + ends).max() > 10 * TOLERANCE * np.abs(ends - base).max():
            return None
        return self.linear if self.linear and self.linear.is_exact else None

    @cached_property
    def linear(self) -> Linear | None:
        """The additive part of the score. None if the model has no coefficients, or several scores."""
        if self.weights.meaning != "coefficient" or not len(self.used):
            return None
        base = self(self.centre[None])
        if base.shape[1] > 1:
            return None
        level, width, rng = float(base[0, 0]), len(self.centre), np.random.default_rng(0)
        effects = np.empty(0)
        if self.n_covariates:
            centres = np.tile(self.centre, (self.n_covariates, 1))
            effects = (self(centres, np.eye(self.n_covariates) * PROBE_STEP)[:, 0] - level) / PROBE_STEP
        moves = self._moves(rng)
        coded = rng.normal(size=(N_CHECKS, self.n_covariates)) / 2
        changes = self(self.centre + moves, coded)[:, 0] - level - coded @ effects

        def holds(slopes: Array) -> bool:
            return bool(np.abs(moves @ slopes - changes).max() <= TOLERANCE * np.abs(changes).max())

        # The steps' own weights are the slopes, but for a factor, unless a step rescales its columns.
        slopes = self.weights.values[-1]
        slopes = slopes * (moves @ slopes @ changes) / max(np.sum((moves @ slopes) ** 2), 1e-300)
        if (len(self.used) <= MOST_PROBED or not holds(slopes)) and len(self.used) * width <= MOST_PROBED_VALUES:
            probed = self._probed(level)
            slopes = probed if holds(probed) or not holds(slopes) else slopes
        return Linear(level, slopes, effects, holds(slopes))

    def _probed(self, level: float) -> Array:
        """Each used feature's slope, from moving it alone away from the centre, whose score is `level`."""
        slopes = np.zeros(len(self.centre))
        for block in blocks(len(self.used), len(slopes)):
            columns = self.used[block]
            values = np.tile(self.centre, (len(columns), 1))
            values[np.arange(len(columns)), columns] += PROBE_STEP
            slopes[columns] = (self(values)[:, 0] - level) / PROBE_STEP
        return slopes
