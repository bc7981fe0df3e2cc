"""Grows the forest and predicts, and lays the results out as the lines of Nimbus's five files."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

import genoframe as gf

from .config import FOREST_FILE, Config
from .forest_file import StoredForest, from_trees
from .number_formats import decimals_for, number_text, share_text
from .samples import Samples

ERRORS_FILE = "generalization_errors.txt"
IMPORTANCES_FILE = "snp_importances.txt"
TRAINING_FILE = "training_file_predictions.txt"
TESTING_FILE = "testing_file_predictions.txt"
DEFAULT_MTRY = 60


@dataclass
class Results:
    """The lines of each output file by its name, and what is printed at the end."""

    files: dict[str, Iterable[str]] = field(default_factory=dict)
    summary: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def train(config: Config, samples: Samples, results: Results, seed: int, jobs: int) -> StoredForest:
    """Grow a forest, and add the training files, the summary and any notes to `results`."""
    n_snps = samples.X.shape[1]
    if config.mtry and config.mtry > n_snps:
        raise gf.GenoframeError(
            f"{config.path}: forest.SNP_sample_size_mtry is {config.mtry}, but there are {n_snps} SNPs. Lower it."
        )
    forest = gf.create(
        "forest-classifier" if config.classes else "forest-regressor",
        n_estimators=config.n_trees,
        max_features=config.mtry or min(DEFAULT_MTRY, n_snps),
        min_samples_split=max(2, config.node_min_size),
        importance=config.importances,
        n_jobs=jobs,
        random_state=seed,
    ).fit(samples.X, samples.y)

    if config.classes:
        measure, unknown = "error rate", "NA"
        error_decimals = 5
        rng = np.random.default_rng(seed)
        leaf_values = _majority(forest, forest.trees_["leaf_values"], rng)
        is_unscored = np.isnan(forest.oob_decision_function_[:, 0])
        winners = _majority(forest, forest.oob_decision_function_, rng)
        predictions = np.where(is_unscored, unknown, np.array(config.classes)[winners]).tolist()
    else:
        spread = _spread(samples.y)
        decimals = decimals_for(spread)
        error_decimals = decimals_for(spread**2)
        measure, unknown = "mean squared error", "NaN"
        leaf_values = np.array([round(value, decimals) for value in forest.trees_["leaf_values"][:, 0].tolist()])
        is_unscored = np.isnan(forest.oob_prediction_)
        predictions = [number_text(value, decimals) for value in forest.oob_prediction_]

    stored = from_trees(forest.trees_, leaf_values, config.classes, samples.X)
    results.files[FOREST_FILE] = stored.lines()
    results.files[ERRORS_FILE] = _numbered("generalization error for tree", forest.tree_errors_, error_decimals)
    results.files[TRAINING_FILE] = map(" ".join, zip(samples.ids, predictions, strict=True))
    if config.importances:
        results.files[IMPORTANCES_FILE] = _numbered("SNP", forest.feature_importances_, error_decimals)
    results.summary += [
        f"Grew {gf.counted(config.n_trees, 'tree')} on {gf.counted(len(samples.ids), 'individual')} and "
        f"{gf.counted(n_snps, 'SNP')}, with seed {seed}.",
        f"Out-of-bag {measure} of the forest: {number_text(forest.oob_error_, error_decimals)}",
    ]
    if is_unscored.any():
        results.notes.append(
            f"The training prediction is {unknown} for {gf.counted(int(is_unscored.sum()), 'individual')} that no "
            "tree left out of its bag. Raise forest.forest_size."
        )
    return stored


def _spread(values: gf.Array) -> float:
    """The standard deviation, or the size of a constant."""
    return float(values.std() if np.ptp(values) else abs(values[0]))


def _majority(forest: Any, shares: gf.Array, rng: np.random.Generator) -> gf.Array:
    """The class with the highest share in each row, with ties drawn at random."""
    is_highest = shares == shares.max(axis=1, keepdims=True)
    # Noise below 1 orders the highest classes at random, and lifts no other above them.
    winners = (is_highest + rng.random(shares.shape)).argmax(axis=1)
    return np.asarray(forest.classes_[winners])


def _numbered(words: str, values: gf.Array, decimals: int) -> Iterable[str]:
    """A line "WORDS N: VALUE" for each value, numbered from 1."""
    return (f"{words} {number}: {number_text(value, decimals)}" for number, value in enumerate(values, 1))


def predict(forest: StoredForest, samples: Samples) -> list[str]:
    """The lines of the testing predictions."""
    n_trees = len(forest.roots)
    leaf_values = forest.values[(forest.snps < 0) & ~np.isnan(forest.values)]
    decimals = decimals_for(_spread(leaf_values))
    texts = []
    for rows in gf.blocks(len(samples.X), n_trees, 1 << 18):
        for leaves in forest.leaves(samples.X[rows]):
            if forest.classes:
                votes = np.bincount(leaves.astype(int), minlength=len(forest.classes)).tolist()
                shares = zip(forest.classes, votes, strict=True)
                texts.append(" , ".join(f"'{label}': {share_text(count, n_trees)}" for label, count in shares))
            else:
                texts.append(number_text(leaves.mean(), decimals))
    return list(map(" ".join, zip(samples.ids, texts, strict=True)))


def compare_frequencies(forest: StoredForest, X: gf.Array, path: Path) -> list[str]:
    """A note if some allele frequencies in `X` are far from those in training; an error if they are unrelated.

    SNPs have no names here, so allele frequencies are the only sign of another order or counted allele.
    """
    if forest.training_means is None:
        return []
    expected, observed = forest.training_means, X.mean(axis=0)
    # A genotype's variance is at most 1, so this is four standard errors or more.
    limit = max(0.5, 4 * np.sqrt(1 / len(X) + 1 / forest.n_training))
    shifted = np.flatnonzero(np.abs(observed - expected) > limit)
    if not len(shifted):
        return []
    finding = (
        f"In {path}, the allele frequencies of {gf.counted(len(shifted), 'SNP')} ({gf.listing(shifted + 1)}) are far "
        "from those in training. Check that both files have the same SNPs, in the same order, counting the same allele."
    )
    # The correlation is at most 0.2. Written without a division, this also holds if either side is constant.
    covariance = np.mean((observed - observed.mean()) * (expected - expected.mean()))
    is_unrelated = covariance <= 0.2 * observed.std() * expected.std()
    if is_unrelated and len(shifted) > len(observed) / 10:
        raise gf.GenoframeError(f"{finding} If they do, pass --no-check-frequencies.")
    return [finding]
