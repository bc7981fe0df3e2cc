"""What the report shows of held-out risk scores.

Cross-validated predictions are not independent. So the variance of a log hazard ratio is doubled there, and a log-rank
p-value is given only by permutation. With groups of samples, the variance is that of a jackknife over them if that is
larger. Proportional hazards are tested after Grambsch and Therneau, with a warning under p = 0.01.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.special import chdtrc, ndtri

import genoframe as gf

from ..shared.survival.likelihood import CoxFit, Likelihood, fit_cox
from . import curves
from .events import FEWEST_EVENTS

SUSPECT_BELOW = 0.01
"""The p-value below which the report warns that hazards are not proportional."""
MOST_DELETIONS = 50
"""The most fits of the jackknife. More groups than this are left out several at a time."""
COLOURS = {2: ("C0", "C1"), 3: ("C0", "C4", "C1"), 4: ("C0", "C2", "C4", "C1")}


def _is_cross_validated(held_out: gf.HeldOut) -> bool:
    return bool(np.ptp(held_out.folds))


def risk_groups(
    held_out: gf.HeldOut,
    names: Sequence[str],
    time_name: str,
    p_value: float | None,
    cohort: gf.Array | None,
    units: gf.Array | None,
) -> gf.Figure:
    """Kaplan-Meier curves of the risk groups. `units` are groups of samples that are not independent."""
    y, weights = held_out.observed, held_out.weights
    groups = np.asarray(held_out.prediction.values)
    present = np.unique(groups).tolist()
    sample_units = held_out.rows if units is None else units[held_out.rows]

    def draw(figure: Any) -> None:
        axes, counts = figure.subplots(2, 1, sharex=True, height_ratios=[9, len(present) + 0.5])
        axes.set(xlim=(0, y["time"].max() * 1.03), ylim=(0, 1.03), ylabel="Share without the event")
        ticks = [tick for tick in axes.xaxis.get_major_locator()() if 0 <= tick <= y["time"].max()]
        for place, code in enumerate(present):
            rows = groups == code
            group_y = y[rows]
            colour = COLOURS[len(names)][code]
            curve = curves.kaplan_meier(group_y, weights[rows])
            times = np.r_[0, np.unique(group_y["time"])]
            axes.step(times, curve.at(times), where="post", color=colour, label=f"{names[code].capitalize()} risk")
            low, high = curves.limits(group_y, weights[rows], len(np.unique(sample_units[rows])))
            axes.fill_between(times, low.at(times), high.at(times), step="post", color=colour, alpha=0.13, linewidth=0)
            censored = np.unique(group_y["time"][~group_y["event"]])
            marked = censored[:: 1 + len(censored) // 300]
            axes.plot(marked, curve.at(marked), "|", color=colour, markersize=5)
            for tick in ticks:
                n_at_risk = np.sum(group_y["time"] >= tick)
                counts.text(tick, place, f"{n_at_risk:,}", ha="center", va="center", color=colour)
        axes.legend(loc="best")
        axes.tick_params(labelbottom=True)
        axes.set(xticks=ticks, xlabel=f"{time_name:.40}")
        counts.set_yticks(range(len(present)), [names[code].capitalize() for code in present])
        counts.set_title("Number at risk", loc="left", fontsize=8)
        counts.set_ylim(len(present) - 0.5, -0.5)
        counts.tick_params(length=0, labelbottom=False, pad=14)
        counts.spines[:].set_visible(False)

    sentences = [
        "Held-out samples, divided at the cut-offs that were fixed in training.",
        "Bands are 95% intervals, and ticks mark censored samples.",
    ]
    if _is_cross_validated(held_out):
        sentences.append("This is the first repeat.")
        if p_value is None:
            sentences.append(
                "The usual log-rank p-value does not hold for cross-validated groups; "
                "--permutations gives one that does."
            )
        else:
            sentences.append(
                f"Log-rank p = {p_value:.2g}, by permutation of the whole validation, given any covariates."
            )
    elif len(np.unique(sample_units)) < len(sample_units):
        sentences.append("Samples come in groups, so a log-rank p-value would not hold: see the hazard ratio.")
    else:
        strata = cohort[held_out.rows] if cohort is not None and len(np.unique(cohort)) > 1 else None
        statistic, freedom = curves.log_rank(y, groups, weights / weights.mean(), strata)
        if freedom:
            within = "" if strata is None else ", within cohorts"
            sentences.append(f"Log-rank p = {chdtrc(freedom, statistic):.2g}{within}.")
    caption = " ".join(sentences)
    return gf.Figure(
        "kaplan-meier", "Kaplan-Meier curves of the risk groups", draw, caption, (4.6, 3.7 + 0.15 * len(names))
    )


def calibration(held_out: gf.HeldOut, horizon: float) -> gf.Figure:
    """Predicted against Kaplan-Meier survival at the horizon."""
    y, weights = held_out.observed, held_out.weights
    expected = np.asarray(held_out.prediction.probabilities)[:, 0]

    def draw(figure: Any) -> None:
        axes = figure.subplots()
        n_bins = int(np.clip(y["event"].sum() // 12, 2, 8))
        bins = np.digitize(expected, np.quantile(expected, np.arange(1, n_bins) / n_bins))
        axes.plot([0, 1], [0, 1], **gf.GUIDE)
        for code in np.unique(bins):
            rows = bins == code
            curve = curves.kaplan_meier(y[rows], weights[rows])
            mean = np.average(expected[rows], weights=weights[rows])
            # The curve is unknown beyond the last follow-up, unless it has reached 0.
            if y["time"][rows].max() >= horizon or curve.values[-1] == 0:
                axes.vlines(mean, *(limit.at(horizon) for limit in curves.limits(y[rows], weights[rows])), color="C0")
                axes.plot(mean, curve.at(horizon), "o", color="C0")
        axes.set(xlabel=f"Predicted survival at {horizon:g}", ylabel="Kaplan-Meier estimate")

    caption = (
        "Samples are binned by their predicted survival, and bars are 95% intervals. "
        "The dotted line is perfect calibration."
    )
    return gf.Figure("calibration", f"Calibration at {horizon:g}", draw, caption, (3.3, 3.1))


def _grouped_error(design: gf.Array, likelihood: Likelihood, fit: CoxFit, groups: gf.Array) -> float:
    """The first coefficient's standard error, by a jackknife over the groups where they hold several samples."""
    labels, codes = np.unique(groups, return_inverse=True)
    if not 1 < len(labels) < len(groups):
        return float(fit.errors[0])
    n_parts = min(len(labels), MOST_DELETIONS)
    parts = codes % n_parts
    estimates = [
        fit_cox(design[parts != part], likelihood.take(parts != part), 1e-9, fit.coefficients).coefficients[0]
        for part in range(n_parts)
    ]
    return float(max(np.sqrt((n_parts - 1) * np.var(estimates)), fit.errors[0]))


def hazard_ratios(
    rounds: Sequence[gf.HeldOut], covariates: gf.Array | None, cohort: gf.Array | None, groups: gf.Array | None
) -> Iterator[gf.Output]:
    """The hazard ratios, averaged over the repeats with any cohorts as strata, and a test of proportional hazards."""
    estimates: dict[str, list[tuple[float, float]]] = defaultdict(list)
    trends = []
    for one in rounds:
        spread = one.prediction.scores.std()
        if spread < 1e-9 or one.observed["event"].sum() < FEWEST_EVENTS:
            continue
        scores = one.prediction.scores / spread
        if covariates is not None and _is_cross_validated(one) and len(scores) >= 10 * len(np.unique(one.folds)):
            # Beside covariates, each fold's model gives the features' score a scale of its own.
            for fold in np.unique(one.folds):
                rows = one.folds == fold
                scores[rows] = (scores[rows] - scores[rows].mean()) / max(scores[rows].std(), 1e-9)
        strata = None if cohort is None else cohort[one.rows]
        likelihood = Likelihood(one.observed, one.weights / one.weights.mean(), strata)
        designs = {"Alone": scores[:, None]}
        if covariates is not None:
            designs["Adjusted for the covariates"] = np.c_[scores, covariates[one.rows]]
        for name, design in designs.items():
            fit = fit_cox(design, likelihood, 1e-9)
            error = fit.errors[0] if groups is None else _grouped_error(design, likelihood, fit, groups[one.rows])
            estimates[name].append((fit.coefficients[0], error))
        trends.append(curves.proportional_hazards(scores, likelihood))
    if not trends or np.mean(estimates["Alone"], axis=0)[1] > 10:
        yield gf.Note("There are too few events, or too little spread in the scores, to estimate a hazard ratio.")
        return
    # As for the metrics, each sample of a cross-validation counts twice: it both tests and trains.
    variance_factor = 2 if _is_cross_validated(rounds[0]) else 1
    margin = ndtri(0.975) * np.sqrt(variance_factor)
    logs, errors = np.mean(list(estimates.values()), axis=1).T
    columns = {
        name: np.exp(np.clip(logs + side * margin * errors, -30, 30))
        for name, side in (("hazard_ratio", 0), ("low", -1), ("high", 1))
    }
    caption = "With 95% limits, by Cox regression on the held-out risk scores."
    if covariates is not None:
        caption += " The scores come from the features alone, without the covariates."
    yield gf.Table(
        "hazard-ratios",
        "Hazard ratio per standard deviation of the score",
        pa.table({"model": list(estimates), **columns}),
        caption,
    )
    z, p_value = sorted(trends)[len(trends) // 2]
    if p_value < SUSPECT_BELOW:
        yield gf.Note(
            f"Hazards are not proportional: the score's effect {'fades' if z < 0 else 'grows'} with time (Grambsch and "
            f"Therneau's test, p = {p_value:.1g}). The hazard ratio is an average; judge by the AUC and the "
            "calibration at the horizon.",
            warning=True,
        )
    else:
        yield gf.Note(
            f"Grambsch and Therneau's test finds no clear departure from proportional hazards (p = {p_value:.2g})."
        )
