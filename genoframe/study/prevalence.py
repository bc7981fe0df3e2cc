"""A model of genotypes gives the population's risk: its odds go from the study's share of cases to the prevalence.

Genotypes need no adapting to a laboratory, which is where other models are told the prevalence. Folds keep the study's
odds, since it is the study's samples that they are scored on.
"""

from copy import copy
from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from ..base.arrays import Array
from ..outcomes.classification import Classification
from ..outcomes.operating import LOCKED, rule_with
from ..outcomes.protocol import Outcome
from ..outcomes.rules import threshold_rule
from ..stats.recalibration import Recalibration
from .fit import Fit
from .study import Study


def _log_odds_shift(study: Study, y: Array, weights: Array) -> float:
    """What takes the log odds from these samples to the population; 0 if that is not asked for."""
    outcome = study.outcome
    if not (isinstance(outcome, Classification) and outcome.prevalence and study.assay.is_heritable and np.ptp(y)):
        return 0.0
    return float(logit(outcome.prevalence) - logit(np.average(y, weights=weights)))


def with_study_thresholds(study: Study, y: Array, weights: Array) -> Outcome:
    """The outcome, with any threshold that was given as a risk in the population put at the odds of these samples."""
    if not (shift := _log_odds_shift(study, y, weights)):
        return study.outcome
    assert isinstance(study.outcome, Classification)
    aims = [
        (kind, float(expit(logit(level) - shift)) if kind == "probability" else level)
        for kind, level in study.outcome.aims
    ]
    return replace(study.outcome, aims=tuple(aims))


def for_population(fit: Fit, study: Study, entries: Array) -> Fit:
    """The fit with its probabilities and thresholds at the stated prevalence. No predicted class changes."""
    if not (shift := _log_odds_shift(study, study.y[entries], study.roles.weights_or_ones[entries])):
        return fit
    outcome = study.outcome
    assert isinstance(outcome, Classification)
    assert outcome.prevalence
    pipeline = copy(fit.pipeline)
    if pipeline.recalibration_:
        before = Recalibration(**pipeline.recalibration_)
    else:
        identity = np.array([0.0, 1.0])
        before = Recalibration(1.0, np.zeros(1), float(np.finfo(float).tiny), identity, identity)
    pipeline.recalibration_ = before._replace(offsets=before.offsets + shift)._asdict()
    remark = f"Probabilities are risks in a population with a prevalence of {100 * outcome.prevalence:.3g}%."
    rule = fit.rule
    if rule and rule.name == LOCKED:
        cuts = expit(logit(rule.parameters["cuts"]) + shift).tolist()
        rule = rule_with(outcome.classes, cuts, rule.text.partition(". ")[2], rule.parameters["is_fixed"])
    elif rule and rule.thresholds:
        cut = expit(logit(rule.thresholds[1]) + shift)
        shares = np.array([1 - outcome.prevalence, outcome.prevalence])
        rule = threshold_rule(
            outcome.classes, shares, np.array([1 - cut, cut]), "the study's midpoint between the classes"
        )
    if rule:
        rule = replace(rule, text=f"{rule.text} {remark}")
    return replace(fit, pipeline=pipeline, rule=rule)
