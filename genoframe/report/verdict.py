"""The result in plain words."""

from dataclasses import dataclass

import numpy as np

from ..base.errors import counted, listing
from ..stats.metrics import Metric
from ..study.confounding import CLEAR_BELOW, Confounder
from ..study.dependence import between_share
from ..validation.baselines import BATCH_ALONE, COVARIATES_ALONE
from ..validation.comparison import ComparisonRecord
from ..validation.evaluation import EvaluationRecord
from ..validation.selection import WITHIN


@dataclass(frozen=True)
class Verdict:
    status: str
    """"signal", "nothing", "confounded", "covariates only" or "not validated"."""
    headline: str
    sentences: list[str]


def stability_word(index: float) -> str:
    """On the scale that Nogueira, Sechidis and Brown suggest."""
    return "stable" if index > 0.75 else "moderately stable" if index >= 0.4 else "unstable"


def scale(metric: Metric) -> str:
    return f"{metric.chance:g} is chance, {metric.best:g} is perfect, and the brackets hold a 95% interval"


def _score(evaluation: EvaluationRecord) -> list[str]:
    metric, score = evaluation.headline, evaluation.describe(evaluation.headline.name)
    sentences = [f"On samples held out from training, {metric.title} is {score}, where {scale(metric)}."]
    if evaluation.beats_chance:
        sentences += evaluation.study.outcome.sentences(evaluation.metrics)
    if len(evaluation.refused):
        sentences.append(f"That counts {counted(len(np.unique(evaluation.refused)), 'sample')} with no call as chance.")
    if adapted := evaluation.adapted:
        sentences.append(
            f"Adapted to each held-out cohort, without its outcomes, it scores {adapted.describe(metric.name)}."
        )
    if test := evaluation.permutation:
        sentences.append(f"Against {len(test.shuffled):,} shuffles of the outcome, p = {test.p_value:.2g}.")
    return sentences


def _adds_to_covariates(evaluation: EvaluationRecord) -> bool:
    """Judged among samples that are alike in them, where that can be done.

    The overall scores would mislead both ways: a strong covariate hides a real gain, and a flexible model can beat the
    linear baseline by its use of the covariates alone.
    """
    partial = evaluation.partial_r
    return partial[1] > 0 if partial else evaluation.beats(evaluation.baselines[COVARIATES_ALONE])


def _rivals(evaluation: EvaluationRecord) -> list[str]:
    sentences, name = [], evaluation.headline.name
    if batch := evaluation.baselines.get(BATCH_ALONE):
        judgement = f"the model is {'' if evaluation.beats(batch) else 'not '}clearly better"
        sentences.append(f"The batch alone scores {batch.describe(name)}; {judgement}.")
    if covariates := evaluation.baselines.get(COVARIATES_ALONE):
        judgement = f"the features {'clearly add' if _adds_to_covariates(evaluation) else 'do not clearly add'} to them"
        sentences.append(f"The covariates alone score {covariates.describe(name)}, and {judgement}.")
    if evaluation.gain:
        overall = "Over all samples, the model's score less theirs is {:z.2f} ({:z.2f} to {:z.2f})."
        sentences.append(overall.format(*evaluation.gain))
    if evaluation.partial_r:
        sentences.append(
            "Among samples that are alike in the covariates, r is {:z.2f} ({:z.2f} to {:z.2f}): "
            "that says how well the features rank them, and decides whether they add.".format(*evaluation.partial_r)
        )
    return sentences


def _names(confounders: list[Confounder]) -> str:
    return " and ".join(f"the column {one.name}" if one.kind == "batch" else one.name for one in confounders)


def _confounders(evaluation: EvaluationRecord) -> list[str]:
    study, sentences = evaluation.study, []
    found = evaluation.explanation if evaluation.is_above_chance else None
    for one in study.confounders:
        is_told = one.is_clear or (found and found.is_sufficient and one.is_suspect)
        if one.kind == "families" and one.p_value < CLEAR_BELOW:
            share = between_share(study.outcome.residuals(study.y), one.values)
            whole = ", so whole families were held out: the score is that for a new family" * one.is_held_out
            sentences.append(f"Families explain {share:.0%} of the variance of '{study.outcome.title}'{whole}.")
        elif is_told:
            sentences.append(f"'{study.outcome.name}' goes with {one.name} ({one.figures}).")
        if one.is_level and one.is_clear and any(fit.levels_samples for fit in evaluation.results):
            sentences.append("Normalisation removes that difference; if it is biology, give --no-normalize.")
    if WITHIN.name in evaluation.metrics:
        overall = evaluation.metrics.get("predictive_ability") or (evaluation.r_net_of([]) or [0.0])[0]
        sentences.append(f"Within families, r is {evaluation.describe(WITHIN.name)}, against {overall:z.2f} overall.")
    elif study.is_within:
        sentences.append("Too few relatives were held out together to give r within families; try fewer folds.")
    names = [one.name for one in found.confounders] if found else []
    if found and found.net and sentences and names != ["families"]:
        among, (net, low, high) = f"Among samples that are alike in {' and '.join(names)}", found.net
        sentences.append(f"{among}, r is {net:z.2f} ({low:z.2f} to {high:z.2f}), against {found.overall:z.2f} overall.")
    return sentences


def _gene_list(evaluation: EvaluationRecord) -> list[str]:
    random_sets, metric, sentences = evaluation.random_sets, evaluation.headline, []
    if len(random_sets):
        ahead = metric.direction * evaluation.first_repeat > np.quantile(metric.direction * random_sets, 0.9)
        sentences.append(
            f"Random sets of as many features score {np.median(random_sets):{metric.form}}, so "
            + ("the choice of features matters." if ahead else "many other lists would do as well as this one.")
        )
    if (index := evaluation.list_stability) is not None:
        doubt = "" if index > 0.75 else ": other samples would give a partly different list"
        sentences.append(f"The list is {stability_word(index)} (Nogueira's index {index:z.2f}){doubt}.")
    return sentences


def verdict(evaluation: EvaluationRecord | None, target: str) -> Verdict:
    if evaluation is None:
        return Verdict("not validated", "This model has not been validated.", ["How well it predicts is unknown."])
    if evaluation.headline.name not in evaluation.metrics:
        sentence = "The held-out samples all have the same outcome, so the model cannot be told from a constant guess."
        return Verdict("not validated", "This model could not be validated.", [sentence])
    if evaluation.is_above_chance and (found := evaluation.explanation) and found.is_sufficient:
        within = ["Outcomes were shuffled only within batches."] * bool(
            evaluation.permutation and evaluation.study.batch_check
        )
        sentences = _score(evaluation) + within + _confounders(evaluation) + _rivals(evaluation)
        return Verdict(
            "confounded", f"The model predicts '{target}', but {_names(found.confounders)} can explain that.", sentences
        )
    if not evaluation.is_above_chance and (adapted := evaluation.adapted) and adapted.beats_chance:
        said = verdict(adapted, target)
        headline = f"{said.headline.removesuffix('.')}, once it is adapted to a new cohort."
        return Verdict(said.status, headline, _score(evaluation) + _rivals(adapted))
    if not evaluation.beats_chance:
        advice = (
            "That is within reach of luck, so neither the model nor its list of features is a finding. "
            "A weak signal could still show with more samples."
        )
        if evaluation.is_above_chance_overall and not evaluation.is_above_chance:
            advice = "That may come from differences between the cohorts: within them, it is not clearly above chance."
        headline = f"Nothing was found: '{target}' is not predicted better than chance."
        return Verdict("nothing", headline, [*_score(evaluation), *_confounders(evaluation), advice])
    sentences = _score(evaluation) + _confounders(evaluation) + _rivals(evaluation)
    if COVARIATES_ALONE in evaluation.baselines and not _adds_to_covariates(evaluation):
        headline = f"The model predicts '{target}', but not clearly better than the covariates alone."
        return Verdict("covariates only", headline, [*sentences, "Its list of features is therefore not a finding."])
    return Verdict("signal", f"The model predicts '{target}' better than chance.", sentences + _gene_list(evaluation))


def comparison_verdict(comparison: ComparisonRecord) -> Verdict:
    best, nested = comparison.best, comparison.nested
    honest = verdict(nested, best.study.outcome.title)
    if honest.status == "not validated":
        return honest
    metric, others = best.criterion, list(comparison.evaluations.values())[1:]
    sentences = [
        f"{best.name} scores highest, with {metric.title} {best.describe(metric.name)}; {scale(metric)}.",
        "A winner's own score is optimistic. With the winner picked afresh inside every fold, "
        f"{metric.title} is {nested.describe(metric.name)}: that is the figure to report.",
    ]
    tied = [other.name for other in others if not best.beats(other)]
    if tied:
        sentences.append(f"These samples cannot tell it from {listing(tied, 20)}.")
    headlines = {
        "signal": f"{best.name} scores highest, " + ("but not clearly." if tied else "and beats chance."),
        "nothing": honest.headline,
        "covariates only": f"{best.name} scores highest, but not clearly above the covariates alone.",
        "confounded": f"{best.name} scores highest, but the result is confounded.",
    }
    return Verdict(honest.status, headlines[honest.status], sentences + _confounders(nested) + _rivals(nested))
