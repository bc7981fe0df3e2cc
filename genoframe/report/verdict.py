"""The result in plain words."""

from collections.abc import Mapping

import numpy as np

from ..base.errors import counted, listing
from ..display.page import Verdict
from ..stats.metrics import Metric
from ..study.categories import between_share
from ..study.confounding import CLEAR_BELOW, Confounder
from ..validation.baselines import BATCH_ALONE, COVARIATES_ALONE, within_levels
from ..validation.chance import is_in_doubt
from ..validation.evaluation import Evaluation
from ..validation.parents import parent_sentences
from ..validation.selection import WITHIN

STABLE_ABOVE = 0.75
UNSTABLE_BELOW = 0.4


def stability_word(index: float) -> str:
    """A stability index in words, on the scale that Nogueira, Sechidis and Brown suggest."""
    if index > STABLE_ABOVE:
        return "stable"
    return "moderately stable" if index >= UNSTABLE_BELOW else "unstable"


def how_to_read(metric: Metric) -> str:
    """A sentence to follow the first figure of a verdict."""
    return f"The range is a 95% confidence interval; {metric.chance:g} is chance, and {metric.best:g} is perfect."


def with_limits(estimate: tuple[float, float, float]) -> str:
    """An estimate and its limits: "0.42 (0.21 to 0.60)"."""
    return "{:z.2f} ({:z.2f} to {:z.2f})".format(*estimate)


def no_call_sentences(count: int) -> list[str]:
    """A sentence on how the samples with no prediction were scored, if there were any."""
    if not count:
        return []
    return [f"That includes {counted(count, 'no-call')}: a sample with no prediction counts as chance."]


def undefined_verdict(samples: str) -> Verdict:
    """For test samples on which the headline metric is not defined."""
    sentence = f"The {samples} all have the same outcome, so the model cannot be told from a constant guess."
    return Verdict("not validated", "This model could not be validated.", [sentence])


def _score(evaluation: Evaluation) -> list[str]:
    """The sentences that open a verdict: the held-out score, no-calls, the adapted score and any permutation test."""
    metric, score = evaluation.headline, evaluation.describe(evaluation.headline.name)
    sentences = [f"On samples held out from training, {metric.title} is {score}. {how_to_read(metric)}"]
    if evaluation.beats_chance:
        sentences += evaluation.study.outcome.sentences(evaluation.metrics)
    sentences += parent_sentences(evaluation)
    sentences += no_call_sentences(len(np.unique(evaluation.refused)))
    if adapted := evaluation.adapted:
        sentences.append(
            "Adapted to each held-out cohort, without using its outcomes, the model scores "
            f"{adapted.describe(metric.name)}."
        )
    return sentences + _permutation(evaluation)


def _permutation(evaluation: Evaluation) -> list[str]:
    """Sentences on the permutation test and, if it rejects chance though the interval does not, on how both hold."""
    if (test := evaluation.permutation) is None:
        return []
    subject = evaluation.subject
    is_conditional = evaluation.study.roles.covariates is not None
    question = "whether the features add to the covariates" if is_conditional else "chance"
    sentences = [
        f"In a permutation test of {question}, {test.n_as_good or 'none'} of {counted(len(test.shuffled), 'shuffle')} "
        f"of the outcome did as well as the true one (p = {test.p_value:.2g})."
    ]
    if subject.rejects_chance and not subject.is_above_chance_overall and not subject.is_confounded:
        sentences.append(
            "So the result is unlikely to be luck. But the interval still reaches chance: there are too few samples "
            "to say how well the model predicts, and it may be too weak to be of use."
        )
    return sentences


def _adds_to_covariates(evaluation: Evaluation) -> bool:
    """Whether the features add to the covariates, by the permutation test or else by any partial correlation.

    The overall scores would mislead both ways: a strong covariate hides a real gain, and a flexible model can beat the
    linear baseline by its use of the covariates alone.
    """
    partial, test = evaluation.partial_r, evaluation.permutation
    if test and (test.rejects or test.objects):
        return test.rejects
    return partial[1] > 0 if partial else evaluation.beats(evaluation.baselines[COVARIATES_ALONE])


def _baselines(evaluation: Evaluation) -> list[str]:
    """Sentences that compare the model with the batch alone and with the covariates alone."""
    name = evaluation.headline.name
    sentences = []
    if batch := evaluation.baselines.get(BATCH_ALONE):
        judgement = f"the model is {'' if evaluation.beats(batch) else 'not '}clearly better"
        sentences.append(f"The batch alone scores {batch.describe(name)}; {judgement}.")
    if covariates := evaluation.baselines.get(COVARIATES_ALONE):
        judgement = f"the features {'clearly add' if _adds_to_covariates(evaluation) else 'do not clearly add'} to them"
        sentences.append(f"The covariates alone score {covariates.describe(name)}, and {judgement}.")
    if evaluation.gain:
        sentences.append(f"The model's score minus that of the covariates alone is {with_limits(evaluation.gain)}.")
    if evaluation.partial_r:
        judge = "The permutation test of this" if evaluation.permutation else "This"
        sentences.append(
            "Adjusted for the covariates, the correlation r between score and outcome is "
            f"{with_limits(evaluation.partial_r)}. {judge} partial correlation decides whether the features add "
            "anything."
        )
    return sentences


def confounder_names(confounders: list[Confounder]) -> str:
    """The confounders as a phrase for a sentence, joined by "and"."""
    return " and ".join(f"the column {one.name}" if one.has_levels else one.name for one in confounders)


def _confounders(evaluation: Evaluation) -> list[str]:
    """Sentences on what else is associated with the outcome, and on how the score fares when adjusted for it."""
    study = evaluation.study
    sentences = []
    explanation = evaluation.explanation if evaluation.is_above_chance or evaluation.rejects_chance else None
    columns = explanation.columns if explanation else []
    for one in study.confounders:
        if one.kind == "column" and not any(one is other for other in columns):
            continue
        if one.kind == "families" and one.p_value < CLEAR_BELOW:
            share = between_share(study.outcome.residuals(study.y), one.values)
            whole = ", so whole families were held out: the score is that for a new family" if one.is_held_out else ""
            sentences.append(f"Families explain {share:.0%} of the variance of '{study.outcome.title}'{whole}.")
        elif one.is_clear or (explanation and explanation.is_sufficient and one.is_suspect):
            sentences.append(f"'{study.outcome.name}' is associated with {one.name} ({one.figures}).")
        if one.is_level and one.is_clear and any(fit.levels_samples for fit in evaluation.results):
            sentences.append("Normalisation removes that difference; if it is biological, give --no-normalize.")
    if WITHIN.name in evaluation.metrics:
        overall = evaluation.metrics.get("predictive_ability") or (evaluation.r_net_of([]) or [0.0])[0]
        sentences.append(f"Within families, r is {evaluation.describe(WITHIN.name)}, against {overall:z.2f} overall.")
    elif study.is_within:
        sentences.append("Too few relatives were held out together to give r within families; try fewer folds.")
    names = [one.name for one in explanation.confounders] if explanation else []
    if explanation and explanation.net and sentences and names != ["families"]:
        sentences.append(
            f"Adjusted for {' and '.join(names)}, the correlation r between score and outcome is "
            f"{with_limits(explanation.net)}, against {explanation.overall:z.2f} without that adjustment."
        )
    if explanation and explanation.is_sufficient and not evaluation.is_confounded:
        sentences.append(
            f"The shuffles kept the link with {confounder_names(explanation.confounders)}, so the test allows for it."
        )
    if not evaluation.is_confounded:
        return sentences
    for one in columns:
        metric = evaluation.headline
        if not np.isnan(score := within_levels(metric, evaluation.rounds, one.values)):
            sentences.append(f"Within the levels of {one.name}, {metric.title} is {score:{metric.form}}.")
        if one.kind == "column":
            sentences.append(
                f"If {one.name} follows from the outcome, name it with --follows-outcome; "
                "if it is a known predictor, with --covariates."
            )
    return sentences


def _feature_list(evaluation: Evaluation) -> list[str]:
    """Sentences on whether random features do as well, and on how stable the selection is."""
    random_sets, metric = evaluation.random_sets, evaluation.headline
    sentences = []
    if len(random_sets):
        ahead = metric.direction * evaluation.first_repeat > np.quantile(metric.direction * random_sets, 0.9)
        sentences.append(
            f"Random feature sets of the same size have a median score of {np.median(random_sets):{metric.form}}, so "
            + ("the choice of features matters." if ahead else "many other lists would do as well as this one.")
        )
    if (index := evaluation.list_stability) is not None:
        doubt = "" if index > STABLE_ABOVE else ": other samples would give a partly different list"
        sentences.append(f"The list of features is {stability_word(index)} (Nogueira's index {index:z.2f}){doubt}.")
    return sentences


def verdict(evaluation: Evaluation | None, target: str) -> Verdict:
    """The verdict on one pipeline. `target` is the outcome's title."""
    if evaluation is None:
        return Verdict("not validated", "This model has not been validated.", ["How well it predicts is unknown."])
    if evaluation.headline.name not in evaluation.metrics:
        return undefined_verdict("held-out samples")
    if evaluation.is_confounded and (explanation := evaluation.explanation):
        sentences = _score(evaluation)
        if evaluation.permutation and evaluation.study.batch_check:
            sentences.append("Outcomes were permuted only within batches.")
        headline = f"The model predicts '{target}', but {confounder_names(explanation.confounders)} can explain that."
        return Verdict("confounded", headline, sentences + _confounders(evaluation) + _baselines(evaluation))
    if (adapted := evaluation.subject) is not evaluation and adapted.beats_chance:
        of_adapted = verdict(adapted, target)
        headline = f"{of_adapted.headline.removesuffix('.')}, once it is adapted to a new cohort."
        return Verdict(of_adapted.status, headline, _score(evaluation) + _baselines(adapted))
    if not evaluation.beats_chance:
        advice = (
            "Such a score can arise by chance, so neither the model nor its list of features is a finding. "
            "A weak signal could still be detected with more samples."
        )
        if evaluation.is_above_chance_overall and not evaluation.is_above_chance:
            advice = "That may come from differences between the cohorts: within them, it is not clearly above chance."
        if evaluation.permutation is None and is_in_doubt(evaluation.subject):
            advice += " The result is borderline: --permutations 199 gives a more powerful test than the interval."
        headline = f"Nothing was found: '{target}' is not predicted clearly better than chance."
        return Verdict("nothing", headline, [*_score(evaluation), *_confounders(evaluation), advice])
    sentences = _score(evaluation) + _confounders(evaluation) + _baselines(evaluation)
    if COVARIATES_ALONE in evaluation.baselines and not _adds_to_covariates(evaluation):
        headline = f"The model predicts '{target}', but not clearly better than the covariates alone."
        return Verdict("covariates only", headline, [*sentences, "Its list of features is therefore not a finding."])
    doubt = "" if evaluation.is_above_chance_overall else ", but how much better is uncertain"
    headline = f"The model predicts '{target}' better than chance{doubt}."
    return Verdict("signal", headline, sentences + _feature_list(evaluation))


def comparison_verdict(ranked: Mapping[str, Evaluation], nested: Evaluation) -> Verdict:
    """The verdict on a comparison, which rests on the corrected estimate and not on the score of the first ranked."""
    best, *others = ranked.values()
    corrected = verdict(nested, best.study.outcome.title)
    if corrected.status == "not validated":
        return corrected
    metric = best.criterion
    sentences = [
        f"{best.name} scores highest, with {metric.title} {best.describe(metric.name)}. {how_to_read(metric)}",
        "A winner's own score is optimistic. Corrected for picking it, by a bootstrap of the held-out predictions, "
        f"{metric.title} is {nested.describe(metric.name)}: that is the figure to report.",
    ]
    sentences += _permutation(nested)
    tied = [other.name for other in others if not best.beats(other)]
    if tied:
        sentences.append(f"On these samples, {best.name} is not clearly better than {listing(tied, 20)}.")
    headlines = {
        "signal": f"{best.name} scores highest, "
        + ("but not clearly above all the others." if tied else "and beats chance."),
        "nothing": corrected.headline,
        "covariates only": f"{best.name} scores highest, but not clearly above the covariates alone.",
        "confounded": f"{best.name} scores highest, but the result is confounded.",
    }
    return Verdict(corrected.status, headlines[corrected.status], sentences + _confounders(nested) + _baselines(nested))
