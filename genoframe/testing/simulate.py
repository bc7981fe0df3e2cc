"""Small studies with a known signal."""

import numpy as np

from ..base.arrays import Array
from ..data.dataset import Dataset


def _samples(signal: Array, n_classes: int, rng: np.random.Generator) -> dict[str, object]:
    """The sample columns of a simulated study whose outcome is `signal`."""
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
    """Simulate a small gene expression study, in which the first five genes follow the outcome.

    Values are on a log scale, with means from 6 to 10 and independent noise of standard deviation 1.

    Parameters
    ----------
    n_samples : int, default=48
        The number of samples.
    n_features : int, default=40
        The number of genes.
    n_classes : int, default=2
        The number of equally large classes into which the outcome is cut.
    effect : float, default=2.0
        How far the five genes move, alternately up and down, for each unit of the outcome. 0 gives pure noise.
    seed : int, default=0
        The seed of the random numbers.

    Returns
    -------
    Dataset
        The sample columns are `value` (the standard normal outcome), `label` (its class: A, B and so on, from low to
        high), `patient` (pairs of samples), `age` (unrelated to the outcome) and `split` (train, or test for about a
        quarter). The features have `feature_id` and `symbol`.

    Examples
    --------
    >>> from genoframe.testing import simulate_expression
    >>> data = simulate_expression(n_samples=20, n_features=100)
    >>> data.X.shape
    (20, 100)
    >>> data.samples.column_names
    ['sample_id', 'label', 'value', 'patient', 'age', 'split']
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
    """Simulate a small SNP study, in which the first three SNPs have additive effects on the outcome.

    The SNPs are independent, with allele frequencies from 0.2 to 0.8 and no missing genotypes.

    Parameters
    ----------
    n_samples : int, default=48
        The number of individuals.
    n_features : int, default=40
        The number of SNPs, which lie 10 kb apart on two chromosomes.
    n_classes : int, default=2
        The number of equally large classes into which the outcome is cut.
    effect : float, default=2.0
        What each copy of those three alleles adds to the outcome, whose noise has standard deviation 1.
    seed : int, default=0
        The seed of the random numbers.

    Returns
    -------
    Dataset
        int8 genotypes, with the sample columns of `simulate_expression`. The features have `feature_id`, `chromosome`,
        `position`, `allele` and `other_allele`.

    Examples
    --------
    >>> from genoframe.testing import simulate_genotypes
    >>> data = simulate_genotypes()
    >>> data.kind, data.X.shape
    ('genotypes', (48, 40))
    """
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
