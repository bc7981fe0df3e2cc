"""The base class of outcomes, through which alone the core deals with what is predicted."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from ..base.arrays import Array
from ..base.boundary import name_of
from ..base.outputs import Note, Output
from ..base.protocols import Versioned
from ..learn.predictor import Predictor, Problem
from ..stats.metrics import Metric
from ..stats.prediction import HeldOut, Prediction
from .rules import DecisionRule


class Reckoning(NamedTuple):
    """The spreadsheet formulas that turn a linear model's score into predictions, so that it can be published.

    Parameters
    ----------
    score : str
        What the score is, as in "the log odds of relapse".
    constants : dict of str to float
        Named numbers that the formulas use, such as the threshold.
    results : dict of str to str
        For each column of the predictions, a spreadsheet formula of `score` and the constants, with no leading "=".
    """

    score: str
    constants: dict[str, float]
    results: dict[str, str]

    @staticmethod
    def quoted(text: str) -> str:
        """Write a label as a string within a formula.

        Parameters
        ----------
        text : str
            The label. Only its first 200 characters are kept.

        Returns
        -------
        str
            The label in double quotes, with its own double quotes doubled.
        """
        return '"' + text[:200].replace('"', '""') + '"'


@dataclass(frozen=True)
class Outcome(ABC, Versioned):
    """The base class of what is predicted: how it is read, predicted, scored and reported.

    A subclass is a frozen dataclass, whose fields are saved with a model. It must define `of`, `encode`, `decode`,
    `problem`, `predict`, `table`, `metrics`, `null`, `baseline`, `residuals` and `association`. It is often less work
    to derive from `Classification` or `Regression`.

    Parameters
    ----------
    name : str
        The target column.
    """

    name: str

    # Reading

    @classmethod
    @abstractmethod
    def of(cls, samples: pa.Table, target: str) -> Self:
        """Build the outcome of a sample table. An override may take its Component's `options` as keywords.

        Parameters
        ----------
        samples : pyarrow.Table
            The sample table.
        target : str
            The column to predict.

        Returns
        -------
        Outcome
            An instance of this class.
        """

    @property
    def columns(self) -> tuple[str, ...]:
        """The sample columns that it reads, the target first."""
        return (self.name,)

    @property
    def title(self) -> str:
        """The name of what is predicted, for headings and sentences."""
        return self.name

    @property
    def reading(self) -> str:
        """The words that follow "The target" in a message, such as "has 3 classes"."""
        return f"is read as {name_of(self)}"

    def notes(self, samples: pa.Table) -> list[Note]:
        """Tell the user how the outcomes of these samples are read.

        Parameters
        ----------
        samples : pyarrow.Table
            The sample table.

        Returns
        -------
        list of Note
            Notes for the terminal and the report; none by default.
        """
        return []

    @classmethod
    def example(cls, signal: Array) -> tuple[dict[str, Any], dict[str, Any]] | None:
        """Simulate this outcome, so that the test kit can check it and the recipes that predict it.

        Parameters
        ----------
        signal : ndarray of shape (n_samples,)
            Normally distributed values, which the outcome must follow.

        Returns
        -------
        tuple of (dict, dict) or None
            The sample columns, and the keywords of a run that predicts them. None if it has no example.
        """
        return None

    @abstractmethod
    def encode(self, samples: pa.Table) -> tuple[Array, Array]:
        """Read the outcome of every sample.

        Parameters
        ----------
        samples : pyarrow.Table
            The sample table.

        Returns
        -------
        y : ndarray
            A row per sample. It may be a structured array.
        known : ndarray of bool
            Which samples have an outcome. The other rows of `y` are ignored.
        """

    @abstractmethod
    def decode(self, y: Array) -> dict[str, pa.Array]:
        """Write outcomes in the user's terms.

        Parameters
        ----------
        y : ndarray
            The outcomes, as `encode` gives them.

        Returns
        -------
        dict of str to pyarrow.Array
            The column `observed`, or columns whose names start so, and any others.
        """

    @classmethod
    def coded_column(cls, samples: pa.Table, target: str, options: Mapping[str, Any]) -> tuple[str, list[str]] | None:
        """Name the column whose labels pooled cohorts must share. It is asked before `of`.

        Parameters
        ----------
        samples : pyarrow.Table
            The sample table of all cohorts.
        target : str
            The column to predict.
        options : mapping
            The keywords that `of` will get.

        Returns
        -------
        tuple of (str, list of str) or None
            The column, and any of its values that the options set against all others. With None, the default, no
            labels are compared.
        """
        return None

    def unit_ratio(self, y: Array, reference: Array | None = None) -> float:
        """Say whether a cohort's outcomes seem to be in another unit. A run stops if they do.

        Parameters
        ----------
        y : ndarray
            The known outcomes of one cohort, as `encode` gives them. There may be few, or none.
        reference : ndarray, optional
            Those of another cohort. By default they are compared with the samples from which `of` built the outcome.

        Returns
        -------
        float
            About how many times as large they are. It is exactly 1, the default, if nothing suggests another unit.
        """
        return 1.0

    def objection(self, samples: pa.Table) -> str | None:
        """Say why a cohort's known outcomes would mislead, so that they are neither trained on nor scored.

        It is asked of each pooled cohort, and of new samples.

        Parameters
        ----------
        samples : pyarrow.Table
            The sample table of one cohort.

        Returns
        -------
        str or None
            The reason and the remedy. None, the default, if there is no objection.
        """
        return None

    @property
    def is_quantity(self) -> bool:
        """Whether its `columns` are numbers that can be averaged over an individual's records."""
        return False

    def measured(self, y: Array) -> Array | None:
        """For several traits, say which each sample has.

        Parameters
        ----------
        y : ndarray
            The outcomes, as `encode` gives them.

        Returns
        -------
        ndarray of bool of shape (n_samples, n_traits), or None
            None for an outcome that is not several traits.
        """
        return None

    @property
    def labels(self) -> tuple[str, ...]:
        """The class labels that the codes in `y` stand for. Empty if `y` holds no classes."""
        return ()

    @property
    def positive(self) -> str | None:
        """The class that higher scores point to, if there is one."""
        return None

    @property
    def higher_means(self) -> str:
        """What a higher score points to, in words."""
        return self.positive or "a higher value"

    @property
    def stratum_names(self) -> tuple[str, ...]:
        """A name for each stratum, if there are several."""
        return self.labels

    def strata(self, y: Array) -> Array:
        """Divide the samples into strata, of which each fold gets an equal share.

        Parameters
        ----------
        y : ndarray
            The outcomes, as `encode` gives them.

        Returns
        -------
        ndarray of int of shape (n_samples,)
            Codes from 0. By default there is one stratum.
        """
        return np.zeros(len(y), int)

    def counts(self, y: Array) -> dict[str, int]:
        """Count the samples of each stratum.

        Parameters
        ----------
        y : ndarray
            The outcomes, as `encode` gives them.

        Returns
        -------
        dict of str to int
            The count for each of `stratum_names`.
        """
        strata = self.strata(y)
        return {name: int(np.sum(strata == code)) for code, name in enumerate(self.stratum_names)}

    # Predicting

    @property
    @abstractmethod
    def problem(self) -> Problem:
        """The `Problem` that it poses, which decides the predictors that can learn it."""

    @classmethod
    def problems_of(cls, y: Array) -> list[Problem]:
        """Recognise this outcome's `y`, for a Pipeline that is fitted outside a run.

        Parameters
        ----------
        y : ndarray
            A structured array, which may belong to another outcome.

        Returns
        -------
        list of Problem
            Its problem if such a `y` is its own, and otherwise nothing.
        """
        return []

    def decision_rule(self, y: Array, weights: Array, discrimination: float = 0.0) -> DecisionRule | None:
        """Learn the rule that turns the predictor's output into predictions.

        An override may also take `cohort`; `probabilities`, if it `needs_held_out`; and `scores`, if its problem
        `needs_scores`. The last two come from inner folds, and are NaN for a sample that none could hold out. Beside
        `probabilities` it may take `fitted`, which are those that the model itself gives its training samples.

        Parameters
        ----------
        y : ndarray
            The training outcomes.
        weights : ndarray of shape (n_samples,)
            How much each sample counts.
        discrimination : float, default 0.0
            Tjur's coefficient, from 0 to 1: how well a classifier separated the classes on inner folds.

        Returns
        -------
        DecisionRule or None
            None if the predictions need no rule.
        """
        return None

    @property
    def needs_held_out(self) -> bool:
        """Whether `decision_rule` needs a classifier's `probabilities` for held-out training samples."""
        return False

    def reckoning(self, rule: DecisionRule | None) -> Reckoning | None:
        """Give the formulas from a linear model's score to its predictions.

        Parameters
        ----------
        rule : DecisionRule or None
            The model's rule.

        Returns
        -------
        Reckoning or None
            None if no formula of one score can give them.
        """
        return None

    def recalibrated(self, rule: DecisionRule, y: Array, prediction: Prediction, weights: Array) -> DecisionRule | None:
        """Correct the rule, when `Model.adapt` is given a new laboratory's outcomes.

        Parameters
        ----------
        rule : DecisionRule
            The rule as it was trained.
        y : ndarray
            The outcomes of the laboratory's samples.
        prediction : Prediction
            The model's predictions for them.
        weights : ndarray of shape (n_samples,)
            How much each sample counts.

        Returns
        -------
        DecisionRule or None
            None, the default, if the outcome does not correct its rule.
        """
        return None

    @abstractmethod
    def predict(self, predictor: Predictor, rule: DecisionRule | None) -> Prediction:
        """Ask a fitted predictor about its samples, and apply the rule.

        Parameters
        ----------
        predictor : Predictor
            The fitted last step, with the samples.
        rule : DecisionRule or None
            What `decision_rule` gave in training.

        Returns
        -------
        Prediction
            Its arrays have a row per sample.
        """

    @abstractmethod
    def table(self, prediction: Prediction) -> dict[str, pa.Array]:
        """Write predictions in the user's terms.

        Parameters
        ----------
        prediction : Prediction
            As `predict` gives it.

        Returns
        -------
        dict of str to pyarrow.Array
            The column `prediction`, and any others, such as probabilities.
        """

    @property
    def ranked_by(self) -> str | None:
        """The column of `table` by which candidates are ranked, the highest first."""
        return "prediction"

    def overall_merit(self, values: Array, rule: DecisionRule | None) -> tuple[str, Array] | None:
        """For several traits, join each individual's breeding values into one number to rank by.

        Parameters
        ----------
        values : ndarray of shape (n_individuals, n_traits)
            The predictor's breeding values.
        rule : DecisionRule or None
            The model's rule.

        Returns
        -------
        tuple of (str, ndarray) or None
            The name of a new column, and its values. With None, the default, the first trait ranks the individuals.
        """
        return None

    # Judging

    @property
    @abstractmethod
    def metrics(self) -> tuple[Metric, ...]:
        """The metrics that every run reports.

        The verdict rests on the first, which must need only scores and state its `chance`. The second breaks ties
        between recipes.
        """

    @property
    def test_statistics(self) -> tuple[Metric, ...]:
        """The metrics besides the first that get a p-value in a permutation test."""
        return ()

    @abstractmethod
    def null(self, y: Array, weights: Array) -> Prediction:
        """Predict from the outcomes alone, as by their mean or the prevalence of each class.

        Parameters
        ----------
        y : ndarray
            The outcomes, as `encode` gives them.
        weights : ndarray of shape (n_samples,)
            How much each sample counts.

        Returns
        -------
        Prediction
            One row, which serves for every sample.
        """

    @abstractmethod
    def baseline(self) -> Any:
        """Make the model that predicts the outcome from the covariates alone, or the batch alone.

        Returns
        -------
        estimator
            A new scikit-learn estimator for a few scaled columns, whose `fit` takes `sample_weight`.
        """

    @abstractmethod
    def residuals(self, y: Array, covariates: Array | None = None) -> Array:
        """Give what the mean, and any covariates, leave unexplained of the outcomes.

        Parameters
        ----------
        y : ndarray
            The outcomes, as `encode` gives them.
        covariates : ndarray of shape (n_samples, n_covariates), optional
            Centred covariates.

        Returns
        -------
        ndarray of float
            Shaped like the scores of a prediction, and higher where those should be higher.
        """

    @abstractmethod
    def association(self, y: Array, batch: Array) -> tuple[float, float]:
        """Test the outcome for confounding with a batch.

        Parameters
        ----------
        y : ndarray
            The outcomes, as `encode` gives them.
        batch : ndarray of int of shape (n_samples,)
            Each sample's batch, of two or more.

        Returns
        -------
        strength : float
            From 0 for no association to 1 for a complete one.
        p_value : float
            That of the test of no association.
        """

    def extremes(self, held_out: HeldOut) -> HeldOut | None:
        """Give pseudo-observations, predicted perfectly and wholly wrongly, so that a perfect score has an interval.

        Parameters
        ----------
        held_out : HeldOut
            The predictions of one repeat.

        Returns
        -------
        HeldOut or None
            A row for each pseudo-observation. With None, the default, intervals allow for skewness instead.
        """
        return None

    def adopted(self, samples: pa.Table, column: str) -> pa.Array:
        """Read one of its further `columns`, such as the event, which new samples have under another name.

        Parameters
        ----------
        samples : pyarrow.Table
            The table of the new samples.
        column : str
            The name that the column has there.

        Returns
        -------
        pyarrow.Array
            Its values, coded as in training. By default they are unchanged.
        """
        return samples[column]

    # Reporting

    def confusion(self, rounds: Sequence[HeldOut]) -> Array:
        """Count the observed against the predicted classes.

        Parameters
        ----------
        rounds : sequence of HeldOut
            The held-out predictions of each repeat.

        Returns
        -------
        ndarray of float
            The mean counts of a repeat, with a row for each observed class of `labels` and a column for each predicted
            one. An indeterminate zone adds a last column. Empty if the outcome has no classes.
        """
        return np.empty((0, 0))

    def always_wrong(self, held_out: HeldOut) -> tuple[Array, dict[str, pa.Array]]:
        """Find the samples that were held out more than once, and misclassified every time.

        Parameters
        ----------
        held_out : HeldOut
            The predictions of all repeats together.

        Returns
        -------
        rows : ndarray of int
            Their positions in the study.
        columns : dict of str to pyarrow.Array
            Columns that describe them, such as the class that was usually predicted.
        """
        return np.empty(0, int), {}

    def sentences(self, metrics: Mapping[str, float]) -> list[str]:
        """Put the metrics in plain words, for the verdict on a model that beats chance.

        Parameters
        ----------
        metrics : mapping of str to float
            The held-out metrics. One that is undefined is absent.

        Returns
        -------
        list of str
            Whole sentences; none by default.
        """
        return []

    def outputs(self, rounds: Sequence[HeldOut]) -> Iterable[Output]:
        """Give figures and tables of the held-out predictions.

        An override may also take any of these keywords. Each is None where the run lacks it.

        - `covariates`, `cohort` and `groups`: an entry per sample, into which a round's `rows` point.
        - `neutral`: the same rounds, scored with the covariates at their averages.
        - `rival`: the rounds of the model of the covariates alone.
        - `interval`: a function that gives the 95% limits of any Metric.
        - `p_values`: those of the permutation test, by the metric's name.

        Parameters
        ----------
        rounds : sequence of HeldOut
            The held-out predictions of each repeat.

        Returns
        -------
        iterable of Output
            In the order of the report.
        """
        return []

    def label_samples(self, axes: Any, y: Array) -> None:
        """Label the x axis of a heat map whose columns are the samples, sorted by outcome.

        Parameters
        ----------
        axes : matplotlib.axes.Axes
            The heat map. Its columns lie at 0, 1, 2 and so on.
        y : ndarray
            The sorted outcomes.
        """
        axes.set(xticks=[], xlabel=f"Samples, by rising {self.name:.40}")
