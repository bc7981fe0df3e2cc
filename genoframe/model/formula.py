"""The whole of a linear model, as a table from which anyone can compute its answers."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from ..base.arrays import Array
from ..base.columns import cells_of
from ..base.protocols import Units
from ..outcomes.protocol import Reckoning
from .linear import Scorer


class CovariateTerm(NamedTuple):
    column: str
    level: str | None
    """None for a number."""
    weight: float
    mean: float


@dataclass(frozen=True)
class Formula:
    """The score is `intercept`, plus each feature's weight times its value, plus the covariates' terms."""

    features: pa.Table
    weights: Array
    means: Array
    is_reference: Array
    intercept: float
    covariates: list[CovariateTerm]
    reckoning: Reckoning
    units: Units | None
    """How a measurement gives a value, for these features. None if that takes the sample's other features too."""
    is_for_new_batches: bool
    """Whether `predict` first corrects the samples of training's own batches or cohorts."""

    @classmethod
    def of(cls, scorer: Scorer) -> Self | None:
        """None unless the model is linear, with one score."""
        fit, pipeline = scorer.fit, scorer.pipeline
        if not (reckoning := fit.outcome.reckoning(fit.rule)) or not (linear := scorer.linear) or not linear.is_exact:
            return None
        slopes, centre = linear.slopes.copy(), scorer.centre.copy()
        if fit.laboratory and fit.reference:
            slopes[fit.reference.columns] *= fit.laboratory.gains
            centre[fit.reference.columns] = fit.laboratory.centres
        intercept, weights, units = linear.level - slopes @ centre, slopes, None
        if found := _units(scorer):
            units, prepared, gains, start = found
            weights, centre = pipeline.traced((slopes * gains)[None], start)[0], units.means
            intercept += slopes @ prepared - weights @ centre
        columns = np.flatnonzero(weights)
        columns = columns[np.lexsort((-np.abs(weights[columns]), slopes[columns] == 0))]
        terms, coding = [], fit.coding.covariates
        coded = iter(zip(linear.effects / coding.scales, coding.means, strict=True))
        for name, levels in coding.levels.items():
            own = [CovariateTerm(name, level, *map(float, next(coded))) for level in (levels[1:] if levels else [None])]
            intercept -= sum(term.weight * term.mean for term in own)
            terms += [CovariateTerm(name, levels[0], 0.0, 1 - sum(term.mean for term in own))] if levels else []
            terms += own
        units = units and Units(units.formula, units.means[columns], units.variances[columns])
        return cls(
            fit.features.take(columns),
            weights[columns],
            centre[columns],
            slopes[columns] == 0,
            float(intercept),
            terms,
            reckoning,
            units,
            bool({"batch", "cohort"} & {name for name, given in scorer.keywords(1).items() if given is not None}),
        )

    @property
    def table(self) -> pa.Table:
        """`term`, `role`, `weight`, `training_mean` and `definition`, which holds any formula."""
        count = len(self.weights)
        features = {
            "term": self.features["feature_id"],
            "role": np.where(self.is_reference, "reference", "feature"),
            "weight": self.weights,
            "training_mean": self.means,
            "definition": pa.repeat(self.units.formula if self.units else "the normalised value", count),
        }
        features |= {
            name: cells_of(self.features, name) for name in ("symbol", "allele") if name in self.features.column_names
        }
        last: list[dict[str, Any]] = [
            {
                "term": term.column if term.level is None else f"{term.column}={term.level}",
                "role": "covariate",
                "weight": term.weight,
                "training_mean": term.mean,
                "definition": "value" if term.level is None else "1 if so, and else 0",
            }
            for term in self.covariates
        ]
        last += [
            {"term": name, "role": "constant", "weight": value} for name, value in self.reckoning.constants.items()
        ]
        score = "the intercept, plus each weight times its definition"
        score += (
            "; for samples of new batches and cohorts, as training's own are first corrected" * self.is_for_new_batches
        )
        results = {"score": score, **self.reckoning.results}
        last += [{"term": name, "role": "result", "definition": text} for name, text in results.items()]
        first, middle = [{"term": "(intercept)", "role": "intercept", "weight": self.intercept}], pa.table(features)
        return pa.concat_tables(
            [pa.Table.from_pylist(first, middle.schema), middle, pa.Table.from_pylist(last, middle.schema)]
        )


def _units(scorer: Scorer) -> tuple[Units, Array, Array, int] | None:
    """The units; the prepared values at their means; each value's gain from there on; and the step that that starts at.

    At the means, reference genes shift nothing. None unless each later step only moves and scales each column.
    """
    pipeline, typical, start = scorer.pipeline, scorer.typical_calls, int(scorer.fit.kind != "genotypes")
    if start:
        units = getattr(pipeline.steps_[0], "units", lambda: None)() if pipeline.n_preparing else None
    else:
        units = None if typical is None else Units("value", typical, np.ones(len(typical)))
    if units is None:
        return None
    moves = np.array([np.zeros(len(units.means)), np.ones(len(units.means)), np.cos(np.arange(len(units.means)))]) / 8
    level, raised, mixed = pipeline.prepared(units.means + moves, start, **scorer.keywords(3)).astype(float)
    gains = 8 * (raised - level)
    return (units, level, gains, start) if np.allclose(level + gains * moves[2], mixed, atol=1e-6) else None
