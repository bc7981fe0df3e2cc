"""Results as tables of text, for the page and for the terminal."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from ..base.outputs import Table
from ..stats.metrics import Metric
from ..stats.scores import CohortScores, Scores
from ..validation.evaluation import Evaluation
from .comparison import Comparison


def _breeders_names(evaluation: Evaluation) -> dict[str, str]:
    """The breeders' name for each usual metric whose value their measure only repeats, as without covariates."""
    pairs = {"r": "predictive_ability", "slope": "dispersion"}
    values = evaluation.metrics
    return {name: other for name, other in pairs.items() if other in values and values[other] == values.get(name)}


def metrics_table(evaluation: Evaluation) -> pa.Table:
    """The model beside the baselines."""
    metrics = [metric for name, metric in evaluation.usual.items() if name in evaluation.metrics]
    titles = {one.name: one.title for one in metrics}
    for name, other in _breeders_names(evaluation).items():
        titles[name] += f" ({evaluation.definitions[other].title.lower()})"
    columns = {
        "Metric": [titles[one.name] for one in metrics],
        "Model (95% interval)": [evaluation.describe(one.name) for one in metrics],
    }
    if evaluation.adapted:
        columns["Adapted"] = [evaluation.adapted.describe(one.name) for one in metrics]
    for title, baseline in evaluation.baselines.items():
        found = baseline.metrics
        columns[title.capitalize()] = [
            format(found[one.name], one.form) if one.name in found else "" for one in metrics
        ]
    return pa.table(columns)


def selection_table(evaluation: Evaluation) -> pa.Table | None:
    """The breeders' measures, each with what it means."""
    heritability = np.mean([fit.heritability for fit in evaluation.results])
    meanings = {
        "r_within": "Correlation among sibs, after removing family means from predicted and observed values",
        "predictive_ability": "Correlation with the observed values, adjusted for any covariates",
        "accuracy": f"Correlation with the true genetic values, if a mean's heritability is {heritability:.2f}",
        "bias": "Mean of predicted minus observed; ideally 0",
        "dispersion": "Slope of observed on predicted; below 1, the predictions are inflated",
        "top_overlap": (
            f"Share of the best individuals that were also predicted to be best; {evaluation.top_fraction:g} is chance"
        ),
    }
    headline = evaluation.headline.name
    meanings |= {
        "r_own_records": "To compare: predicting by the line's mean where it was grown, with no markers",
        f"{headline}_two_parents": "For a new cross of lines that both have other crosses in the trial",
        f"{headline}_one_parent": "For a cross of a tested line with a new one",
        f"{headline}_no_parent": "For a cross of two new lines",
    }
    renamed = _breeders_names(evaluation).values()
    rows = [
        {"Measure": metric.title, "Value (95% interval)": evaluation.describe(name), "Meaning": meanings.get(name, "")}
        for name, (metric, _) in evaluation.further.items()
        if name in evaluation.metrics and name not in renamed
    ]
    return pa.Table.from_pylist(rows) if rows else None


def cohorts_table(cohorts: Mapping[str, CohortScores], metrics: Sequence[Metric]) -> pa.Table:
    """Each cohort's size and the first and third of the metrics, such as AUC and MCC, before and after adapting."""
    columns: dict[str, list[Any]] = {
        "Cohort": list(cohorts),
        "Samples": [found.n_samples for found in cohorts.values()],
        "No call": [found.n_samples - found.n_called for found in cohorts.values()],
    }
    sides = {
        "": [found.locked for found in cohorts.values()],
        ", adapted": [found.adapted for found in cohorts.values()],
    }
    for metric in metrics[:3:2]:
        for suffix, scores in sides.items():
            if any(scores):
                columns[f"{metric.title}{suffix}"] = [one.describe(metric.name) if one else "" for one in scores]
    return pa.table(columns)


def comparison_table(comparison: Comparison) -> pa.Table:
    """Each row's headline with its difference from the winner, the next two metrics, and the cost."""
    headline, usual = comparison.best.criterion, comparison.best.study.outcome.metrics
    others = [one for one in usual if one.name != headline.name][:2]
    shown = [(one.name, one.title, one.form) for one in others]
    shown += [("genes", "Features", ",.0f"), ("stability", "Stability", "z.2f"), ("seconds", "Seconds", ".2f")]
    records = []
    for row in comparison.table.to_pylist():
        middle, low, high = (format(row[f"difference{end}"], headline.form) for end in ("", "_low", "_high"))
        # The winner's correction for having been picked is a fixed amount, with no interval.
        difference = middle if low == high else f"{middle} ({low} to {high})"
        records.append(
            {
                "Recipe": row["recipe"],
                headline.title: comparison.rows[row["recipe"]].describe(headline.name),
                "Minus the winner": "" if row["recipe"] == comparison.winner else difference,
                **{title: "" if row.get(key) is None else format(row[key], form) for key, title, form in shown},
            }
        )
    return pa.Table.from_pylist(records)


def gain_table(
    scores: Scores, rival: Scores, gain: tuple[float, float, float], caption: str, own: str = "Features and covariates"
) -> Table:
    """The headline metric with and without the features, and the paired difference. `own` names the first row."""
    name = scores.headline.name
    rows = {
        title: (one.metrics[name], *one.intervals[name]) for title, one in ((own, scores), ("Covariates alone", rival))
    }
    estimates, lows, highs = map(list, zip(*rows.values(), gain, strict=True))
    table = pa.table({"model": [*rows, "Difference"], name: estimates, "low": lows, "high": highs})
    return Table("added-value", scores.headline.title, table, f"Low and high are 95% confidence limits. {caption}")


def without_environments(table: pa.Table) -> pa.Table:
    """Predictions without their column for each environment, which would make a page or a screen too wide."""
    return table.drop_columns([name for name in table.column_names if name.startswith("in_")])
