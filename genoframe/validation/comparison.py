"""Ranks pipelines that were validated on the same splits, and picks a winner within each split."""

from __future__ import annotations

import numpy as np

from ..learn.pipeline import Pipeline
from ..stats.splits import kfold
from ..study.study import Study
from .design import Design
from .folds import Result, Task, held_out
from .runner import Runner
from .selection import WITHIN, within_rounds

INNER_FOLDS = 3


def merit(study: Study, plan: Design, results: list[Result]) -> list[float]:
    """Sorts by the outcome's first metric, and equals by its second. If asked for, r within families comes first."""
    rounds = held_out(study, plan, study.y, results)
    values = [WITHIN.measure(within_rounds(study, plan, results))] if study.is_within else []
    values += [metric.direction * metric.measure(rounds) for metric in study.outcome.metrics[:2]]
    return [np.nan_to_num(value, nan=-np.inf) for value in values]


def pick_fold_winners(pipelines: dict[str, Pipeline], plan: Design, runner: Runner) -> list[str]:
    """For each split, the pipeline that does best on inner folds of its training samples."""
    study, names = runner.study, list(pipelines)
    strata, inner_plans = study.outcome.strata(study.y), []
    for train, _ in plan.splits:
        splits = kfold(strata[train], study.roles.take(train).wholes, INNER_FOLDS, study.seed) if len(names) > 1 else []
        inner_plans.append(Design([[(train[fit], train[test]) for fit, test in splits]], "", []))
    tasks = [
        Task(pipelines[name], *split, is_shared=True)
        for inner in inner_plans
        for name in names
        for split in inner.splits
    ]
    results = iter(runner.run("Picking winners within folds", tasks))
    winners = []
    for inner in inner_plans:
        merits = [merit(study, inner, [next(results) for _ in inner.splits]) for _ in (names if inner.splits else ())]
        winners.append(names[merits.index(max(merits)) if merits else 0])
    return winners
