"""Several pipelines on the same splits."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from ..learn.pipeline import Pipeline
from ..stats.intervals import PRIOR_CALLS, interval
from ..stats.metrics import headline, measure
from ..stats.splits import kfold
from ..study.settings import Settings
from .design import Design
from .evaluation import EvaluationRecord, all_splits, held_out
from .folds import Task
from .runner import Runner

TAKE_THE_WINNER = "take the winner"
INNER_FOLDS = 3


class ComparisonRecord:
    """`evaluations` holds each recipe's Evaluation, the best first.

    The winner's own score is optimistic, because it was picked for that score. `nested` is the honest estimate: in
    each fold a winner is picked on inner folds of the training samples, and then predicts the held-out ones.
    """

    def __init__(
        self,
        pipelines: dict[str, Pipeline],
        evaluations: Mapping[str, EvaluationRecord],
        fold_winners: list[str],
        settings: Settings,
    ) -> None:
        self.pipelines, self.fold_winners, self.settings = pipelines, fold_winners, settings
        ranked = sorted(evaluations.values(), key=lambda found: -found.metrics.get(found.headline, -np.inf))
        self.evaluations = {evaluation.name: evaluation for evaluation in ranked}
        self.best = ranked[0]
        results = [evaluations[name].results[index] for index, name in enumerate(fold_winners)]
        self.nested = type(self.best)(TAKE_THE_WINNER, self.best.study, self.best.design, results)

    @property
    def winner(self) -> str:
        return self.best.name

    @property
    def rows(self) -> dict[str, EvaluationRecord]:
        """The recipes, the nested estimate and the baselines."""
        return self.evaluations | {TAKE_THE_WINNER: self.nested} | self.best.baselines

    def difference(self, first: str, second: str, metric: str | None = None) -> tuple[float, float, float]:
        """The first row's score less the second's, and its 95% limits. Both are scored on the same resamples."""
        one, other, metric = self.rows[first], self.rows[second], metric or self.best.headline
        estimate = one.metrics.get(metric, np.nan) - other.metrics.get(metric, np.nan)
        gaps = one.draws[metric] - other.draws[metric]
        if one.classes and gaps.any():
            # Two methods that differ on one sample would differ in every draw, so imagined calls go each way too.
            wins, losses = np.random.default_rng(self.settings.seed).gamma(PRIOR_CALLS, size=(2, len(gaps)))
            gaps = gaps + (wins - losses) * (2 if metric == "mcc" else 1) / len(one.study.y)
        return estimate, *interval(gaps, estimate)

    @cached_property
    def table(self) -> pa.Table:
        """For each row: its score, its difference from the winner, its other metrics, size, stability and time."""
        metric, records = self.best.headline, []
        for name, found in self.rows.items():
            low, high = found.intervals.get(metric, (None, None))
            record: dict[str, Any] = {"recipe": name, metric: found.metrics.get(metric), "low": low, "high": high}
            differences = self.difference(name, self.winner)
            record |= zip(("difference", "difference_low", "difference_high"), differences, strict=True)
            record |= found.metrics
            if name not in self.best.baselines:
                record |= {"genes": found.stability.mean_size, "stability": found.stability.index}
            records.append(record | ({"seconds": found.seconds} if name in self.evaluations else {}))
        return pa.Table.from_pylist(records)

    @property
    def predictions(self) -> pa.Table:
        """Every out-of-fold prediction of every recipe."""
        tables = {name: found.predictions for name, found in self.evaluations.items()}
        return pa.concat_tables(
            table.add_column(1, "recipe", pa.repeat(name, len(table))) for name, table in tables.items()
        )

    def __repr__(self) -> str:
        lines = [f"{name}: {found.describe(found.headline)}" for name, found in self.rows.items()]
        return "\n  ".join([f"Comparison of {self.best.headline}, by {self.best.design.description}", *lines])


def pick_fold_winners(pipelines: dict[str, Pipeline], plan: Design, runner: Runner) -> list[str]:
    study, names = runner.study, list(pipelines)
    metric, inner_plans = headline(len(study.outcome.classes)), []
    for train, _ in all_splits(plan):
        groups = None if study.groups is None else study.groups[train]
        splits = kfold(study.y[train], groups, INNER_FOLDS, study.seed) if len(names) > 1 else []
        inner_plans.append(Design([[(train[fit], train[test]) for fit, test in splits]], "", []))
    tasks = [
        Task(pipelines[name], study.y, *split) for inner in inner_plans for name in names for split in all_splits(inner)
    ]
    results = iter(runner.run("Picking winners within folds", tasks))
    winners = []
    for inner in inner_plans:
        scores = []
        for _ in names if all_splits(inner) else ():
            found = measure(held_out(inner, study.y, [next(results) for _ in all_splits(inner)]))
            scores.append((found.get(metric, 0.0), found.get("auc", 0.0)))
        winners.append(names[scores.index(max(scores)) if scores else 0])
    return winners
