"""Validates pipelines again on shuffled outcomes.

- Groups exchange their outcomes as wholes, with groups of their size if they have several.
- Outcomes stay within batches, cohorts, periods, held-out environments and the families of `within`, so that such an
  effect alone cannot pass the test.
- With covariates, they stay among samples for which those predict about the same, and the statistic is partial r. That
  is exact only for covariates with few values.
- Classes and events also stay within the folds, if that leaves a thousand arrangements for each shuffle. All shuffles
  then share each fold's normalisation.
"""

from collections.abc import Generator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from ..base.arrays import Array
from ..learn.pipeline import Pipeline
from ..stats.permutation import covariate_strata, donors
from ..study.covariates import Covariates
from ..study.study import Study
from .baselines import cohort_labels
from .design import Design, design
from .folds import Result, Task
from .runner import Runner

ORDERS_PER_SHUFFLE = 1000
"""Outcomes are shuffled within the folds only if that leaves this many arrangements for each one drawn."""


class Shuffle(NamedTuple):
    """The study with a shuffled outcome, one repeat of its splits, and each pipeline's results on them."""

    study: Study
    plan: Design
    results: list[list[Result]]


def _blocks(study: Study) -> dict[str, Array]:
    """The labels of the sets that a shuffled outcome must not leave, by the name of those sets."""
    roles = study.roles
    labels = {
        "cohorts": cohort_labels(study),
        "batches": roles.batch,
        "periods": roles.periods,
        "environments": roles.environments,
        "families": roles.families if study.is_within else None,
    }
    if roles.covariates is not None:
        coded = Covariates.fit(roles.covariates).transform(roles.covariates)
        if coded is not None:
            labels["strata of the covariates"] = covariate_strata(study.outcome.residuals(study.y), coded)
    return {name: np.unique(one, return_inverse=True)[1] for name, one in labels.items() if one is not None}


def _joint(study: Study, labels: Sequence[Array]) -> Array:
    """A code for each sample's combination of the `labels`. All are 0 if there are none."""
    return np.unique([np.zeros(len(study.y), int), *labels], axis=1, return_inverse=True)[1].ravel()


def _log_orders(y: Array, cells: Array) -> float:
    """The logarithm of the number of ways to arrange the outcomes within their cells."""
    values = np.unique(y, axis=0, return_inverse=True)[1].ravel()
    counts = np.unique([cells, values], axis=1, return_counts=True)[1]
    return float(gammaln(np.bincount(cells) + 1).sum() - gammaln(counts + 1).sum())


class Shuffler:
    """Draws `count` shuffles. They depend on the seed alone, and not on how their fits are shared out."""

    def __init__(self, runner: Runner, plan: Design, count: int) -> None:
        self.runner, self.count, self.first = runner, count, Design(plan.rounds[:1], "", [])
        study = runner.study
        self.blocks = _blocks(study)
        self.groups = study.roles.groups if study.roles.environments is None else None
        # Splits that are not stratified are the same for every order.
        self.has_fixed_splits = not study.outcome.strata(study.y).any()
        if not self.has_fixed_splits and self.groups is None:
            self._keep_folds()

    def _keep_folds(self) -> None:
        """Shuffle within the folds too, if enough arrangements remain, so that all fits share label-free steps."""
        study = self.runner.study
        folds = np.full(len(study.y), -1)
        for number, (_, test) in enumerate(self.first.splits):
            folds[test] = number
        cells = _joint(study, [*self.blocks.values(), folds])
        if _log_orders(study.y, cells) > np.log(ORDERS_PER_SHUFFLE * self.count):
            self.blocks["folds"], self.has_fixed_splits = folds, True

    def _plan_for(self, y: Array) -> Design:
        """One repeat of splits for the shuffled outcome `y`."""
        if self.has_fixed_splits:
            return self.first
        return Design(design(self.runner.study, y, self.runner.settings, repeats=1).rounds[:1], "", [])

    def run(self, pipelines: Sequence[Pipeline], batch_size: int) -> Generator[Shuffle, None, None]:
        """The shuffles in turn. A batch of them is fitted only when its first is asked for."""
        study, settings = self.runner.study, self.runner.settings
        strata = _joint(study, list(self.blocks.values()))
        rng = np.random.default_rng((settings.seed, 2**32))
        fits_per_shuffle, done = len(pipelines) * len(self.first.splits), 0
        try:
            for start in range(0, self.count, batch_size):
                orders = [donors(study.y, self.groups, strata, rng) for _ in range(min(batch_size, self.count - start))]
                pairs = [(order, self._plan_for(study.y[order])) for order in orders]
                tasks = [
                    Task(pipeline, *split, donors=order, is_shared=True)
                    for order, plan in pairs
                    for pipeline in pipelines
                    for split in plan.splits
                ]
                to_come = (self.count - start - len(orders)) * fits_per_shuffle
                results = iter(self.runner.run("Permuting", tasks, done, to_come))
                done += len(tasks)
                for order, plan in pairs:
                    by_pipeline = [[next(results) for _ in plan.splits] for _ in pipelines]
                    yield Shuffle(replace(study, y=study.y[order]), plan, by_pipeline)
        except GeneratorExit:
            # The work ends here, short of what was announced.
            if settings.progress:
                settings.progress("Permuting", done, done)
            raise
