"""The figures of a classifier's held-out predictions. Each draws only when asked."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..base.arrays import Array
from ..base.outputs import GUIDE, SQUARE, Figure, short
from ..stats.class_metrics import AUC
from ..stats.prediction import HeldOut, Prediction
from .operating import INDETERMINATE

BAND_DRAWS = 200


def _band(is_case: Array, scores: Array, weights: Array, units: Array, rates: Array) -> Array:
    """The 95% limits of the sensitivity at these false positive rates, over resampled units."""
    order = np.argsort(-scores, kind="stable")
    codes = np.unique(units, return_inverse=True)[1]
    rng = np.random.default_rng(0)
    curves = []
    for _ in range(BAND_DRAWS):
        # The Bayesian bootstrap: each unit gets a random weight, so that no draw loses a class.
        drawn = (weights * rng.exponential(size=codes.max() + 1)[codes])[order]
        cases, others = (np.r_[0, np.cumsum(drawn * own[order])] for own in (is_case, ~is_case))
        curves.append(np.interp(rates, others / others[-1], cases / cases[-1]))
    return np.quantile(curves, [0.025, 0.975], axis=0)


def roc(
    rounds: Sequence[HeldOut], classes: Sequence[str], groups: Array | None, rival: Sequence[HeldOut] | None
) -> Figure:
    held_out = HeldOut.joined(rounds)
    is_single = held_out.prediction.scores.ndim == 1 and len(np.unique(held_out.observed)) == 2

    def sides(one: HeldOut) -> dict[str, tuple[Array, Array]]:
        """For each curve by name, a mask of its cases and the scores that should rank them first."""
        observed, scores, codes = one.observed, one.prediction.scores, np.unique(held_out.observed)
        if scores.ndim == 2:
            return {classes[code]: (observed == code, scores[:, code]) for code in codes}
        # One score can set any class, with those after it, against those before.
        suffix = " or later" if len(classes) > 2 else ""
        return {classes[code] + suffix: (observed >= code, scores) for code in codes[1:]}

    def draw(figure: Any) -> None:
        from sklearn.metrics import roc_curve

        axes = figure.subplots()
        lines, labels = [], []
        axes.plot([0, 1], [0, 1], **GUIDE)
        curves = [(name, name, rounds) for name in sides(held_out)]
        if rival and is_single:
            curves.append(("Covariates alone", curves[0][1], rival))
        for label, name, parts in curves:
            joined = HeldOut.joined(parts)
            lines += axes.plot(*roc_curve(*sides(joined)[name], sample_weight=joined.weights)[:2])
            pairs = [(one, sides(one)[name]) for one in parts]
            area = AUC.measure(
                [replace(one, observed=own.astype(int), prediction=Prediction(scores)) for one, (own, scores) in pairs]
            )
            labels.append(f"{short([label], 18)[0]}, AUC {area:.2f}")
        if is_single:
            units = held_out.rows if groups is None else groups[held_out.rows]
            rates = np.linspace(0, 1, 101)
            band = _band(*sides(held_out)[curves[0][1]], held_out.weights, units, rates)
            axes.fill_between(rates, *band, color=lines[0].get_color(), alpha=0.15, linewidth=0)
        axes.set(xlabel="1 - specificity", ylabel="Sensitivity")
        if len(lines) <= 10:
            axes.legend(lines, labels, loc="lower right", handlelength=1.2)

    caption = "Samples that the model did not see. The dotted line is chance."
    if is_single:
        caption += " The band holds 95% of curves from resampling them."
    return Figure("roc", "ROC curve", draw, caption, SQUARE)


def confusion(counts: Array, classes: Sequence[str]) -> Figure:
    labels = short(classes, 16)
    predicted = [*labels, INDETERMINATE][: counts.shape[1]]

    def draw(figure: Any) -> None:
        axes = figure.subplots()
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-9)
        axes.pcolormesh(np.arange(len(predicted)), np.arange(len(labels)), shares, cmap="Blues", vmin=0, vmax=1.15)
        for (row, column), count in np.ndenumerate(counts):
            if len(labels) <= 15 and (count or len(labels) <= 4):
                colour = "white" if shares[row, column] > 0.6 else "black"
                axes.text(column, row, f"{round(count, 1):g}", ha="center", va="center", color=colour)
        slanted = {"rotation": 45, "ha": "right"} if len("".join(predicted)) > 20 else {}
        axes.set_xticks(range(len(predicted)), predicted, **slanted)
        axes.set_yticks(range(len(labels)), labels)
        axes.set(xlabel="Predicted", ylabel="Observed", ylim=(len(labels) - 0.5, -0.5))

    side = min(7.0, max(SQUARE[0], 1.3 + 0.4 * len(labels)))
    return Figure(
        "confusion", "Confusion matrix", draw, "Numbers of samples, averaged over any repeats.", (side, side - 0.2)
    )


def _wilson_limits(shares: Array, size: float) -> tuple[Array, Array]:
    """Wilson's 95% limits of proportions among `size` samples. The constants come from z = 1.96 and its square."""
    middles = shares + 1.92 / size
    margins = 1.96 * np.sqrt(shares * (1 - shares) / size + 0.96 / size**2)
    scale = 1 + 3.84 / size
    return (middles - margins) / scale, (middles + margins) / scale


def calibration(held_out: HeldOut, positive: str | None) -> Figure:
    probabilities = np.asarray(held_out.prediction.probabilities)
    if positive:
        stated = probabilities[:, 1]
        true = held_out.observed == 1
        what = short([positive], 18)[0]
    else:
        stated = probabilities.max(axis=1)
        true = held_out.observed == probabilities.argmax(axis=1)
        what = "correct"

    def draw(figure: Any) -> None:
        axes = figure.subplots()
        n_bins = int(np.clip(len(np.unique(held_out.rows)) // 15, 3, 10))
        bins = np.digitize(stated, np.quantile(stated, np.linspace(0, 1, n_bins + 1)[1:-1]))
        points = np.array(
            [np.average([stated, true], axis=1, weights=held_out.weights * (bins == one)) for one in np.unique(bins)]
        )
        # With a rare class, all points would lie in a corner of the unit square.
        top = min(1.0, 1.5 * points.max())
        axes.plot([0, top], [0, top], **GUIDE)
        axes.plot(*points.T, marker="o")
        # The limits are for the samples of one repeat.
        size = len(np.unique(held_out.rows)) / len(points)
        axes.vlines(points[:, 0], *_wilson_limits(points[:, 1], size), alpha=0.5)
        axes.set(xlabel="Predicted probability", ylabel=f"Share that is {what}")

    caption = "On the dotted line, predicted probabilities equal the observed shares. Bars are 95% intervals."
    return Figure("calibration", "Calibration", draw, caption, SQUARE)
