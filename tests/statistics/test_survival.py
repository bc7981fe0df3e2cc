"""Noise with censoring, and the coverage of the intervals. `--simulations 200` gives the manual's figures."""

import numpy as np
import pytest
from scipy.stats import binom

import genoframe as gf
from support import followed, judged, with_columns

pytestmark = pytest.mark.slow
RUN = {"target": "time", "event": "event", "horizon": 0.5}


@pytest.mark.parametrize("design", ["plain", "few events", "unknown batches", "named batches"])
def test_noise_is_seldom_a_signal(design, n_simulations):
    batch, n_signals = np.arange(100) % 2, 0
    for seed in range(n_simulations):
        data = followed(
            100,
            0,
            seed,
            follow_up=np.where(batch, 6, 0.7) if "batches" in design else 0.7 if design == "few events" else 3,
        )
        if "batches" in design:
            data = with_columns(
                data, data.X + np.outer(batch, np.random.default_rng(seed).normal(size=150)), lot_name=batch
            )
        summary = judged(data, **RUN, repeats=2, **{"batch": "lot_name"} if design == "named batches" else {})
        n_signals += summary["verdict"]["status"] == "signal"
    print(f"{design}: {n_signals} of {n_simulations}")
    assert n_signals <= binom.ppf(0.9, n_simulations, 0.04)


@pytest.mark.parametrize(
    ("n_samples", "effect", "follow_up", "shape"), [(60, 0.7, 3, 1), (150, 0.4, 3, 1), (80, 1, 0.8, 1), (50, 2.5, 5, 2)]
)
def test_intervals_cover(n_samples, effect, follow_up, shape, n_simulations):
    new, hits = followed(3000, effect, 10**6, follow_up=follow_up, shape=shape), []
    for seed in range(n_simulations):
        data = followed(n_samples, effect, seed, follow_up=follow_up, shape=shape)
        analysis = gf.analyze("signature", data, **RUN, repeats=2, permutations=0, n_jobs=1)
        outcome, prediction = analysis.model.outcome, analysis.model.answer(new).prediction
        truths = {
            one.name: one.function(outcome.encode(new.samples)[0], prediction, np.ones((1, 3000)))[0]
            for one in outcome.metrics
        }
        hits.append([low <= truths[name] <= high for name, (low, high) in analysis.evaluation.intervals.items()])
    print(n_samples, dict(zip(truths, np.mean(hits, axis=0).tolist(), strict=True)))
    assert np.sum(hits, axis=0).min() >= binom.ppf(0.05, n_simulations, 0.9)
