"""Tells whether several data files are cohorts, or assays of the same samples."""

from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import combinations

import numpy as np

from ..assays.matching import common_with
from ..base.columns import as_text
from ..base.errors import GenoframeError
from ..data.dataset import Dataset
from ..io.names import respelled
from .similarity import connected

FILES_ARE = ("assays", "cohorts")
MOST_SLIPS = 0.1
"""The share of ids whose outcomes may differ between two files by mistake. With more, they are of other people."""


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


def _outcomes(data: Dataset, target: str) -> dict[str, str]:
    """The outcome of each sample that has one, by its respelled id."""
    if target not in data.samples.column_names:
        return {}
    pairs = zip(data.sample_ids, as_text(data.samples[target]), strict=True)
    return {respelled(name): outcome for name, outcome in pairs if outcome}


def _disagree(first: Dataset, second: Dataset, targets: Collection[str]) -> bool:
    """Whether the ids that two files share differ in some target more often than slips would explain."""
    for target in targets:
        one, other = _outcomes(first, target), _outcomes(second, target)
        shared = one.keys() & other.keys()
        if sum(one[name] != other[name] for name in shared) > MOST_SLIPS * len(shared):
            return True
    return False


def cohorts_apart(files: Mapping[str, Dataset], groups: list[list[int]], targets: Collection[str]) -> list[list[int]]:
    """Divide by their outcomes the groups that hold an assay twice, as cohorts do that number their samples alike."""
    names, datasets = list(files), list(files.values())
    divided = []

    def are_rivals(i: int, j: int) -> bool:
        first, second = datasets[i], datasets[j]
        return _disagree(first, second, targets) and first.assay == second.assay and _share_features(first, second)

    for group in groups:
        if not any(are_rivals(*pair) for pair in combinations(group, 2)):
            divided.append(group)
            continue
        own = [datasets[i] for i in group]
        parts = linked(own, lambda first, second: n_shared(first, second) and not _disagree(first, second, targets))
        divided += [[group[i] for i in part] for part in parts]
    for i, j in (pair for group in divided for pair in combinations(group, 2)):
        # Folders of cohorts hold files of the same names, and may list their outcomes in the same order.
        is_namesake = names[i].rpartition("/")[2] == names[j].rpartition("/")[2]
        if are_rivals(i, j) or (is_namesake and _share_features(datasets[i], datasets[j])):
            raise GenoframeError(
                f"{names[i]} and {names[j]} seem to be one assay of two cohorts that use the same ids, so it is not "
                "clear which files belong together. Give each cohort ids of its own, or each file its outcomes "
                "(--samples). If all are of the same samples, give --files-are assays."
            )
    return sorted(divided)
