"""The built-in splitters, and scikit-learn's in the same form.

A splitter is a function that gives the splits of one repeat. It is passed those of these keywords that it names:
`strata`, `groups` and `cohorts` (codes, one per sample), `labels` and `column` (the split column's values and name),
`periods` and `environments` (from `forward` and `new_environments`), `individuals` (codes, which repeat where an entry
is an individual in one environment), `folds`, `test_size`, and `seed` (for `numpy.random.default_rng`). One that names
`seed` is run for each repeat.
"""

import warnings
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..base.arrays import Array
from ..base.errors import GenoframeError, counted, listing
from ..base.outputs import Note
from .splits import Split, holdout, kfold

TRAINING_LABELS = ("train", "discovery")
TEST_LABELS = ("test", "valid", "hold", "replicat")


@dataclass(frozen=True)
class Splits:
    """One repeat's splits with their description, which a splitter may return in place of a bare list.

    Parameters
    ----------
    splits : iterable of Split
        For each fold, the positions of the training samples and of the test samples.
    description : str
        The words that follow "by" in the report, such as "5-fold cross-validation".
    notes : tuple of Note, default=()
        Anything that the user should know about the splits.
    """

    splits: Iterable[Split]
    description: str
    notes: tuple[Note, ...] = ()


def k_fold(strata: Array, folds: int, seed: Any, groups: Array | None = None) -> Splits:
    """Split by stratified k-fold cross-validation, keeping groups whole. This is the usual default.

    Parameters
    ----------
    strata : ndarray of int of shape (n_samples,)
        Each sample's stratum, such as its class.
    folds : int
        The number of folds. There are fewer, with a note, if there are fewer groups.
    seed : int or sequence of int
        The seed of this repeat.
    groups : ndarray of int of shape (n_samples,), optional
        Each sample's group. By default each sample is its own.

    Returns
    -------
    Splits
        One split for each fold, so that every sample is tested once.
    """
    splits = kfold(strata, groups, folds, seed)
    fewer = Note(f"There are only {len(splits)} independent groups of samples, so there are {len(splits)} folds.")
    return Splits(splits, f"{len(splits)}-fold cross-validation", (fewer,) if len(splits) < folds else ())


def monte_carlo(strata: Array, seed: Any, groups: Array | None = None, test_size: float = 0.3) -> Splits:
    """Hold out a random, stratified part of the samples in each repeat, keeping groups whole.

    It is the default when a run sets `test_size`.

    Parameters
    ----------
    strata : ndarray of int of shape (n_samples,)
        Each sample's stratum, such as its class.
    seed : int or sequence of int
        The seed of this repeat.
    groups : ndarray of int of shape (n_samples,), optional
        Each sample's group. By default each sample is its own.
    test_size : float, default=0.3
        About what fraction of the samples to hold out.

    Returns
    -------
    Splits
        A single split.
    """
    return Splits([holdout(strata, groups, test_size, seed)], f"random splitting, with {test_size:.0%} held out")


def by_column(labels: list[str | None], column: str) -> Splits:
    """Split as a column of the sample sheet says. It is the default when a run sets `split_column`.

    If some values start with "train" or "discovery", in any case, those samples are the training set. The test set is
    then the samples whose values start with "test", "valid", "hold" or "replicat" or, if there are none, all the
    others. Without training values, each value is held out in turn.

    Parameters
    ----------
    labels : list of str or None
        Each sample's value in the column. A sample with None is not used.
    column : str
        The column's name, for messages.

    Returns
    -------
    Splits
        One split, or one for each value, with a note of any samples that are not used.

    Raises
    ------
    GenoframeError
        If the column has fewer than two values.
    """
    texts = np.array([label or "" for label in labels])
    known = texts != ""
    values = sorted(set(filter(None, labels)), key=lambda text: (len(text), text))
    if len(values) < 2:
        raise GenoframeError(f"The split column '{column}' needs two values or more, such as train and test.")
    if training := [value for value in values if value.lower().startswith(TRAINING_LABELS)]:
        others = [value for value in values if value not in training]
        tested = [value for value in others if value.lower().startswith(TEST_LABELS)] or others
        known = np.isin(texts, training + tested)
        tests = [np.isin(texts, tested)]
        text = f"testing on the samples whose '{column}' is {listing(tested)}"
    else:
        tests = [texts == value for value in values]
        text = f"holding out each of the {len(values)} values of '{column}'"
    n_unused = counted(int((~known).sum()), "sample")
    unused = Note(f"Validation leaves out {n_unused} whose '{column}' is missing, or names neither training nor test.")
    splits = [(np.flatnonzero(known & ~test), np.flatnonzero(test)) for test in tests]
    return Splits(splits, text, () if known.all() else (unused,))


def by_cohort(cohorts: Array) -> Splits:
    """Hold out each cohort in turn. It is the default when a run has several cohorts.

    Parameters
    ----------
    cohorts : ndarray of int of shape (n_samples,)
        Each sample's cohort.

    Returns
    -------
    Splits
        One split for each cohort.

    Raises
    ------
    GenoframeError
        If there is only one cohort.
    """
    if len(codes := np.unique(cohorts)) < 2:
        raise GenoframeError("There is only one cohort, so none can be held out. Leave the splitter out.")
    splits = [(np.flatnonzero(cohorts != code), np.flatnonzero(cohorts == code)) for code in codes]
    return Splits(splits, f"holding out each of the {len(codes)} cohorts")


def forward(periods: Array) -> Splits:
    """Predict each period from all the earlier ones. It is the default when a run sets `forward`.

    Parameters
    ----------
    periods : ndarray of int of shape (n_samples,)
        Each sample's period, in the order of time. The first is used only for training.

    Returns
    -------
    Splits
        One split for each period after the first.
    """
    splits = [
        (np.flatnonzero(periods < period), np.flatnonzero(periods == period)) for period in np.unique(periods)[1:]
    ]
    return Splits(splits, f"forward validation, predicting {counted(len(splits), 'period')} from earlier ones")


def by_environment(strata: Array, environments: Array, folds: int, seed: Any) -> Splits:
    """Hold out whole environments. It is the default when a run sets `new_environments`.

    Each entry is one individual in one environment. An individual's records from the other environments stay in
    training.

    Parameters
    ----------
    strata : ndarray of int of shape (n_entries,)
        Each entry's stratum.
    environments : ndarray of shape (n_entries,)
        Each entry's environment.
    folds : int
        The number of folds. There are fewer if there are fewer environments.
    seed : int or sequence of int
        The seed of this repeat.

    Returns
    -------
    Splits
        One split for each fold of environments.
    """
    splits = kfold(strata, environments, folds, seed)
    return Splits(
        splits, f"holding out environments in {len(splits)} folds, with the same individuals in training and testing"
    )


def sparse_testing(individuals: Array, environments: Array, folds: int, seed: Any) -> Splits:
    """Deal each individual's environments out among the folds. It is the default when a run sets `sparse_testing`.

    Each entry is one individual in one environment. One that was grown in a single environment only trains.

    Parameters
    ----------
    individuals : ndarray of int of shape (n_entries,)
        Each entry's individual.
    environments : ndarray of shape (n_entries,)
        Each entry's environment.
    folds : int
        The number of folds.
    seed : int or sequence of int
        The seed of this repeat.

    Returns
    -------
    Splits
        One split for each fold. A tested individual keeps some of its environments in training.

    Raises
    ------
    GenoframeError
        If no individual was grown in two environments.
    """
    rng, counts = np.random.default_rng(seed), np.bincount(individuals)
    if counts.max() < 2:
        raise GenoframeError("Sparse testing needs lines that were grown in two environments or more.")
    order = np.lexsort([rng.random(len(environments)), rng.permutation(len(counts))[individuals]])
    order = order[counts[individuals[order]] > 1]
    places = np.full(len(individuals), -1)
    places[order] = np.arange(len(order)) % folds
    splits = [(np.flatnonzero(places != fold), np.flatnonzero(places == fold)) for fold in range(places.max() + 1)]
    return Splits(splits, f"sparse testing in {len(splits)} folds, predicting lines where they were not grown")


def from_scikit_learn(
    splitter: Any, strata: Array, groups: Array | None, rows: Array, n_rows: int, seed: int
) -> Splits:
    """All the splits of a scikit-learn splitter. The samples are the `rows` of a Dataset of `n_rows`."""
    from sklearn.model_selection import PredefinedSplit, TimeSeriesSplit

    name, splitter = type(splitter).__name__, deepcopy(splitter)
    if getattr(splitter, "random_state", 0) is None:
        splitter.random_state = seed
    try:
        with warnings.catch_warnings():
            # Both are checked afterwards, for every splitter.
            warnings.filterwarnings("ignore", "The groups parameter is ignored|The least populated class")
            if not isinstance(splitter, PredefinedSplit | TimeSeriesSplit):
                return Splits(list(splitter.split(np.zeros((len(strata), 1)), strata, groups)), name)
            # These two refer to positions in the user's Dataset, which is not in the order of the ids.
            if len(getattr(splitter, "test_fold", range(n_rows))) != n_rows:
                raise ValueError(f"it needs a fold for each of the {n_rows} samples")
            found = [[np.flatnonzero(np.isin(rows, side)) for side in split] for split in splitter.split(range(n_rows))]
            return Splits([(train, test) for train, test in found], name)
    except ValueError as error:
        remedy = " Name a group column." if groups is None and "groups" in str(error) else ""
        raise GenoframeError(
            f"The splitter {name} cannot split these samples: {str(error).rstrip('.')}.{remedy}"
        ) from error
