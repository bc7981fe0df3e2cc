"""Simulated designs on which the method of the intervals is chosen. Those of tests/scenarios.py judge it."""

import sys
from functools import partial
from pathlib import Path

import numpy as np

import genoframe as gf

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from scenarios import SIGNATURE, Scenario
from support import dataset, followed, siblings


def modules(rng, n_samples, n_features):
    """Genes in ten correlated modules."""
    shared = rng.normal(size=(n_samples, 10))[:, np.arange(n_features) % 10]
    return 8 + 0.4 * shared + 0.9 * rng.normal(size=(n_samples, n_features))


def classes(rng, n_samples, effect, shares=(0.5, 0.5), n_features=200, n_shifted=15, copies=1):
    """With `copies`, each patient is measured that many times."""
    n_patients = n_samples // copies
    y = np.searchsorted(np.round(np.cumsum(shares) * n_patients), np.arange(n_patients), side="right")
    X = modules(rng, n_patients, n_features)
    for code in range(1, len(shares)):
        X[y == code, (code - 1) * n_shifted : code * n_shifted] += effect * np.resize([1, -1, 0.6], n_shifted)
    patient = rng.permutation(n_patients).repeat(copies)
    X = X[patient] + (copies > 1) * 0.6 * rng.normal(size=(len(patient), n_features))
    return dataset(X, y=y[patient], patient=patient, part=np.resize(["train", "test"], len(patient)))


def numbers(rng, n_samples, effect, skew=0.0):
    X, signal = modules(rng, n_samples, 100), rng.normal(size=n_samples)
    X[:, :12] += effect * signal[:, None] * np.resize([1, -1, 0.6], 12)
    y = np.exp(skew * signal) if skew else signal
    return dataset(X, y=y, part=np.resize(["train", "test"], n_samples))


def sibs(rng, n_samples, size):
    X, family = siblings(n_samples // size, size, 120, rng.integers(2**32))
    return dataset(X, y=X[:, ::4] @ np.resize([0.3, -0.2], 30) + rng.normal(size=len(X)), family=family)


def times(rng, n_samples, **design):
    data = followed(n_samples, seed=int(rng.integers(2**32)), **design)
    return dataset(data.X, y=data.column("time"), event=data.column("event"))


def step(name):
    return partial(gf.create, name)


TIMED = {"event": "event", "horizon": 0.5}
TUNING = {
    "20 samples, strong": Scenario(20, partial(classes, effect=1.4), SIGNATURE, {"repeats": 6}),
    "30 samples, 600 genes": Scenario(30, partial(classes, effect=1.0, n_features=600), SIGNATURE),
    "50 samples, noise": Scenario(50, partial(classes, effect=0), step("stepwise-lda")),
    "60 samples, weak": Scenario(60, partial(classes, effect=0.45), step("stepwise-lda"), {"repeats": 10}),
    "80 samples, clear": Scenario(80, partial(classes, effect=0.8), SIGNATURE),
    "250 samples, few markers": Scenario(250, partial(classes, effect=0.9, n_shifted=3), step("stepwise-lda")),
    "10 cases in 200": Scenario(200, partial(classes, effect=0.8, shares=(0.95, 0.05)), step("stepwise-lda")),
    "9 cases in 60": Scenario(60, partial(classes, effect=1.0, shares=(0.85, 0.15)), SIGNATURE),
    "20 cases in 100, dense": Scenario(
        100, partial(classes, effect=0.5, shares=(0.8, 0.2)), step("shrunken-centroids")
    ),
    "3 classes": Scenario(60, partial(classes, effect=0.9, shares=(0.5, 0.3, 0.2)), step("shrunken-centroids")),
    "30 patients, twice": Scenario(
        60, partial(classes, effect=0.9, copies=2), step("stepwise-lda"), {"group": "patient"}
    ),
    "half held out": Scenario(80, partial(classes, effect=0.8), step("stepwise-lda"), {"split_column": "part"}),
    "a number, 40 samples": Scenario(40, partial(numbers, effect=0.5), step("ridge")),
    "a number, noise": Scenario(60, partial(numbers, effect=0), step("ridge")),
    "a number, 150 samples": Scenario(150, partial(numbers, effect=0.4), step("lasso")),
    "a skewed number": Scenario(80, partial(numbers, effect=0.6, skew=0.7), step("ridge")),
    "a very skewed number": Scenario(70, partial(numbers, effect=0.4, skew=1.0), step("ridge")),
    "a number, half held out": Scenario(100, partial(numbers, effect=0.5), step("ridge"), {"split_column": "part"}),
    "12 families": Scenario(120, partial(sibs, size=10), step("gblup"), {"group": "family"}),
    "survival, 70 samples": Scenario(70, partial(times, effect=0.9, n_features=100), step("stepwise-cox"), TIMED),
    "survival, few events": Scenario(
        120, partial(times, effect=0.6, n_features=100, follow_up=1.0), step("stepwise-cox"), TIMED
    ),
}
