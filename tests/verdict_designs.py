"""Small simulated studies that judge the verdict: some with a signal, and some whose features add nothing."""

from functools import partial

import numpy as np

import genoframe as gf
from genoframe.report.verdict import verdict
from scenarios import SIGNATURE, Scenario
from support import dataset, siblings

N_FEATURES = 60


def shifted(rng, n_samples, effect, n_features=1200):
    """Two equal classes, which differ in 25 genes."""
    y = np.arange(n_samples) % 2
    X = np.random.default_rng(9).normal(8, 1.5, n_features) + rng.normal(size=(n_samples, n_features))
    X[:, :25] += effect * y[:, None]
    return dataset(X, y=y)


def _noise(rng, n_samples):
    return 8 + rng.normal(size=(n_samples, N_FEATURES))


def _effects(rng, labels, size=1.0):
    return size * rng.normal(size=(labels.max() + 1, N_FEATURES))[labels]


def classes(rng, n_samples, counts):
    return dataset(_noise(rng, n_samples), y=np.repeat(np.arange(len(counts)), counts))


def replicates(rng, n_samples):
    """One to three samples of each patient."""
    patient = np.repeat(np.arange(n_samples // 2), np.resize([1, 2, 3], n_samples // 2))
    return dataset(_noise(rng, len(patient)) + _effects(rng, patient), y=patient % 2, patient=patient)


def pairs(rng, n_samples):
    patient = np.arange(n_samples) // 2
    return dataset(_noise(rng, n_samples) + _effects(rng, patient), y=np.arange(n_samples) % 2, patient=patient)


def with_covariate(rng, n_samples, number=False, effect=0.0):
    """Ten genes follow a covariate that predicts the outcome. With an `effect`, ten others add to it."""
    X, own = _noise(rng, n_samples), rng.normal(size=n_samples)
    z = 2.0 * (np.arange(n_samples) % 3 == 0) if number else rng.normal(size=n_samples)
    X[:, :10] += z[:, None]
    X[:, 10:20] += effect * own[:, None]
    liability = 1.2 * z + own
    return dataset(X, y=liability if number else (liability > np.median(liability)) * 1, z=z)


def families(rng, n_samples):
    """Sibs share an environment, and no SNP has an effect."""
    X, family = siblings(n_samples // 8, 8, N_FEATURES, rng.integers(2**32))
    return dataset(X, y=rng.normal(size=family.max() + 1)[family] + rng.normal(size=n_samples), family=family)


def skewed(rng, n_samples):
    return dataset(_noise(rng, n_samples), y=rng.lognormal(0, 1.2, n_samples))


def censored(rng, n_samples):
    times, ends = rng.exponential(size=n_samples), rng.uniform(0.1, 1.5, n_samples)
    return dataset(_noise(rng, n_samples), y=np.minimum(times, ends), event=(times <= ends) * 1)


def batches(rng, n_samples, shares, effect=0.0):
    """Each batch shifts every gene, and has its own share of cases."""
    size = n_samples // len(shares)
    batch, y = np.arange(n_samples) // size, np.concatenate([np.arange(size) < share * size for share in shares]) * 1
    X = _noise(rng, n_samples) + _effects(rng, batch, 0.6)
    X[:, :10] += effect * y[:, None]
    return dataset(X, y=y, batch=[f"b{code}" for code in batch])


LDA, RIDGE, GBLUP = (partial(gf.create, name) for name in ("stepwise-lda", "ridge", "gblup"))
# The effects give the final models an AUC of about 0.95, 0.85 and 0.82.
SIGNALS = {
    "24 samples": Scenario(24, partial(shifted, effect=1.05), SIGNATURE),
    "40 samples": Scenario(40, partial(shifted, effect=0.78), SIGNATURE),
    "80 samples": Scenario(80, partial(shifted, effect=0.585), SIGNATURE),
}
NULLS = {
    "24 samples": Scenario(24, partial(classes, counts=(12, 12)), SIGNATURE),
    "6 cases in 80": Scenario(80, partial(classes, counts=(74, 6)), LDA),
    "replicates": Scenario(42, replicates, LDA, {"group": "patient"}),
    "genes that follow a covariate": Scenario(50, with_covariate, LDA, {"covariates": "z"}),
    "8 families": Scenario(64, families, GBLUP, {"group": "family"}),
    "a skewed number": Scenario(40, skewed, RIDGE),
    "censoring": Scenario(50, censored, partial(gf.create, "stepwise-cox", max_genes=5), {"event": "event"}),
    "named batches": Scenario(40, partial(batches, shares=(0.25, 0.75)), LDA, {"batch": "batch"}),
    "batches that are not named": Scenario(40, partial(batches, shares=(0.25, 0.75)), LDA),
    "3 cohorts": Scenario(60, partial(batches, shares=(0.25, 0.5, 0.75)), LDA, {"cohort": "batch"}),
    "a number and a binary covariate": Scenario(45, partial(with_covariate, number=True), RIDGE, {"covariates": "z"}),
    "pairs": Scenario(30, pairs, LDA, {"group": "patient"}),
    "3 classes, dense model": Scenario(
        45, partial(classes, counts=(22, 15, 8)), partial(gf.create, "shrunken-centroids")
    ),
}


def evaluated(scenario, seed, **settings):
    data = scenario.draw(np.random.default_rng((seed, 3)), scenario.n_samples)
    return gf.evaluate(scenario.learner(), data, "y", **scenario.settings | {"n_jobs": 1} | settings)


def status(evaluation):
    return verdict(evaluation, "y").status
