"""Small studies with a known signal."""

import numpy as np

from ..base.arrays import Array
from ..data.dataset import Dataset


def _samples(signal: Array, n_classes: int, rng: np.random.Generator) -> dict[str, object]:
    n_samples = len(signal)
    classes = np.argsort(np.argsort(signal)) * n_classes // n_samples
    return {
        "sample_id": [f"s{index:04}" for index in range(n_samples)],
        "label": [chr(ord("A") + code) for code in classes],
        "value": signal,
        "patient": [f"p{index // 2:04}" for index in range(n_samples)],
        "age": rng.normal(50, 10, n_samples).round(),
        "split": ["test" if index // 2 % 4 == 0 else "train" for index in range(n_samples)],
    }


def simulate_expression(
    n_samples: int = 48, n_features: int = 40, n_classes: int = 2, effect: float = 2.0, seed: int = 0
) -> Dataset:
    """Log values, of which the first five genes follow the outcome by `effect` standard deviations.

    Sample columns: `label` (A, B, ...), `value` (the number that the classes are cut from), `patient` (pairs), `age`
    and `split`.
    """
    rng = np.random.default_rng(seed)
    signal = rng.normal(size=n_samples)
    X = rng.uniform(6, 10, n_features) + rng.normal(size=(n_samples, n_features))
    X[:, :5] += effect * signal[:, None] * np.array([1, -1, 1, -1, 1])[:n_features]
    features = {
        "feature_id": [f"g{index:05}" for index in range(n_features)],
        "symbol": [f"GENE{index}" for index in range(n_features)],
    }
    return Dataset(X, _samples(signal, n_classes, rng), features, "expression")


def simulate_genotypes(
    n_samples: int = 48, n_features: int = 40, n_classes: int = 2, effect: float = 2.0, seed: int = 0
) -> Dataset:
    """SNPs on two chromosomes, of which the first three set the outcome. Sample columns are as for expression."""
    rng = np.random.default_rng(seed)
    X = rng.binomial(2, rng.uniform(0.2, 0.8, n_features), (n_samples, n_features)).astype(np.int8)
    signal = effect * X[:, :3].sum(axis=1) + rng.normal(size=n_samples)
    features = {
        "feature_id": [f"snp{index:05}" for index in range(n_features)],
        "chromosome": [str(1 + 2 * index // n_features) for index in range(n_features)],
        "position": 10_000 * (1 + np.arange(n_features)),
        "allele": ["A"] * n_features,
        "other_allele": ["G"] * n_features,
    }
    return Dataset(X, _samples(signal, n_classes, rng), features, "genotypes")
