"""Measures besides the outcome's own: r within families, and those of the assay."""

from dataclasses import replace

import numpy as np

from ..stats.metrics import Metric
from ..stats.number_metrics import R
from ..stats.prediction import HeldOut
from ..stats.scores import Scores
from ..study.incomplete import empty_cells
from ..study.study import Study
from .baselines import net_of
from .design import Design
from .folds import Result
from .sparse_testing import from_own_records

WITHIN = replace(R, name="r_within", title="r within families")
OWN_RECORDS = replace(R, name="r_own_records", title="r of a line's own records")


def add_measure(scores: Scores, metric: Metric, rounds: list[HeldOut]) -> None:
    """Give the scores one more metric with predictions of its own, if it is defined on them."""
    if not np.isnan(value := metric.measure(rounds)):
        scores.further[metric.name], scores.definitions[metric.name] = (metric, rounds), metric
        scores.metrics[metric.name] = value
        vars(scores).pop("intervals", None)


def within_rounds(study: Study, plan: Design, results: list[Result], trait: int | None = None) -> list[HeldOut]:
    """The outcome and the scores as deviations from their family's, net of covariates."""
    return net_of(study, plan, results, [one for one in study.confounders if one.kind == "families"], trait)


def selection_measures(
    study: Study, plan: Design, results: list[Result], rounds: list[HeldOut], fraction: float
) -> list[tuple[Metric, list[HeldOut]]]:
    """The further metrics that apply to the study, each with the rounds that it is measured on."""
    measures, outcome = [], study.outcome
    if study.roles.families is not None:
        measures.append((WITHIN, within_rounds(study, plan, results)))
        if outcome.measured(study.y) is not None:
            for trait, name in enumerate(outcome.columns):
                metric = replace(WITHIN, name=f"{WITHIN.name}_{name}", title=f"{WITHIN.title} of {name}")
                measures.append((metric, within_rounds(study, plan, results, trait)))
    if not outcome.is_quantity or outcome.measured(study.y) is not None:
        return measures

    def net() -> list[HeldOut]:
        is_plain = study.roles.covariates is None and study.roles.periods is None
        if is_plain:
            return rounds
        # Where a covariate is empty, its effect is still in the observed value.
        is_whole = ~np.any([np.zeros(len(study.y), bool), *empty_cells(study.roles.covariates).values()], axis=0)
        corrected = net_of(study, plan, results)
        return [one.take(is_whole[one.rows]) for one in corrected] if is_whole.mean() > 0.5 else corrected

    if study.is_sparse:
        measures.append((OWN_RECORDS, from_own_records(study, plan)))
    # The heritability is of a line's mean, and not of its value in one environment.
    is_of_means = study.roles.environments is None
    heritability = float(np.mean([fit.heritability for fit in results])) if is_of_means else np.nan
    return measures + study.assay.measures(rounds, net, heritability, fraction)
