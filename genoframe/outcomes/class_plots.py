"""The figures of a classifier's held-out predictions. Each draws only when asked."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..base.arrays import Array
from ..base.outputs import GUIDE, SQUARE, Figure, short
from ..stats.prediction import HeldOut


def roc(held_out: HeldOut, classes: Sequence[str]) -> Figure:
    def draw(figure: Any) -> None:
        from sklearn.metrics import roc_curve

        axes, observed, scores = figure.subplots(), held_out.observed, held_out.prediction.scores
        axes.plot([0, 1], [0, 1], **GUIDE)
        if scores.ndim == 2:
            curves = {classes[code]: (observed == code, scores[:, code]) for code in np.unique(observed)}
        else:
            # One score can set any class, with those after it, against those before.
            codes, later = np.unique(observed)[1:], " or later" * (len(classes) > 2)
            curves = {f"{classes[code]}{later}": (observed >= code, scores) for code in codes}
        lines = [axes.plot(*roc_curve(*pair, sample_weight=held_out.weights)[:2])[0] for pair in curves.values()]
        axes.set(xlabel="1 - specificity", ylabel="Sensitivity")
        if len(lines) <= 10:
            axes.legend(lines, short(curves, 18), loc="lower right")

    return Figure("roc", "ROC curve", draw, "Samples that the model did not see. The dotted line is chance.", SQUARE)


def confusion(counts: Array, classes: Sequence[str]) -> Figure:
    labels = short(classes, 12)

    def draw(figure: Any) -> None:
        axes = figure.subplots()
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-9)
        axes.pcolormesh(*[np.arange(len(labels))] * 2, shares, cmap="Blues", vmin=0, vmax=1.15)
        for (row, column), count in np.ndenumerate(counts):
            if len(labels) <= 15 and (count or len(labels) <= 4):
                colour = "white" if shares[row, column] > 0.6 else "black"
                axes.text(column, row, f"{round(count, 1):g}", ha="center", va="center", color=colour)
        slanted = {"rotation": 45, "ha": "right"} if len("".join(labels)) > 20 else {}
        axes.set_xticks(range(len(labels)), labels, **slanted)
        axes.set_yticks(range(len(labels)), labels)
        axes.set(xlabel="Predicted", ylabel="Observed", ylim=(len(labels) - 0.5, -0.5))

    side = min(7.0, max(SQUARE[0], 1.3 + 0.4 * len(labels)))
    return Figure(
        "confusion", "Confusion matrix", draw, "Numbers of samples, averaged over any repeats.", (side, side - 0.2)
    )


def calibration(held_out: HeldOut, positive: str | None) -> Figure:
    probabilities = np.asarray(held_out.prediction.probabilities)
    if positive:
        stated, true, what = probabilities[:, 1], held_out.observed == 1, short([positive], 12)[0]
    else:
        stated, true, what = probabilities.max(axis=1), held_out.observed == probabilities.argmax(axis=1), "right"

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
        axes.set(xlabel="Stated probability", ylabel=f"Share that is {what}")

    return Figure("calibration", "Calibration", draw, "On the dotted line, probabilities mean what they say.", SQUARE)
