"""Validates one pipeline, and holds what that finds."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple, Self, TypeVar

import numpy as np
import pyarrow as pa
from scipy.special import gammaln

from ..base.arrays import Array
from ..base.boundary import returned_outputs
from ..base.errors import counted
from ..base.outputs import Note, Output
from ..base.protocols import call
from ..learn.pipeline import Pipeline
from ..model.fitted import called_columns
from ..outcomes.choice import choose_metrics
from ..stats.intervals import Sampling
from ..stats.metrics import Metric
from ..stats.number_metrics import R
from ..stats.permutation import PermutationTest, donors
from ..stats.prediction import HeldOut, Prediction
from ..stats.scores import CohortScores, Scores
from ..stats.stability import Stability
from ..study.confounding import SUSPECT_BELOW, Confounder
from ..study.covariates import Covariates
from ..study.study import Study
from .baselines import COVARIATES_ALONE, baselines, net_of, neutral_rounds, within_cohorts
from .design import Design, design
from .folds import LARGEST_SIGNATURE, SIZES, Result, Task, held_out
from .runner import Runner
from .selection import WITHIN, selection_measures

DECISIVE = 0.75
FEWEST_ORDERS = 1e7


@dataclass(frozen=True)
class Fold:
    """One split, by ids, and the features that its model used."""

    repeat: int
    fold: int
    train: list[str]
    test: list[str]
    selected: list[str]


class Explanation(NamedTuple):
    """r of the scores with the outcome: `overall`, and `net` of the confounders, with its limits."""

    confounders: list[Confounder]
    overall: float
    net: tuple[float, float, float] | None
    is_decisive: bool = False
    """Whether the user asked for the net figure, so that the overall one counts for nothing."""

    @property
    def is_sufficient(self) -> bool:
        """Whether much of r goes with them and what is left may be luck; or one all but decides the outcome."""
        if self.net is None or (self.net[1] <= 0 and (self.is_decisive or self.net[0] < 2 / 3 * self.overall)):
            return True
        # What is then left of the outcome is mostly the error in measuring the confounder.
        return any(one.association > DECISIVE and one.is_clear for one in self.confounders if one.kind != "families")


class EvaluationRecord(Scores):
    """How a pipeline did on samples that it was not fitted to.

    `metrics` maps names to numbers: each is computed over one repeat's predictions and averaged over the repeats.
    `intervals` maps the same names to 95% limits for the model that is trained on all the samples. `rounds` holds the
    predictions of each repeat, and `definitions` each Metric by name.
    """

    def __init__(
        self,
        name: str,
        study: Study,
        plan: Design,
        results: list[Result],
        definitions: dict[str, Metric],
        top_fraction: float,
    ) -> None:
        self.name, self.study, self.design, self.results = name, study, plan, results
        self.top_fraction = top_fraction
        trained = np.mean([len(train) for train, _ in plan.splits]) / len(study.y)
        sampling = Sampling(study.roles.units, study.outcome.extremes, float(1 - trained))
        rounds = held_out(study, plan, study.y, results)
        super().__init__(rounds, definitions, sampling, selection_measures(study, plan, results, rounds, top_fraction))
        self.permutations: dict[str, PermutationTest] = {}
        """The test of the headline metric, and of each of the outcome's test statistics."""

    @property
    def criterion(self) -> Metric:
        """The metric by which recipes are compared: r within families if those were named, and else the headline."""
        return WITHIN if self.study.is_within and WITHIN.name in self.metrics else self.headline

    @property
    def permutation(self) -> PermutationTest | None:
        return self.permutations.get(self.headline.name)

    def alongside(self, name: str, results: list[Result]) -> Self:
        """The evaluation of other predictions on the same splits."""
        return type(self)(name, self.study, self.design, results, self.usual, self.top_fraction)

    @property
    def classes(self) -> tuple[str, ...]:
        return self.study.outcome.labels

    @property
    def positive(self) -> str | None:
        return self.study.outcome.positive

    @property
    def notes(self) -> list[Note]:
        text = f"No call for {counted(len(np.unique(self.refused)), 'held-out sample')}, which count as chance."
        return self.study.notes + self.design.notes + [Note(text, warning=True)] * bool(len(self.refused))

    @property
    def seconds(self) -> float:
        """The mean time of one fit with its predictions."""
        return float(np.mean([result.seconds for result in self.results]))

    @cached_property
    def adapted(self) -> Self | None:
        """Where whole cohorts were held out: the evaluation with each fold's model adapted to its test cohort."""
        if all(fit.adapted is None for fit in self.results):
            return None
        # An adapted model's scores do not hold its training level.
        results = [
            replace(
                fit,
                prediction=fit.adapted or fit.prediction,
                adapted=None,
                refused=fit.refused[:0],
                level=0 * fit.level,
            )
            for fit in self.results
        ]
        return self.alongside(f"{self.name}, adapted", results)

    @cached_property
    def refused(self) -> Array:
        """The study's samples that got no call when held out, once for each time."""
        return np.concatenate(
            [test[fit.refused] for (_, test), fit in zip(self.design.splits, self.results, strict=True)]
        )

    @cached_property
    def cohorts(self) -> dict[str, CohortScores]:
        """The scores of each cohort's held-out samples."""
        return {
            name: CohortScores(
                len(rows),
                int((~np.isin(rows, self.refused)).sum()),
                self.among(rows),
                self.adapted and self.adapted.among(rows),
            )
            for name, rows in self.study.roles.cohorts.items()
        }

    @property
    def is_above_chance_overall(self) -> bool:
        """Whether the headline's whole interval is better than chance, with any cohorts pooled."""
        return super().is_above_chance

    @property
    def is_above_chance(self) -> bool:
        """Whether the headline's whole interval is better than chance, and not merely as the cohorts differ."""
        if not self.is_above_chance_overall:
            return False
        study = self.study
        studies = [
            one.values
            for one in study.confounders
            if one.kind == "batch" and one.is_held_out and one.p_value < SUSPECT_BELOW and one.association < 0.9
        ]
        cohorts = [study.roles.cohort] if len(study.roles.cohorts) > 1 else studies[:1]
        return all(self._r(within_cohorts(study, self.rounds, np.asarray(labels)))[1] > 0 for labels in cohorts)

    def _r(self, rounds: list[HeldOut]) -> tuple[float, float, float]:
        if np.isnan(estimate := R.measure(rounds)):
            return 0.0, 0.0, 0.0
        return estimate, *replace(self.sampling, extremes=lambda _: None).interval(R, rounds)

    @property
    def beats_chance(self) -> bool:
        """Whether it is above chance, and no permutation test says otherwise."""
        test = self.permutation
        return self.is_above_chance and (test is None or test.p_value <= max(0.05, 1 / (1 + len(test.shuffled))))

    def difference(self, other: EvaluationRecord, metric: Metric) -> tuple[float, float, float]:
        """Its score less another's on the same splits, and the 95% limits of that."""
        estimate = self.metrics.get(metric.name, np.nan) - other.metrics.get(metric.name, np.nan)
        (sampling, own), (_, others) = self.basis(metric.name), other.basis(metric.name)
        return estimate, *(sampling.difference(metric, own, others) if own and others else (np.nan, np.nan))

    def beats(self, other: EvaluationRecord) -> bool:
        """Whether it is clearly better than another's, and than chance."""
        gaps = np.array(self.difference(other, self.criterion))
        return self.is_above_chance and bool((self.criterion.direction * gaps > 0).all())

    @cached_property
    def confusion(self) -> Array:
        """Counts in one repeat, on average. Rows are the observed `classes` and columns the predicted.

        With two thresholds, a last column counts the indeterminate calls.
        """
        return self.study.outcome.confusion(self.rounds)

    def _numbered_splits(self) -> Iterator[tuple[int, int, Array, Array]]:
        for repeat, splits in enumerate(self.design.rounds, 1):
            for fold, (train, test) in enumerate(splits, 1):
                yield repeat, fold, train, test

    @cached_property
    def predictions(self) -> pa.Table:
        """Every out-of-fold prediction."""
        everything, outcome = HeldOut.joined(self.rounds), self.study.outcome
        places = np.concatenate([[(repeat, fold)] * len(test) for repeat, fold, _, test in self._numbered_splits()])
        columns = {
            "sample_id": pa.array(self.study.sample_ids).take(everything.rows),
            "repeat": places[:, 0].copy(),
            "fold": places[:, 1].copy(),
        }
        if (cohort := self.study.roles.cohort) is not None:
            columns["cohort"] = cohort[everything.rows]
        if (environments := self.study.roles.environments) is not None:
            columns["environment"] = environments[everything.rows]
        refused = np.concatenate([np.isin(np.arange(len(fit.prediction)), fit.refused) for fit in self.results])
        columns |= outcome.decode(everything.observed) | called_columns(
            outcome, Prediction.joined([fit.prediction for fit in self.results]), ~refused
        )
        if all(fit.shift.size == 1 for fit in self.results):
            columns["shift"] = np.concatenate([fit.shift.repeat(len(fit.prediction)) for fit in self.results])
        if self.adapted:
            adapted = outcome.table(Prediction.joined([fit.prediction for fit in self.adapted.results]))
            columns |= {f"adapted_{name}": values for name, values in adapted.items()}
        return pa.table(columns)

    @cached_property
    def folds(self) -> list[Fold]:
        samples, features = np.array(self.study.sample_ids), self.study.features["feature_id"]
        return [
            Fold(repeat, fold, samples[train].tolist(), samples[test].tolist(), features.take(fit.used).to_pylist())
            for (repeat, fold, train, test), fit in zip(self._numbered_splits(), self.results, strict=True)
        ]

    @cached_property
    def stability(self) -> Stability:
        return Stability.of([result.used for result in self.results], len(self.study.features))

    @property
    def list_stability(self) -> float | None:
        """Nogueira's index, where the models are short lists of features."""
        return self.stability.index if self.stability.mean_size <= LARGEST_SIGNATURE else None

    @cached_property
    def always_wrong(self) -> pa.Table:
        """The samples that were held out more than once and never called right."""
        study = self.study
        rows, columns = study.outcome.always_wrong(HeldOut.joined(self.rounds))
        return pa.table(
            {"sample_id": pa.array(study.sample_ids).take(rows), **study.outcome.decode(study.y[rows]), **columns}
        )

    @cached_property
    def baselines(self) -> dict[str, Self]:
        """On the same splits: no information and, if they were named, the covariates alone and the batch alone."""
        return {
            name: self.alongside(name, [predict(*split) for split in self.design.splits])
            for name, predict in baselines(self.study).items()
        }

    @cached_property
    def partial_r(self) -> tuple[float, float, float] | None:
        """With covariates: r of the score and the outcome among samples that are alike in them, and its 95% limits."""
        return None if self.study.roles.covariates is None else self.r_net_of([])

    def r_net_of(self, confounders: Sequence[Confounder]) -> tuple[float, float, float] | None:
        """r among samples that are alike in the covariates and in these, with its limits. None if too few are."""
        rounds = net_of(self.study, self.design, self.results, confounders)
        return self._r(rounds) if any(one.observed.any() for one in rounds) else None

    @cached_property
    def explanation(self) -> Explanation | None:
        """How far the result could come from what goes with the outcome besides biology, if anything does."""
        is_within = self.study.is_within
        if not (
            suspects := [
                one for one in self.study.confounders if one.is_suspect or (is_within and one.kind == "families")
            ]
        ):
            return None
        overall = self.r_net_of([])
        return Explanation(suspects, overall[0] if overall else 0.0, self.r_net_of(suspects), is_within)

    @cached_property
    def first_repeat(self) -> float:
        """The headline that random sets and permutations, which run one repeat, are set against."""
        return self.headline.measure(self.rounds[:1])

    @cached_property
    def random_sets(self) -> Array:
        """The headline metric, in the first repeat, of random sets of as many features. Empty for a dense model."""
        fits = self.results[: len(self.design.rounds[0])]
        if np.isnan(self.first_repeat) or not all(len(fit.random_scores) for fit in fits):
            return np.empty(0)
        by_set = np.concatenate([fit.random_scores for fit in fits], axis=1)
        return np.array(
            [self.headline.measure([replace(self.rounds[0], prediction=Prediction(one))]) for one in by_set]
        )

    @cached_property
    def outputs(self) -> list[Output]:
        """The outcome's figures and tables of the held-out predictions."""
        outcome, roles, rival = self.study.outcome, self.study.roles, self.baselines.get(COVARIATES_ALONE)
        covariates = None if roles.covariates is None else Covariates.fit(roles.covariates).transform(roles.covariates)
        found = call(
            outcome.outputs,
            self.rounds,
            covariates=covariates,
            neutral=None if covariates is None else neutral_rounds(self.study, self.design, self.results),
            rival=rival and rival.rounds,
            cohort=roles.cohort,
            groups=roles.units,
            interval=partial(self.sampling.interval, rounds=self.rounds),
            p_values={name: test.p_value for name, test in self.permutations.items()},
        )
        return returned_outputs(outcome, "outputs", found)

    @cached_property
    def sizes(self) -> pa.Table | None:
        """The headline metric of the features alone, with its limits, had each fold kept `size` of them."""
        if not all(len(fit.size_scores) for fit in self.results):
            return None
        rows, metric = [], self.headline
        for place in np.flatnonzero(~np.isnan([fit.size_scores[:, 0] for fit in self.results]).any(axis=0)):
            parts = iter(self.results)
            rounds = [
                replace(
                    one,
                    prediction=replace(
                        one.prediction, scores=np.concatenate([next(parts).size_scores[place] for _ in splits])
                    ),
                )
                for one, splits in zip(self.rounds, self.design.rounds, strict=True)
            ]
            if not np.isnan(value := metric.measure(rounds)):
                low, high = self.sampling.interval(metric, rounds)
                rows.append({"size": int(SIZES[place]), metric.name: value, "low": low, "high": high})
        return pa.Table.from_pylist(rows) if len(rows) > 1 else None

    @cached_property
    def gain(self) -> tuple[float, float, float] | None:
        """With covariates: the headline metric less that of the covariates alone, and its 95% limits."""
        rival = self.baselines.get(COVARIATES_ALONE)
        return self.difference(rival, self.headline) if rival and self.headline.name in self.metrics else None

    def __repr__(self) -> str:
        lines = [f"{self.definitions[metric].title}: {self.describe(metric)}" for metric in self.metrics]
        positive = f"; positive class: {self.positive}" if self.positive else ""
        return "\n  ".join([f"Evaluation of {self.name}, by {self.design.description}{positive}", *lines])


def _exchangeable_folds(study: Study, plan: Design) -> Array | None:
    """Each sample's fold, if shuffling within those leaves many orders.

    Stratified folds then stay as they are, which keeps the test exact and lets its fits share their label-free steps.
    """
    strata, folds = study.outcome.strata(study.y), np.full(len(study.y), -1)
    for number, (_, test) in enumerate(plan.splits):
        folds[test] = number
    if (
        study.roles.groups is not None
        or study.roles.joint_strata() is not None
        or study.split_labels
        or not strata.any()
    ):
        return None
    counts = np.array([np.bincount(strata[folds == fold], minlength=strata.max() + 1) for fold in np.unique(folds)])
    return (
        folds
        if counts.min() > 0
        and gammaln(counts.sum(axis=1) + 1).sum() - gammaln(counts + 1).sum() > np.log(FEWEST_ORDERS)
        else None
    )


def _permutation_tests(pipeline: Pipeline, evaluation: EvaluationRecord, runner: Runner) -> dict[str, PermutationTest]:
    study, settings = runner.study, runner.settings
    rng = np.random.default_rng((settings.seed, 2**32))
    roles = study.roles
    groups, strata = (
        None if settings.new_environments else roles.groups,
        roles.joint_strata(roles.families if study.is_within else None),
    )
    first = Design(evaluation.design.rounds[:1], "", [])
    folds = _exchangeable_folds(study, first)
    strata = (
        strata
        if folds is None
        else np.unique([folds, *([] if strata is None else [strata])], axis=1, return_inverse=True)[1].ravel()
    )
    orders = [donors(study.y, groups, strata, rng) for _ in range(settings.permutations)]
    # Splits that are not stratified are the same for every order.
    is_fixed = folds is not None or not study.outcome.strata(study.y).any()
    pairs = [
        (order, first if is_fixed else Design(design(study, study.y[order], settings, repeats=1).rounds[:1], "", []))
        for order in orders
    ]
    tasks = [Task(pipeline, *split, donors=order, is_shared=True) for order, plan in pairs for split in plan.splits]
    results = iter(runner.run("Permuting", tasks))
    shuffles = [held_out(study, plan, study.y[order], [next(results) for _ in plan.splits]) for order, plan in pairs]
    return {
        metric.name: PermutationTest(
            metric.name,
            metric.measure(evaluation.rounds[:1]),
            np.array([*map(metric.measure, shuffles)]),
            metric.direction,
        )
        for metric in (evaluation.headline, *study.outcome.test_statistics)
    }


Record = TypeVar("Record", bound=EvaluationRecord)


def validate(
    record: type[Record],
    name: str,
    pipeline: Pipeline,
    plan: Design,
    runner: Runner,
    title: str = "Validating",
    is_shared: bool = False,
) -> Record:
    """Run every split of the plan, and any permutations."""
    study, settings = runner.study, runner.settings
    definitions = choose_metrics(study.outcome, settings.metrics, study.y, study.roles.weights is not None)
    tasks = [
        Task(pipeline, *split, try_random_sets=repeat == 0, is_shared=is_shared)
        for repeat, splits in enumerate(plan.rounds)
        for split in splits
    ]
    evaluation = record(name, study, plan, runner.run(title, tasks), definitions, settings.top_fraction)
    if settings.permutations:
        evaluation.permutations = _permutation_tests(pipeline, evaluation, runner)
    return evaluation
