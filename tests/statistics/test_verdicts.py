"""The verdict's power and its false alarms, in few runs. benchmarks/verdicts.py prints the figures of the manual."""

import pytest
from verdict_designs import NULLS, SIGNALS, evaluated, status

pytestmark = pytest.mark.slow


def test_small_studies_with_a_signal_are_mostly_told_so():
    runs = [evaluated(SIGNALS[name], seed) for name in ("24 samples", "40 samples") for seed in range(5)]
    found = [status(run) == "signal" for run in runs]
    assert sum(found) >= 7
    assert sum(found) > sum(run.is_above_chance for run in runs)


def test_noise_is_seldom_a_signal_and_seldom_shuffled():
    runs = [evaluated(scenario, seed, repeats=1) for scenario in NULLS.values() for seed in range(6)]
    # At a rate of 4%, more than 6 of these 78 would happen once in 25 times.
    assert sum(status(run) == "signal" for run in runs) <= 6
    assert sum(run.permutation is not None for run in runs) < len(runs) / 4
