"""Validates one pipeline, and holds what that finds."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np
import pyarrow as pa

from ..base.arrays import Array
from ..base.boundary import returned_outputs
from ..base.errors import counted
from ..base.outputs import Note, Output, Section
from ..base.protocols import call
from ..display.assembly import assemble
from ..display.presentable import Presentable
from ..learn.pipeline import Pipeline
from ..outcomes.choice import choose_metrics
from ..stats.intervals import Sampling
from ..stats.metrics import Metric
from ..stats.permutation import PermutationTest
from ..stats.prediction import HeldOut, Prediction
from ..stats.scores import CohortScores, Scores
from ..stats.stability import Stability
from ..study.confounding import Confounder
from ..study.covariates import Covariates
from ..study.study import Study
from .assays import Contribution, contributions
from .baselines import (
    BATCH_ALONE,
    COVARIATES_ALONE,
    Explanation,
    baselines,
    cohort_labels,
    correlation,
    leading_column,
    net_of,
    neutral_rounds,
    within_cohorts,
)
from .design import Design
from .folds import LARGEST_SIGNATURE, Result, Task, held_out
from .runner import Runner
from .selection import WITHIN, selection_measures
from .tables import prediction_table, size_table, with_residuals, with_scores


@dataclass(frozen=True)
class Fold:
    """One split: its `repeat` and `fold`, from 1; its `train` and `test` sample ids; and the features `selected`."""

    repeat: int
    fold: int
    train: list[str]
    test: list[str]
    selected: list[str]


class Evaluation(Scores, Presentable):
    """What `evaluate` returns: how well a pipeline predicts samples that it was not fitted to.

    Parameters
    ----------
    name : str
        The pipeline's name.
    study : Study
        The checked samples.
    plan : Design
        The splits.
    results : list of Result
        The predictions of each split.
    definitions : dict of str to Metric
        The metrics to compute.
    top_fraction : float
        The share of candidates that `top_overlap` selects.

    Attributes
    ----------
    metrics : dict of str to float
        Each metric, computed over the held-out predictions of one repeat and then averaged over the repeats. A metric
        that is not defined for these samples is left out.
    intervals : dict of str to (float, float)
        The 95% confidence interval of each metric, for the model that is trained on all the samples.
    definitions : dict of str to Metric
        Each metric by name. The first, the `headline`, is the one on which the verdict rests.
    predictions : pyarrow.Table
        Every held-out prediction, with its `sample_id`, `repeat`, `fold` and observed outcome. `score` is what
        the ranking metrics are computed from, and `jackknife_block` what the intervals delete. With covariates,
        `partial_r` is the correlation of `outcome_residual` and `score_residual`.
    design : Design
        How the samples were split. Its `description` says so in words.
    folds : list of Fold
        Each split's `repeat` and `fold`, the ids of its `train` and `test` samples, and the features it `selected`.
    rounds : list of HeldOut
        The held-out predictions of each repeat, as arrays.
    confusion : ndarray
        For classification, the mean counts per repeat. Rows are the observed `classes`, and columns the predicted.
    always_wrong : pyarrow.Table
        The samples that were held out more than once and misclassified every time.
    baselines : dict of str to Evaluation
        On the same splits: a constant prediction and, where they were named, the covariates alone and the batch alone.
    gain : (float, float, float) or None
        With covariates, the headline metric minus that of the covariates alone, and its confidence limits.
    partial_r : (float, float, float) or None
        With covariates, the correlation of score and outcome after adjusting for them, and its confidence limits.
    stability : Stability
        How often the folds chose each feature (`frequencies`), their `mean_size`, and Nogueira's `index`.
    random_sets : ndarray
        The headline metric of random feature sets of the signature's size. Empty unless the signature is short.
    sizes : pyarrow.Table or None
        The headline metric of shorter signatures, if the method orders its features.
    permutation : PermutationTest or None
        The test of the headline metric or, with covariates, of `partial_r`: its `observed` and `shuffled` values, and
        `p_value`. It is run if `permutations` asks for it, or if the intervals of a small study leave doubt.
    permutations : dict of str to PermutationTest
        The tests by the metric's name. With `permutations`, they include the headline's and any that the outcome adds.
    cohorts : dict of str to CohortScores
        With `cohort`, the scores of each cohort's held-out samples, as `locked` and `adapted`.
    assays : dict of str to Contribution
        With several assays, what each gives alone and what it adds to the others, with paired intervals.
    adapted : Evaluation or None
        Where whole cohorts were held out, the evaluation after adapting each fold's model to its test cohort.
    notes : list of Note
        Remarks and warnings from reading, checking and splitting.
    seconds : float
        The mean time of one fit with its predictions.
    figures : dict of str to Figure
        The report's figures by name.

    Examples
    --------
    >>> result = gf.evaluate("signature", gf.read(gf.DEMO_DATA), target="label", folds=3, repeats=1)
    >>> result.predictions.column_names[:5]
    ['sample_id', 'repeat', 'fold', 'observed', 'prediction']
    >>> result.baselines["no information"].metrics["auc"]
    0.5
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
        training_share = np.mean([len(train) for train, _ in plan.splits]) / len(study.y)
        sampling = Sampling(study.roles.units, study.outcome.extremes, float(1 - training_share))
        rounds = held_out(study, plan, study.y, results)
        super().__init__(rounds, definitions, sampling, selection_measures(study, plan, results, rounds, top_fraction))
        self.permutations: dict[str, PermutationTest] = {}
        # A heritability that holds a confounder's effect says nothing of genetic values.
        if "accuracy" in self.further and self.explanation and self.explanation.is_sufficient:
            for table in (self.further, self.definitions, self.metrics):
                table.pop("accuracy", None)

    @property
    def criterion(self) -> Metric:
        """The Metric that ranks recipes: r within families if `within` was given, and otherwise the headline."""
        return WITHIN if self.study.is_within and WITHIN.name in self.metrics else self.headline

    @property
    def permutation(self) -> PermutationTest | None:
        """The permutation test of the verdict, with its `p_value` and `shuffled` scores, or None if none was run."""
        return next(iter(self.subject.permutations.values()), None)

    def alongside(self, name: str, results: list[Result]) -> Self:
        """Evaluate other predictions on the same splits, as is done for the baselines.

        Parameters
        ----------
        name : str
            The name of the new evaluation.
        results : list
            The predictions of each split, in the form and order of this one's `results`.

        Returns
        -------
        Evaluation
            With the same metrics, and no permutation test.
        """
        return type(self)(name, self.study, self.design, results, self.usual, self.top_fraction)

    @property
    def classes(self) -> tuple[str, ...]:
        """The class labels, in the order of the rows of `confusion`. Empty if the outcome has no classes."""
        return self.study.outcome.labels

    @property
    def positive(self) -> str | None:
        """The positive class, or None unless there are two classes."""
        return self.study.outcome.positive

    @property
    def notes(self) -> list[Note]:
        """The notes and warnings from reading the data, the checks before fitting, the splits and any no-calls."""
        notes = self.study.notes + self.design.notes
        if len(self.refused):
            named = counted(len(np.unique(self.refused)), "held-out sample")
            notes.append(Note(f"No call for {named}, which count as chance.", warning=True))
        return notes

    @property
    def seconds(self) -> float:
        """The mean time of one fit with its predictions, in seconds."""
        return float(np.mean([result.seconds for result in self.results]))

    @cached_property
    def adapted(self) -> Self | None:
        """The evaluation with each fold's model adapted to its test cohort. None unless cohorts were held out."""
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
        """The positions in the study of the samples that were no-calls when held out, once for each time."""
        return np.concatenate(
            [test[fit.refused] for (_, test), fit in zip(self.design.splits, self.results, strict=True)]
        )

    @cached_property
    def cohorts(self) -> dict[str, CohortScores]:
        """The scores of each cohort's held-out samples, by its name: `locked` as trained, and `adapted` to it."""
        return {
            name: CohortScores(
                len(rows),
                int((~np.isin(rows, self.refused)).sum()),
                self.among(rows),
                self.adapted and self.adapted.among(rows),
            )
            for name, rows in self.study.roles.cohorts.items()
        }

    @cached_property
    def assays(self) -> dict[str, Contribution]:
        """For each of several assays: its score `alone`, its `gain_over_others`, and their `gain_over_alone`."""
        return contributions(self.study, self.design, self.results, self.study.outcome.metrics[0], self.sampling)

    @property
    def is_above_chance_overall(self) -> bool:
        """Whether the headline's whole interval is better than chance, with any cohorts pooled."""
        return super().is_above_chance

    @cached_property
    def r_within_cohorts(self) -> tuple[float, float, float] | None:
        """The correlation of score and outcome within the cohorts, and its 95% limits. None without cohorts."""
        if (labels := cohort_labels(self.study)) is None:
            return None
        return correlation(within_cohorts(self.study, self.rounds, np.asarray(labels)), self.sampling)

    @property
    def is_above_chance(self) -> bool:
        """Whether the headline's whole interval is better than chance, both overall and within any cohorts."""
        return self.is_above_chance_overall and (self.r_within_cohorts is None or self.r_within_cohorts[1] > 0)

    @property
    def subject(self) -> Self:
        """The evaluation that the verdict is on: this one or, if it is not `is_above_chance`, any `adapted` one."""
        return self.adapted if self.adapted and not self.is_above_chance else self

    @property
    def rejects_chance(self) -> bool:
        """Whether it is the `subject`, its permutation test gives p <= 0.05, and its score is better than chance."""
        test = self.permutation
        return test is not None and test.rejects and self.subject is self and self.lead[0] > 0

    @property
    def beats_chance(self) -> bool:
        """Whether it `rejects_chance`, or `is_above_chance` with no permutation test that says otherwise."""
        # With covariates the test is of what the features add, and says nothing against the whole model.
        test = self.permutation if self.study.roles.covariates is None else None
        return self.rejects_chance or (self.is_above_chance and not (test and test.objects))

    @property
    def is_confounded(self) -> bool:
        """Whether it seems to predict, but the `explanation` suffices and no permutation test has ruled that out."""
        if not (self.is_above_chance or self.rejects_chance):
            return False
        explanation = self.explanation
        if explanation is None or not explanation.is_sufficient:
            return False
        return not (self.rejects_chance and explanation.are_named(self.study))

    def difference(self, other: Evaluation, metric: Metric) -> tuple[float, float, float]:
        """Compare one metric with another evaluation's, as a paired difference.

        Parameters
        ----------
        other : Evaluation
            One on the same splits, such as a baseline or another recipe of a comparison.
        metric : Metric
            One of `definitions`, such as `headline`.

        Returns
        -------
        tuple of (float, float, float)
            This score less the other's, and the 95% limits of that difference.
        """
        estimate = self.metrics.get(metric.name, np.nan) - other.metrics.get(metric.name, np.nan)
        sampling, own = self.basis(metric.name)
        _, others = other.basis(metric.name)
        if not own or not others:
            return estimate, np.nan, np.nan
        return estimate, *sampling.difference(metric, own, others)

    def beats(self, other: Evaluation) -> bool:
        """Say whether it is clearly better than another evaluation.

        Parameters
        ----------
        other : Evaluation
            One on the same splits, such as a baseline or another recipe of a comparison.

        Returns
        -------
        bool
            True if it is above chance, and the whole interval of the difference in `criterion` favours it.
        """
        differences = np.array(self.difference(other, self.criterion))
        return self.is_above_chance and bool((self.criterion.direction * differences > 0).all())

    @cached_property
    def confusion(self) -> Array:
        """The confusion matrix, as the mean counts of a repeat. Rows are the observed `classes`, columns the predicted.

        With two thresholds, a last column counts the indeterminate results.
        """
        return self.study.outcome.confusion(self.rounds)

    @cached_property
    def predictions(self) -> pa.Table:
        """A table of every held-out prediction: `sample_id`, `repeat`, `fold`, `observed`, `prediction` and others."""
        adapted = self.adapted.results if self.adapted else None
        table = prediction_table(self.study, self.design, self.rounds, self.results, adapted)
        others = {"adapted_score": self.adapted.rounds} if self.adapted else {}
        if self.study.roles.covariates is not None:
            others["features_score"] = neutral_rounds(self.study, self.design, self.results)
        for name, column in ((COVARIATES_ALONE, "covariates_score"), (BATCH_ALONE, "batch_score")):
            if name in self.baselines:
                others[column] = self.baselines[name].rounds
        table = with_scores(table, self.study, self, others)
        if self.partial_r:
            table = with_residuals(table, self.rounds, net_of(self.study, self.design, self.results))
        return table

    @cached_property
    def folds(self) -> list[Fold]:
        """Each split: its `repeat` and `fold`, its `train` and `test` sample ids, and the feature ids `selected`."""
        samples, features = np.array(self.study.sample_ids), self.study.features["feature_id"]
        return [
            Fold(repeat, fold, samples[train].tolist(), samples[test].tolist(), features.take(fit.used).to_pylist())
            for (repeat, fold, train, test), fit in zip(self.design.numbered_splits(), self.results, strict=True)
        ]

    @cached_property
    def stability(self) -> Stability:
        """How the features vary between folds: their `frequencies`, the `mean_size` and Nogueira's `index`."""
        return Stability.of([result.used for result in self.results], len(self.study.features))

    @property
    def list_stability(self) -> float | None:
        """Nogueira's stability index if the models use at most 300 features on average, and otherwise None."""
        return self.stability.index if self.stability.mean_size <= LARGEST_SIGNATURE else None

    @cached_property
    def always_wrong(self) -> pa.Table:
        """A table of the samples that were held out more than once, and misclassified every time."""
        study = self.study
        rows, columns = study.outcome.always_wrong(HeldOut.joined(self.rounds))
        return pa.table(
            {"sample_id": pa.array(study.sample_ids).take(rows), **study.outcome.decode(study.y[rows]), **columns}
        )

    @cached_property
    def baselines(self) -> dict[str, Self]:
        """By name, the evaluations of "no information" and, where they apply, "covariates alone" and "batch alone"."""
        return {
            name: self.alongside(name, [predict(*split) for split in self.design.splits])
            for name, predict in baselines(self.study).items()
        }

    @cached_property
    def partial_r(self) -> tuple[float, float, float] | None:
        """The correlation of score and outcome, adjusted for the covariates, and its 95% limits. None without those."""
        return None if self.study.roles.covariates is None else self.r_net_of([])

    def r_net_of(self, confounders: Sequence[Confounder]) -> tuple[float, float, float] | None:
        """Correlate the held-out scores with the outcome, adjusting both for the covariates and some confounders.

        Parameters
        ----------
        confounders : sequence
            Some of `study.confounders`. It may be empty.

        Returns
        -------
        tuple of (float, float, float) or None
            The partial correlation and its 95% limits. None if too few degrees of freedom, or no variance, are left.
        """
        rounds = net_of(self.study, self.design, self.results, confounders)
        return correlation(rounds, self.sampling) if any(one.observed.any() for one in rounds) else None

    @cached_property
    def explanation(self) -> Explanation | None:
        """The suspected `confounders`, with r `overall` and `net` of them. None if nothing is suspected."""
        study = self.study
        suspects = [one for one in study.confounders if one.is_suspect or (study.is_within and one.kind == "families")]
        suspects = [one for one in suspects if one.kind != "column"]
        if (leading := leading_column(study, self.design, self.results)) is None:
            return self._explained_by(suspects)
        # Dams or cages divide families further, and r falls within ever closer kin even if all of it is genetic.
        if leading.has_many_levels and study.assay.is_heritable and study.roles.families is not None:
            without = self._explained_by(suspects)
            if not (without and without.is_sufficient):
                return without
        return self._explained_by([leading, *suspects])

    def _explained_by(self, suspects: list[Confounder]) -> Explanation | None:
        """The Explanation of the scores by these confounders, or None if there are none."""
        if not suspects:
            return None
        overall = self.r_net_of([])
        return Explanation(suspects, overall[0] if overall else 0.0, self.r_net_of(suspects), self.study.is_within)

    @cached_property
    def first_repeat(self) -> float:
        """The headline metric of the first repeat, with which random sets are compared."""
        return self.headline.measure(self.rounds[:1])

    @cached_property
    def random_sets(self) -> Array:
        """The first repeat's headline metric for 20 random sets of as many features. Empty unless the list is short."""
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
        outcome, roles = self.study.outcome, self.study.roles
        rival = self.baselines.get(COVARIATES_ALONE)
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
        """A table of the features' own headline metric, had each fold kept `size` of them. None if that is unknown."""
        return size_table(self, self.design, self.results)

    @cached_property
    def gain(self) -> tuple[float, float, float] | None:
        """The headline metric less that of the covariates alone, and its 95% limits. None without covariates."""
        rival = self.baselines.get(COVARIATES_ALONE)
        return self.difference(rival, self.headline) if rival and self.headline.name in self.metrics else None

    def sections(self) -> list[Section]:
        return assemble(evaluation=self)

    def __repr__(self) -> str:
        lines = [f"{self.definitions[metric].title}: {self.describe(metric)}" for metric in self.metrics]
        positive = f"; positive class: {self.positive}" if self.positive else ""
        return "\n  ".join([f"Evaluation of {self.name}, by {self.design.description}{positive}", *lines])


def validate(
    name: str,
    pipeline: Pipeline,
    plan: Design,
    runner: Runner,
    title: str = "Validating",
    is_shared: bool = False,
) -> Evaluation:
    """Run every split of the plan."""
    study, settings = runner.study, runner.settings
    definitions = choose_metrics(study.outcome, settings.metrics, study.y, study.roles.weights is not None)
    tasks = [
        Task(pipeline, *split, try_random_sets=repeat == 0, is_shared=is_shared, try_each_assay=not is_shared)
        for repeat, splits in enumerate(plan.rounds)
        for split in splits
    ]
    return Evaluation(name, study, plan, runner.run(title, tasks), definitions, settings.top_fraction)
