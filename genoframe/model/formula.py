"""The whole of a linear model, as a table from which anyone can compute its answers."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..base.arrays import Array, as_floats
from ..base.columns import cells_of
from ..base.protocols import Units
from ..learn.protocol import Properties
from ..outcomes.protocol import Reckoning
from ..stats.metrics import ratio
from ..study.fit import Shrinkage
from .admission import MOST_MISSING_WEIGHT, needed_shares
from .linear import Linear, Scorer

OFF_SCALE = 3
"""Values that stray this many times as far as the training samples' do are on another scale."""
SHRUNKEN_SCORE = "(midpoint+(score-midpoint)*EXP(-LN(1+shrinkage*outlying)/2))"
OUTLYING = (
    "0 for most samples. Sum outlying_weight*(outlying_scale*definition-outlying_centre)^2 over the rows, for each "
    "centre and weight. Take the lesser sum of each weight, and the greater of those; it is how far that exceeds 1."
)


class CovariateTerm(NamedTuple):
    """The weight and the training mean of one level of a covariate. `level` is None for a numeric covariate."""

    column: str
    level: str | None
    weight: float
    mean: float


class Outliers(NamedTuple):
    """A classifier's shrinkage of outlying samples, in terms of the values of a formula's features and others."""

    rate: float
    midpoint: float
    scales: Array
    centres: Array
    """A row for each class."""
    weights: Array
    """A row for each weighting."""


@dataclass(frozen=True)
class Formula:
    """A linear model in full, as `Model.formula` gives it.

    The score is `intercept`, plus each feature's weight times its transformed value, plus the covariates' terms. For a
    sample that passes `completeness` and `check`, the `results` of that score are those of `Model.predict`.

    Parameters
    ----------
    features : pyarrow.Table
        The features that have a weight: the largest first, and reference genes last.
    weights, means : ndarray of shape (n_features,)
        Each feature's weight, and the training mean of the value that it multiplies.
    is_reference : ndarray of bool, shape (n_features,)
        True for a reference gene, which normalises the others.
    intercept : float
        The constant of the score.
    covariates : list of CovariateTerm
        For each numeric covariate, and each level of a categorical one: its `column`, `level`, `weight` and `mean`.
    reckoning : Reckoning
        How the score gives the probability and the prediction.
    units : Units or None
        How a measurement is transformed before it is weighted, with the means and variances of `features` and then of
        `others`. None if that needs the sample's other features too.
    others : pyarrow.Table
        The features with no weight that count in `check`, or in how far out a sample lies.
    fills : ndarray of shape (n_features + n_others,)
        A missing value counts as this, plus the mean deviation of the measured reference genes from their means.
        It is NaN for a feature that must not be missing.
    shares : ndarray of shape (n_features,)
        What each feature adds to `missing_share` if it is missing.
    outliers : Outliers or None
        For a classifier that is less certain of outlying samples: its `rate` of shrinkage, the `midpoint` that scores
        are drawn toward, and the `scales`, `centres` and `weights` of `features` and `others` that give the distance.
    """

    features: pa.Table
    weights: Array
    means: Array
    is_reference: Array
    intercept: float
    covariates: list[CovariateTerm]
    reckoning: Reckoning
    units: Units | None
    others: pa.Table
    fills: Array
    shares: Array
    outliers: Outliers | None

    @property
    def constants(self) -> dict[str, float]:
        """The named numbers in `results`."""
        if self.outliers is None:
            return self.reckoning.constants
        return self.reckoning.constants | {"shrinkage": self.outliers.rate, "midpoint": self.outliers.midpoint}

    @property
    def results(self) -> dict[str, str]:
        """For each column of the predictions, a spreadsheet formula of `score`, the `constants` and any `outlying`."""
        if self.outliers is None:
            return self.reckoning.results
        return {
            name: re.sub(r'"[^"]*"|\bscore\b', lambda found: SHRUNKEN_SCORE if found[0] == "score" else found[0], text)
            for name, text in self.reckoning.results.items()
        }

    @property
    def check(self) -> str:
        """A spreadsheet formula of the `statistics`, which is true for a sample on the training samples' scale."""
        # Reference genes remove any shift that all the values share.
        distance = "distance-level^2" if self.is_reference.any() else "distance"
        return f"AND({distance}<={OFF_SCALE**2}*noise,{self.units.check if self.units else 'TRUE'})"

    @property
    def completeness(self) -> str:
        """A formula of the `statistics`, which is true for a sample that has enough values."""
        return f"missing_share<={MOST_MISSING_WEIGHT}"

    @property
    def statistics(self) -> dict[str, str]:
        """What each name in `check` means. All but two are of the measured features, after their definition."""
        return {
            "missing": "the number of missing values among the features that have a weight",
            "missing_share": "the sum of the shares of the missing values",
            "measured": "the number of measured values, including any for normalisation",
            "lowest": "the least of the measured values, each after its definition",
            "highest": "the greatest of those",
            "spread": "their variance, divided by their number",
            "level": "the mean of their deviations from their training means",
            "distance": "the mean square of those deviations",
            "profile": "the variance of their training means, divided by their number",
            "noise": "the mean of their training variances",
        }

    @property
    def table(self) -> pa.Table:
        """The rows of model.tsv: `term`, `role`, `weight`, `training_mean`, any formula in `definition`, and more."""
        features = self._feature_rows()
        intercept = [{"term": "(intercept)", "role": "intercept", "weight": self.intercept}]
        rest = [*self._covariate_rows(), *self._result_rows()]
        return pa.concat_tables(
            [pa.Table.from_pylist(intercept, features.schema), features, pa.Table.from_pylist(rest, features.schema)]
        )

    def _feature_rows(self) -> pa.Table:
        features, n_others = pa.concat_tables([self.features, self.others]), len(self.others)
        roles = [*np.where(self.is_reference, "reference", "feature").tolist(), *["normalisation"] * n_others]
        unknown = np.full(len(features), np.nan)
        means = self.units.means if self.units else pa.array(np.r_[self.means, unknown[:n_others]], from_pandas=True)
        columns = {
            "term": features["feature_id"],
            "role": pa.array(roles, pa.string()),
            "weight": np.r_[self.weights, np.zeros(n_others)],
            "training_mean": means,
            "definition": pa.repeat(self.units.formula if self.units else "the normalised value", len(features)),
        }
        columns |= {name: cells_of(features, name) for name in ("symbol", "allele") if name in features.column_names}
        columns["training_variance"] = pa.array(self.units.variances if self.units else unknown, from_pandas=True)
        columns["if_missing"] = pa.array(self.fills, from_pandas=True)
        columns["share"] = np.r_[self.shares, np.zeros(n_others)]
        if outliers := self.outliers:
            columns["outlying_scale"] = outliers.scales
            columns |= {f"outlying_centre_{number}": row for number, row in enumerate(outliers.centres, 1)}
            columns |= {f"outlying_weight_{number}": row for number, row in enumerate(outliers.weights, 1)}
        return pa.table(columns)

    def _covariate_rows(self) -> Iterator[dict[str, Any]]:
        for term in self.covariates:
            yield {
                "term": term.column if term.level is None else f"{term.column}={term.level}",
                "role": "covariate",
                "weight": term.weight,
                "training_mean": term.mean,
                "definition": "value" if term.level is None else "1 for this level, otherwise 0",
                "if_missing": term.mean,
            }

    def _result_rows(self) -> Iterator[dict[str, Any]]:
        for name, value in self.constants.items():
            yield {"term": name, "role": "constant", "weight": value}
        if self.outliers:
            yield {"term": "outlying", "role": "constant", "weight": 0.0, "definition": OUTLYING}
        score = "the intercept, plus the sum of each weight times its definition"
        for name, text in {"score": score, **self.results}.items():
            yield {"term": name, "role": "result", "definition": text}
        if self.units is None:
            return
        fill = "counts as if_missing, where that is given"
        if self.is_reference.any():
            fill += "; for a feature, add the mean deviation of the measured references, one at least, from their means"
        yield {"term": "a missing value", "role": "rule", "definition": fill}
        check = f"AND({self.completeness},{self.check})"
        yield {"term": "the formula applies if", "role": "check", "definition": check}
        for name, text in self.statistics.items():
            if re.search(rf"\b{name}\b", check):
                yield {"term": name, "role": "statistic", "definition": text}


class _Scale(NamedTuple):
    """How the prepared values follow from the transformed measurements, where no reference gene is shifted."""

    units: Units
    prepared: Array
    """The prepared values at the units' means."""
    gains: Array
    start: int
    """The first step after the units."""


def formula_of(scorer: Scorer, takes_missing: bool) -> Formula | None:
    """None unless the model is linear, with one score. It is for a new batch and cohort, and is not yet checked."""
    fit, pipeline = scorer.fit, scorer.pipeline
    reckoning = fit.outcome.reckoning(fit.rule)
    linear = scorer.exact if reckoning else None
    if reckoning is None or linear is None:
        return None
    gains, centre = _alignment(scorer)
    slopes, shrinkage = linear.slopes * gains, fit.shrinkage
    intercept, weights, means = linear.level - slopes @ centre, slopes, centre
    # A value v is prepared and aligned to origins + gains * v.
    origins = scorer.centre - gains * centre
    fills = np.full(len(slopes), np.nan)
    others, references = np.zeros((2, len(slopes)), bool)
    if scale := _scale(scorer):
        weights, means = pipeline.traced((slopes * scale.gains)[None], scale.start)[0], scale.units.means
        intercept += slopes @ scale.prepared - weights @ means
        origins, gains = origins + gains * (scale.prepared - scale.gains * means), gains * scale.gains
        references = ~np.isclose(weights, slopes * scale.gains, rtol=1e-9, atol=0)
        fills = _fills(scorer, scale, centre)
        # A missing reference counts as its mean. No one value serves if it is also a marker, and is filled otherwise.
        is_torn = (slopes != 0) & ~np.isclose(fills, means, 0, 1e-6)
        fills = np.where(references, np.where(is_torn, np.nan, means), fills)
        others = pipeline.weigh().used | pipeline.reads_whole_sample
    if not takes_missing:
        fills[weights != 0] = np.nan
    if shrinkage:
        others[shrinkage.region.columns] = True
    others &= weights == 0
    columns = np.flatnonzero(weights)
    columns = columns[np.lexsort((-np.abs(weights[columns]), references[columns]))]
    read = np.r_[columns, np.flatnonzero(others)]
    terms = _terms(scorer, linear)
    return Formula(
        features=fit.features.take(columns),
        weights=weights[columns],
        means=means[columns],
        is_reference=references[columns],
        intercept=float(intercept - sum(term.weight * term.mean for term in terms)),
        covariates=terms,
        reckoning=reckoning,
        units=scale and scale.units._replace(means=means[read], variances=scale.units.variances[read]),
        others=fit.features.filter(others),
        fills=fills[read],
        shares=np.where(pipeline.expected_gaps, 0, needed_shares(fit))[columns],
        outliers=shrinkage and _outliers(shrinkage, origins, gains, read),
    )


def _alignment(scorer: Scorer) -> tuple[Array, Array]:
    """What an adapted model multiplies each prepared value by, and the values that it aligns to the typical ones."""
    if not scorer.fit.laboratory:
        return np.ones(len(scorer.centre)), scorer.centre
    rows = scorer.centre + np.array([[0.0], [1.0]])
    first, second = scorer.fit.assay.aligned(rows, rows)
    gains = second - first
    return gains, scorer.centre + ratio(scorer.centre - first, gains, 0.0)


def _outliers(shrinkage: Shrinkage, origins: Array, gains: Array, read: Array) -> Outliers:
    """The shrinkage of outlying samples, in terms of the transformed values of the columns that are `read`."""
    region = shrinkage.region
    centres, weights = (np.zeros((len(part), len(gains))) for part in (region.profiles, region.weightings))
    centres[:, region.columns] = region.means + region.profiles - origins[region.columns]
    weights[:, region.columns] = region.weightings
    midpoint = float(shrinkage.target[1] - shrinkage.target[0])
    return Outliers(shrinkage.rate, midpoint, gains[read], centres[:, read], weights[:, read])


def _terms(scorer: Scorer, linear: Linear) -> list[CovariateTerm]:
    """The covariates' terms in their own units. A factor's first level is the baseline, and has the weight 0."""
    terms, coding = [], scorer.fit.coding.covariates
    coded = iter(zip(linear.effects / coding.scales, coding.means, strict=True))
    for name, levels in coding.levels.items():
        own = [CovariateTerm(name, level, *map(float, next(coded))) for level in (levels[1:] if levels else [None])]
        if levels:
            terms.append(CovariateTerm(name, levels[0], 0.0, 1 - sum(term.mean for term in own)))
        terms += own
    return terms


def _scale(scorer: Scorer) -> _Scale | None:
    """How the prepared values follow from the first step's units, or else from the assay's.

    None unless the later steps only shift and scale each column.
    """
    pipeline = scorer.pipeline
    own = Properties(pipeline.steps_[0]).units if pipeline.n_preparing else None
    units = own() if own else None
    start = 1
    if units is None:
        units, start = scorer.fit.assay.units(), 0
    if units is None:
        return None
    # The first two rows give each column's level and gain. The uneven third tests that those tell all.
    width = len(units.means)
    moves = np.array([np.zeros(width), np.ones(width), np.cos(np.arange(width))]) / 8
    level, raised, mixed = pipeline.prepared(units.means + moves, start, **scorer.keywords(3)).astype(float)
    gains = 8 * (raised - level)
    return _Scale(units, level, gains, start) if np.allclose(level + gains * moves[2], mixed, atol=1e-6) else None


def _fills(scorer: Scorer, scale: _Scale, centre: Array) -> Array:
    """The transformed value that the model takes a missing one for. One that stays missing counts as the mean."""
    fills = centre
    if not scorer.fit.laboratory:
        fills = as_floats(scorer.fit.prepared(np.full((1, len(centre)), np.nan), scorer.roles(1)))[0]
    moves = np.nan_to_num(ratio((fills - scale.prepared) * scale.gains, scale.gains**2, 0.0))
    return np.asarray(scale.units.means + moves)
