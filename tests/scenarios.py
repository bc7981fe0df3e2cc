"""Awkward designs that judge the intervals. No constant of the product may be chosen on their seeds from 1000.

Each draws a study of any size from a fixed population, so that a large fresh sample gives a model's true score.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

import genoframe as gf

N_FEATURES = 80
EFFECTS = np.r_[np.linspace(1, 0.3, 8) * np.resize([1, -1], 8), np.zeros(N_FEATURES - 8)]


def _genes(rng, n_samples):
    """Neighbours correlate at 0.5, and the genes differ in spread."""
    noise = rng.normal(size=(n_samples, N_FEATURES))
    for gene in range(1, N_FEATURES):
        noise[:, gene] = 0.5 * noise[:, gene - 1] + 0.75**0.5 * noise[:, gene]
    return noise * np.resize([1, 0.7, 1.3], N_FEATURES)


def _dataset(X, y, **columns):
    return gf.Dataset(X, {"sample_id": [f"s{index:05}" for index in range(len(X))], "y": y, **columns})


def _labels(rng, n_samples, shares):
    edges = np.round(np.cumsum(shares) * n_samples)
    return rng.permutation(np.searchsorted(edges, np.arange(n_samples), side="right"))


def classes(rng, n_samples, effect, shares=(0.5, 0.5)):
    y = _labels(rng, n_samples, shares)
    centres = np.array([np.roll(EFFECTS, 8 * (code - 1)) * (code > 0) for code in range(len(shares))])
    return _dataset(
        7 + _genes(rng, n_samples) + effect * centres[y], y, part=np.resize(["train"] * 2 + ["test"], len(y))
    )


def skewed(rng, n_samples, shape):
    X = _genes(rng, n_samples)
    liability = 0.45 * X @ EFFECTS + 0.7 * rng.normal(size=n_samples)
    y = np.exp(liability) if shape == "log-normal" else rng.gamma(2, np.exp(0.6 * liability))
    return _dataset(7 + X, y)


def sites(rng, n_samples, size):
    """Each site shifts every gene, and has a prevalence of its own."""
    site = np.arange(n_samples) // size
    y = (rng.random(n_samples) < rng.beta(4, 5, site.max() + 1)[site]) * 1
    shifts = 0.5 * rng.normal(size=(site.max() + 1, N_FEATURES))
    return _dataset(7 + _genes(rng, n_samples) + shifts[site] + 0.7 * y[:, None] * EFFECTS, y, site=site)


def families(rng, n_samples, size):
    """Full sibs, who share an environment too."""
    family = np.arange(n_samples) // size
    parents = rng.binomial(2, np.linspace(0.2, 0.5, N_FEATURES), (2, family.max() + 1, N_FEATURES))
    X = rng.binomial(1, parents[:, family] / 2).sum(axis=0)
    y = X @ EFFECTS + 0.6 * rng.normal(size=family.max() + 1)[family] + rng.normal(size=n_samples)
    return _dataset(X.astype(np.int8), y, family=family)


def with_covariates(rng, n_samples, number):
    X, age, smoker = _genes(rng, n_samples), rng.normal(60, 10, n_samples), rng.random(n_samples) < 0.3
    liability = 0.6 * X @ EFFECTS + 0.06 * (age - 60) + 1.5 * smoker
    y = liability + rng.normal(size=n_samples) if number else (liability + rng.logistic(size=n_samples) > 1.5) * 1
    return _dataset(7 + X, y, age=age, smoker=np.where(smoker, "yes", "no"))


def censored(rng, n_samples, effect, follow_up):
    """Weibull times in whole months, so that many are tied."""
    X = _genes(rng, n_samples)
    times = 24 * rng.exponential(np.exp(-effect * X @ EFFECTS)) ** 0.7
    ends = rng.uniform(3, follow_up, n_samples)
    return _dataset(7 + X, np.ceil(np.minimum(times, ends)), event=(times <= ends) * 1)


def remeasured(rng, n_samples):
    """One to three samples of each patient."""
    patient = np.repeat(np.arange(n_samples // 2), np.resize([1, 2, 3], n_samples // 2))
    y = _labels(rng, patient.max() + 1, (0.6, 0.4))
    X = _genes(rng, len(y)) + 0.9 * y[:, None] * EFFECTS
    return _dataset(7 + X[patient] + 0.5 * _genes(rng, len(patient)), y[patient], patient=patient)


@dataclass(frozen=True)
class Scenario:
    n_samples: int
    draw: Callable
    learner: Callable
    settings: dict = field(default_factory=dict)


def _step(name, **parameters):
    return partial(gf.create, name, **parameters)


SIGNATURE = partial(gf.recipe, "signature")
BOTH = {"covariates": ["age", "smoker"]}
TIMED = {"event": "event", "horizon": 12}
SCENARIOS = {
    "9 cases in 300": Scenario(300, partial(classes, effect=0.7, shares=(0.97, 0.03)), SIGNATURE),
    "12 cases in 120": Scenario(120, partial(classes, effect=0.6, shares=(0.9, 0.1)), _step("shrunken-centroids")),
    "log-normal trait": Scenario(100, partial(skewed, shape="log-normal"), _step("ridge")),
    "gamma trait": Scenario(200, partial(skewed, shape="gamma"), _step("lasso")),
    "log-normal trait, GBLUP": Scenario(60, partial(skewed, shape="log-normal"), _step("gblup")),
    "gamma trait, ridge": Scenario(50, partial(skewed, shape="gamma"), _step("ridge")),
    "6 sites": Scenario(150, partial(sites, size=25), _step("stepwise-lda"), {"group": "site"}),
    "8 families": Scenario(160, partial(families, size=20), _step("gblup"), {"group": "family"}),
    "4 classes": Scenario(80, partial(classes, effect=0.8, shares=(0.45, 0.3, 0.15, 0.1)), _step("shrunken-centroids")),
    "classes with covariates": Scenario(150, partial(with_covariates, number=False), SIGNATURE, BOTH),
    "number with covariates": Scenario(70, partial(with_covariates, number=True), _step("ridge"), BOTH),
    "nearest neighbours": Scenario(60, partial(classes, effect=0.8), _step("knn")),
    "forest": Scenario(
        100, partial(classes, effect=0.6, shares=(0.7, 0.3)), _step("forest-classifier", n_estimators=60)
    ),
    "30 samples, strong signal": Scenario(30, partial(classes, effect=1.5), _step("linear-svm")),
    "10 repeats, weak signal": Scenario(50, partial(classes, effect=0.45), _step("stepwise-lda"), {"repeats": 10}),
    "one test set": Scenario(
        120, partial(classes, effect=0.7, shares=(0.75, 0.25)), SIGNATURE, {"split_column": "part"}
    ),
    "36 patients, remeasured": Scenario(72, remeasured, _step("stepwise-lda"), {"group": "patient"}),
    "survival, tied times": Scenario(90, partial(censored, effect=1.3, follow_up=60), _step("stepwise-cox"), TIMED),
    "survival, short follow-up": Scenario(150, partial(censored, effect=0.5, follow_up=20), SIGNATURE, TIMED),
}
