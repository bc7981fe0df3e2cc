"""An operating point: a threshold on the probability, or two with an indeterminate zone between.

A threshold for a sensitivity or specificity is set on held-out training samples, anew in each fold. Samples with the
same score fall on one side of it, so the aim may be exceeded; if it could be met only by never predicting one class,
training stops. With a zone, sensitivity is the share of cases that are not predicted negative, and specificity the
share of controls that are not predicted positive.
"""

from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit, logit

from ..base.arrays import Array
from ..base.errors import GenoframeError
from .rules import DecisionRule

LOCKED = "locked"
"""The name of a rule whose thresholds the user asked for."""
INDETERMINATE = "indeterminate"
"""The prediction for a sample between two thresholds, and the name of the metric that counts those."""
INDETERMINATE_CODE = 2
"""Its code, after those of the two classes."""
TIE, ROUNDED_TIE = 1e-7, 1e-4
"""In log odds: how far a cut is moved so that the scores which tie with it pass, also if they are rounded otherwise."""
Aim = tuple[str, float]
"""What is asked for, "sensitivity", "specificity" or "probability", and how much."""


def share_of(name: str, given: Any) -> float:
    """A number between 0 and 1, or a percentage."""
    text = str(given).strip()
    try:
        share = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        share = np.nan
    if not 0 < share < 1:
        raise GenoframeError(f"The {name} must lie between 0 and 1, such as 0.9 or 90%, not '{given}'.")
    return share


def aims_of(threshold: Any) -> tuple[Aim, ...]:
    """Read `sensitivity=0.9`, `specificity=0.9` or a probability; or two of these, the lower cut first."""
    aims = []
    parts = threshold if isinstance(threshold, list | tuple) else str(threshold).split(",")
    for part in parts:
        word, _, value = str(part).strip().lower().rpartition("=")
        kinds = [kind for kind in ("probability", "sensitivity", "specificity") if kind.startswith(word.strip())]
        if not kinds or word.strip() == "s":
            raise GenoframeError(f"threshold takes sensitivity=0.9, specificity=0.9 or a probability, not '{part}'.")
        aims.append((kinds[0], share_of(kinds[0], value)))
    aims.sort()
    if len(aims) != 1 and [kind for kind, _ in aims] not in (["sensitivity", "specificity"], ["probability"] * 2):
        raise GenoframeError(
            "For an indeterminate zone, threshold takes two probabilities, or sensitivity=0.95,specificity=0.95."
        )
    return tuple(aims)


def locked_rule(
    classes: tuple[str, ...], aims: tuple[Aim, ...], y: Array, weights: Array, chances: Array, fitted: Array | None
) -> DecisionRule:
    """The rule that meets the aims on the `chances` of held-out training samples, which are NaN for any others.

    `fitted` are the chances that the model itself gives those samples.
    """
    cuts, remarks = [], []
    for kind, level in aims:
        if kind == "probability":
            cuts.append(level)
            continue
        code = int(kind == "sensitivity")
        own = (y == code) & ~np.isnan(chances)
        if not own.any():
            raise GenoframeError(
                f"No {classes[code]} sample could be held out to set the threshold. "
                "Give more samples, or give the threshold as a probability."
            )
        find_cut = partial(_cut, own, weights, level, 1 if code else -1)
        cut = find_cut(chances, TIE)
        # Ties that the cut would split get the model's own chance, and the cut is found again, until none is split.
        snapped = chances
        while fitted is not None:
            torn = _torn_ties(snapped, fitted, y, cut)
            if not torn.any():
                break
            snapped = np.where(torn, fitted, snapped)
            cut = find_cut(snapped, ROUNDED_TIE)
        cuts.append(cut)
        if snapped is not chances:
            passed = np.average((snapped[own] > cut) == code, weights=weights[own])
            remarks.append(f" Many samples have equal scores, so the {kind} there is {passed:.0%}.")
        if own.sum() < level / (1 - level) - 1e-9:
            remarks.append(f" With {own.sum()} {classes[code]} samples, that {kind} cannot be assured.")
    if len(cuts) == 2 and cuts[0] >= cuts[1]:
        cuts = [float(expit(logit(cuts).mean()))]
        remarks.append(f" One threshold meets both aims, so no prediction is {INDETERMINATE}.")
    asked = " and ".join(f"a {kind} of {100 * level:g}%" for kind, level in aims if kind != "probability")
    origin = f"That was set for {asked} on held-out training samples." if asked else "That was fixed beforehand."
    return rule_with(classes, cuts, origin + "".join(remarks), is_fixed=not asked)


def _cut(own: Array, weights: Array, share: float, sign: int, chances: Array, margin: float) -> float:
    """The cut that this share of a class's new samples should pass: the k-th of n has k / (n + 1) of them below it."""
    scores = sign * logit(chances[own].clip(1e-12, 1 - 1e-12))
    order = np.argsort(scores)
    weights = weights[own] / weights[own].mean()
    ranks = np.cumsum(weights[order]) - (weights[order] - 1) / 2
    quantile = np.interp((1 - share) * (len(scores) + 1), ranks, scores[order])
    return float(expit(sign * (quantile - margin)))


def _torn_ties(chances: Array, fitted: Array, y: Array, cut: float) -> Array:
    """A mask of the samples that the model cannot tell apart, but that the inner folds' models put across the cut.

    Those models differ a little, which seems to order such samples, and so to allow a cut that the model cannot make.
    A tie within one class shows only overfitting, and a held-out chance that the model gives too needs no correction.
    """
    levels, ties = np.unique(fitted.round(9), return_inverse=True)
    has_both = (np.bincount(ties, y == 0) > 0) & (np.bincount(ties, y == 1) > 0)
    is_loose = has_both[ties] & ~np.isnan(chances) & ~np.isin(chances.round(9), levels)
    is_across = is_loose & ((chances > cut) != (fitted > cut))
    return np.asarray(is_loose & np.isin(ties, ties[is_across]))


def refuse_unreachable(classes: tuple[str, ...], rule: DecisionRule, predicted: Array) -> None:
    """Stop if the aims are met only by never predicting one of the classes. `predicted` is of the training samples."""
    if rule.name != LOCKED or rule.parameters["is_fixed"]:
        return
    for code in {0, 1}.difference(predicted.tolist()):
        raise GenoframeError(
            f"No threshold meets the aim of --threshold, except one at which no sample is called {classes[code]}: the "
            "model gives too many samples of both classes the same score. Lower the aim, or give a probability."
        )


def rule_with(classes: tuple[str, ...], cuts: list[float], origin: str, is_fixed: bool) -> DecisionRule:
    """The locked rule with one or two thresholds. `origin` is a sentence on how they were set."""
    text = f"A sample is classified as {classes[1]} if its probability of that is above {cuts[-1]:.3g}"
    if len(cuts) > 1:
        text += f", as {classes[0]} if it is at most {cuts[0]:.3g}, and as {INDETERMINATE} in between"
    middle = float(expit(logit(cuts).mean()))
    return DecisionRule(LOCKED, f"{text}. {origin}", (1 - middle, middle), {"cuts": cuts, "is_fixed": is_fixed})


def predicted_codes(chances: Array, rule: DecisionRule) -> Array:
    cuts = rule.parameters["cuts"]
    return np.where(chances > cuts[-1], 1, np.where(chances > cuts[0], INDETERMINATE_CODE, 0))
