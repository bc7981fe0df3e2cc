"""All that the core knows of an outcome."""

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
from ..stats.metrics import Metric
from ..stats.prediction import HeldOut, Prediction
from .predictor import Predictor, Problem
from .rules import DecisionRule


class Reckoning(NamedTuple):
    """How a score becomes the answers, for publishing a linear model."""

    score: str
    """What the score is, as in "the log odds of relapse"."""
    constants: dict[str, float]
    results: dict[str, str]
    """Each answer as a spreadsheet's formula of `score` and the constants."""

    @staticmethod
    def quoted(text: str) -> str:
        """A label as a formula's text."""
        return '"' + text[:200].replace('"', '""') + '"'


@dataclass(frozen=True)
class Outcome(Versioned, ABC):
    """What is predicted, and how. A subclass is a frozen dataclass, whose fields are saved with a model.

    `y` is always an array with a row per sample, as `encode` gives it, and `weights` has a number for each.
    """

    name: str
    """The target column."""

    # Reading

    @classmethod
    @abstractmethod
    def of(cls, samples: pa.Table, target: str) -> Self:
        """The outcome that a sample table holds. It may name the `options` of its Component as further keywords."""

    @property
    def columns(self) -> tuple[str, ...]:
        """The sample columns that it reads, the target first."""
        return (self.name,)

    @property
    def title(self) -> str:
        """What is predicted, as it stands between quotation marks."""
        return self.name

    @property
    def reading(self) -> str:
        """For messages, what follows "The target", as in "has 3 classes"."""
        return f"is read as {name_of(self)}"

    def notes(self, samples: pa.Table) -> list[Note]:
        """What the user should know of how these samples' outcomes are read."""
        return []

    @classmethod
    def example(cls, signal: Array) -> tuple[dict[str, Any], dict[str, Any]] | None:
        """For the test kit: sample columns whose outcome follows a normal `signal`, and a run's keywords."""
        return None

    @abstractmethod
    def encode(self, samples: pa.Table) -> tuple[Array, Array]:
        """`y` for every sample, and a mask of those for which it is known."""

    @abstractmethod
    def decode(self, y: Array) -> dict[str, pa.Array]:
        """`y` in the user's terms, as the column `observed` and any others."""

    @property
    def is_quantity(self) -> bool:
        """Whether its `columns` are numbers that can be averaged over an individual's records."""
        return False

    def measured(self, y: Array) -> Array | None:
        """For several traits: a mask of the known, with a column for each."""
        return None

    @property
    def labels(self) -> tuple[str, ...]:
        """The classes that the codes in `y` stand for, if they do."""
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
        """A code from 0 for each sample. Folds get equal shares of each."""
        return np.zeros(len(y), int)

    def counts(self, y: Array) -> dict[str, int]:
        """The size of each named stratum."""
        strata = self.strata(y)
        return {name: int(np.sum(strata == code)) for code, name in enumerate(self.stratum_names)}

    # Predicting

    @property
    @abstractmethod
    def problem(self) -> Problem:
        """Which predictors can learn it."""

    @classmethod
    def problems_of(cls, y: Array) -> list[Problem]:
        """For a Pipeline that is given a structured `y` alone: the problem, if such a `y` is this outcome's."""
        return []

    def decision_rule(self, y: Array, weights: Array, discrimination: float = 0.0) -> DecisionRule | None:
        """The rule for a model that is trained on these samples, if its answers need one.

        `discrimination`, from 0 to 1, is how well a classifier told the classes apart on inner folds. It may also name
        `cohort` and, if its problem `needs_scores`, `scores`, which are NaN for a sample that no fold could hold out.
        """
        return None

    @property
    def needs_held_out(self) -> bool:
        """Whether `decision_rule` rests on `probabilities`: a classifier's, for held-out training samples."""
        return False

    def reckoning(self, rule: DecisionRule | None) -> Reckoning | None:
        """How its one score gives its answers, if a formula can say."""
        return None

    def recalibrated(self, rule: DecisionRule, y: Array, prediction: Prediction, weights: Array) -> DecisionRule | None:
        """The rule after `adapt` has seen a laboratory's outcomes, if it is the rule that they should correct."""
        return None

    @abstractmethod
    def predict(self, predictor: Predictor, rule: DecisionRule | None) -> Prediction:
        """Ask a fitted predictor, and apply the rule."""

    @abstractmethod
    def table(self, prediction: Prediction) -> dict[str, pa.Array]:
        """A prediction in the user's terms, as the column `prediction` and any others."""

    @property
    def ranked_by(self) -> str | None:
        """The column of `table` by which candidates are ranked, the highest first."""
        return "prediction"

    # Judging

    @property
    @abstractmethod
    def metrics(self) -> tuple[Metric, ...]:
        """Those of every run. Verdicts rest on the first, which needs only scores and has a `chance`.

        The second breaks ties between recipes.
        """

    @property
    def test_statistics(self) -> tuple[Metric, ...]:
        """Those that a permutation test gives a p-value, besides the first metric."""
        return ()

    @abstractmethod
    def null(self, y: Array, weights: Array) -> Prediction:
        """The one prediction, in one row, that these outcomes give with nothing else to go by."""

    @abstractmethod
    def baseline(self) -> Any:
        """A new scikit-learn estimator that predicts it from a few scaled covariates, and takes `sample_weight`."""

    @abstractmethod
    def residuals(self, y: Array, covariates: Array | None = None) -> Array:
        """What its mean and any covariates leave of `y`, as numbers in the shape and the direction of the scores."""

    @abstractmethod
    def association(self, y: Array, batch: Array) -> tuple[float, float]:
        """How strongly it goes with two or more batches, from 0 to 1, and the p-value of that."""

    def extremes(self, held_out: HeldOut) -> HeldOut | None:
        """Any pseudo-observations that are predicted at worst and at best. They give a perfect score a width."""
        return None

    def adopted(self, samples: pa.Table, column: str) -> pa.Array:
        """A column of new samples that is to stand for one of its further `columns`, which has another name."""
        return samples[column]

    # Reporting

    def confusion(self, rounds: Sequence[HeldOut]) -> Array:
        """Observed against called `labels`, as counts in the average round."""
        return np.empty((0, 0))

    def always_wrong(self, held_out: HeldOut) -> tuple[Array, dict[str, pa.Array]]:
        """The samples that were held out more than once and never predicted right, and columns that describe them."""
        return np.empty(0, int), {}

    def sentences(self, metrics: Mapping[str, float]) -> list[str]:
        """For the verdict on a model that beats chance: what its metrics come to, in plain words."""
        return []

    def outputs(self, rounds: Sequence[HeldOut]) -> Iterable[Output]:
        """Figures and tables of the held-out predictions of each repeat.

        It may also name `covariates`, `cohort` and `groups`, into which `rows` point; `neutral`, the same rounds scored
        with the covariates at their averages; `rival`, the covariates' own rounds; `interval`, which gives any
        metric's limits; and the `p_values` of `test_statistics`.
        """
        return []

    def label_samples(self, axes: Any, y: Array) -> None:
        """Mark the x axis of a heat map whose columns are the samples of a sorted `y`."""
        axes.set(xticks=[], xlabel=f"Samples, by rising {self.name:.40}")
