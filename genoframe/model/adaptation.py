"""Fits a model to a cohort's laboratory: its assay moves the features, and this corrects the scores.

1. If the features' means and spreads do not clearly differ from training, none is changed.
2. Otherwise each is centred and scaled, and counts for less if it has stopped following the others. A model of under 50
   features is only centred and given one scale, so that its samples keep their order.
3. Centring hides whether the cohort has many cases or few, so that is inferred from the scores. A weak model stays near
   the training proportions. Far outliers can pass for a class.
4. The mean probability leaves the training proportion only if the interval rules that out. The threshold lies midway
   between the classes, and moves up to a standard deviation toward one that is probably absent.

For a number, the cohort's mean prediction is shrunk toward the training mean by its error.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, astuple, dataclass, field, replace
from typing import Any

import numpy as np
from scipy.special import softmax

from ..assays.protocol import registered_name
from ..assays.records import Matched
from ..base.arrays import Array
from ..base.columns import match_value
from ..base.errors import GenoframeError, counted, listing
from ..base.outputs import Note
from ..base.protocols import Unbridged
from ..learn.inputs import check_number
from ..learn.running import first_reasons
from ..outcomes.operating import LOCKED, rule_with
from ..outcomes.protocol import Outcome
from ..outcomes.rules import DecisionRule, threshold_rule
from ..stats.calibration import log_probabilities
from ..stats.corrections import closest_correction
from ..stats.mixture import Posterior, Trained, infer
from ..stats.recalibration import Correction, log_scores
from ..study.fit import Fit, Laboratory, TrainingScores
from ..study.roles import Roles
from . import admission

FEWEST_SAMPLES = 10
UNINFORMATIVE_WIDTH = 0.9
"""A proportion whose interval is wider than this is not printed, since it says nothing."""
MOST_LOST_WEIGHT = 0.75
# The standard deviation of a cohort's mean score from what its outcomes explain, in those of its scores, where the
# features lie as in training. The variance grows by as much again for each unit of their squared distance.
COHORT_SD = 0.5
# What is inferred from the scores weighs as much as this many samples with known outcomes.
INFERRED_SAMPLES = 20
# A classifier stays as sure as it was, if that is within this factor of the inferred slope.
SLOPE_LEEWAY = 2
# The prior standard deviation of a regression model's recalibration slope, about 1.
SLOPE_SD = 0.3
_CANNOT_RECALIBRATE = "Outcomes of this kind cannot recalibrate a model. Adapt without the target."


class CannotAdapt(GenoframeError):
    """The model or the cohort does not allow adapting. A validation then goes on with the locked model alone."""


@dataclass(frozen=True)
class Adaptation:
    """What `Model.adapt` found in a laboratory's samples. An adapted model holds it as `adaptation`.

    Parameters
    ----------
    n_samples : int
        The number of usable samples that the model was adapted to.
    n_outcomes : int
        The number of those whose outcomes recalibrated the model.
    shifted : bool
        Whether their values clearly differ from the training samples'. If not, no feature is centred or rescaled.
    lost_features : list of str
        The ids of the signature's features that are absent or constant in these samples. The others take their weight.
    lost_share : float
        The share of the model's weight that the lost features carried.
    prevalence : dict of str to float
        The proportion of each class, as estimated or given. Empty unless the model is a classifier.
    intervals : dict of str to (float, float)
        The 95% interval of each estimated proportion. Empty if the proportions were given.
    """

    n_samples: int
    n_outcomes: int
    shifted: bool
    lost_features: list[str]
    lost_share: float
    prevalence: dict[str, float] = field(default_factory=dict)
    intervals: dict[str, tuple[float, float]] = field(default_factory=dict)

    @property
    def notes(self) -> list[Note]:
        """The same facts as sentences, with warnings of lost features and of very uncertain proportions."""
        moved = "were moved onto the training scale" if self.shifted else "show no shift, and are left as they are"
        notes = [Note(f"Adapted on {counted(self.n_samples, 'sample')}, whose features {moved}.")]
        # Of two classes, the positive one says it all.
        shown = list(self.prevalence)[1:] if len(self.prevalence) == 2 else list(self.prevalence)
        if self.intervals and min(high - low for low, high in self.intervals.values()) > UNINFORMATIVE_WIDTH:
            text = "These scores do not show the class proportions. If you know them, give --prevalence."
            notes.append(Note(text, warning=True))
        elif self.intervals:
            parts = [
                "{} {:.0%} ({:.0%} to {:.0%})".format(name, self.prevalence[name], *self.intervals[name])
                for name in shown
            ]
            notes.append(Note(f"Estimated class proportions, with 95% intervals: {listing(parts, 50)}."))
            if max(high - low for low, high in self.intervals.values()) > 0.5:
                text = "The estimated class proportions are very uncertain. If you know them, give --prevalence."
                notes.append(Note(text, warning=True))
        elif shown:
            parts = [f"{name} {self.prevalence[name]:.0%}" for name in shown]
            notes.append(Note(f"Class proportions, as given: {listing(parts, 50)}."))
        if self.n_outcomes:
            text = f"Recalibrated on {counted(self.n_outcomes, 'outcome')}. Those samples are never scored as new."
            notes.append(Note(text))
        if self.lost_features:
            text = (
                f"Features with {self.lost_share:.0%} of the model's weight are absent or constant in these samples: "
                f"{listing(self.lost_features, 12)}."
            )
            notes.append(Note(text, warning=True))
        return notes


def given_prevalence(prevalence: Any, outcome: Outcome) -> Array | None:
    """The proportion of each class, from that of the positive one or from a dict, which may leave one class out."""
    if prevalence is None:
        return None
    if not outcome.labels:
        raise GenoframeError(
            f"A prevalence applies only to classification, and the target '{outcome.name}' {outcome.reading}."
        )
    if not isinstance(prevalence, Mapping):
        if outcome.positive is None:
            raise GenoframeError(f"Give a prevalence for each of the classes, by name: {listing(outcome.labels, 50)}.")
        prevalence = {outcome.positive: prevalence}
    mix = np.full(len(outcome.labels), np.nan)
    for label, share in prevalence.items():
        code = outcome.labels.index(match_value(label, outcome.labels, outcome.name))
        mix[code] = check_number("prevalence", share, 0, 1)
    if np.isnan(mix).sum() == 1:
        mix[np.isnan(mix)] = max(0, 1 - np.nansum(mix))
    if not abs(mix.sum() - 1) < 0.02:
        raise GenoframeError(f"The prevalences must cover the classes ({listing(outcome.labels, 50)}) and sum to 1.")
    return mix


def adapt_fit(
    fit: Fit, X: Array, roles: Roles, mix: Array | None = None, labels: tuple[Array, Array] | None = None
) -> Fit:
    """A fit for the laboratory of these samples.

    `mix` is their class proportions, if known. `labels` are their outcomes, and a mask of those that are known.
    """
    if (trained := fit.training_scores) is None:
        raise CannotAdapt(
            f"This model of {registered_name(fit.assay)} cannot be adapted. Genotypes need no adapting, another assay "
            "may not offer it, and an expression model from before release 0.3 must be trained again."
        )
    if fit.laboratory:
        fields = fit.laboratory.trained_rule
        fit = replace(fit, laboratory=None, rule=DecisionRule(*fields) if fields else None)
    roles = roles.without_cohort()
    X = admission.without_infinity(X)[0]
    shares = fit.pipeline.shares(prepared=True)
    if len(X) >= FEWEST_SAMPLES:
        _lost_share(shares, np.flatnonzero(np.isnan(X).all(axis=0)))
    own = fit.assay.admit(Matched(X, np.ones(X.shape[1], bool)), fit.features, fit.pipeline.weigh(), shares)
    X = own.X
    reasons = first_reasons(own.reasons, admission.objections(fit, X, roles, None))
    usable = np.flatnonzero([reason is None or isinstance(reason, Unbridged) for reason in reasons])
    if len(usable) < FEWEST_SAMPLES:
        cause = next((reason for reason in reasons if reason and not isinstance(reason, Unbridged)), None)
        shortage = f"Adapting needs at least {FEWEST_SAMPLES} usable samples, and there are {len(usable)}"
        if cause:
            raise CannotAdapt(f"{shortage} of {len(X):,}. The first unusable one is refused because {cause}.")
        raise CannotAdapt(f"{shortage}. Use predict, which takes each sample alone.")
    X, roles = X[usable], roles.take(usable)
    if labels is None:
        y, known = np.zeros(len(X), int), np.zeros(len(X), bool)
    else:
        y, known = labels[0][usable], labels[1][usable]
    unbridged = float(np.mean([reasons[row] is not None for row in usable]))

    prepared = np.asarray(fit.prepared(X, roles))
    try:
        shift = fit.assay.adapt(X, prepared, unbridged > 0.5)
    except GenoframeError as refusal:
        raise CannotAdapt(str(refusal)) from None
    lost_share = _lost_share(shares, shift.lost)
    aligned = shift.assay.aligned(prepared, X)
    scores = fit.scores(aligned, roles)
    # Centring hides whether the cohort's outcomes are high or low. Its mean score without that is uncertain evidence.
    level = fit.scores(aligned + shift.departures.astype(aligned.dtype), roles).mean(axis=0)
    errors = shift.is_clear * COHORT_SD * np.hypot(1, shift.distance) * np.maximum(scores.std(axis=0), 1e-12)

    lost_features = fit.features["feature_id"].take(shift.lost[shares[shift.lost] > 0]).to_pylist()
    adaptation = Adaptation(len(X), int(known.sum()), shift.is_clear, lost_features, lost_share)
    rule = fit.rule
    if hasattr(fit.pipeline, "classes_"):
        codes = np.where(known, np.searchsorted(fit.pipeline.classes_, y), -1)
        given = None if mix is None else mix[fit.pipeline.classes_]
        posteriors = _posteriors(trained, scores, level, errors, codes, _floored(given, len(X)))
        adaptation = _with_shares(
            adaptation, [fit.outcome.labels[code] for code in fit.pipeline.classes_], posteriors, given
        )
        before = None if unbridged > 0.5 else fit.predictor(X, roles).probabilities()
        correction, rule = _for_classification(fit, posteriors, scores, codes, before, adaptation)
        if fit.rule and fit.rule.name == LOCKED:
            rule = _same_operating_point(fit, fit.rule, trained, correction, scores, adaptation)
    else:
        # In regression, known outcomes correct the prediction itself. In survival they correct the rule, below.
        direct = known & (rule is None)
        correction = _for_regression(trained, scores[:, 0], level, errors, y[direct], direct)
    trained_rule = astuple(fit.rule) if fit.rule else ()
    laboratory = Laboratory(correction.slope, correction.offsets, unbridged, asdict(adaptation), trained_rule)
    fit = replace(fit, assay=shift.assay, rule=rule, laboratory=laboratory)
    if rule and known.any() and not hasattr(fit.pipeline, "classes_"):
        prediction = fit.predict(fit.predictor(X, roles)).take(known)
        rule = fit.outcome.recalibrated(rule, y[known], prediction, roles.weights_or_ones[known])
        if rule is None:
            raise GenoframeError(_CANNOT_RECALIBRATE)
    return replace(fit, rule=rule)


def _lost_share(shares: Array, columns: Array) -> float:
    """The share of the model's weight in these lost columns. Too large a share is refused."""
    if (lost := float(shares[columns].sum())) > MOST_LOST_WEIGHT:
        raise CannotAdapt(
            f"Features with {lost:.0%} of the model's weight are absent or constant in these samples, and at most "
            f"{MOST_LOST_WEIGHT:.0%} may be. Check the ids (--annotation), or train again with --common-with."
        )
    return lost


def _posteriors(
    trained: TrainingScores, scores: Array, level: Array, errors: Array, codes: Array, given: Array | None
) -> list[Posterior]:
    """Each class against the rest, by its own column of the scores. `codes` are the known classes, or else -1."""
    posteriors = []
    for code, share in enumerate(trained.mix):
        means = trained.means[:, code]
        others = np.delete(np.arange(len(trained.mix)), code)
        rest = np.average(means[others], weights=trained.mix[others])
        between = trained.mix[others] @ (means[others] - rest) ** 2
        spread = np.sqrt(trained.covariance[code, code] + between)
        both = Trained(trained.n_samples, share, (means[code] + rest) / 2, means[code] - rest, spread)
        labels = np.where(codes < 0, -1, codes == code)
        known_share = None if given is None else given[code]
        posteriors.append(infer(scores[:, code], both, level[code], errors[code], labels, known_share))
    return posteriors


def _floored(mix: Array | None, n_samples: int) -> Array | None:
    """The proportions, raised to half a sample: a cohort of one class may be followed by a sample of another."""
    if mix is None:
        return None
    floored = np.maximum(mix, 0.5 / n_samples)
    return np.asarray(floored / floored.sum())


def _with_shares(
    adaptation: Adaptation, names: list[str], posteriors: list[Posterior], given: Array | None
) -> Adaptation:
    """The adaptation with the class proportions: those `given`, or else the estimated ones with their intervals."""
    if given is not None:
        return replace(adaptation, prevalence=dict(zip(names, given.tolist(), strict=True)))
    total = sum(one.share for one in posteriors)
    prevalence, intervals = {}, {}
    for name, one in zip(names, posteriors, strict=True):
        prevalence[name] = share = one.share / total
        intervals[name] = min(one.limits[0], share), max(one.limits[1], share)
    return replace(adaptation, prevalence=prevalence, intervals=intervals)


def _for_classification(
    fit: Fit, posteriors: list[Posterior], scores: Array, codes: Array, before: Array | None, adaptation: Adaptation
) -> tuple[Correction, DecisionRule | None]:
    """A classifier's correction of the scores, and its rule, in the new laboratory.

    `before` holds the probabilities that the model as trained gives the samples, unless it refuses them.
    """
    trained = fit.training_scores
    is_given = not adaptation.intervals
    assert trained
    if not (adaptation.shifted or adaptation.n_outcomes or is_given):
        return _for_other_proportions(fit, trained, np.transpose([one.limits for one in posteriors]))
    shares, slope = _cautious(posteriors, scores, before, trained.mix)
    middles, cuts = np.transpose([(one.middle, one.cut) for one in posteriors])
    if adaptation.shifted or adaptation.n_outcomes:
        # Bayes's rule gives the offsets. Where the classes overlap, the mean probabilities then move toward the shares.
        targets = np.tile(shares * INFERRED_SAMPLES / len(scores), (len(scores), 1))
        correction = Correction(np.array(slope), np.log(shares) - slope * middles)
        correction = closest_correction(scores, targets, correction, keeps_slope=True)
    else:
        correction = Correction(np.array(1.0), np.log(shares / trained.mix))
    if adaptation.n_outcomes:
        correction = _with_outcomes(correction, scores, codes, shares if is_given else None)
    thresholds = softmax(correction.numbers(cuts)).clip(1e-12)
    # The training samples of a fold may lack a class.
    labels, present = fit.outcome.labels, fit.pipeline.classes_
    shares, thresholds = (np.bincount(present, part, len(labels)) for part in (shares, thresholds))
    return correction, threshold_rule(labels, shares, thresholds, "set for the scores of this laboratory")


def _cautious(posteriors: list[Posterior], scores: Array, before: Array | None, mix: Array) -> tuple[Array, float]:
    """The mean probabilities and the slope to aim at. They leave those of `before` only as far as is clearly needed.

    The means may go toward training's `mix` until they are likely. They go away from it only if they are ruled out,
    since a laboratory's offset looks just like a more extreme mix. That seldom does harm, and keeps most of the gain.
    """
    shares = np.array([one.share for one in posteriors])
    # A centred score rises as the others fall, so the log odds rise faster than it does.
    slope = np.mean([one.slope for one in posteriors]) * (1 - 1 / len(posteriors))
    if before is not None:
        means = before.mean(axis=0)
        likely = np.clip(means, *np.transpose([one.likely for one in posteriors]))
        shares = np.clip(np.median([means, likely, mix], axis=0), *np.transpose([one.limits for one in posteriors]))
        as_sure = log_scores(before).std(axis=0).mean() / max(scores.std(axis=0).mean(), 1e-12)
        slope = np.clip(as_sure, slope / SLOPE_LEEWAY, slope * SLOPE_LEEWAY)
    return shares / shares.sum(), float(slope)


def _with_outcomes(correction: Correction, scores: Array, codes: Array, given: Array | None) -> Correction:
    """The correction, refitted to the known classes, which are weighted to any `given` shares."""
    observed = (codes[:, None] == np.arange(scores.shape[1])).astype(float)
    if given is not None:
        observed *= given / np.maximum(observed.sum(axis=0), 1) * observed.sum()
    inferred = softmax(correction.numbers(scores), axis=1)
    return closest_correction(scores, observed + inferred * INFERRED_SAMPLES / len(scores), correction)


def _same_operating_point(
    fit: Fit, rule: DecisionRule, trained: TrainingScores, correction: Correction, scores: Array, adaptation: Adaptation
) -> DecisionRule:
    """Cuts that were set for a sensitivity or a specificity keep their place between the classes' scores."""
    if rule.parameters["is_fixed"]:
        return rule
    cuts = np.array(rule.parameters["cuts"])
    places = log_scores(np.c_[1 - cuts, cuts])
    if adaptation.shifted or adaptation.n_outcomes:
        places += scores.mean(axis=0) - np.array(list(adaptation.prevalence.values())) @ trained.means
    moved = correction.probabilities(np.exp(log_probabilities(places)))[:, 1].clip(1e-12, 1 - 1e-12)
    return rule_with(fit.outcome.labels, moved.tolist(), "That keeps the operating point set in training.", False)


def _for_other_proportions(fit: Fit, trained: TrainingScores, limits: Array) -> tuple[Correction, DecisionRule | None]:
    """With no shift, predicted classes stay. Probabilities move only as far as training's proportions are ruled out."""
    mix, rule, present = trained.mix, fit.rule, fit.pipeline.classes_
    margins = np.sqrt(mix * (1 - mix) / trained.n_samples)
    nearest = np.clip(mix, limits[0] - margins, limits[1] + margins)
    if (nearest == mix).all() or not (rule and rule.thresholds):
        return Correction(np.array(1.0), np.zeros(len(mix))), rule
    shares, thresholds = np.zeros((2, len(rule.thresholds)))
    shares[present] = nearest / nearest.sum()
    thresholds[present] = np.array(rule.thresholds)[present] * nearest / mix
    moved = threshold_rule(
        fit.outcome.labels,
        shares,
        thresholds / thresholds.sum(),
        "the training threshold, moved for the new class proportions",
    )
    return Correction(np.array(1.0), np.log(nearest / mix)), moved


def _for_regression(
    trained: TrainingScores, scores: Array, level: Array, errors: Array, y: Array, known: Array
) -> Correction:
    """Shrinks the cohort's mean toward training's, from which a cohort's outcomes differ by `COHORT_SD`."""
    training_mean = trained.means[0, 0]
    variance = trained.covariance[0, 0]
    error = float(errors[0] ** 2)
    trust = variance / max(variance + error / COHORT_SD**2, 1e-300)
    mean = training_mean + trust * (level[0] - training_mean)
    slope = 1.0
    if len(y):
        if y.dtype.names:
            raise GenoframeError(_CANNOT_RECALIBRATE)
        # Known outcomes are regressed on the scores, with priors at that mean and at a slope of 1.
        x = scores[known] - scores.mean()
        noise = max(np.var(y - x) if len(y) > 2 else variance, 1e-12 * variance, 1e-300)
        design = np.c_[np.ones(len(x)), x]
        prior = np.diag([noise / max(variance + error, 1e-300), noise / SLOPE_SD**2])
        mean, slope = np.linalg.solve(design.T @ design + prior, design.T @ y + prior @ [mean, 1])
        slope = max(slope, 0.01)
    return Correction(np.array(slope), np.array([mean - slope * scores.mean()]))
