"""Intervals against the score that the final model gets on a large fresh sample.

`pytest -s --simulations 200` prints the figures of the manual.
"""

import numpy as np
import pytest
from scipy import stats

import genoframe as gf
from scenarios import SCENARIOS

pytestmark = pytest.mark.slow
FRESH_SAMPLES = 20_000


def simulate(scenario, n_runs):
    """For each metric, the estimate, its limits and the truth in every run."""
    fresh, rows = scenario.draw(np.random.default_rng(10**6), FRESH_SAMPLES), {}
    for seed in range(n_runs):
        data = scenario.draw(np.random.default_rng(seed), scenario.n_samples)
        settings = {"repeats": None if "split_column" in scenario.settings else 2, "n_jobs": 1} | scenario.settings
        found = gf.analyze(scenario.learner(), data, "y", **settings)
        fit, evaluation = found.model.fit, found.evaluation
        prediction = fit.predict(fit.predictor(fresh.X, fit.coding.read(fresh.samples)))
        y, everyone = fit.outcome.encode(fresh.samples)[0], np.arange(FRESH_SAMPLES)
        scored = gf.HeldOut(everyone, y, prediction, np.ones(FRESH_SAMPLES), 0 * everyone)
        for name, estimate in evaluation.metrics.items():
            truth = evaluation.definitions[name].measure([scored])
            rows.setdefault(name, []).append([estimate, *evaluation.intervals[name], truth])
    return {name: np.transpose([row for row in found if not np.isnan(row[-1])]) for name, found in rows.items()}


@pytest.mark.parametrize("name", SCENARIOS)
def test_intervals_cover_and_are_not_wasteful(name, n_simulations):
    covered, widths = {}, {}
    for metric, (estimate, low, high, truth) in simulate(SCENARIOS[name], n_simulations).items():
        covered[metric] = (low <= truth) & (truth <= high)
        # Against the narrowest interval of fixed width around the estimate that would have covered 95%.
        widths[metric] = np.median(high - low) / (2 * np.quantile(np.abs(estimate - truth), 0.95))
    headline, lowest = next(iter(covered)), min(covered, key=lambda metric: covered[metric].mean())
    worst, spread = (
        f"{covered[lowest].mean():.3f} (`{lowest}`)",
        f"{min(widths.values()):.1f} to {max(widths.values()):.1f}",
    )
    print(f"| {name} | {covered[headline].mean():.3f} | {widths[headline]:.1f} | {worst} | {spread} |")
    # With few runs, only a shortfall from 90% that luck cannot explain is one.
    assert stats.binom.cdf(covered[lowest].sum(), len(covered[lowest]), 0.9) > 0.05
    assert widths[headline] < 2
