"""A simulated study's held-out predictions, beside the scores that its final model gets on fresh samples."""

from collections import defaultdict
from functools import cache
from typing import NamedTuple

import numpy as np

import genoframe as gf
from genoframe.api.evaluation import evaluate_study
from genoframe.api.keywords import settings_of
from genoframe.learn.recipes import as_pipeline
from genoframe.stats import utility
from genoframe.stats.intervals import Sampling
from genoframe.study.fitting import Evidence, fit_records
from genoframe.study.preparation import prepare

POPULATION, FRESH_SAMPLES = 40_000, 6000
_ENCODED = {}
"""The fresh samples' outcomes, by the function that drew them."""


class Run(NamedTuple):
    """All that an interval is made from, and what it should hold."""

    rounds: list
    units: np.ndarray
    held_out_share: float
    outcome: gf.Outcome
    truths: dict
    """Each metric on fresh samples, with any classes in the study's mix."""


@cache
def _fresh(draw, has_classes):
    """Samples of the population, with as many of a rare class as can be had."""
    data = draw(np.random.default_rng(10**6), POPULATION)
    if not has_classes:
        return data.take(np.arange(2 * FRESH_SAMPLES))
    y = data.column("y").to_numpy()
    rows = np.concatenate([np.flatnonzero(y == code)[: FRESH_SAMPLES // (y.max() + 1)] for code in np.unique(y)])
    return data.take(rows)


def _scores(outcome, definitions, held_out):
    found = {name: metric.measure([held_out]) for name, metric in definitions.items()}
    if outcome.positive:
        found |= {metric.name: metric.measure([held_out]) for metric in utility.predictive_values(None)}
        with np.errstate(divide="ignore", invalid="ignore"):
            sensitivity, specificity = np.array([found["sensitivity"], found["specificity"]])
            found |= {"lr+": sensitivity / (1 - specificity), "lr-": (1 - sensitivity) / specificity}
    return found


def simulate(scenario, seed, repeats=3):
    data = scenario.draw(np.random.default_rng(seed), scenario.n_samples)
    settings = {"repeats": None if "split_column" in scenario.settings else repeats, "n_jobs": 1} | scenario.settings
    # The fits of gf.analyze, without the verdict and the model's records, which would take a third of the time.
    pipeline, settings = as_pipeline(scenario.learner()), settings_of("y", {"permutations": 0} | settings)
    study = prepare([pipeline], data, settings)
    evaluation = evaluate_study(pipeline, study, settings)
    fit = fit_records(pipeline, study, Evidence.of(study, np.arange(len(study.y))))
    fresh = _fresh(scenario.draw, bool(fit.outcome.labels))
    prediction = fit.predict(fit.predictor(fresh.X, fit.coding.read(fresh.samples)))
    if scenario.draw not in _ENCODED:
        _ENCODED[scenario.draw] = fit.outcome.encode(fresh.samples)[0]
    y, everyone = _ENCODED[scenario.draw], np.arange(len(fresh.X))
    weights = np.ones(len(y))
    if fit.outcome.labels:
        weights = (np.bincount(evaluation.rounds[0].observed, minlength=y.max() + 1) / np.bincount(y))[y]
    truths = _scores(fit.outcome, evaluation.usual, gf.HeldOut(everyone, y, prediction, weights, 0 * everyone))
    sampling = evaluation.sampling
    return Run(evaluation.rounds, sampling.units, sampling.held_out_share, fit.outcome, truths)


class Judgement(NamedTuple):
    n_runs: int
    coverage: float
    width: float
    """The median, over that of the narrowest interval of fixed width around the estimate that would cover 95%."""


def _figures(run):
    """Each metric's estimate and limits."""
    sampling = Sampling(run.units, run.outcome.extremes, run.held_out_share)

    def estimate(metric):
        value = metric.measure(run.rounds)
        return (value, np.nan, np.nan) if np.isnan(value) else (value, *sampling.interval(metric, run.rounds))

    metrics = [*run.outcome.metrics, *(utility.predictive_values(None) if run.outcome.positive else ())]
    found = {metric.name: estimate(metric) for metric in metrics}
    if run.outcome.positive:
        found |= {"lr+": utility.likelihood_ratio(1, estimate), "lr-": utility.likelihood_ratio(0, estimate)}
    return found


def judge(runs):
    """How well each metric's intervals hold the truth. Likelihood ratios are judged on the log scale."""
    rows, judged = defaultdict(list), {}
    for run in runs:
        for name, figures in _figures(run).items():
            row = np.array([*figures, run.truths[name]])
            if not np.isnan(row).any():
                rows[name].append(np.log(row.clip(1e-9, 1e9)) if name.startswith("lr") else row)
    for name, found in rows.items():
        estimate, low, high, truth = np.transpose(found)
        width = np.median(high - low) / (2 * np.quantile(np.abs(estimate - truth), 0.95))
        judged[name] = Judgement(len(truth), np.mean((low <= truth) & (truth <= high)), width)
    return judged
