"""Validates one pipeline, and holds what that finds."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Self, TypeVar

import numpy as np
import pyarrow as pa

from ..base.arrays import Array
from ..base.outputs import Note
from ..learn.pipeline import Pipeline
from ..stats.intervals import draw_metrics, interval, intervals
from ..stats.metrics import TITLES, Predictions, headline, measure
from ..stats.permutation import PermutationTest, shuffled
from ..stats.splits import Split
from ..stats.stability import Stability
from ..study.study import Study
from .baselines import baselines, net_of_covariates
from .design import Design, design
from .folds import LARGEST_SIGNATURE, Result, Task
from .runner import Runner


@dataclass(frozen=True)
class Fold:
    """One split, by ids, and the features that its model used."""

    repeat: int
    fold: int
    train: list[str]
    test: list[str]
    selected: list[str]


def all_splits(plan: Design) -> list[Split]:
    return [split for splits in plan.rounds for split in splits]


def held_out(plan: Design, y: Array, results: list[Result]) -> list[Predictions]:
    """The predictions of each repeat, from the results of all its splits in order."""
    pairs = zip(all_splits(plan), results, strict=True)
    parts = (
        Predictions(test, y[test], fit.predictions, fit.probabilities, np.full(len(test), y[train].mean()))
        for (train, test), fit in pairs
    )
    return [Predictions.joined(list(islice(parts, len(splits)))) for splits in plan.rounds]


class EvaluationRecord:
    """How a pipeline did on samples that it was not fitted to.

    `metrics` maps names to numbers: each is computed over one repeat's predictions and averaged over the repeats.
    `intervals` maps the same names to 95% limits for the model that is trained on all the samples.
    """

    def __init__(self, name: str, study: Study, plan: Design, results: list[Result]) -> None:
        self.name, self.study, self.design, self.results = name, study, plan, results
        self.rounds = held_out(plan, study.y, results)
        self.metrics = measure(self.rounds)
        self.permutation: PermutationTest | None = None

    @property
    def classes(self) -> tuple[str, ...]:
        return self.study.outcome.classes

    @property
    def positive(self) -> str | None:
        return self.study.outcome.positive

    @property
    def headline(self) -> str:
        """The name of the metric that the verdict rests on."""
        return headline(len(self.classes))

    @property
    def notes(self) -> list[Note]:
        return self.study.notes + self.design.notes

    @property
    def seconds(self) -> float:
        """The mean time of one fit with its predictions."""
        return float(np.mean([result.seconds for result in self.results]))

    @cached_property
    def draws(self) -> dict[str, Array]:
        return self._draw(self.rounds)

    def _draw(self, rounds: list[Predictions]) -> dict[str, Array]:
        study = self.study
        units = np.arange(len(study.y)) if study.groups is None else study.groups
        # One Monte Carlo split tests only some of the samples; together they test them all.
        rounds = [Predictions.joined(rounds)] if self.design.is_monte_carlo else rounds
        return draw_metrics(rounds, units, study.seed, refitted=len(self.results) > 1)

    @cached_property
    def intervals(self) -> dict[str, tuple[float, float]]:
        return intervals(self.draws, self.metrics)

    @property
    def beats_chance(self) -> bool:
        """Whether the headline interval lies above chance, and no permutation test says otherwise."""
        if self.headline not in self.metrics or self.intervals[self.headline][0] <= 0:
            return False
        test = self.permutation
        return test is None or test.p_value <= max(0.05, 1 / (1 + len(test.shuffled)))

    @cached_property
    def confusion(self) -> Array:
        """Counts in one repeat, on average. Rows are the observed `classes` and columns the predicted."""
        everything = Predictions.joined(self.rounds)
        if not self.classes:
            return np.empty((0, 0))
        return np.asarray(everything.confusion(np.ones((1, len(everything.rows))))[0] / len(self.rounds))

    def _numbered_splits(self) -> Iterator[tuple[int, int, Array, Array]]:
        for repeat, splits in enumerate(self.design.rounds, 1):
            for fold, (train, test) in enumerate(splits, 1):
                yield repeat, fold, train, test

    @cached_property
    def predictions(self) -> pa.Table:
        """Every out-of-fold prediction."""
        everything, outcome = Predictions.joined(self.rounds), self.study.outcome
        places = np.concatenate([[(repeat, fold)] * len(test) for repeat, fold, _, test in self._numbered_splits()])
        return pa.table(
            {
                "sample_id": pa.array(self.study.sample_ids).take(everything.rows),
                "repeat": places[:, 0].copy(),
                "fold": places[:, 1].copy(),
                "observed": outcome.decode(everything.observed),
                **outcome.columns(everything.predicted, everything.probabilities),
            }
        )

    @cached_property
    def folds(self) -> list[Fold]:
        samples, features = np.array(self.study.sample_ids), self.study.features["feature_id"]
        return [
            Fold(repeat, fold, samples[train].tolist(), samples[test].tolist(), features.take(fit.used).to_pylist())
            for (repeat, fold, train, test), fit in zip(self._numbered_splits(), self.results, strict=True)
        ]

    @cached_property
    def stability(self) -> Stability:
        return Stability.of([result.used for result in self.results], len(self.study.columns))

    @property
    def list_stability(self) -> float | None:
        """Nogueira's index, where the models are short lists of features."""
        return self.stability.index if self.stability.mean_size <= LARGEST_SIGNATURE else None

    @cached_property
    def always_wrong(self) -> pa.Table:
        """The samples that were held out more than once and never called right."""
        everything, n_samples = Predictions.joined(self.rounds), len(self.study.y)
        tested = np.bincount(everything.rows, minlength=n_samples)
        right = np.bincount(everything.rows, everything.observed == everything.predicted, n_samples)
        rows = np.flatnonzero((tested > 1) & (right == 0) & bool(self.classes))
        usual = [np.bincount(everything.predicted[everything.rows == row]).argmax() for row in rows]
        return pa.table(
            {
                "sample_id": pa.array(self.study.sample_ids).take(rows),
                "observed": self.study.outcome.decode(self.study.y[rows]),
                "usually_called": self.study.outcome.decode(np.array(usual, int)),
                "times_tested": tested[rows],
            }
        )

    @cached_property
    def baselines(self) -> dict[str, Self]:
        """On the same splits: no information and, if they were named, the covariates alone and the batch alone."""
        return {
            name: type(self)(name, self.study, self.design, [predict(*split) for split in all_splits(self.design)])
            for name, predict in baselines(self.study).items()
        }

    @cached_property
    def partial_r(self) -> tuple[float, float, float] | None:
        """For a number with covariates: r among samples that are alike in them, and its 95% limits."""
        if self.classes or not self.study.covariates.num_columns:
            return None
        fits, pairs = iter(self.results), zip(self.rounds, self.design.rounds, strict=True)
        found = [net_of_covariates(self.study, one, list(islice(fits, len(splits)))) for one, splits in pairs]
        if not (rounds := [one for one in found if one]):
            return None
        estimate = measure(rounds)["r"]
        return estimate, *interval(self._draw(rounds)["r"], estimate)

    @cached_property
    def first_repeat(self) -> dict[str, float]:
        """The metrics that random sets and permutations, which run one repeat, are set against."""
        return measure(self.rounds[:1])

    @cached_property
    def random_sets(self) -> Array:
        """The headline metric, in the first repeat, of random sets of as many features. Empty for a dense model."""
        first, fits = self.rounds[0], self.results[: len(self.design.rounds[0])]
        if not all(len(fit.random_predictions) for fit in fits):
            return np.empty(0)
        rounds = [
            replace(first, predicted=predicted) for predicted in np.hstack([fit.random_predictions for fit in fits])
        ]
        return np.array([measure([one]).get(self.headline, 0.0) for one in rounds])

    def describe(self, metric: str) -> str:
        """A metric with its interval: "0.81 (0.66 to 0.92)"."""
        if metric not in self.metrics:
            return "not defined"
        form = ".3g" if metric == "rmse" else "z.2f"
        low, high = self.intervals[metric]
        return f"{self.metrics[metric]:{form}} ({low:{form}} to {high:{form}})"

    def __repr__(self) -> str:
        lines = [f"{TITLES[metric]}: {self.describe(metric)}" for metric in self.metrics]
        positive = f"; positive class: {self.positive}" if self.positive else ""
        return "\n  ".join([f"Evaluation of {self.name}, by {self.design.description}{positive}", *lines])


def _permutation_test(pipeline: Pipeline, evaluation: EvaluationRecord, runner: Runner) -> PermutationTest:
    study, settings = runner.study, runner.settings
    # AUC has fewer ties than MCC, which would make p-values too large.
    metric = "auc" if evaluation.classes else "r"
    rng = np.random.default_rng((settings.seed, 2**32))
    outcomes = [shuffled(study.y, study.groups, study.batch, rng) for _ in range(settings.permutations)]
    plans = [design(study, y, settings, repeats=1) for y in outcomes]
    tasks = [Task(pipeline, y, *split) for y, plan in zip(outcomes, plans, strict=True) for split in all_splits(plan)]
    results, size = runner.run("Permuting", tasks), len(plans[0].rounds[0])
    scores = [
        measure(held_out(plan, y, results[index * size : (index + 1) * size])).get(metric, np.inf)
        for index, (y, plan) in enumerate(zip(outcomes, plans, strict=True))
    ]
    return PermutationTest(metric, evaluation.first_repeat.get(metric, 0.0), np.array(scores))


Record = TypeVar("Record", bound=EvaluationRecord)


def validate(
    record: type[Record], name: str, pipeline: Pipeline, plan: Design, runner: Runner, title: str = "Validating"
) -> Record:
    study = runner.study
    tasks = [
        Task(pipeline, study.y, *split, try_random_sets=repeat == 0)
        for repeat, splits in enumerate(plan.rounds)
        for split in splits
    ]
    evaluation = record(name, study, plan, runner.run(title, tasks))
    if runner.settings.permutations:
        evaluation.permutation = _permutation_test(pipeline, evaluation, runner)
    return evaluation
