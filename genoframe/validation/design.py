"""Which samples are held out when."""

from dataclasses import dataclass

import numpy as np

from ..base.arrays import Array
from ..base.errors import GenoframeError, counted, listing
from ..base.outputs import Note
from ..stats.splits import Split, holdout, kfold
from ..study.settings import Settings
from ..study.study import Study

TRAINING_LABELS = ("train", "discovery")
TEST_LABELS = ("test", "valid", "hold", "replicat")


@dataclass(frozen=True)
class Design:
    """`rounds` holds the splits of each repeat."""

    rounds: list[list[Split]]
    description: str
    notes: list[Note]
    is_monte_carlo: bool = False


def design(study: Study, y: Array, settings: Settings, repeats: int) -> Design:
    """The splits that the settings ask for, stratified by `y`."""
    if study.split_labels is not None:
        return _given(study, study.split_labels, settings)
    n_units = len(y) if study.groups is None else len(np.unique(study.groups))
    if n_units < 2:
        cause = f"have the same '{settings.group}'" if settings.group else "are repeats of one another"
        raise GenoframeError(f"All samples {cause}, so none can be held out. Validation needs two groups or more.")
    whole = f", keeping each {settings.group} whole" if settings.group else ""
    seeds = [(settings.seed, repeat) for repeat in range(repeats)]
    if settings.test_size:
        rounds = [[holdout(y, study.groups, settings.test_size, seed)] for seed in seeds]
        text = f"{counted(repeats, 'random split')} holding out {settings.test_size:.0%}{whole}"
        return Design(rounds, text, [], is_monte_carlo=True)

    folds, notes = min(settings.folds, n_units), []
    if folds == n_units:
        # Every repeat would hold out the same groups.
        seeds = seeds[:1]
    if folds < settings.folds:
        notes.append(Note(f"There are only {n_units} independent groups of samples, so there are {folds} folds."))
    units = np.arange(len(y)) if study.groups is None else study.groups
    sizes = {label: len(np.unique(units[y == code])) for code, label in enumerate(study.outcome.classes)}
    if small := [f"{label} ({size})" for label, size in sizes.items() if size < folds]:
        text = (
            f"Classes with fewer independent samples than the {folds} folds: {listing(small)}. Some folds test none "
            "of them, so scores are computed over all folds together, and say little about those classes."
        )
        notes.append(Note(text, warning=True))
    times = f"{len(seeds)} x " if len(seeds) > 1 else ""
    rounds = [kfold(y, study.groups, folds, seed) for seed in seeds]
    return Design(rounds, f"{times}{folds}-fold cross-validation{whole}", notes)


def _given(study: Study, labels: list[str | None], settings: Settings) -> Design:
    name, texts = settings.split_column, np.array([label or "" for label in labels])
    known, values = texts != "", sorted(set(filter(None, labels)), key=lambda text: (len(text), text))
    if len(values) < 2:
        raise GenoframeError(f"The split column '{name}' needs two values or more, such as train and test.")
    if training := [value for value in values if value.lower().startswith(TRAINING_LABELS)]:
        others = [value for value in values if value not in training]
        tested = [value for value in others if value.lower().startswith(TEST_LABELS)] or others
        known = np.isin(texts, training + tested)
        tests, text = [np.isin(texts, tested)], f"testing on the samples whose '{name}' is {listing(tested)}"
    else:
        tests, text = [texts == value for value in values], f"holding out each of the {len(values)} values of '{name}'"
    notes, splits, withheld = [], [], np.zeros(len(texts), bool)
    for test in tests:
        train = known & ~test
        named = study.named_groups
        if named is not None and (torn := train & np.isin(named, named[test])).any():
            raise GenoframeError(
                f"The column '{name}' puts samples of one '{settings.group}' on both sides of a split "
                f"({listing(np.array(study.sample_ids)[torn], 5)}). Move them, or drop the split column."
            )
        if study.groups is not None:
            repeated = train & np.isin(study.groups, study.groups[test])
            train, withheld = train & ~repeated, withheld | repeated
        if not train.any() or not test.any():
            raise GenoframeError(f"The column '{name}' leaves no sample to train on, or none to test.")
        splits.append((np.flatnonzero(train), np.flatnonzero(test)))
    if n_withheld := int(withheld.sum()):
        notes.append(Note(f"Withheld from training, as repeats of test samples: {counted(n_withheld, 'sample')}."))
    if not known.all():
        notes.append(Note(f"Not used in validation, by their '{name}': {counted(int((~known).sum()), 'sample')}."))
    return Design([splits], text, notes)
