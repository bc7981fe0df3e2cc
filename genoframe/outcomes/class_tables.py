"""What a report says of a two-class test in use."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.special import expit, logit, ndtri

from ..base.arrays import Array
from ..base.outputs import GUIDE, SQUARE, Figure, File, Output, Table
from ..base.writing import table_text
from ..stats import utility
from ..stats.metrics import Metric
from ..stats.prediction import HeldOut

THRESHOLDS = np.arange(1, 100) / 100


def _share_of_cases(held_out: HeldOut) -> float:
    return float(np.average(held_out.observed, weights=held_out.weights))


def operating_point(
    rounds: Sequence[HeldOut], prevalence: float | None, interval: Callable[[Metric], tuple[float, float]]
) -> Table:
    def estimate(metric: Metric) -> utility.Estimate:
        value = metric.measure(rounds)
        return (value, np.nan, np.nan) if np.isnan(value) else (value, *interval(metric))

    share = _share_of_cases(rounds[0]) if prevalence is None else prevalence
    ratios = [utility.likelihood_ratio(result, estimate) for result in (1, 0)]
    positive_value, negative_value = utility.predictive_values(prevalence)
    rows = {
        "Positive predictive value": estimate(positive_value),
        "Negative predictive value": estimate(negative_value),
        "Likelihood ratio of a positive result": ratios[0],
        "Likelihood ratio of a negative result": ratios[1],
    }
    columns = dict(zip(("estimate", "low", "high"), np.array(list(rows.values())).T.tolist(), strict=True))
    origin = "these samples' own; --prevalence states another" if prevalence is None else "as stated"
    caption = f"With 95% limits. Predictive values are at a prevalence of {100 * share:.3g}%, which is {origin}."
    return Table("operating-point", "What a test result means", pa.table({"measure": list(rows), **columns}), caption)


def decision_curve(
    rounds: Sequence[HeldOut], rival: Sequence[HeldOut] | None, prevalence: float | None
) -> Iterator[Output]:
    held_out = HeldOut.joined(rounds)
    own_share = _share_of_cases(held_out)
    share = own_share if prevalence is None else prevalence

    def benefit(one: HeldOut, chances: Any) -> Array:
        if prevalence is not None:
            chances = expit(logit(chances) + logit(share) - logit(own_share))
        return utility.net_benefit(one.observed == 1, chances, one.weights, THRESHOLDS, share)

    sides = {"Model": held_out}
    if rival:
        sides["Covariates alone"] = HeldOut.joined(rival)
    curves = {name: benefit(one, np.asarray(one.prediction.probabilities)[:, 1]) for name, one in sides.items()}
    curves["Treat all"] = benefit(held_out, np.ones(len(held_out.rows)))

    def draw(figure: Any) -> None:
        axes = figure.subplots()
        for name, values in curves.items():
            style = {"color": GUIDE["color"], "linewidth": 1} if name == "Treat all" else {}
            axes.plot(THRESHOLDS, values, label=name, **style)
        axes.axhline(0, label="Treat none", **GUIDE)
        axes.set(
            xlabel="Threshold probability",
            ylabel="Net benefit",
            ylim=(-share / 5, share * 1.3),
            xlim=(0, min(1, 8 * share)),
        )
        axes.legend(loc="upper right", ncols=2, columnspacing=0.8, handlelength=1.2)

    caption = "Acting on the model is the best strategy at the thresholds where its curve is the highest."
    if prevalence is not None:
        caption += f" Probabilities are adjusted to a prevalence of {100 * share:.3g}%."
    yield Figure("decision-curve", "Decision curve", draw, caption, SQUARE)
    table = pa.table(
        {"threshold": THRESHOLDS} | {name.lower().replace(" ", "_"): values for name, values in curves.items()}
    )
    yield File("decision-curve.tsv", "the net benefit at each threshold", table_text(table))


def odds_ratios(
    neutral: Sequence[HeldOut], covariates: Array, cohort: Array | None, groups: Array | None
) -> Iterator[Output]:
    """The odds ratios of the features' own score, averaged over the repeats, with a level for each cohort."""
    estimates = []
    for one in neutral:
        spread = one.prediction.scores.std()
        if not (spread > 1e-9 and np.ptp(one.observed)):
            continue
        alone = np.c_[one.prediction.scores / spread]
        if cohort is not None:
            alone = np.c_[alone, cohort[one.rows, None] == np.unique(cohort[one.rows])[1:]]
        units = one.rows if groups is None else groups[one.rows]
        designs = alone, np.c_[alone, covariates[one.rows]]
        estimates.append([utility.log_odds_ratio(design, one.observed == 1, one.weights, units) for design in designs])
    if not estimates:
        return
    logs, errors = np.mean(estimates, axis=0).T
    # As for the metrics, each sample of a cross-validation counts twice: it both tests and trains.
    inflation = 2 if np.ptp(neutral[0].folds) else 1
    margins = ndtri(0.975) * np.sqrt(inflation) * errors
    columns = {
        name: np.exp(np.clip(logs + side * margins, -30, 30))
        for name, side in (("odds_ratio", 0), ("low", -1), ("high", 1))
    }
    table = pa.table({"model": ["Alone", "Adjusted for the covariates"], **columns})
    caption = "With 95% limits, by Firth's logistic regression on the held-out scores of the features alone."
    yield Table("odds-ratios", "Odds ratio per standard deviation of the score", table, caption)
