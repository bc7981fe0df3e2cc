"""Tells whether several data files are cohorts, or assays of the same samples."""

from collections.abc import Callable, Collection, Sequence
from itertools import combinations

import numpy as np

from ..assays.matching import common_with
from ..base.errors import GenoframeError
from ..data.dataset import Dataset
from ..io.names import respelled
from .similarity import connected

FILES_ARE = ("assays", "cohorts")


def n_shared(first: Dataset, second: Dataset) -> int:
    """The number of sample ids that both have."""
    return len({*map(respelled, first.sample_ids)} & {*map(respelled, second.sample_ids)})


def has_column(data: Dataset, names: Collection[str]) -> bool:
    """Whether its samples or their records have any of these columns."""
    return any(name in table.column_names for table in (data.samples, *data.tables.values()) for name in names)


def are_assays(first: Dataset, second: Dataset, targets: Collection[str], has_one_sheet: bool) -> bool:
    """Whether two files measure different things in the same samples. Cohorts too may both number theirs from 1."""
    if not (shared := n_shared(first, second)):
        return False
    if first.assay != second.assay or not _share_features(first, second):
        return True
    # RNA and proteins can share their genes' names. An id is then one individual if it has only one outcome to get.
    has_one_outcome = has_one_sheet or not (has_column(first, targets) and has_column(second, targets))
    return has_one_outcome and 2 * shared > min(first.shape[0], second.shape[0])


def _share_features(first: Dataset, second: Dataset) -> bool:
    try:
        common_with(first.take([0]), second)
    except GenoframeError:
        return False
    return True


def linked(files: Sequence[Dataset], is_link: Callable[[Dataset, Dataset], object]) -> list[list[int]]:
    """The positions of the files in each set that the links join, in order."""
    pairs = [(i, j) for i, j in combinations(range(len(files)), 2) if is_link(files[i], files[j])]
    codes = connected(len(files), *np.array(pairs, int).reshape(-1, 2).T)
    return [np.flatnonzero(codes == code).tolist() for code in dict.fromkeys(codes.tolist())]
