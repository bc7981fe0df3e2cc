"""The core's own figures. Each function returns a Figure that draws only when asked."""

from typing import Any

import numpy as np
import pyarrow as pa

from ..base.arrays import Array, class_scores
from ..base.outputs import GUIDE, Figure, short
from ..stats.metrics import Metric
from ..validation.effects import Effects
from ..validation.evaluation import Evaluation
from .analysis import Analysis, display_names, first_of_each, standardised
from .comparison import Comparison
from .signature_view import rows_by_gene

MOST_GENES = 40


def against_null(name: str, title: str, caption: str, metric: Metric, null: Array, observed: float) -> Figure:
    """A histogram of a metric under a null hypothesis, with the model's own value marked."""

    def draw(figure: Any) -> None:
        axes = figure.subplots()
        axes.hist(null[np.isfinite(null)], bins=12, color="#b8c2cc")
        line = axes.axvline(observed, color="C1", linewidth=2)
        figure.legend([line], ["This model"], loc="outside upper right")
        axes.yaxis.get_major_locator().set_params(integer=True)
        axes.set(xlabel=metric.title, ylabel="Count")

    return Figure(name, title, draw, caption, (3.6, 2.7))


def stability(evaluation: Evaluation) -> Figure:
    """The share of folds that chose each of the 20 most often chosen features."""
    frequencies = evaluation.stability.frequencies
    chosen = np.argsort(-frequencies, kind="stable")[: np.count_nonzero(frequencies)]
    top = chosen[first_of_each(display_names(evaluation.study.features.take(chosen)))[:20]]

    def draw(figure: Any) -> None:
        axes = figure.subplots()
        axes.barh(range(len(top)), frequencies[top])
        axes.set_yticks(range(len(top)), short(display_names(evaluation.study.features.take(top))), fontsize=8)
        axes.set(xlim=(0, 1), ylim=(len(top) - 0.4, -0.6), xlabel="Share of folds")

    return Figure("stability", "The features chosen most often", draw, size=(3.8, 0.8 + 0.16 * len(top)))


def heat_map(analysis: Analysis) -> Figure:
    """The signature's standardised values, with the samples in the order of their outcome."""
    study, model = analysis.study, analysis.model
    # A gene is shown by its probe with the most weight.
    columns = model.signature_columns[[rows[0] for rows in rows_by_gene(model)[:MOST_GENES]]]

    def draw(figure: Any) -> None:
        order = np.argsort(study.y, kind="stable")
        values = standardised(analysis.normalised[:, columns])[order].T
        y = study.y[order]
        trends = values @ np.c_[study.outcome.residuals(y)]
        genes = np.argsort(class_scores(trends).argmax(axis=1), kind="stable")
        axes = figure.subplots()
        image = axes.imshow(values[genes], aspect="auto", cmap="RdBu_r", vmin=-2.5, vmax=2.5, interpolation="none")
        axes.set_yticks(range(len(genes)), short(display_names(study.features.take(columns[genes]))), fontsize=8)
        study.outcome.label_samples(axes, y)
        figure.colorbar(image, label="Standard deviations", shrink=min(1, 14 / len(genes)), aspect=15)

    caption = (
        f"The {len(columns)} with the most weight, in the training samples. They were selected on these same "
        "samples, so a clear pattern here is not evidence that they predict."
    )
    return Figure("heat-map", "Heat map of the signature", draw, caption, (7.0, 1.3 + 0.145 * len(columns)))


def forest(effects: Effects) -> Figure:
    """A forest plot of each feature's correlation with the outcome, by cohort."""
    genes = np.array(first_of_each(display_names(effects.features))[:MOST_GENES], int)
    order = genes[np.argsort(-effects.training[genes], kind="stable")]
    names = np.array(short(display_names(effects.features)))
    if effects.classes:
        names = np.array([f"{name} ({label})" for name, label in zip(names, short(effects.classes, 12), strict=True)])
    places, n_cohorts = np.arange(len(order)), len(effects.cohorts)

    def draw(figure: Any) -> None:
        axes = figure.subplots()
        for place in places[::2]:
            axes.axhspan(place - 0.5, place + 0.5, color="#f1f3f5", linewidth=0)
        marks = [axes.plot(effects.training[order], places, "k|", markersize=10, zorder=3)[0]]
        for index, (middle, low, high) in enumerate(effects.cohorts.values()):
            heights = places + 0.8 * ((index + 0.5) / n_cohorts - 0.5)
            colour = f"C{index}"
            axes.hlines(heights, low[order], high[order], color=colour, linewidth=0.8)
            marks += axes.plot(middle[order], heights, "os^"[index // 7 % 3], color=colour, markersize=3)
        axes.axvline(0, **GUIDE)
        axes.set_yticks(places, names[order], fontsize=8)
        axes.set(xlim=(-1, 1), ylim=(len(order) - 0.5, -0.5), xlabel="Correlation with the outcome")
        figure.legend(marks[:13], ["All training samples", *short(effects.cohorts)][:13], loc="outside right upper")

    caption = f"The {len(order)} features with the most weight. Bars are 95% confidence intervals within each cohort."
    height = 0.9 + len(order) * np.clip(0.045 * n_cohorts, 0.16, 0.35)
    size = 7.0, max(height, 0.25 * n_cohorts + 1)
    return Figure("forest", "Each feature's effect in each cohort", draw, caption, size)


def comparison(found: Comparison) -> Figure:
    """Each recipe's score, and its paired difference from the winner."""
    rows, metric = found.table.to_pylist(), found.best.criterion
    colours = {found.nested.name: "C1"} | dict.fromkeys(found.evaluations, "C0")

    def draw(figure: Any) -> None:
        scores, differences = figure.subplots(1, 2, sharey=True)
        for place, row in enumerate(rows):
            colour = colours.get(row["recipe"], "C6")
            for axes, middle, prefix in ((scores, metric.name, ""), (differences, "difference", "difference_")):
                axes.plot([row[f"{prefix}low"], row[f"{prefix}high"]], [place, place], color=colour)
                axes.plot([row[middle]], [place], "o", color=colour)
        scores.set_yticks(range(len(rows)), short(row["recipe"] for row in rows))
        scores.set(xlabel=metric.title, ylim=(len(rows) - 0.5, -0.5))
        differences.set(xlabel=f"Difference from {short([found.winner])[0]}")
        scores.axvline(metric.chance, **GUIDE)
        differences.axvline(0, **GUIDE)

    caption = "Bars are 95% confidence intervals. A difference whose bar crosses 0 may be due to chance."
    return Figure("comparison", "Scores and paired differences", draw, caption, (7.0, 0.9 + 0.28 * len(rows)))


def sizes(table: pa.Table, metric: Metric) -> Figure:
    """The held-out score against the number of features."""

    def draw(figure: Any) -> None:
        axes = figure.subplots()
        counts, values, low, high = table.to_pydict().values()
        axes.fill_between(counts, low, high, alpha=0.15, linewidth=0)
        axes.plot(counts, values, marker="o")
        axes.axhline(metric.chance, **GUIDE)
        axes.xaxis.get_major_locator().set_params(integer=True)
        axes.set(xlabel="Features measured", ylabel=f"Held-out {metric.title}")

    return Figure("panel-sizes", "Score against the size of the panel", draw, "The dotted line is chance.", (4.2, 2.8))
