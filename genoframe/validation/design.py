"""Which samples are held out when. Whatever the splitter, its splits are checked here.

A split that tests a sample which it also trains on is refused, and so is one that divides a named group. Cohorts and
periods cannot be moved, so there the test sample's group is withheld from training. scikit-learn's splitters see the
samples in the order of their ids, except for `PredefinedSplit` and `TimeSeriesSplit`. In a list of splits, a new repeat
starts where a sample is tested for the second time.
"""

from collections.abc import Iterable, Iterator
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from ..base.arrays import Array
from ..base.errors import GenoframeError, counted, listing
from ..base.outputs import Note
from ..base.protocols import call, required, takes
from ..base.registry import current_registry
from ..stats.splits import Split
from ..stats.splitters import Splits, from_scikit_learn
from ..study.settings import Settings
from ..study.study import Study

Item = TypeVar("Item")
# A splitter's keyword, and the name of the setting that supplies it.
SETTINGS = {
    "labels": "split_column",
    "column": "split_column",
    "test_size": "test_size",
    "groups": "group",
    "cohorts": "cohort",
    "periods": "forward",
    "environments": "new_environments",
    "individuals": "sparse_testing",
}


@dataclass(frozen=True)
class Design:
    """`rounds` holds the splits of each repeat. Within a round, no sample is tested twice."""

    rounds: list[list[Split]]
    description: str
    notes: list[Note]

    @property
    def splits(self) -> list[Split]:
        return [split for splits in self.rounds for split in splits]

    def numbered_splits(self) -> Iterator[tuple[int, int, Array, Array]]:
        """Each split's repeat and fold, from 1, and its training and test samples."""
        for repeat, splits in enumerate(self.rounds, 1):
            for fold, (train, test) in enumerate(splits, 1):
                yield repeat, fold, train, test

    def by_round(self, items: Iterable[Item]) -> Iterator[list[tuple[Split, Item]]]:
        """Each round's splits, each with the next of `items`."""
        rest = iter(items)
        return ([(split, next(rest)) for split in splits] for splits in self.rounds)


def design(study: Study, y: Array, settings: Settings, repeats: int) -> Design:
    """The splits that the settings ask for, stratified by `y`."""
    if len(np.unique(study.roles.units)) < 2:
        cause = f"have the same '{settings.group}'" if settings.group else "are repeats of one another"
        raise GenoframeError(f"All samples {cause}, so none can be held out. Validation needs two groups or more.")
    strata = study.outcome.strata(y)
    name, by_repeat, used = _run_splitter(study, strata, settings, repeats)
    withheld: set[int] = set()
    is_fixed = not used.isdisjoint(("cohort", "forward"))
    rounds: list[list[Split]] = []
    for part in by_repeat:
        rounds += _rounds(_checked_splits(part.splits, name, study, settings, withheld, is_fixed))
    distinct = {frozenset((train.tobytes(), test.tobytes()) for train, test in splits) for splits in rounds}
    if len(distinct) == 1:
        # As when each group is a fold: every repeat would be the same.
        rounds = rounds[:1]
    notes = list(dict.fromkeys(note for part in by_repeat for note in part.notes))
    if withheld:
        notes.append(Note(f"Withheld from training, as repeats of test samples: {counted(len(withheld), 'sample')}."))
    tested = np.concatenate([test for one in rounds for _, test in one])
    if len(np.unique(study.roles.units[tested])) == 1:
        text = "The test samples are all of one group, so the intervals describe that group, and not a new one."
        notes.append(Note(text, warning=True))
    if "folds" in used:
        notes += _small_strata(study, strata, len(rounds[0]))
    given = {
        "folds": settings.folds != Settings.folds and not settings.forward,
        "repeats": settings.repeats not in (None, len(rounds)),
    }
    if idle := [f"'{setting}'" for setting in given if given[setting] and setting not in used]:
        notes.append(Note(f"{name} decides on the splits, so {' and '.join(idle)} had no effect.", warning=True))
    times = f"{len(rounds)} x " if len(rounds) > 1 else ""
    whole = f", keeping each {settings.group} whole" if settings.group and study.roles.environments is None else ""
    return Design(rounds, f"{times}{by_repeat[0].description}{whole}", notes)


def _default_splitter(study: Study, settings: Settings) -> str:
    if settings.split_column:
        return "by-column"
    if settings.test_size:
        return "monte-carlo"
    if settings.forward:
        return "forward"
    if settings.sparse_testing:
        return "sparse-testing"
    if settings.new_environments:
        return "by-environment"
    return "by-cohort" if len(study.roles.cohorts) > 1 else "k-fold"


def _run_splitter(study: Study, strata: Array, settings: Settings, repeats: int) -> tuple[str, list[Splits], set[str]]:
    """The splitter's name, what it gives for each repeat, and the settings that it takes."""
    splitter = _default_splitter(study, settings) if settings.splitter is None else settings.splitter
    if isinstance(splitter, str):
        record = current_registry().get(splitter, "splitter")
        own = "" if record.origin == "genoframe" else f" of {record.origin}"
        splitter, title, name = record.load(), f"the splitter {record.name}", f"The splitter '{record.name}'{own}"
    else:
        title = getattr(splitter, "__name__", type(splitter).__name__)
        name = f"The splitter {title}"
    is_function = not hasattr(splitter, "split")
    if isinstance(splitter, type) or (is_function and not callable(splitter)):
        raise GenoframeError(
            f"{name} cannot be used. Give a registered name, a function, or an object such as KFold()."
        )
    offered: dict[str, Any] = {
        "strata": strata,
        "groups": study.roles.groups,
        "cohorts": None if study.roles.cohort is None else np.unique(study.roles.cohort, return_inverse=True)[1],
        "labels": study.split_labels,
        "periods": study.roles.periods,
        "environments": study.roles.environments,
        "individuals": np.unique(study.sample_ids, return_inverse=True)[1],
        "folds": settings.folds,
        "column": settings.split_column,
        "test_size": settings.test_size,
        "seed": settings.seed,
    }
    used = {SETTINGS.get(keyword, keyword) for keyword in offered if is_function and takes(splitter, keyword)}
    held_out = "forward" if settings.forward else "new_environments"
    for setting in ("split_column", "test_size", "sparse_testing", held_out):
        if getattr(settings, setting) and setting not in used:
            raise GenoframeError(f"{name} has no use for '{setting}'. Leave one of the two out.")
    if not is_function:
        roles = study.roles
        splits = from_scikit_learn(splitter, strata, roles.groups, roles.rows, study.matrix.shape[0], study.seed)
        return name, [splits], used
    for keyword in required(splitter):
        if offered.get(keyword) is None:
            raise GenoframeError(f"{name} needs '{SETTINGS.get(keyword, keyword)}', which this run does not have.")
    n_calls = 1
    if "seed" in used:
        used.add("repeats")
        n_calls = repeats
    # It gets copies, which it may shuffle.
    by_repeat = [call(splitter, **deepcopy(offered) | {"seed": (study.seed, repeat)}) for repeat in range(n_calls)]
    return name, [one if isinstance(one, Splits) else Splits(one, title) for one in by_repeat], used


def _checked_splits(
    splits: Any, name: str, study: Study, settings: Settings, withheld: set[int], is_fixed: bool
) -> list[Split]:
    """The splits, checked. A training sample that repeats a test sample is taken out, and added to `withheld`."""
    n_samples = len(study.y)
    named = study.named_groups
    groups = None if study.is_sparse else study.roles.groupings
    checked = []
    if not isinstance(splits, Iterable):
        splits = [None]  # Refused below, like any other malformed split.
    for split in splits:
        is_pair = isinstance(split, tuple | list) and len(split) == 2
        sides = [np.asarray(side) for side in split] if is_pair else []
        if not sides or not all(side.ndim == 1 and (side.dtype.kind in "iu" or not side.size) for side in sides):
            raise GenoframeError(f"{name} must give pairs of arrays: the training and the test samples' positions.")
        both = np.concatenate(sides)
        if len(np.unique(both)) < len(both) or not np.isin(both, np.arange(n_samples)).all():
            raise GenoframeError(
                f"{name} gives a sample twice in one split, or a position outside 0 to {n_samples - 1}."
            )
        train, test = (np.sort(side).astype(np.intp) for side in sides)
        # A group that spans cohorts or periods is withheld like a repeated sample, since the user cannot move it.
        if named is not None and not is_fixed and len(torn := train[np.isin(named[train], named[test])]):
            column = settings.split_column
            remedy = f"Move them in '{column}'" if column else "Use a splitter that keeps groups whole"
            raise GenoframeError(
                f"{name} puts samples of one '{settings.group}' on both sides of a split "
                f"({listing(np.array(study.sample_ids)[torn], 5)}). {remedy}, or leave the splits to genoframe."
            )
        if groups is not None:
            repeats_test = np.isin(groups[train], groups[test])
            withheld.update(train[repeats_test].tolist())
            train = train[~repeats_test]
        if not len(train) or not len(test):
            raise GenoframeError(f"{name} leaves no sample to train on, or none to test.")
        checked.append((train, test))
    if not checked:
        raise GenoframeError(f"{name} gives no split of these samples.")
    return checked


def _rounds(splits: list[Split]) -> list[list[Split]]:
    """Divide a list of splits into rounds. A new one starts where a sample is tested again."""
    rounds: list[list[Split]] = [[]]
    tested: set[int] = set()
    for train, test in splits:
        if not tested.isdisjoint(test.tolist()):
            rounds.append([])
            tested.clear()
        rounds[-1].append((train, test))
        tested.update(test.tolist())
    return rounds


def _small_strata(study: Study, strata: Array, folds: int) -> list[Note]:
    """A warning of the classes that have fewer independent samples than there are folds, if any."""
    names, units = study.outcome.stratum_names, study.roles.units
    sizes = {name: len(np.unique(units[strata == code])) for code, name in enumerate(names)}
    small = [f"{name} ({size})" for name, size in sizes.items() if 0 < size < folds]
    text = (
        f"Classes with fewer independent samples than the {folds} folds: {listing(small)}. Some folds test none "
        "of them, so scores are computed over all folds together, and say little about those classes."
    )
    return [Note(text, warning=True)] if small else []
