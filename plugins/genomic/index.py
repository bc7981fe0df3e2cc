"""Several quantitative traits as the outcome, and the selection index that joins them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.lib.recfunctions import unstructured_to_structured
from sklearn.base import BaseEstimator

import genoframe as gf

TRAITS = gf.Problem(("traits",), "traits")
MOST_TRAITS, FEWEST_VALUES = 12, 10
R, RMSE = gf.Regression("").metrics[:2]


def _means_and_spreads(y: gf.Array, weights: gf.Array | None = None) -> tuple[gf.Array, gf.Array]:
    """Each trait's mean and standard deviation."""
    values = gf.trait_values(y)
    shares = ~np.isnan(values) * (1 if weights is None else weights[:, None])
    means = (np.nan_to_num(values) * shares).sum(axis=0) / np.maximum(shares.sum(axis=0), 1e-300)
    spreads = np.sqrt(gf.column_means((values - means) ** 2))
    return means, np.where(spreads > 0, spreads, 1)


def _of_trait(
    metric: gf.Metric, trait: int, observed: gf.Array, prediction: gf.Prediction, weights: gf.Array
) -> gf.Array:
    """A metric of one trait, over the samples that have it, for each row of weights."""
    values = gf.trait_values(observed)[:, trait]
    known = ~np.isnan(values)
    if not known.any():
        return np.full(len(weights), np.nan)
    # The first column of the values is the index.
    predicted = None if prediction.values is None else prediction.values[known, trait + 1]
    own = gf.Prediction(prediction.scores[known, trait], predicted)
    return np.asarray(metric.function(values[known], own, weights[:, known]))


def _mean_r(observed: gf.Array, prediction: gf.Prediction, weights: gf.Array) -> gf.Array:
    """The mean of the traits' correlations, leaving out any that is undefined."""
    each = [_of_trait(R, trait, observed, prediction, weights) for trait in range(prediction.scores.shape[1])]
    n_defined = np.sum(~np.isnan(each), axis=0)
    return np.asarray(np.nansum(each, axis=0) / np.where(n_defined > 0, n_defined, np.nan))


def _index_r(index: tuple[float, ...], observed: gf.Array, prediction: Any, weights: gf.Array) -> gf.Array:
    """The correlation of the predicted with the observed index, over the samples that have every trait."""
    values = gf.trait_values(observed)
    is_complete = ~np.isnan(values).any(axis=1)
    if is_complete.sum() < 3:
        return np.full(len(weights), np.nan)
    merit = values[is_complete] @ (index or 1 / _means_and_spreads(observed)[1])
    return np.asarray(R.function(merit, gf.Prediction(prediction.values[is_complete, 0]), weights[:, is_complete]))


class _EachTrait(BaseEstimator):
    """The baseline of several traits: a regression's baseline for each."""

    def fit(self, X: gf.Array, y: gf.Array, sample_weight: gf.Array) -> Self:
        values = gf.trait_values(y)
        values = np.where(np.isnan(values).all(axis=0), 0, values)
        self.models_ = [
            gf.Regression("").baseline().fit(X[known], column[known], sample_weight[known])
            for column, known in zip(values.T, ~np.isnan(values.T), strict=True)
        ]
        return self

    def predict(self, X: gf.Array) -> gf.Array:
        return np.column_stack([model.predict(X) for model in self.models_])


@dataclass(frozen=True)
class Traits(gf.Outcome):
    """Several quantitative traits, predicted together and joined in a selection index.

    A run has this outcome when `target` is a list. `y` has a field for each trait, with NaN where it is missing, and a
    predictor gives a column for each. A prediction's scores are in standard deviations from the training mean; its
    values are the index, and then the traits. Confounding is that of the trait most clearly associated with the batch,
    with Bonferroni's correction.

    Parameters
    ----------
    name : str
        The column of the first trait.
    traits : tuple of str, optional
        The columns of the others. There can be 2 to 12 traits in all.
    index : tuple of float, optional
        The economic weight of one unit of each trait. By default a standard deviation of each counts the same.
    """

    traits: tuple[str, ...] = ()
    index: tuple[float, ...] = ()

    @classmethod
    def of(cls, samples: pa.Table, target: str, traits: Sequence[str] = (), index: Any = None) -> Self:
        names = (target, *traits)
        if not 1 < len(names) <= MOST_TRAITS:
            raise gf.GenoframeError(f"A selection index joins 2 to {MOST_TRAITS} traits. Give --target once for each.")
        for name in names:
            values = gf.column_numbers(samples, name)
            if np.sum(~np.isnan(values)) < FEWEST_VALUES or np.nanmin(values) == np.nanmax(values):
                raise gf.GenoframeError(
                    f"The trait '{name}' needs {FEWEST_VALUES} values or more, not all the same. Leave it out."
                )
        return cls(target, tuple(traits), () if index is None else _index_weights(index, names))

    @property
    def columns(self) -> tuple[str, ...]:
        return self.name, *self.traits

    @property
    def title(self) -> str:
        return ", ".join(self.columns)

    @property
    def reading(self) -> str:
        return f"is one of {len(self.columns)} traits"

    @property
    def is_quantity(self) -> bool:
        return True

    @classmethod
    def example(cls, signal: gf.Array) -> tuple[dict[str, Any], dict[str, Any]]:
        noise = np.random.default_rng(0).normal(size=len(signal))
        second = np.where(np.arange(len(signal)) % 4, 5 * (signal + noise), np.nan)
        return {"first": signal, "second": second}, {"target": "first", "traits": ("second",)}

    def encode(self, samples: pa.Table) -> tuple[gf.Array, gf.Array]:
        values = np.column_stack([gf.column_numbers(samples, name) for name in self.columns])
        return unstructured_to_structured(values, names=self.columns), ~np.isnan(values).all(axis=1)

    def decode(self, y: gf.Array) -> dict[str, pa.Array]:
        return {f"observed_{name}": pa.array(y[name].copy(), from_pandas=True) for name in self.columns}

    def measured(self, y: gf.Array) -> gf.Array:
        return ~np.isnan(gf.trait_values(y))

    @property
    def problem(self) -> gf.Problem:
        return TRAITS

    @classmethod
    def problems_of(cls, y: gf.Array) -> list[gf.Problem]:
        return [TRAITS] if all(y.dtype[name].kind == "f" for name in y.dtype.names or ()) else []

    def decision_rule(self, y: gf.Array, weights: gf.Array, discrimination: float = 0.0) -> gf.DecisionRule:
        means, spreads = _means_and_spreads(y, weights)
        worths = np.array(self.index or 1 / spreads)
        terms = " ".join(f"{worth:+.4g} x {name}" for worth, name in zip(worths, self.columns, strict=True))
        text = f"The prediction is the selection index {terms}, with each trait centred on its training mean."
        if not self.index:
            text += " A standard deviation of each counts the same, and more is better; --index sets other weights."
        return gf.DecisionRule(
            "index", text, (), {"means": means.tolist(), "spreads": spreads.tolist(), "worths": worths.tolist()}
        )

    def predict(self, predictor: gf.Predictor, rule: gf.DecisionRule | None) -> gf.Prediction:
        assert rule
        shape = len(predictor.X), len(self.columns)
        values = gf.returned_numbers(predictor.step, "predict", predictor.ask("predict"), shape, "a column per trait")
        deviations = values - rule.parameters["means"]
        return gf.Prediction(
            deviations / rule.parameters["spreads"], np.c_[deviations @ rule.parameters["worths"], values]
        )

    def table(self, prediction: gf.Prediction) -> dict[str, pa.Array]:
        names = ["prediction", *(f"prediction_{name}" for name in self.columns)]
        return dict(zip(names, map(pa.array, np.array(prediction.values).T.copy()), strict=True))

    def overall_merit(self, values: gf.Array, rule: gf.DecisionRule | None) -> tuple[str, gf.Array]:
        assert rule
        return "index", values @ rule.parameters["worths"]

    @property
    def metrics(self) -> tuple[gf.Metric, ...]:
        overall = replace(R, estimator_type=TRAITS.estimator_type)
        return (
            replace(overall, title="Mean r of the traits", function=_mean_r),
            replace(
                overall, name="r_index", title="r of the index", function=partial(_index_r, self.index), needs="values"
            ),
            *(
                replace(
                    one,
                    name=f"{one.name}_{name}",
                    title=f"{one.title} of {name}",
                    function=partial(_of_trait, one, trait),
                    estimator_type=overall.estimator_type,
                )
                for one in (R, RMSE)
                for trait, name in enumerate(self.columns)
            ),
        )

    def null(self, y: gf.Array, weights: gf.Array) -> gf.Prediction:
        return gf.Prediction(np.zeros((1, len(self.columns))), np.r_[0, _means_and_spreads(y, weights)[0]][None])

    def baseline(self) -> Any:
        return _EachTrait()

    def residuals(self, y: gf.Array, covariates: gf.Array | None = None) -> gf.Array:
        means, spreads = _means_and_spreads(y)
        left = gf.centred(gf.trait_values(y), means) / spreads
        for column, known in zip(left.T, self.measured(y).T, strict=True):
            if covariates is not None and known.any():
                column[known] = gf.Regression("").residuals(
                    column[known], covariates[known] - covariates[known].mean(axis=0)
                )
        return left

    def association(self, y: gf.Array, batch: gf.Array) -> tuple[float, float]:
        tests = []
        for column, known in zip(gf.trait_values(y).T, self.measured(y).T, strict=True):
            if 1 < len(np.unique(batch[known])) < known.sum():
                strength, p_value = gf.Regression("").association(column[known], batch[known])
                tests.append((p_value, strength))
        p_value, strength = min(tests, default=(1.0, 0.0))
        return strength, min(p_value * len(self.columns), 1.0)

    def outputs(self, rounds: Sequence[gf.HeldOut]) -> Iterable[gf.Output]:
        every = gf.HeldOut.joined(rounds)
        for trait, name in enumerate(self.columns):
            one = every.take(self.measured(every.observed)[:, trait])
            values = np.asarray(one.prediction.values)[:, trait + 1]
            own = replace(one, observed=one.observed[name], prediction=gf.Prediction(values, values))
            if not len(values):
                continue
            for figure in gf.Regression(name).outputs([own]):
                assert isinstance(figure, gf.Figure)
                yield replace(figure, name=f"{figure.name}-{name}", title=name)


def _index_weights(index: Any, names: tuple[str, ...]) -> tuple[float, ...]:
    """Each trait's weight, from a dict, a list, or text such as "protein=2,oil=-1". One not named gets 0."""
    items = [part.strip() for part in index.split(",")] if isinstance(index, str) else index
    if not isinstance(items, Mapping):
        pairs = [str(item).rpartition("=") for item in items] if isinstance(items, Iterable) else []
        in_order = len(pairs) == len(names) and not any(name for name, _, _ in pairs)
        items = {
            names[place] if in_order else name.strip(): worth.strip() for place, (name, _, worth) in enumerate(pairs)
        }
    if unknown := items.keys() - {*names, ""}:
        name = min(unknown)
        raise gf.GenoframeError(f"The index names '{name}', which is not one of the targets. {gf.suggest(name, names)}")
    if (
        "" in items
        or not all(gf.is_number(str(worth)) for worth in items.values())
        or not any(map(float, items.values()))
    ):
        raise gf.GenoframeError(
            f"The index needs economic weights for {gf.listing(names)}, not all 0, as in {names[0]}=2,{names[1]}=-1."
        )
    return tuple(float(items.get(name, 0)) for name in names)
