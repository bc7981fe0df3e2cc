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
from .events import FEWEST_EVENTS, are_bare, clear_events, event_labels, named_labels, naming_remedy, usual_horizon
from .times import Pace, bias_of_untimed, refuse_unused_event_times

SURVIVAL = gf.Problem(("survival",), "survival", needs_scores=True, stand_in=stand_in)
GROUP_NAMES = {2: ("low", "high"), 3: ("low", "intermediate", "high"), 4: ("very low", "low", "high", "very high")}
NO_EVENT_TIME = "(time of the event)"
"""The `event_time` of a model that had no such column. New samples that have one get it under this name."""
HAZARD_POINTS = 25
# Per standard deviation: a score that says nothing still ranks the samples, and few events cannot make it steep.
LEAST_SLOPE, SLOPE_SD = 1e-3, 2.0
# In recalibration, the training data count as this many events, and their slope has this standard deviation.
TRAINING_EVENTS, NEW_SLOPE_SD = 5, 0.3
# Samples that tie at a cut, as genotypes can, must fall alike whatever the rounding.
CUT_MARGIN = 1e-6


def _horizons(given: Any) -> tuple[float, ...]:
    """The distinct horizons, checked, from a number, a list of numbers or a text with commas."""
    try:
        parts = given.split(",") if isinstance(given, str) else np.ravel(given)
        times = [float(part) for part in parts]
    except (TypeError, ValueError):
        raise gf.GenoframeError(
            f"horizon takes times in the target's own unit, such as 60 or 60,24, not '{given}'."
        ) from None
    return tuple(dict.fromkeys(gf.check_number("horizon", time, above=True) for time in times))


def _times(samples: pa.Table, name: str, is_used: gf.Array) -> gf.Array:
    """The times in the column `name`, with NaN outside the mask `is_used`. Negative ones are refused."""
    times = np.where(is_used, gf.column_numbers(samples, name), np.nan)
    if (times < 0).any():
        raise gf.GenoframeError(
            f"'{name}' is negative for {gf.listing(samples['sample_id'].filter(times < 0).to_pylist())}. "
            f"Correct it, or give --missing {shlex.quote(f'{name}={times[times < 0][0]:g}')}."
        )
    return times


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
    time_per_event : float, default 0.0
        The training samples' total time for each event, which helps to tell another unit from a shorter follow-up.
    event_time : str, optional
        The sample column of the times of the events, where `name` holds the last follow-up.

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
    time_per_event: float = 0.0
    event_time: str = NO_EVENT_TIME

    @classmethod
    def coded_column(cls, samples: pa.Table, target: str, options: Mapping[str, Any]) -> tuple[str, list[str]] | None:
        if not isinstance(options.get("event"), str):
            return None
        column, named = gf.column_and_values(options["event"], samples)
        labels = set(filter(None, gf.column_texts(samples, column)))
        named = named_labels(named, labels, column)
        clear = clear_events(labels, column)
        # Labels that each say what they mean need not be the same in all cohorts.
        if clear is not None and (not named or set(named) == set(clear)):
            return None
        return column, named

    @classmethod
    def of(  # type: ignore[override]
        cls,
        samples: pa.Table,
        target: str,
        event: str,
        horizon: Any = None,
        risk_groups: Any = 2,
        event_time: str | None = None,
    ) -> Self:
        if not isinstance(event, str):
            raise gf.GenoframeError("event takes the name of a sample column. Put the values in the sample table.")
        column, named = gf.column_and_values(event, samples)
        if column == target:
            raise gf.GenoframeError(f"The target must be the time, and the event another column; both are '{target}'.")
        labels = sorted(set(filter(None, gf.column_texts(samples, column))))
        gf.check_choice("number of risk groups", str(risk_groups), [*map(str, GROUP_NAMES)])
        events = named_labels(named, labels, column) or event_labels(labels, column)
        others = tuple(label for label in labels if label not in events)
        outcome = cls(target, column, tuple(events), others, n_groups=int(risk_groups))
        if event_time is not None:
            gf.column_numbers(samples, event_time)
        if event_time not in (None, target):
            outcome = replace(outcome, event_time=str(event_time))
        if objection := outcome.objection(samples):
            raise gf.GenoframeError(objection)
        y, known = outcome.encode(samples)
        if event_time is None:
            refuse_unused_event_times(samples, target, *outcome._states(samples))
        y = y[known]
        count = int(y["event"].sum())
        if count < FEWEST_EVENTS:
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
        if not named:
            evidence = f"The values of '{column}' ({gf.listing(labels, 12)}) say whether the event happened."
            gf.decide("event's code", f"{column}={','.join(events)}", evidence, "event")
        if horizon is None:
            evidence = "It is a round time by which most events have happened, while samples are still followed."
            gf.decide("horizon", horizons[0], evidence, "horizon")
        pace = Pace.of(y)
        return replace(outcome, horizons=horizons, median_time=pace.median, time_per_event=pace.per_event)

    @classmethod
    def example(cls, signal: gf.Array) -> tuple[dict[str, Any], dict[str, Any]]:
        rng = np.random.default_rng(0)
        times, ends = rng.exponential(np.exp(-2 * signal)), rng.uniform(1, 6, len(signal))
        columns = {"time": np.minimum(times, ends).round(2), "event": (times <= ends).astype(int)}
        return columns, {"target": "time", "event": "event", "horizon": 1}

    @property
    def columns(self) -> tuple[str, ...]:
        if self.event_time == NO_EVENT_TIME:
            return self.name, self.event
        return self.name, self.event, self.event_time

    @property
    def reading(self) -> str:
        return "is a time to an event"

    def _events_among(self, texts: list[str | None]) -> list[str]:
        """The labels among `texts` that mean the event: those of training, and new ones by their wording."""
        labels = set(filter(None, texts))
        new = labels.difference(self.event_labels, self.other_labels)
        kept = sorted(labels.intersection(self.event_labels))
        if not new:
            return kept
        events = event_labels(new, self.event)
        # A new word for death, beside an old one that was censored, may be either.
        may_be_either = new != labels and (events or are_bare(new))
        if may_be_either and set(event_labels(labels, self.event)) != {*kept, *events}:
            raise gf.GenoframeError(
                f"'{self.event}' has values that did not occur in training ({gf.listing(sorted(new))}), so it is not "
                f"clear which mean the event. {naming_remedy(self.event)}"
            )
        return sorted([*kept, *events])

    def adopted(self, samples: pa.Table, column: str) -> pa.Array:
        """Another column's events, with bare codes such as 0 and 1, read by its name, put as the training labels."""
        texts = gf.column_texts(samples, column)
        labels = set(filter(None, texts))
        if not are_bare(labels):
            return samples[column]
        names = dict.fromkeys(event_labels(labels, column), self.event_labels[0])
        censored = self.other_labels[0] if self.other_labels else "censored"
        return pa.array([text and names.get(text, censored) for text in texts], pa.string())

    def unit_ratio(self, y: gf.Array, reference: gf.Array | None = None) -> float:
        usual = Pace(self.median_time, self.time_per_event) if reference is None else Pace.to_compare(reference)
        return Pace.to_compare(y).unit_ratio(usual)

    def _states(self, samples: pa.Table) -> tuple[gf.Array, gf.Array]:
        """Masks of the samples with the event, and of the censored."""
        texts = gf.column_texts(samples, self.event)
        events = set(self._events_among(texts))
        is_event = np.array([text in events for text in texts], bool)
        return is_event, ~is_event & np.array([text is not None for text in texts], bool)

    def objection(self, samples: pa.Table) -> str | None:
        return bias_of_untimed(samples, self.name, self.encode(samples)[1], *self._states(samples))

    def notes(self, samples: pa.Table) -> list[gf.Note]:
        texts = gf.column_texts(samples, self.event)
        y, known = self.encode(samples)
        y = y[known]
        events = self._events_among(texts)
        others = gf.listing(sorted(set(filter(None, texts)).difference(events))) or "none"
        n_events = int(y["event"].sum())
        horizons = gf.listing(f"{time:g}" for time in self.horizons)
        text = (
            f"In '{self.event}', the event is {gf.listing(events) or 'absent'} ({gf.counted(n_events, 'sample')}), and "
            f"censored is {others} ({len(y) - n_events:,}). Survival is predicted at a '{self.name}' of {horizons}."
        )
        if self.event_time in samples.column_names:
            text += f" The times of the events are from '{self.event_time}'."
        if len(y) >= 5 and y["time"].max() <= self.horizons[0]:
            late = (
                f"No sample was followed beyond {self.horizons[0]:g}. Check that '{self.name}' has the training unit."
            )
            return [gf.Note(text), gf.Note(late, warning=True)]
        return [gf.Note(text)]

    def encode(self, samples: pa.Table) -> tuple[gf.Array, gf.Array]:
        is_event, is_censored = self._states(samples)
        times = _times(samples, self.name, np.ones(len(samples), bool))
        if self.event_time in samples.column_names:
            event_times = _times(samples, self.event_time, is_event)
            times = np.where(np.isnan(event_times), times, event_times)
        y = np.zeros(len(samples), OUTCOME)
        y["event"], y["time"] = is_event, np.nan_to_num(times)
        return y, np.isfinite(times) & (is_event | is_censored)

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
        if scores is None or np.isnan(scores).all():
            scores = np.zeros(len(y))
        centre, spread = float(np.nanmean(scores)), float(np.nanstd(scores))
        spread = spread if spread > 1e-12 * (1 + abs(centre)) else 1.0
        standard = np.nan_to_num((scores - centre) / spread)
        weights = weights / weights.mean()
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
        parameters = rule.parameters
        times, hazards = parameters["times"], parameters["hazards"]
        scores = prediction.scores
        weights = weights / weights.mean()
        fit = fit_cox(scores[:, None], Likelihood(y, weights), NEW_SLOPE_SD**-2, prior=parameters["slope"])
        slope = max(float(fit.coefficients[0]), LEAST_SLOPE)
        expected = weights @ (np.interp(y["time"], times, hazards) * np.exp(slope * scores))
        observed = weights @ (y["event"] & (y["time"] <= times[-1]))
        hazards = np.multiply(hazards, (observed + TRAINING_EVENTS) / (expected + TRAINING_EVENTS))
        return replace(rule, parameters=parameters | {"slope": slope, "hazards": hazards.tolist()})

    def predict(self, predictor: gf.Predictor, rule: Any) -> gf.Prediction:
        parameters = rule.parameters
        scores = (predictor.values().astype(float) - parameters["centre"]) / parameters["spread"]
        hazard_ratios = np.exp(np.minimum(parameters["slope"] * scores, 100))
        baseline = np.interp(self.horizons, parameters["times"], parameters["hazards"])
        groups = np.searchsorted(rule.thresholds, scores - CUT_MARGIN)
        return gf.Prediction(scores, groups, np.exp(-np.outer(hazard_ratios, baseline)))

    def reckoning(self, rule: Any) -> gf.Reckoning:
        parameters = rule.parameters
        names = [gf.Reckoning.quoted(name) for name in GROUP_NAMES[self.n_groups]]
        cuts = {f"cut_{k}": cut + CUT_MARGIN for k, cut in enumerate(rule.thresholds, 1)}
        constants = {"slope": parameters["slope"]} | cuts
        passed = "+".join(f"(score>{name})" for name in cuts)
        results = {"prediction": "score", "risk_group": f"CHOOSE(1+{passed},{','.join(names)})"}
        for k, time in enumerate(self.horizons, 1):
            constants[f"baseline_hazard_{k}"] = float(np.interp(time, parameters["times"], parameters["hazards"]))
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
        """The strength and p-value of a batch's link to survival, by the log-rank test, which ignores follow-up."""
        statistic, freedom = curves.log_rank(y, batch, np.ones(len(y)))
        if not (freedom and statistic > 0):
            return 0.0, 1.0
        return float(np.sqrt(statistic / (statistic + y["event"].sum()))), float(chdtrc(freedom, statistic))

    def extremes(self, held_out: gf.HeldOut) -> gf.HeldOut | None:
        """An event at a usual time, once with the lowest risk and once with the highest."""
        y = held_out.observed
        events = np.flatnonzero(y["event"])
        if not len(events):
            return None
        usual = events[np.argsort(y["time"][events], kind="stable")[(len(events) - 1) // 2]]
        scores = held_out.prediction.scores
        survival = np.outer([1.0, 0.0], np.ones(len(self.horizons)))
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
