"""Intervals against the score that the final model gets on a large fresh sample. `pytest -s` prints the figures."""

import numpy as np
import pytest

import genoframe as gf
from genoframe.stats.metrics import Predictions, measure
from support import population

pytestmark = pytest.mark.slow
SIMULATIONS = 100
CLASSES = [{"effect": 0.5}, {"effect": 1.2}, {"effect": 0.9, "share": 0.3}]
NUMBERS = [{"effect": 0.6, "number": True}, {"effect": 1.2, "number": True}]


def simulate(n_samples, step, scenario):
    """For each metric and simulation: the estimate, its limits and the truth."""
    fresh, rows = population(5000, seed=10**6, **scenario), {}
    for seed in range(2000, 2000 + SIMULATIONS):
        found = gf.analyze(gf.create(step), population(n_samples, seed=seed, **scenario), "label", repeats=2, n_jobs=1)
        response = found.model.pipeline.respond(fresh.X)
        observed = found.model.outcome.encode(fresh.samples["label"]).astype(response.predictions.dtype)
        probabilities = np.empty((5000, 0)) if response.probabilities is None else response.probabilities
        for name, truth in measure(
            [Predictions(np.arange(5000), observed, response.predictions, probabilities, 0.0 * observed)]
        ).items():
            rows.setdefault(name, []).append([found.evaluation.metrics[name], *found.evaluation.intervals[name], truth])
    return {name: np.transpose(values) for name, values in rows.items()}


@pytest.mark.parametrize("n_samples", [40, 200])
@pytest.mark.parametrize(("step", "scenarios"), [("stepwise-lda", CLASSES), ("ridge", NUMBERS)])
def test_intervals_cover_and_are_not_wasteful(n_samples, step, scenarios):
    runs, figures = [simulate(n_samples, step, scenario) for scenario in scenarios], {}
    for name in runs[0]:
        covered, ratios = [], []
        for estimate, low, high, truth in (run[name] for run in runs):
            covered.append(np.mean((low <= truth) & (truth <= high)))
            # The narrowest interval of fixed width around the estimate that would have covered 90%.
            ratios.append(np.mean(high - low) / (2 * np.quantile(np.abs(estimate - truth), 0.9)))
        figures[name] = np.mean(covered), np.mean(ratios)
        print(f"{n_samples} samples, {name}: coverage {figures[name][0]:.3f}, width {figures[name][1]:.2f} x the need")
    assert {name: pair for name, pair in figures.items() if pair[0] < 0.9 or pair[1] > 1.5} == {}
