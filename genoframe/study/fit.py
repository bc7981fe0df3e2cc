"""All that is learned from training samples, and how it turns a sample's values into a prediction."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from ..assays.protocol import Assay
from ..assays.records import TrainingRegion
from ..base.arrays import Array, centred
from ..base.boundary import wrong_return
from ..learn.pipeline import Pipeline
from ..learn.predictor import Predictor
from ..learn.protocol import Properties
from ..outcomes.operating import LOCKED
from ..outcomes.protocol import Outcome
from ..outcomes.rules import DecisionRule
from ..stats.prediction import Prediction
from ..stats.recalibration import Correction, log_scores
from .roles import RoleCoding, Roles

MOST_SCORED = 200


def some_rows(count: int) -> slice:
    """Enough rows to summarise a model's scores."""
    return slice(None, None, 1 + (count - 1) // MOST_SCORED)


class TrainingScores(NamedTuple):
    """How the model scored its training samples: by centred log probabilities, or by the predicted number."""

    n_samples: int
    mix: Array
    """Each class's share."""
    means: Array
    """A row per class."""
    covariance: Array
    """Within classes."""

    @classmethod
    def of(cls, scores: Array, codes: Array, mix: Array) -> Self:
        """`codes` are positions in `mix`. `scores` has a row for each sample, of NaN where it is unknown."""
        known = ~np.isnan(scores).any(axis=1)
        members = (codes[known] == np.arange(len(mix))[:, None]).astype(float)
        scores = scores[known]
        sizes = members.sum(axis=1, keepdims=True)
        means = np.where(sizes > 0, members @ scores / np.maximum(sizes, 1), scores.mean(axis=0))
        within = scores - means[codes[known]]
        return cls(len(codes), mix, means, within.T @ within / max(len(within) - len(mix), 1))


class Shrinkage(NamedTuple):
    """Draws the log probabilities of remote samples toward the thresholds, which changes no predicted class.

    Noise in the features is taken to grow with the distance, and is averaged out by MacKay's (1992) approximation.
    """

    region: TrainingRegion
    rate: float
    target: Array
    """The centred logs of the thresholds."""

    def applied(self, correction: Correction | None, prepared: Array) -> Correction:
        """The correction, with a slope and offsets for each prepared sample that shrink it by its distance."""
        slope, offsets = correction or (np.array(1.0), np.zeros(len(self.target)))
        distances = self.region.distances(centred(prepared[:, self.region.columns], self.region.means))
        kept = (1 + self.rate * np.maximum(distances.max(axis=1) - 1, 0))[:, None] ** -0.5
        return Correction(kept * slope, kept * offsets + (1 - kept) * self.target)


class Laboratory(NamedTuple):
    """What adapting did to the scores. The assay holds what it did to the features."""

    slope: Array
    offsets: Array
    unbridged: float
    """The share of the laboratory's samples that the model as trained would refuse."""
    facts: dict[str, Any]
    """What `Model.adaptation` shows."""
    trained_rule: tuple[Any, ...]
    """The fields of the decision rule before adapting, from which another adaptation starts."""


@dataclass(frozen=True)
class Fit:
    """A fold's model, or the core of a saved one."""

    pipeline: Pipeline
    outcome: Outcome
    assay: Assay
    features: pa.Table
    coding: RoleCoding
    rule: DecisionRule | None = None
    training_scores: TrainingScores | None = None
    """Only a model that can be adapted has them."""
    laboratory: Laboratory | None = None
    ignores_batches: bool = False
    """Whether it ignores the batch and the cohort of a sample."""

    def keywords(self, roles: Roles) -> dict[str, Any]:
        """What the steps are told about samples with these roles."""
        # Training cohorts have corrections of their own, which a name must not bring to another laboratory.
        if self.laboratory or self.ignores_batches:
            roles = roles.without_cohort()
        if self.ignores_batches and roles.batch is not None:
            roles = replace(roles, batch=np.full(len(roles), ""))
        return {"features": self.features, **self.coding.keywords(roles)}

    @property
    def is_panel(self) -> bool:
        """Whether it is a test of a few features, whose answer must not depend on what else was measured."""
        return self.pipeline.wants_inputs_only_ and not self.pipeline.reads_whole_sample

    @property
    def shrinkage(self) -> Shrinkage | None:
        """How it is made less certain of a sample that is far from all the training samples, if it is."""
        trained, rule = self.training_scores, self.rule
        if not (trained and rule and rule.name in ("midpoint", LOCKED)):
            return None
        # A panel's answer rests on its own features alone. A predictor that compares features within a sample does not
        # care how far the sample lies from others.
        if self.is_panel or Properties(self.pipeline.steps_[-1]).reads_whole_sample:
            return None
        if (region := self.assay.region()) is None:
            return None
        # Noise counts twice, as a laboratory's errors go together more than those of samples do.
        variance = 2 * np.trace(trained.covariance) / max(len(trained.mix) - 1, 1)
        if self.laboratory:
            variance *= float(self.laboratory.slope) ** 2
        thresholds = np.array(rule.thresholds)[self.pipeline.classes_]
        return Shrinkage(region, float(np.pi / 8 * 2 * variance), log_scores(thresholds[None])[0])

    def readable(self, X: Array) -> Array:
        """The values that the steps may see. A panel's are doubles, so that its formula gives the same digits."""
        return np.where(self.pipeline.weigh().used, X, np.float64("nan")) if self.is_panel else X

    def prepared(self, X: Array, roles: Roles) -> Array:
        """The samples after normalisation and any adaptation."""
        prepared = self.pipeline.prepared(self.readable(X), **self.keywords(roles))
        return self.assay.aligned(prepared, np.asarray(X)) if self.laboratory else prepared

    def predictor(self, X: Any, roles: Roles) -> Predictor:
        """The last step, with these samples brought up to it."""
        if self.training_scores is None:
            return self.pipeline.predictor(self.readable(X), **self.keywords(roles))
        prepared = self.prepared(X, roles)
        predictor = self.predictor_of_prepared(prepared, self.keywords(roles))
        if (shrinkage := self.shrinkage) is None:
            return predictor
        return replace(predictor, correction=shrinkage.applied(predictor.correction, prepared))

    def predictor_of_prepared(self, prepared: Array, keywords: dict[str, Any]) -> Predictor:
        """The last step, with prepared samples brought up to it: with a laboratory's correction, but no shrinkage."""
        predictor = self.pipeline.predictor(prepared, True, **keywords)
        correction = None
        if self.laboratory:
            correction = Correction(self.laboratory.slope, self.laboratory.offsets)
        return replace(predictor, correction=correction)

    def scores(self, prepared: Array, roles: Roles) -> Array:
        """The scores of prepared samples, a row for each: centred log probabilities, or the predicted number."""
        predictor = self.predictor_of_prepared(prepared, self.keywords(roles))
        if predictor.classes is None:
            return np.asarray(np.c_[predictor.values().astype(float)])
        return log_scores(predictor.probabilities())

    def predict(self, predictor: Predictor) -> Prediction:
        """The calibrated answers of the last step, and the rule's decisions."""
        found = self.outcome.predict(predictor, self.rule)
        if not isinstance(found, Prediction) or {len(part) for part in found.arrays().values()} != {len(predictor.X)}:
            raise wrong_return(self.outcome, "predict", found, "a gf.Prediction whose arrays have a row per sample")
        return found
