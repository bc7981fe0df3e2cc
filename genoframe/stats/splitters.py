"""The built-in splitters, and scikit-learn's in the same form.

A splitter is a function that gives the splits of one repeat. It is passed those of these keywords that it names:
`strata`, `groups` and `cohorts` (codes, one per sample), `labels` and `column` (the split column's values and name),
`periods` and `environments` (from `forward` and `new_environments`), `folds`, `test_size`, and `seed` (for
`numpy.random.default_rng`). One that names `seed` is called for each repeat.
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
    """What a splitter may return in place of bare splits."""

    splits: Iterable[Split]
    description: str
    """It follows "by" in the report, as in "by 5-fold cross-validation"."""
    notes: tuple[Note, ...] = ()


def k_fold(strata: Array, folds: int, seed: Any, groups: Array | None = None) -> Splits:
    """Shuffled folds that are stratified and keep groups whole."""
    splits = kfold(strata, groups, folds, seed)
    fewer = Note(f"There are only {len(splits)} independent groups of samples, so there are {len(splits)} folds.")
    return Splits(splits, f"{len(splits)}-fold cross-validation", (fewer,) * (len(splits) < folds))


def monte_carlo(strata: Array, seed: Any, groups: Array | None = None, test_size: float = 0.3) -> Splits:
    """One random split for each repeat, stratified and with whole groups."""
    return Splits([holdout(strata, groups, test_size, seed)], f"random splitting, with {test_size:.0%} held out")


def by_column(labels: list[str | None], column: str) -> Splits:
    """The user's own splits: training against test samples, or else each value held out in turn."""
    texts = np.array([label or "" for label in labels])
    known, values = texts != "", sorted(set(filter(None, labels)), key=lambda text: (len(text), text))
    if len(values) < 2:
        raise GenoframeError(f"The split column '{column}' needs two values or more, such as train and test.")
    if training := [value for value in values if value.lower().startswith(TRAINING_LABELS)]:
        others = [value for value in values if value not in training]
        tested = [value for value in others if value.lower().startswith(TEST_LABELS)] or others
        known = np.isin(texts, training + tested)
        tests, text = [np.isin(texts, tested)], f"testing on the samples whose '{column}' is {listing(tested)}"
    else:
        tests = [texts == value for value in values]
        text = f"holding out each of the {len(values)} values of '{column}'"
    unused = Note(f"Not used in validation, by their '{column}': {counted(int((~known).sum()), 'sample')}.")
    splits = [(np.flatnonzero(known & ~test), np.flatnonzero(test)) for test in tests]
    return Splits(splits, text, (unused,) * (not known.all()))


def by_cohort(cohorts: Array) -> Splits:
    """Each cohort held out in turn."""
    if len(codes := np.unique(cohorts)) < 2:
        raise GenoframeError("There is only one cohort, so none can be held out. Leave the splitter out.")
    splits = [(np.flatnonzero(cohorts != code), np.flatnonzero(cohorts == code)) for code in codes]
    return Splits(splits, f"holding out each of the {len(codes)} cohorts")


def forward(periods: Array) -> Splits:
    """Each period after the first, with all those before it for training."""
    splits = [
        (np.flatnonzero(periods < period), np.flatnonzero(periods == period)) for period in np.unique(periods)[1:]
    ]
    return Splits(splits, f"forward validation, predicting {counted(len(splits), 'period')} from the time before")


def by_environment(strata: Array, environments: Array, folds: int, seed: Any) -> Splits:
    """Folds of whole environments. An individual's records in the others are in training."""
    splits = kfold(strata, environments, folds, seed)
    return Splits(splits, f"holding out environments in {len(splits)} folds, with the same lines on both sides")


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
            # Both are looked into afterwards, for every splitter.
            warnings.filterwarnings("ignore", "The groups parameter is ignored|The least populated class")
            if not isinstance(splitter, PredefinedSplit | TimeSeriesSplit):
                return Splits(list(splitter.split(np.zeros((len(strata), 1)), strata, groups)), name)
            # These two speak of positions in the user's Dataset, which is not in the order of the ids.
            if len(getattr(splitter, "test_fold", range(n_rows))) != n_rows:
                raise ValueError(f"it needs a fold for each of the {n_rows} samples")
            found = [[np.flatnonzero(np.isin(rows, side)) for side in split] for split in splitter.split(range(n_rows))]
            return Splits([(train, test) for train, test in found], name)
    except ValueError as error:
        remedy = " Name a group column." if groups is None and "groups" in str(error) else ""
        raise GenoframeError(
            f"The splitter {name} cannot split these samples: {str(error).rstrip('.')}.{remedy}"
        ) from error
