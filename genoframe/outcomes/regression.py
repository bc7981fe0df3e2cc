"""Regression: a quantity as the outcome."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pyarrow as pa
from scipy.special import fdtrc

from ..base.arrays import Array
from ..base.columns import as_text, numbers_of, sample_column
from ..base.outputs import GUIDE, Figure, Output, short
from ..learn.predictor import NUMBER, Predictor, Problem
from ..stats.metrics import Metric
from ..stats.number_metrics import R2, RMSE, SLOPE, R
from ..stats.prediction import HeldOut, Prediction
from .protocol import Outcome, Reckoning
from .rules import DecisionRule

FEWEST_FOR_UNIT = 5
# Units mostly differ tenfold or more. Pounds and inches do not, and show only where the cohorts' ranges lie apart.
FAR_RATIO, NEAR_RATIOS = 5, (2, 3)


def _usual_range(y: Array) -> tuple[float, ...]:
    """The first and last deciles, rounded so that a model holds no sample's value. Empty for too few values."""
    if len(y) < FEWEST_FOR_UNIT:
        return ()
    return tuple(float(f"{limit:.3g}") for limit in np.quantile(y, [0.1, 0.9]))


@dataclass(frozen=True)
class Regression(Outcome):
    """The outcome of regression, which is named "number" in a run.

    `y` holds the values as float64. Any regressor predicts it, with no decision rule. The verdict rests on Pearson's r,
    and confounding with a batch is measured by the correlation ratio (eta) and the F test.

    Parameters
    ----------
    name : str
        The target column.
    usual_range : tuple of float, optional
        The first and last deciles of the training values, by which new values in another unit are noticed.

    Examples
    --------
    >>> import pyarrow as pa
    >>> samples = pa.table({"height": [1.5, None, 2.5]})
    >>> outcome = gf.Regression.of(samples, "height")
    >>> y, known = outcome.encode(samples)
    >>> outcome.residuals(y[known]).tolist()
    [-0.5, 0.5]
    """

    usual_range: tuple[float, ...] = field(default=(), kw_only=True, compare=False)

    @classmethod
    def of(cls, samples: pa.Table, target: str) -> Self:
        # A subclass may read its values in another way.
        y, known = cls(target).encode(samples)
        return cls(target, usual_range=_usual_range(y[known]))

    @classmethod
    def coded_column(cls, samples: pa.Table, target: str, options: Mapping[str, Any]) -> tuple[str, list[str]] | None:
        # Two codings of a yes and a no have at most four values between them.
        if len(set(filter(None, as_text(samples[target])))) <= 4:
            return target, []
        return None

    def unit_ratio(self, y: Array, reference: Array | None = None) -> float:
        own = _usual_range(y)
        usual = self.usual_range if reference is None else _usual_range(reference)
        if not (own and usual and own[0] < own[1] and usual[0] < usual[1]):
            return 1.0
        # A unit multiplies the level and the spread alike, which a true difference between cohorts seldom does.
        level = max(map(abs, own)) / max(map(abs, usual))
        spread = (own[1] - own[0]) / (usual[1] - usual[0])
        if min(level, spread) > FAR_RATIO or max(level, spread) < 1 / FAR_RATIO:
            return level
        are_apart = own[0] > usual[1] or own[1] < usual[0]
        is_near = NEAR_RATIOS[0] < max(level, 1 / level) < NEAR_RATIOS[1]
        if are_apart and is_near and 2 / 3 < spread / level < 3 / 2:
            return level
        return 1.0

    @property
    def reading(self) -> str:
        return "is a number"

    @property
    def is_quantity(self) -> bool:
        return True

    def encode(self, samples: pa.Table) -> tuple[Array, Array]:
        y = numbers_of(sample_column(samples, self.name), self.name)
        return y, ~np.isnan(y)

    def decode(self, y: Array) -> dict[str, pa.Array]:
        return {"observed": pa.array(y, pa.float64())}

    @property
    def problem(self) -> Problem:
        return NUMBER

    def predict(self, predictor: Predictor, rule: DecisionRule | None) -> Prediction:
        values = predictor.values().astype(float)
        return Prediction(values, values)

    def reckoning(self, rule: DecisionRule | None) -> Reckoning:
        return Reckoning(f"the predicted {self.name}", {}, {"prediction": "score"})

    def table(self, prediction: Prediction) -> dict[str, pa.Array]:
        return {"prediction": pa.array(prediction.values, pa.float64())}

    @property
    def metrics(self) -> tuple[Metric, ...]:
        return R, RMSE, R2, SLOPE

    def null(self, y: Array, weights: Array) -> Prediction:
        mean = np.average(y, weights=weights, keepdims=True)
        return Prediction(mean, mean)

    def baseline(self) -> Any:
        from sklearn.linear_model import Ridge

        return Ridge(alpha=0.1)

    def residuals(self, y: Array, covariates: Array | None = None) -> Array:
        left: Array = y - y.mean()
        return left if covariates is None else left - covariates @ np.linalg.lstsq(covariates, left)[0]

    def association(self, y: Array, batch: Array) -> tuple[float, float]:
        codes = np.unique(batch, return_inverse=True)[1]
        means = (np.bincount(codes, y) / np.bincount(codes))[codes]
        eta_squared = min(float(means.var() / y.var()), 1 - 1e-12)
        between_df = codes.max()
        within_df = len(y) - between_df - 1
        f_statistic = eta_squared / between_df / ((1 - eta_squared) / within_df)
        return eta_squared**0.5, float(fdtrc(between_df, within_df, f_statistic))

    def outputs(self, rounds: Sequence[HeldOut]) -> Iterable[Output]:
        held_out = HeldOut.joined(rounds)
        _, first, place = np.unique(held_out.rows, return_index=True, return_inverse=True)
        predicted = np.bincount(place, held_out.prediction.values) / np.bincount(place)

        def draw(figure: Any) -> None:
            axes = figure.subplots()
            axes.scatter(
                predicted, held_out.observed[first], s=12, alpha=0.5, linewidths=0, rasterized=len(first) > 500
            )
            axes.axline((predicted.mean(), predicted.mean()), slope=1, **GUIDE)
            axes.set(xlabel="Predicted when held out", ylabel=f"Observed {short([self.name])[0]}")

        caption = "One point per sample, averaged over any repeats. Unbiased predictions follow the dotted line."
        return [Figure("observed-predicted", "Observed against predicted", draw, caption, (4.4, 3.6))]
