"""How well crosses are predicted when two, one or none of their parents have been tested (Technow et al. 2014)."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ..base.arrays import Array
from ..learn.pipeline import Pipeline
from ..stats.intervals import Sampling
from ..stats.metrics import Metric
from ..stats.prediction import HeldOut
from ..stats.splits import Split
from ..study.hybrids import parents_of
from ..study.study import Study
from .design import Design
from .evaluation import Evaluation
from .folds import Result, Task, held_out
from .runner import Runner
from .selection import add_measure

KINDS = {2: "two_parents", 1: "one_parent", 0: "no_parent"}
TITLES = {2: "two tested parents", 1: "one tested parent", 0: "no tested parent"}
FEWEST_CROSSES = 10
FEWEST_PARENTS = 5
"""With fewer on one side, as with a few testers, the intervals are for those very parents."""


def parent_splits(study: Study, parents: Array, folds: int, repeats: int) -> Iterator[Split]:
    """Folds of lines, of which every cross is tested and none is trained on."""
    counts = [np.bincount(side, minlength=parents.max() + 1) for side in parents.T]
    # Without a tester that most crosses have, too little would be left to train on.
    is_kept = np.add(*counts) > 2 * len(parents) / 3
    groups = study.roles.groupings
    for repeat in range(repeats):
        # The lines of each side are dealt out in turn, so that every fold has some of both.
        rng = np.random.default_rng((study.seed, repeat))
        order = np.lexsort([rng.random(len(is_kept)), counts[0] > counts[1]])
        places = np.where(is_kept, -1, np.argsort(order) % folds)
        for fold in range(folds):
            is_tested = (places[parents] == fold).any(axis=1)
            is_withheld = is_tested if groups is None else np.isin(groups, groups[is_tested])
            if is_tested.any() and (~is_withheld).sum() >= FEWEST_CROSSES:
                yield np.flatnonzero(~is_withheld), np.flatnonzero(is_tested)


def score_by_parents(evaluation: Evaluation, pipeline: Pipeline, runner: Runner, is_own_design: bool) -> None:
    """Add the headline metric of each kind of cross. Unless the user chose the splits, more are run for new parents."""
    study, settings = runner.study, runner.settings
    parents = parents_of(study.samples, settings.parents)
    usual = new = [*zip(evaluation.design.splits, evaluation.results, strict=True)]
    splits = [] if is_own_design else [*parent_splits(study, parents, settings.folds, len(evaluation.design.rounds))]
    if splits:
        results = runner.run("Holding out parents", [Task(pipeline, *one) for one in splits])
        new = [*zip(splits, results, strict=True)]
    for count, kind in KINDS.items():
        crosses = _of_kind(study, parents, usual if count == 2 else new, count)
        if crosses is None:
            continue
        headline = evaluation.headline
        widen = partial(_for_other_parents, replace(headline, widen=None), evaluation.sampling, parents)
        metric = replace(
            headline, name=f"{headline.name}_{kind}", title=f"{headline.title}, {TITLES[count]}", widen=widen
        )
        add_measure(evaluation, metric, [crosses])


def _of_kind(study: Study, parents: Array, fits: list[tuple[Split, Result]], count: int) -> HeldOut | None:
    """The predictions of the crosses of which `count` parents had other crosses in training. None if too few."""
    splits, results = [], []
    # A line itself is no cross, and its want of heterosis is easy to predict.
    is_cross = parents[:, 0] != parents[:, 1]
    for (train, test), result in fits:
        n_tested = np.isin(parents[test], parents[train]).sum(axis=1)
        if (is_kind := is_cross[test] & (n_tested == count)).any():
            splits.append((train, test[is_kind]))
            results.append(replace(result, prediction=result.prediction.take(np.flatnonzero(is_kind))))
    if len({row for _, test in splits for row in test.tolist()}) < FEWEST_CROSSES:
        return None
    return held_out(study, Design([splits], "", []), study.y, results)[0]


def _for_other_parents(
    metric: Metric, sampling: Sampling, parents: Array, rounds: Sequence[HeldOut], low: float, high: float
) -> tuple[float, float]:
    """Widen the limits to hold those with each side's lines as the units, as one line's crosses are not independent."""
    for side in parents.T:
        if len(np.unique(side[rounds[0].rows])) >= FEWEST_PARENTS:
            own = replace(sampling, units=side, extremes=lambda _: None).interval(metric, rounds)
            low, high = min(low, own[0]), max(high, own[1])
    return low, high


def parent_sentences(evaluation: Evaluation) -> list[str]:
    """The verdict's sentence on the headline metric for each kind of cross, if any was scored."""
    names = {f"{evaluation.headline.name}_{kind}": TITLES[count] for count, kind in KINDS.items()}
    parts = [f"{evaluation.describe(name)} with {title}" for name, title in names.items() if name in evaluation.metrics]
    return [f"For a new cross, {evaluation.headline.title} is {'; '.join(parts)}."] if parts else []
