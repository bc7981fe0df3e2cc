"""Intervals against the score that the final model gets on a large fresh sample.

benchmarks/verdicts.py prints the figures of the manual.
"""

import pytest
import truth
from scipy import stats

from scenarios import SCENARIOS

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", SCENARIOS)
def test_intervals_cover_and_are_not_wasteful(name, n_simulations):
    judged = truth.judge([truth.simulate(SCENARIOS[name], seed, repeats=2) for seed in range(n_simulations)])
    # With few runs, only a shortfall from 90% that luck cannot explain is one.
    for metric, (n_runs, coverage, _) in judged.items():
        assert stats.binom.cdf(round(coverage * n_runs), n_runs, 0.9) > 0.05, metric
    assert next(iter(judged.values())).width < 2
