"""The unused columns of categories, and what their content says of them. A column's name plays no part here.

A column holds categories if it has at most half as many values as there are samples; numbers must also have no more
levels than samples in each, or be codes. One whose every level lies within one class or range restates the outcome,
unless every class has several levels whose samples are alike in the data. Any other is a suspect only if the held-out
scores depend on it among samples of equal outcome (p < 0.01 over all such columns). With genotypes, a column of many
small levels is named only where other suspects suffice, since r falls within ever closer kin even if all of it is
genetic.
"""

from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from ..base.arrays import Array
from ..base.columns import as_text, folded, is_number_type, numbers_of
from ..stats.effects import less_means
from .settings import Settings

N_SHUFFLES = 20
CLEAR_SPREADS = 5
"""How many standard deviations of the shuffled labels' figures the true labels' must lie above their mean."""
FEWEST_COMPARED, MOST_COMPARED, MOST_VALUES = 30, 500, 300_000
MOST_LEVELS_PER_SAMPLE = 0.75


class Categories(NamedTuple):
    """A column's level for each sample. Numbers are coded in their order, and an empty cell is -1."""

    codes: Array
    are_numbers: bool

    @classmethod
    def of(cls, column: pa.ChunkedArray, name: str) -> Self:
        if are_numbers := is_number_type(column.type):
            values = numbers_of(column, name)
            known = ~np.isnan(values)
        else:
            values = np.array([folded(text or "") for text in as_text(column)])
            known = values != ""
        codes = np.full(len(values), -1)
        codes[known] = np.unique(values[known], return_inverse=True)[1]
        return cls(codes, are_numbers)

    @property
    def are_many(self) -> bool:
        """Whether there are more levels than samples in a level, as for patients and unlike for centres."""
        return bool((self.codes.max() + 1) ** 2 > len(self.codes))

    @property
    def sets(self) -> Array:
        """The levels as codes from 0, where each empty cell has a code of its own."""
        own = np.where(self.codes < 0, self.codes.max() + 1 + np.arange(len(self.codes)), self.codes)
        return np.asarray(np.unique(own, return_inverse=True)[1])


def unused_categories(samples: pa.Table, settings: Settings) -> dict[str, Categories]:
    """The columns with no role, in which samples share their values, in the order of their names."""
    columns = {}
    for name in sorted(set(samples.column_names[1:]) - settings.named_columns - {settings.split_column}):
        column = Categories.of(samples[name], name)
        n_levels = len(np.unique(column.codes))
        if 1 < n_levels <= MOST_LEVELS_PER_SAMPLE * len(column.codes):
            columns[name] = column
    return columns


def is_nested(codes: Array, residuals: Array, strata: Array) -> bool:
    """Whether each level lies within one class or one range of the outcome, as a recoding of the outcome does."""
    # Beside a single value, the empty cell is the other level.
    if codes.max() == 0:
        codes = codes + 1
    n_levels = codes.max() + 1
    known = codes >= 0
    codes = codes[known]
    ranks = np.unique(np.c_[residuals][known], axis=0, return_inverse=True)[1].ravel()
    # One entry for each outcome in each level, in the order of the outcomes.
    ranks, in_order = np.unique(np.c_[ranks, codes], axis=0).T
    are_ranges = np.diff(ranks).all() and 1 + np.count_nonzero(np.diff(in_order)) == n_levels
    are_classes = np.ptp(strata) and len(np.unique(np.c_[codes, strata[known]], axis=0)) == n_levels
    return bool(are_ranges or are_classes)


def between_share(values: Array, codes: Array) -> float:
    """The intraclass correlation of one column or several, by analysis of variance."""
    codes = np.unique(codes, return_inverse=True)[1]
    if codes.max() + 1 == len(codes):
        return 0.0
    within = (less_means(np.c_[values], codes) ** 2).sum() / (len(codes) - codes.max() - 1)
    return float(1 - within / max(np.c_[values].var(axis=0, ddof=1).sum(), 1e-300))


class Likeness:
    """Tests whether the samples of a level are more alike in their data than others of the same outcome are."""

    def __init__(self, profiles: Array, strata: Array) -> None:
        width = np.clip(MOST_VALUES // len(profiles), FEWEST_COMPARED, MOST_COMPARED)
        some = profiles[:, :: 1 + profiles.shape[1] // width].astype(float)
        means = np.nansum(some, axis=0) / np.maximum((~np.isnan(some)).sum(axis=0), 1)
        self.values = less_means(np.nan_to_num(some - means), strata)
        self.strata = strata

    def excess(self, codes: Array) -> float:
        """The intraclass correlation above that of labels which are shuffled within strata; 0 unless it is clear."""
        rng = np.random.default_rng(0)
        rows = np.argsort(self.strata, kind="stable")
        shuffled = np.empty_like(codes)
        shares = []
        for _ in range(N_SHUFFLES):
            shuffled[rows] = codes[np.lexsort([rng.random(len(codes)), self.strata])]
            shares.append(between_share(self.values, shuffled))
        excess = between_share(self.values, codes) - np.mean(shares)
        return float(excess) if excess > CLEAR_SPREADS * np.std(shares) + 1e-9 else 0.0

    def of_sets(self, column: Categories) -> float:
        """The `excess` of a column whose levels are many small sets, such as patients.

        Among rounded measurements, neighbouring values are as alike as equal ones. So for numbers the excess must fall
        by a quarter when neighbours are joined, as it does for ids.
        """
        excess = self.excess(column.sets)
        if excess and column.are_numbers:
            neighbours = Categories(column.codes // 2, True)
            # Joining unrelated sets in pairs halves it, or more.
            return excess if self.excess(neighbours.sets) < 0.75 * excess else 0.0
        return excess
