"""The result in plain words."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ..base.errors import listing
from ..stats.intervals import interval
from ..stats.metrics import TITLES
from ..validation.baselines import BATCH_ALONE, COVARIATES_ALONE

if TYPE_CHECKING:
    from ..validation.comparison import ComparisonRecord
    from ..validation.evaluation import EvaluationRecord


@dataclass(frozen=True)
class Verdict:
    status: str
    """"signal", "nothing", "confounded", "covariates only" or "not validated"."""
    headline: str
    sentences: list[str]


def stability_word(index: float) -> str:
    """On the scale that Nogueira, Sechidis and Brown suggest."""
    return "stable" if index > 0.75 else "moderately stable" if index >= 0.4 else "unstable"


def _score(evaluation: EvaluationRecord) -> list[str]:
    metric, metrics = evaluation.headline, evaluation.metrics
    sentences = [
        f"On samples held out from training, {TITLES[metric]} is {evaluation.describe(metric)}, where 0 is chance, "
        "1 is perfect, and the brackets hold a 95% interval."
    ]
    if evaluation.beats_chance and {"sensitivity", "specificity"} <= metrics.keys():
        sentences.append(
            f"It recognises {metrics['sensitivity']:.0%} of the {evaluation.positive} samples (the positive class) and "
            f"{metrics['specificity']:.0%} of the {evaluation.classes[0]} samples."
        )
    elif evaluation.beats_chance and evaluation.classes:
        sentences.append(f"It calls {metrics['accuracy']:.0%} of the samples rightly.")
    if test := evaluation.permutation:
        sentences.append(f"Against {len(test.shuffled):,} shuffles of the outcome, p = {test.p_value:.2g}.")
    return sentences


def _beats(evaluation: EvaluationRecord, baseline: str) -> bool:
    """Whether the model is clearly better. A baseline under chance counts as chance."""
    metric, rival = evaluation.headline, evaluation.baselines[baseline]
    gain = evaluation.metrics[metric] - max(rival.metrics.get(metric, 0), 0)
    return interval(evaluation.draws[metric] - np.maximum(rival.draws[metric], 0), gain)[0] > 0


def _ranks_beyond_covariates(evaluation: EvaluationRecord) -> bool:
    """A strong covariate, such as sex, can hide a real gain in the overall r."""
    return evaluation.partial_r is not None and evaluation.partial_r[1] > 0


def _rivals(evaluation: EvaluationRecord) -> list[str]:
    sentences = []
    for name, subject in ((BATCH_ALONE, "The batch alone scores"), (COVARIATES_ALONE, "The covariates alone score")):
        if name in evaluation.baselines:
            judgement = f"; the model is {'' if _beats(evaluation, name) else 'not '}clearly better"
            is_settled = name == COVARIATES_ALONE and _ranks_beyond_covariates(evaluation)
            score = evaluation.baselines[name].describe(evaluation.headline)
            sentences.append(f"{subject} {score}{'' if is_settled else judgement}.")
    if evaluation.partial_r:
        sentences.append(
            "Among samples that are alike in the covariates, r is {:z.2f} ({:z.2f} to {:z.2f}): "
            "that says how well it ranks them.".format(*evaluation.partial_r)
        )
    return sentences


def _gene_list(evaluation: EvaluationRecord) -> list[str]:
    random_sets, sentences = evaluation.random_sets, []
    if len(random_sets):
        ahead = evaluation.first_repeat[evaluation.headline] > np.quantile(random_sets, 0.9)
        sentences.append(
            f"Random sets of as many features score {np.median(random_sets):z.2f}, so "
            + ("the choice of features matters." if ahead else "many other lists would do as well as this one.")
        )
    if (index := evaluation.list_stability) is not None:
        doubt = "" if index > 0.75 else ": other samples would give a partly different list"
        sentences.append(f"The list is {stability_word(index)} (Nogueira's index {index:z.2f}){doubt}.")
    return sentences


def verdict(evaluation: EvaluationRecord | None, target: str) -> Verdict:
    if evaluation is None:
        return Verdict("not validated", "This model has not been validated.", ["How well it predicts is unknown."])
    if evaluation.headline not in evaluation.metrics:
        sentence = "The held-out samples are all of one class, so the model cannot be told from a constant guess."
        return Verdict("not validated", "This model could not be validated.", [sentence])
    if evaluation.study.is_confounded and evaluation.intervals[evaluation.headline][0] > 0:
        within = ["Outcomes were shuffled only within batches."] if evaluation.permutation else []
        sentences = _score(evaluation) + within + _rivals(evaluation)
        return Verdict("confounded", f"The model predicts '{target}', but may have learned the batch.", sentences)
    if not evaluation.beats_chance:
        advice = (
            "That is within reach of luck, so neither the model nor its list of features is a finding. "
            "A weak signal could still show with more samples."
        )
        headline = f"Nothing was found: '{target}' is not predicted better than chance."
        return Verdict("nothing", headline, [*_score(evaluation), advice])
    sentences = _score(evaluation) + _rivals(evaluation)
    if COVARIATES_ALONE in evaluation.baselines and not (
        _beats(evaluation, COVARIATES_ALONE) or _ranks_beyond_covariates(evaluation)
    ):
        headline = f"The model predicts '{target}', but not clearly better than the covariates alone."
        return Verdict("covariates only", headline, [*sentences, "Its list of features is therefore not a finding."])
    return Verdict("signal", f"The model predicts '{target}' better than chance.", sentences + _gene_list(evaluation))


def comparison_verdict(comparison: ComparisonRecord) -> Verdict:
    best, nested = comparison.best, comparison.nested
    honest = verdict(nested, best.study.outcome.name)
    if honest.status == "not validated":
        return honest
    title, others = TITLES[best.headline], list(comparison.evaluations)[1:]
    sentences = [
        f"{best.name} scores highest, with {title} {best.describe(best.headline)}; 0 is chance, 1 is perfect, and the "
        "brackets hold a 95% interval.",
        "A winner's own score is optimistic. With the winner picked afresh inside every fold, "
        f"{title} is {nested.describe(best.headline)}: that is the figure to report.",
    ]
    tied = [name for name in others if comparison.difference(name, best.name)[2] >= 0]
    if tied:
        sentences.append(f"These samples cannot tell it from {listing(tied, 20)}.")
    headlines = {
        "signal": f"{best.name} scores highest, " + ("but not clearly." if tied else "and beats chance."),
        "nothing": honest.headline,
        "covariates only": f"{best.name} scores highest, but not clearly above the covariates alone.",
        "confounded": f"{best.name} scores highest, but may have learned the batch.",
    }
    return Verdict(honest.status, headlines[honest.status], sentences + _rivals(nested))
