"""A censored time as the outcome."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
from scipy.special import chdtrc

import genoframe as gf

from ..shared.survival.likelihood import OUTCOME, SLIGHT_RIDGE, Likelihood, fit_cox, stand_in
from . import curves, metrics, reporting
from .events import FEWEST_EVENTS, are_bare, event_labels, usual_horizon

SURVIVAL = gf.Problem(("survival",), "survival", needs_scores=True, stand_in=stand_in)
GROUP_NAMES = {2: ("low", "high"), 3: ("low", "intermediate", "high"), 4: ("very low", "low", "high", "very high")}
UNIT_RATIO = 7
"""Years and months differ twelvefold, and two studies' follow-up seldom by this much."""
HAZARD_POINTS = 25
# Per standard deviation: a score that says nothing still ranks the samples, and few events cannot make it steep.
LEAST_SLOPE, SLOPE_SD = 1e-3, 2.0
# In recalibration, the training data count as this many events, and their slope has this standard deviation.
TRAINING_EVENTS, NEW_SLOPE_SD = 5, 0.3


def _horizons(given: Any) -> tuple[float, ...]:
    try:
        found = [float(one) for one in (given.split(",") if isinstance(given, str) else np.ravel(given))]
    except (TypeError, ValueError):
        raise gf.GenoframeError(
            f"horizon takes times in the target's own unit, such as 60 or 60,24, not '{given}'."
        ) from None
    return tuple(dict.fromkeys(gf.check_number("horizon", one, above=True) for one in found))


@dataclass(frozen=True)
class Survival(gf.Outcome):
    """A time to an event, which may be censored. A run chooses it when it is given `event`.

    `y` is a structured array with the fields `event` and `time`, and a predictor gives a score that is higher for an
    earlier event. The decision rule standardises that score, cuts it into risk groups, and turns it into a probability
    of survival at each horizon by a Cox model. It learns all three from the scores of held-out training samples.

    Parameters
    ----------
    name : str
        The sample column of the times.
    event : str, default "event"
        The sample column that says whether each time ended in the event.
    event_labels : tuple of str, default ()
        The values of that column that meant the event in training.
    other_labels : tuple of str, default ()
        Those that meant censoring. A value that is in neither is interpreted by its wording.
    horizons : tuple of float, default ()
        The times at which survival is predicted, in the unit of the times. Metrics use the first.
    n_groups : int, default 2
        The number of risk groups: 2, 3 or 4.
    median_time : float, default 0.0
        The median of the training times above 0, by which new times in another unit are noticed. 0 turns that off.

    Examples
    --------
    >>> import pyarrow as pa
    >>> samples = pa.table({"months": [5, 9, 14, 30], "status": ["Dead", "Dead", "Dead", "Alive"]})
    >>> survival = gf.current_registry().get("survival", "outcome").load()
    >>> outcome = survival.of(samples, "months", event="status", horizon=12)
    >>> outcome.event_labels, outcome.horizons
    (('Dead',), (12.0,))
    """

    event: str = "event"
    event_labels: tuple[str, ...] = ()
    other_labels: tuple[str, ...] = ()
    horizons: tuple[float, ...] = ()
    n_groups: int = 2
    median_time: float = 0.0

    @classmethod
    def of(cls, samples: pa.Table, target: str, event: str, horizon: Any = None, risk_groups: Any = 2) -> Self:  # type: ignore[override]
        if not isinstance(event, str):
            raise gf.GenoframeError("event takes the name of a sample column. Put the values in the sample table.")
        column, named = gf.column_and_values(event, samples)
        if column == target:
            raise gf.GenoframeError(f"The target must be the time, and the event another column; both are '{target}'.")
        labels = sorted(set(filter(None, gf.column_texts(samples, column))))
        for label in named:
            gf.check_choice(f"value of '{column}' that is", label, labels)
        gf.check_choice("number of risk groups", str(risk_groups), [*map(str, GROUP_NAMES)])
        events = named or event_labels(labels, column)
        others = tuple(label for label in labels if label not in events)
        outcome = cls(target, column, tuple(events), others, n_groups=int(risk_groups))
        y, known = outcome.encode(samples)
        is_censored = ~y["event"] & np.array([text is not None for text in gf.column_texts(samples, column)])
        timed_share_of_events = known[y["event"]].sum() / max(y["event"].sum(), 1)
        if is_censored.sum() >= 5 and 2 * known[is_censored].mean() < timed_share_of_events:
            raise gf.GenoframeError(
                f"Most samples without the event have no '{target}', and leaving them out would bias the survival. "
                "Fill in their time of last follow-up."
            )
        y = y[known]
        if (count := int(y["event"].sum())) < FEWEST_EVENTS:
            raise gf.GenoframeError(
                f"'{column}' shows {gf.counted(count, 'event')}, and at least {FEWEST_EVENTS} are needed."
            )
        if np.ptp(y["time"]) == 0:
            raise gf.GenoframeError(
                f"All samples have the same '{target}'. Give '{column}' as the target, without --event."
            )
        horizons = (usual_horizon(y),) if horizon is None else _horizons(horizon)
        if max(horizons) >= y["time"].max():
            raise gf.GenoframeError(
                f"No sample was followed beyond the horizon {max(horizons):g}: the longest '{target}' is "
                f"{y['time'].max():g}. Give an earlier one, in the same unit."
            )
        return replace(outcome, horizons=horizons, median_time=float(np.median(y["time"][y["time"] > 0])))

    @classmethod
    def example(cls, signal: gf.Array) -> tuple[dict[str, Any], dict[str, Any]]:
        rng = np.random.default_rng(0)
        times, ends = rng.exponential(np.exp(-2 * signal)), rng.uniform(1, 6, len(signal))
        columns = {"time": np.minimum(times, ends).round(2), "event": (times <= ends).astype(int)}
        return columns, {"target": "time", "event": "event", "horizon": 1}

    @property
    def columns(self) -> tuple[str, ...]:
        return self.name, self.event

    @property
    def reading(self) -> str:
        return "is a time to an event"

    def _events_among(self, texts: list[str | None]) -> list[str]:
        labels = set(filter(None, texts))
        new = labels.difference(self.event_labels, self.other_labels)
        kept = sorted(labels.intersection(self.event_labels))
        if not new:
            return kept
        # True and false in place of the training labels are what `event=COLUMN=VALUE` leaves.
        events = event_labels(new, "event" if labels <= {"True", "False"} else self.event)
        # A new word for death, beside an old one that was censored, may be either.
        if (new != labels and (events or are_bare(new))) and set(event_labels(labels, self.event)) != {*kept, *events}:
            raise gf.GenoframeError(
                f"'{self.event}' has values that did not occur in training ({gf.listing(sorted(new))}). Name the "
                f"values that mean the event, as in --event {shlex.quote(f'{self.event}={self.event_labels[0]}')}."
            )
        return sorted([*kept, *events])

    def adopted(self, samples: pa.Table, column: str) -> pa.Array:
        """What 0 and 1 mean depends on the new column's name, not on the old one's."""
        texts = gf.column_texts(samples, column)
        if not are_bare(labels := set(filter(None, texts))):
            return samples[column]
        names = dict.fromkeys(event_labels(labels, column), self.event_labels[0])
        return pa.array([text and names.get(text, (*self.other_labels, "censored")[0]) for text in texts], pa.string())

    def _other_unit(self, y: gf.Array) -> str | None:
        times = y["time"][y["time"] > 0]
        if len(times) < 5 or not self.median_time or 1 / UNIT_RATIO < np.median(times) / self.median_time < UNIT_RATIO:
            return None
        return (
            f"The median '{self.name}' is {np.median(times):.3g}, but was {self.median_time:.3g} in training. "
            "Give the times in the training unit."
        )

    def notes(self, samples: pa.Table) -> list[gf.Note]:
        texts, (y, known) = gf.column_texts(samples, self.event), self.encode(samples)
        events, y = self._events_among(texts), y[known]
        others = gf.listing(sorted(set(filter(None, texts)).difference(events))) or "none"
        n_events, horizons = int(y["event"].sum()), gf.listing(f"{time:g}" for time in self.horizons)
        text = (
            f"In '{self.event}', the event is {gf.listing(events) or 'absent'} ({gf.counted(n_events, 'sample')}), and "
            f"censored is {others} ({len(y) - n_events:,}). Survival is predicted at a '{self.name}' of {horizons}."
        )
        if doubt := self._other_unit(y):
            return [gf.Note(text), gf.Note(doubt, warning=True)]
        if len(y) >= 5 and y["time"].max() <= self.horizons[0]:
            late = (
                f"No sample was followed beyond {self.horizons[0]:g}. Check that '{self.name}' has the training unit."
            )
            return [gf.Note(text), gf.Note(late, warning=True)]
        return [gf.Note(text)]

    def encode(self, samples: pa.Table) -> tuple[gf.Array, gf.Array]:
        texts, y = gf.column_texts(samples, self.event), np.zeros(len(samples), OUTCOME)
        events, times = set(self._events_among(texts)), gf.column_numbers(samples, self.name)
        if (times < 0).any():
            raise gf.GenoframeError(
                f"'{self.name}' is negative for {gf.listing(samples['sample_id'].filter(times < 0).to_pylist())}. "
                f"Correct it, or give --missing {shlex.quote(f'{self.name}={times[times < 0][0]:g}')}."
            )
        y["event"], y["time"] = [text in events for text in texts], np.nan_to_num(times)
        return y, np.isfinite(times) & np.array([text is not None for text in texts], bool)

    def decode(self, y: gf.Array) -> dict[str, pa.Array]:
        return {"observed": pa.array(y["time"].copy()), "event": pa.array(y["event"].copy())}

    @property
    def higher_means(self) -> str:
        return "an earlier event"

    @property
    def stratum_names(self) -> tuple[str, ...]:
        return "censored", "with the event"

    def strata(self, y: gf.Array) -> gf.Array:
        return y["event"].astype(int)

    @property
    def problem(self) -> gf.Problem:
        return SURVIVAL

    @classmethod
    def problems_of(cls, y: gf.Array) -> list[gf.Problem]:
        return [SURVIVAL] if len(y.dtype.names or ()) == 2 and y.dtype[0].kind == "b" else []

    def decision_rule(
        self, y: gf.Array, weights: gf.Array, discrimination: float = 0.0, scores: Any = None, cohort: Any = None
    ) -> gf.DecisionRule:
        scores = np.zeros(len(y)) if scores is None or np.isnan(scores).all() else scores
        centre, spread = float(np.nanmean(scores)), float(np.nanstd(scores))
        spread = spread if spread > 1e-12 * (1 + abs(centre)) else 1.0
        standard, weights = np.nan_to_num((scores - centre) / spread), weights / weights.mean()
        fit = fit_cox(standard[:, None], Likelihood(y, weights, cohort), SLOPE_SD**-2)
        slope = max(float(fit.coefficients[0]), LEAST_SLOPE)
        times = np.union1d(np.linspace(0, y["time"].max(), HAZARD_POINTS), self.horizons)
        hazards = curves.baseline_hazard(y, weights, slope * standard).at(times)
        cuts = np.quantile(standard, np.arange(1, self.n_groups) / self.n_groups)
        text = (
            "The risk score is in standard deviations of the training samples, and a higher one means an earlier "
            f"event. The risk groups ({gf.listing(GROUP_NAMES[self.n_groups])}) are divided at "
            f"{gf.listing(f'{cut:z.3g}' for cut in cuts)}."
        )
        parameters = {
            "centre": centre,
            "spread": spread,
            "slope": slope,
            "times": times.tolist(),
            "hazards": hazards.tolist(),
        }
        return gf.DecisionRule("risk groups", text, tuple(cuts.tolist()), parameters)

    def recalibrated(
        self, rule: gf.DecisionRule, y: gf.Array, prediction: gf.Prediction, weights: gf.Array
    ) -> gf.DecisionRule:
        """The slope and the level of the baseline hazard follow the outcomes. The risk groups stay."""
        if doubt := self._other_unit(y):
            raise gf.GenoframeError(f"{doubt} Or adapt without --target.")
        known, scores, weights = rule.parameters, prediction.scores, weights / weights.mean()
        found = fit_cox(scores[:, None], Likelihood(y, weights), NEW_SLOPE_SD**-2, prior=known["slope"])
        slope = max(float(found.coefficients[0]), LEAST_SLOPE)
        expected = weights @ (np.interp(y["time"], known["times"], known["hazards"]) * np.exp(slope * scores))
        observed = weights @ (y["event"] & (y["time"] <= known["times"][-1]))
        hazards = np.multiply(known["hazards"], (observed + TRAINING_EVENTS) / (expected + TRAINING_EVENTS))
        return replace(rule, parameters=known | {"slope": slope, "hazards": hazards.tolist()})

    def predict(self, predictor: gf.Predictor, rule: Any) -> gf.Prediction:
        known = rule.parameters
        scores = (predictor.values().astype(float) - known["centre"]) / known["spread"]
        hazards = np.outer(
            np.exp(np.minimum(known["slope"] * scores, 100)), np.interp(self.horizons, known["times"], known["hazards"])
        )
        # Samples that tie at a cut, as genotypes can, must fall alike whatever the rounding.
        return gf.Prediction(scores, np.searchsorted(rule.thresholds, scores - 1e-6), np.exp(-hazards))

    def reckoning(self, rule: Any) -> gf.Reckoning:
        known, names = rule.parameters, list(map(gf.Reckoning.quoted, GROUP_NAMES[self.n_groups]))
        constants = {"slope": known["slope"]} | {f"cut_{k}": cut + 1e-6 for k, cut in enumerate(rule.thresholds, 1)}
        passed = "+".join(f"(score>{name})" for name in constants if name != "slope")
        results = {"prediction": "score", "risk_group": f"CHOOSE(1+{passed},{','.join(names)})"}
        for k, time in enumerate(self.horizons, 1):
            constants[f"baseline_hazard_{k}"] = float(np.interp(time, known["times"], known["hazards"]))
            results[f"survival_{time:g}"] = f"EXP(-baseline_hazard_{k}*EXP(slope*score))"
        return gf.Reckoning("the risk score, in standard deviations of the training samples", constants, results)

    def table(self, prediction: Any) -> dict[str, pa.Array]:
        columns = {
            "prediction": pa.array(prediction.scores),
            "risk_group": pa.array(GROUP_NAMES[self.n_groups]).take(prediction.values),
        }
        return columns | {
            f"survival_{time:g}": pa.array(values.copy())
            for time, values in zip(self.horizons, prediction.probabilities.T, strict=True)
        }

    @property
    def metrics(self) -> tuple[gf.Metric, ...]:
        return metrics.C_INDEX, *metrics.at_horizon(self.horizons[0]), metrics.UNO_C

    @property
    def test_statistics(self) -> tuple[gf.Metric, ...]:
        return (metrics.LOG_RANK,)

    def null(self, y: gf.Array, weights: gf.Array) -> gf.Prediction:
        return gf.Prediction(
            np.zeros(1), np.array([(self.n_groups - 1) // 2]), curves.kaplan_meier(y, weights).at([self.horizons])
        )

    def baseline(self) -> Any:
        return gf.create("cox", ridge=SLIGHT_RIDGE)

    def residuals(self, y: gf.Array, covariates: gf.Array | None = None) -> gf.Array:
        return Likelihood(y).residuals(covariates)

    def association(self, y: gf.Array, batch: gf.Array) -> tuple[float, float]:
        """By the log-rank test, so that batches which differ only in follow-up are not confounded."""
        statistic, freedom = curves.log_rank(y, batch, np.ones(len(y)))
        if not (freedom and statistic > 0):
            return 0.0, 1.0
        return float(np.sqrt(statistic / (statistic + y["event"].sum()))), float(chdtrc(freedom, statistic))

    def extremes(self, held_out: gf.HeldOut) -> gf.HeldOut | None:
        """An event at a usual time, once with the lowest risk and once with the highest."""
        y = held_out.observed
        if not len(events := np.flatnonzero(y["event"])):
            return None
        usual = events[np.argsort(y["time"][events], kind="stable")[(len(events) - 1) // 2]]
        scores, survival = held_out.prediction.scores, np.outer([1.0, 0.0], np.ones(len(self.horizons)))
        prediction = gf.Prediction(
            np.array([scores.min() - 1, scores.max() + 1]), np.array([0, self.n_groups - 1]), survival
        )
        return replace(held_out.take(np.array([usual, usual])), prediction=prediction)

    def sentences(self, metrics: Mapping[str, float]) -> list[str]:
        return [
            f"In {metrics['c_index']:.0%} of the comparable pairs of samples, the one with the earlier event has the "
            "higher predicted risk."
        ]

    def outputs(
        self,
        rounds: Sequence[gf.HeldOut],
        covariates: Any = None,
        cohort: Any = None,
        p_values: Any = None,
        neutral: Any = None,
        groups: Any = None,
    ) -> Iterator[gf.Output]:
        if rounds[0].observed["event"].any():
            yield reporting.risk_groups(
                rounds[0], GROUP_NAMES[self.n_groups], self.name, (p_values or {}).get("log_rank"), cohort, groups
            )
            yield reporting.calibration(rounds[0], self.horizons[0])
            yield from reporting.hazard_ratios(neutral or rounds, covariates, cohort, groups)

    def label_samples(self, axes: Any, y: gf.Array) -> None:
        count = int(np.sum(~y["event"]))
        axes.set_xticks(
            [count / 2, (count + len(y)) / 2], ["Censored, by rising time", "With the event, by rising time"]
        )
        axes.axvline(count - 0.5, color="black", linewidth=1)
