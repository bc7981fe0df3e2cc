"""Several pipelines on the same splits."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from ..base.errors import check_choice
from ..learn.pipeline import Pipeline
from ..stats.splits import kfold
from ..study.settings import Settings
from ..study.study import Study
from .design import Design
from .evaluation import Evaluation
from .folds import Result, Task, held_out
from .runner import Runner
from .selection import WITHIN, within_rounds

TAKE_THE_WINNER = "take the winner"
INNER_FOLDS = 3


class ComparisonRecord:
    """Several recipes, validated on the same splits.

    Attributes
    ----------
    evaluations : dict of str to Evaluation
        Each recipe's, the best first.
    best : Evaluation
        The winner's. Its score is optimistic, because it was picked for that score.
    nested : Evaluation
        The honest estimate: in each fold a winner is picked on inner folds, and predicts the held-out samples.
    fold_winners : list of str
        The recipe that was picked in each fold.
    """

    def __init__(
        self,
        pipelines: dict[str, Pipeline],
        evaluations: Mapping[str, Evaluation],
        fold_winners: list[str],
        settings: Settings,
    ) -> None:
        self.pipelines, self.fold_winners, self.settings = pipelines, fold_winners, settings
        ranked = sorted(
            evaluations.values(), key=lambda found: _merit(found.study, found.design, found.results), reverse=True
        )
        self.evaluations = {evaluation.name: evaluation for evaluation in ranked}
        self.best = ranked[0]
        results = [evaluations[name].results[index] for index, name in enumerate(fold_winners)]
        self.nested = self.best.alongside(TAKE_THE_WINNER, results)

    @property
    def winner(self) -> str:
        """The name of the recipe with the best held-out score."""
        return self.best.name

    @property
    def rows(self) -> dict[str, Evaluation]:
        """The evaluation behind each row of `table`, by name: the recipes, "take the winner" and the baselines."""
        return self.evaluations | {TAKE_THE_WINNER: self.nested} | self.best.baselines

    def difference(self, first: str, second: str, metric: str | None = None) -> tuple[float, float, float]:
        """Compare two recipes or baselines, as a paired difference.

        Parameters
        ----------
        first, second : str
            Two names among `rows`.
        metric : str, optional
            The name of a metric. By default it is the one that ranks the recipes.

        Returns
        -------
        tuple of (float, float, float)
            The first's score less the second's, and the 95% limits of that difference.

        Raises
        ------
        GenoframeError
            If a name is unknown.
        """
        for name in (first, second):
            check_choice("row", name, self.rows)
        check_choice("metric", metric := metric or self.best.criterion.name, self.best.definitions)
        return self.rows[first].difference(self.rows[second], self.best.definitions[metric])

    @cached_property
    def table(self) -> pa.Table:
        """A table of `rows`: the score, its difference from the winner's, other metrics, size, stability and time."""
        metric, records = self.best.criterion.name, []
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
        """A table of every held-out prediction of every recipe, which the column `recipe` names."""
        tables = {name: found.predictions for name, found in self.evaluations.items()}
        return pa.concat_tables(
            table.add_column(1, "recipe", pa.repeat(name, len(table))) for name, table in tables.items()
        )

    def __repr__(self) -> str:
        lines = [f"{name}: {found.describe(self.best.criterion.name)}" for name, found in self.rows.items()]
        return "\n  ".join([f"Comparison of {self.best.criterion.name}, by {self.best.design.description}", *lines])


def _merit(study: Study, plan: Design, results: list[Result]) -> list[float]:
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
        merits = [_merit(study, inner, [next(results) for _ in inner.splits]) for _ in (names if inner.splits else ())]
        winners.append(names[merits.index(max(merits)) if merits else 0])
    return winners
