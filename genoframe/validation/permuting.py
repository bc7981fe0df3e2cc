"""The permutation test: the whole pipeline is validated again on shuffled outcomes."""

import numpy as np
from scipy.special import gammaln

from ..base.arrays import Array
from ..learn.pipeline import Pipeline
from ..stats.permutation import PermutationTest, donors
from ..stats.scores import Scores
from ..study.study import Study
from .design import Design, design
from .folds import Task, held_out
from .runner import Runner

FEWEST_ORDERS = 1e7
"""Classes are shuffled within the folds only if that leaves more arrangements than this."""


def _exchangeable_folds(study: Study, plan: Design) -> Array | None:
    """Each sample's fold, if shuffling within those leaves many orders.

    Stratified folds then stay as they are, which keeps the test exact and lets its fits share their label-free steps.
    """
    roles, strata = study.roles, study.outcome.strata(study.y)
    if roles.groups is not None or roles.joint_strata() is not None or study.split_labels or not strata.any():
        return None
    folds = np.full(len(study.y), -1)
    for number, (_, test) in enumerate(plan.splits):
        folds[test] = number
    counts = np.array([np.bincount(strata[folds == fold], minlength=strata.max() + 1) for fold in np.unique(folds)])
    log_orders = gammaln(counts.sum(axis=1) + 1).sum() - gammaln(counts + 1).sum()
    return folds if counts.min() > 0 and log_orders > np.log(FEWEST_ORDERS) else None


def _first_repeat(plan: Design) -> Design:
    return Design(plan.rounds[:1], "", [])


def permutation_tests(pipeline: Pipeline, plan: Design, observed: Scores, runner: Runner) -> dict[str, PermutationTest]:
    """Test the headline metric and the outcome's test statistics, as `observed` in the plan's first repeat."""
    study, settings, first = runner.study, runner.settings, _first_repeat(plan)
    roles, folds = study.roles, _exchangeable_folds(study, first)
    groups = roles.groups if roles.environments is None else None
    strata = roles.joint_strata(roles.families if study.is_within else None, folds)
    rng = np.random.default_rng((settings.seed, 2**32))
    orders = [donors(study.y, groups, strata, rng) for _ in range(settings.permutations)]
    # Splits that are not stratified are the same for every order.
    is_fixed = folds is not None or not study.outcome.strata(study.y).any()
    pairs = [
        (order, first if is_fixed else _first_repeat(design(study, study.y[order], settings, repeats=1)))
        for order in orders
    ]
    tasks = [Task(pipeline, *split, donors=order, is_shared=True) for order, own in pairs for split in own.splits]
    results = iter(runner.run("Permuting", tasks))
    shuffles = [held_out(study, own, study.y[order], [next(results) for _ in own.splits]) for order, own in pairs]
    tests = {}
    for metric in (observed.headline, *study.outcome.test_statistics):
        true, shuffled = metric.measure(observed.rounds[:1]), np.array([*map(metric.measure, shuffles)])
        tests[metric.name] = PermutationTest(metric.name, true, shuffled, metric.direction)
    return tests
