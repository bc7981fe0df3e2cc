"""The core's own figures. Each function returns a Figure that draws only when asked."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.metrics import roc_curve

from ..base.arrays import Array
from ..base.outputs import Figure
from ..data.genome import lay_out
from ..stats.metrics import TITLES, Predictions
from .analysis import display_names, standardised

if TYPE_CHECKING:
    from ..model.fitted import FittedModel
    from ..validation.comparison import ComparisonRecord
    from ..validation.evaluation import EvaluationRecord
    from .analysis import AnalysisRecord

SQUARE = (3.3, 3.1)
GUIDE: dict[str, Any] = {"color": "#8a949e", "linestyle": ":", "linewidth": 1}
MOST_GENES = 40


def _short(labels: Any, width: int = 22) -> list[str]:
    return [label if len(label) <= width else f"{label[: width - 1]}…" for label in map(str, labels)]


def roc(evaluation: EvaluationRecord) -> Figure:
    held_out, classes = Predictions.joined(evaluation.rounds), evaluation.classes

    def draw(figure: Any) -> None:
        axes = figure.subplots()
        axes.plot([0, 1], [0, 1], **GUIDE)
        codes = [1] if len(classes) == 2 else np.unique(held_out.observed)
        lines = [axes.plot(*roc_curve(held_out.observed == c, held_out.probabilities[:, c])[:2])[0] for c in codes]
        axes.set(xlabel="1 - specificity", ylabel="Sensitivity")
        if len(lines) <= 10:
            axes.legend(lines, _short((classes[code] for code in codes), 14), loc="lower right")

    return Figure("roc", "ROC curve", draw, "Held-out samples of all repeats. The dotted line is chance.", SQUARE)


def confusion(evaluation: EvaluationRecord) -> Figure:
    counts, labels = evaluation.confusion, _short(evaluation.classes, 12)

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
    return Figure("confusion", "Confusion matrix", draw, "Samples in one repeat, on average.", (side, side - 0.2))


def calibration(evaluation: EvaluationRecord) -> Figure:
    held_out = Predictions.joined(evaluation.rounds)
    if evaluation.positive:
        stated, true, what = held_out.probabilities[:, 1], held_out.observed == 1, _short([evaluation.positive], 12)[0]
    else:
        stated, true = held_out.probabilities.max(axis=1), held_out.observed == held_out.probabilities.argmax(axis=1)
        what = "right"

    def draw(figure: Any) -> None:
        axes = figure.subplots()
        n_bins = int(np.clip(len(evaluation.study.y) // 15, 3, 10))
        bins = np.digitize(stated, np.quantile(stated, np.linspace(0, 1, n_bins + 1)[1:-1]))
        points = [(stated[bins == index].mean(), true[bins == index].mean()) for index in np.unique(bins)]
        axes.plot([0, 1], [0, 1], **GUIDE)
        axes.plot(*zip(*points, strict=True), marker="o")
        axes.set(xlabel="Stated probability", ylabel=f"Share that is {what}")

    return Figure("calibration", "Calibration", draw, "On the dotted line, probabilities mean what they say.", SQUARE)


def observed_against_predicted(evaluation: EvaluationRecord) -> Figure:
    held_out = Predictions.joined(evaluation.rounds)
    rows, place = np.unique(held_out.rows, return_inverse=True)
    predicted = np.bincount(place, held_out.predicted) / np.bincount(place)

    def draw(figure: Any) -> None:
        axes = figure.subplots()
        axes.scatter(predicted, evaluation.study.y[rows], s=12, alpha=0.5, linewidths=0, rasterized=len(rows) > 500)
        axes.axline((predicted.mean(), predicted.mean()), slope=1, **GUIDE)
        axes.set(xlabel="Predicted when held out", ylabel=f"Observed {_short([evaluation.study.outcome.name])[0]}")

    caption = "One point per sample, averaged over the repeats. Unbiased predictions follow the dotted line."
    return Figure("observed-predicted", "Observed against predicted", draw, caption, (4.4, 3.6))


def against_null(name: str, title: str, caption: str, metric: str, null: Array, observed: float) -> Figure:
    def draw(figure: Any) -> None:
        axes = figure.subplots()
        axes.hist(null[np.isfinite(null)], bins=12, color="#b8c2cc")
        line = axes.axvline(observed, color="C1", linewidth=2)
        figure.legend([line], ["This model"], loc="outside upper right")
        axes.yaxis.get_major_locator().set_params(integer=True)
        axes.set(xlabel=TITLES[metric], ylabel="Count")

    return Figure(name, title, draw, caption, (3.6, 2.7))


def stability(evaluation: EvaluationRecord) -> Figure:
    frequencies = evaluation.stability.frequencies
    top = np.argsort(-frequencies, kind="stable")[: min(20, np.count_nonzero(frequencies))]

    def draw(figure: Any) -> None:
        axes = figure.subplots()
        axes.barh(range(len(top)), frequencies[top])
        axes.set_yticks(range(len(top)), _short(display_names(evaluation.study.features.take(top))), fontsize=8)
        axes.set(xlim=(0, 1), ylim=(len(top) - 0.4, -0.6), xlabel="Share of folds")

    return Figure("stability", "The features chosen most often", draw, size=(3.8, 0.8 + 0.16 * len(top)))


def heat_map(analysis: AnalysisRecord) -> Figure:
    study, model = analysis.study, analysis.model
    columns = model.signature_columns[:MOST_GENES]

    def draw(figure: Any) -> None:
        order = np.argsort(study.y, kind="stable")
        values, y = standardised(analysis.normalised[:, columns])[order].T, study.y[order]
        if model.classes:
            peaks = np.argmax([values[:, y == code].mean(axis=1) for code in np.unique(y)], axis=0)
        else:
            peaks = values @ (y - y.mean()) > 0
        genes = np.argsort(peaks, kind="stable")
        axes = figure.subplots()
        image = axes.imshow(values[genes], aspect="auto", cmap="RdBu_r", vmin=-2.5, vmax=2.5, interpolation="none")
        axes.set_yticks(range(len(genes)), _short(display_names(study.features.take(columns[genes]))), fontsize=8)
        if model.classes:
            edges = np.r_[0, np.cumsum(np.bincount(y))] - 0.5
            slanted = {"rotation": 30, "ha": "right"} if len(model.classes) > 4 else {}
            axes.set_xticks((edges[1:] + edges[:-1]) / 2, _short(model.classes, 14), **slanted)
            axes.vlines(edges[1:-1], -0.5, len(genes) - 0.5, color="black", linewidth=1)
        else:
            axes.set(xticks=[], xlabel=f"Samples, by rising {_short([study.outcome.name], 40)[0]}")
        figure.colorbar(image, label="Standard deviations", shrink=min(1, 14 / len(genes)), aspect=15)

    caption = (
        f"The {len(columns)} heaviest features in the training samples. They were chosen on these very samples, "
        "so a clear pattern here is no evidence."
    )
    return Figure("heat-map", "Heat map of the signature", draw, caption, (7.0, 1.3 + 0.145 * len(columns)))


def along_genome(model: FittedModel) -> Figure | None:
    """None if the features have no places."""
    layout, weights = lay_out(model.features), model.weights
    if np.isnan(layout.places).all() or weights.meaning == "equal":
        return None

    def draw(figure: Any) -> None:
        axes = figure.subplots()
        layout.draw(axes, np.where(weights.used, weights.magnitudes, np.nan))
        axes.set_ylabel("Importance" if weights.meaning == "importance" else "Size of effect")

    return Figure("genome", "Weight along the genome", draw, size=(7.0, 2.8))


def comparison(found: ComparisonRecord) -> Figure:
    rows, metric = found.table.to_pylist(), found.best.headline

    def draw(figure: Any) -> None:
        scores, gaps = figure.subplots(1, 2, sharey=True)
        for place, row in enumerate(rows):
            colour = (
                "C0" if row["recipe"] in found.evaluations else "C1" if row["recipe"] == found.nested.name else "C6"
            )
            for axes, middle, prefix in ((scores, metric, ""), (gaps, "difference", "difference_")):
                axes.plot([row[f"{prefix}low"], row[f"{prefix}high"]], [place, place], color=colour)
                axes.plot([row[middle]], [place], "o", color=colour)
        scores.set_yticks(range(len(rows)), _short(row["recipe"] for row in rows))
        scores.set(xlabel=TITLES[metric], ylim=(len(rows) - 0.5, -0.5))
        gaps.set(xlabel=f"Difference from {_short([found.winner])[0]}")
        for axes in (scores, gaps):
            axes.axvline(0, **GUIDE)

    caption = "Bars are 95% intervals. A difference whose bar crosses 0 may be luck."
    return Figure("comparison", "Scores and paired differences", draw, caption, (7.0, 0.9 + 0.28 * len(rows)))
