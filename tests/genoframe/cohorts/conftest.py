import numpy as np
import pytest

import genoframe as gf

N_EFFECTS = 20


def simulate(seed, n=80, laboratory=None, mix=(0.5, 0.5), n_features=1200, effect=1.0, noise=0.7):
    """A cohort of log values. Each laboratory has its own level, scale, and shift and gain of each gene."""
    genes, rng = np.random.default_rng(n_features), np.random.default_rng(seed)
    profile, spreads = genes.normal(8, 2, n_features), genes.uniform(0.4, 0.8, n_features)
    if mix is None:
        y = rng.normal(size=n)
        signal = y[:, None] * (np.arange(n_features) < N_EFFECTS)
    else:
        y = rng.permutation(np.searchsorted(np.cumsum(mix), (np.arange(n) + 0.5) / n))
        signal = 1.5 * (np.arange(n_features) // N_EFFECTS + 1 == y[:, None])
    values = spreads * (rng.normal(size=(n, n_features)) + effect * signal * (-1) ** np.arange(n_features))
    if laboratory is not None:
        own = np.random.default_rng(1000 + laboratory)
        values = values * own.lognormal(0, 0.2, n_features) + own.normal(0, noise, n_features)
        X = (profile + values) * own.uniform(0.7, 1.3) + own.normal(0, 1)
    else:
        X = profile + values
    samples = {
        "sample_id": [f"s{seed}-{row:03}" for row in range(n)],
        "label": y if mix is None else np.array(["control", "case", "other"])[y],
    }
    return gf.Dataset(X.astype("f4"), samples, {"feature_id": [f"g{column:04}" for column in range(n_features)]})


@pytest.fixture(scope="session")
def cohort():
    return simulate


@pytest.fixture(scope="session")
def model():
    return gf.train("signature", simulate(0, 120), "label")


@pytest.fixture(scope="session")
def changed():
    return lambda data, X: gf.Dataset(X, data.samples, data.features)
