"""Sparse testing: lines are predicted in environments where they were not grown, but others were."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..base.arrays import Array
from ..model.answers import Answers, answer, trusted
from ..stats.prediction import HeldOut, Prediction
from ..study.fit import Fit
from ..study.roles import Roles
from ..study.study import Study
from .design import Design


def in_own_environments(study: Study, fit: Fit, answers: Answers, prediction: Prediction, trained: Array) -> Prediction:
    """The prediction with each entry's interaction added, if the model gives columns `in_<environment>`.

    The observed values are net of the environments' means, so those are taken off: they are the training lines' mean.
    """
    environments = answers.roles.environments
    assert environments is not None
    offered = answers.predictor.details()
    names = [name for name in np.unique(environments) if f"in_{name}" in offered]
    if not names or prediction.scores.ndim > 1:
        return prediction

    def deviations(X: Any, roles: Roles) -> Array:
        neutral = answer(fit, trusted(X), roles.without_covariates())
        details = neutral.predictor.details()
        return np.asarray([details[f"in_{name}"] - neutral.prediction.scores for name in names]).T

    own = deviations(answers.admission.X, answers.roles)
    own -= deviations(study.view(trained), study.roles.take(trained)).mean(axis=0)
    interactions = (own * (environments[:, None] == names)).sum(axis=1) * answers.called
    return replace(prediction, scores=prediction.scores + interactions, values=prediction.values + interactions)


def from_own_records(study: Study, plan: Design) -> list[HeldOut]:
    """What a breeder has without markers: each line's mean in the environments where it was grown."""
    lines = np.unique(study.sample_ids, return_inverse=True)[1]
    weights = study.roles.weights_or_ones
    rounds = []
    for splits in plan.rounds:
        parts = []
        for fold, (train, test) in enumerate(splits):
            totals = np.bincount(lines[train], weights[train], lines.max() + 1)
            sums = np.bincount(lines[train], (weights * study.y)[train], lines.max() + 1)
            means = np.where(totals > 0, sums / totals.clip(1e-300), study.y[train].mean())[lines[test]]
            parts.append(
                HeldOut(test, study.y[test], Prediction(means, means), weights[test], np.full(len(test), fold))
            )
        rounds.append(HeldOut.joined(parts))
    return rounds
